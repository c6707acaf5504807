// A user's code, which knows nothing of halide-ze. It builds against every supported Halide.
// It makes 20 launches of 20 kernels, and Halide's own runtime would make thousands of copies for it.
#include <HalideBuffer.h>
#include <HalideRuntimeOpenCL.h>

#include <cstdio>

#include "brighten.h"
#include "chain.h"
#include "lookup.h"
#include "scale.h"

using Halide::Runtime::Buffer;

// Returns 0 if every pixel is right.
extern "C" __attribute__((visibility("default"))) int workload() {
    const halide_device_interface_t *gpu = halide_opencl_device_interface();
    int wrong = 0;

    Buffer<uint16_t> start(64, 32), end(64, 32);
    start.for_each_element([&](int x, int y) { start(x, y) = x + 64 * y; });
    start.set_host_dirty();
    wrong += chain(start, 5, end) != 0 || end.copy_to_host() != 0;
    end.for_each_element([&](int x, int y) {
        uint16_t value = x + 64 * y;
        for (int stage = 0; stage < 15; stage++) value = value * 3 + 5 + stage;
        wrong += end(x, y) != (value ^ 5);
    });

    // One channel of two, through a table, then a crop of that at an odd byte.
    Buffer<uint8_t> pairs(2, 96, 40), mapped(96, 40), window(50, 40);
    pairs.for_each_element([&](int c, int x, int y) { pairs(c, x, y) = c + x + y; });
    Buffer<uint8_t> channel = pairs.sliced(0, 1);
    channel.set_host_dirty();
    window.set_min(7, 0);
    wrong += lookup(channel, mapped) != 0 || brighten(mapped.cropped(0, 7, 50), 2, window) != 0;
    wrong += window.copy_to_host() != 0;
    window.for_each_element([&](int x, int y) { wrong += window(x, y) != uint8_t((1 + x + y) * (1 + x + y) + 10); });

    // A vectorised kernel on a crop that is 4 bytes in.
    Buffer<float> line(65), doubled(64);
    line.for_each_element([&](int x) { line(x) = x; });
    line.set_host_dirty();
    wrong += line.copy_to_device(gpu) != 0;
    Buffer<float> shifted = line.cropped(0, 1, 64);
    shifted.raw_buffer()->dim[0].min = 0;
    wrong += scale(shifted, doubled) != 0 || doubled.copy_to_host() != 0;
    doubled.for_each_element([&](int x) { wrong += doubled(x) != 2 * (x + 1); });

    std::printf("%d wrong\n", wrong);
    return wrong != 0;
}
