// A vendor's plug-in, with halide-ze or with Halide's own runtime. Each has a pipeline named `brighten`.
#include <HalideBuffer.h>
#include <HalideRuntimeOpenCL.h>

#include "brighten.h"
#include "scale.h"

#ifdef WITH_HALIDE_ZE
#include <halide_ze.hpp>
#endif

using Halide::Runtime::Buffer;

// An export of the vendor's whose name mentions Halide's types.
int width_of(const Buffer<uint8_t> &buffer) { return buffer.width(); }

// Runs one kernel, and returns the number of wrong pixels. The name starts as those of Halide's runtime do.
extern "C" int halide_plugin_frame() {
    int wrong = 0;
#ifdef WITH_HALIDE_ZE
    static const bool has_allocator = halide_ze::use_allocator();
    wrong += !has_allocator;
    Buffer<uint8_t> input(256, 256), output(256, 256);
    input.fill(7);
    wrong += brighten(input, 2, output) != 0 || output.copy_to_host() != 0;
    output.for_each_value([&](uint8_t value) { wrong += value != 9; });
#else
    Buffer<float> input(64), output(64);
    input.fill(7);
    wrong += input.copy_to_device(halide_opencl_device_interface()) != 0;
    wrong += scale(input, output) != 0 || output.copy_to_host() != 0;
    output.for_each_value([&](float value) { wrong += value != 14; });
#endif
    return wrong;
}
