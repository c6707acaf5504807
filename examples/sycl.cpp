// A Halide pipeline between two commands of a SYCL queue, on the queue's own memory. The host waits once.
#include <halide_ze_sycl.hpp>

#include <cstdio>

#include "enhance_context.h"
#include "enhance_cpu.h"
#include "picture.h"

int main() {
    const int width = 640;
    const int height = 360;
    Picture source = make_picture(width, height);
    Picture result = Picture::make_with_shape_of(source);
    const size_t bytes = source.size_in_bytes();

    sycl::queue queue(sycl::gpu_selector_v);
    uint8_t *input_usm = sycl::malloc_device<uint8_t>(bytes, queue);
    uint8_t *output_usm = sycl::malloc_device<uint8_t>(bytes, queue);
    {
        halide_ze::SyclStream stream(queue);
        Picture input = stream.wrap(input_usm, source);
        Picture output = stream.wrap(output_usm, source);

        const sycl::event uploaded = queue.memcpy(input_usm, source.data(), bytes);
        const sycl::event enhanced = stream.submit({uploaded}, [&](void *user_context) {
            return enhance_context(user_context, input, output);
        });
        queue.memcpy(result.data(), output_usm, bytes, enhanced).wait();
    }
    sycl::free(input_usm, queue);
    sycl::free(output_usm, queue);

    Picture reference = Picture::make_with_shape_of(source);
    enhance_cpu(source, reference);
    const bool same = same_pixels(result, reference);
    std::printf("device: %s\n%s\n", queue.get_device().get_info<sycl::info::device::name>().c_str(),
                same ? "the same pixels as on the CPU" : "the CPU gives other pixels");
    return same && halide_ze_is_active() ? 0 : 1;
}
