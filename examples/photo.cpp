// photo [INPUT.png [OUTPUT.png]]
//
// An ordinary Halide program. It needs halide_ze.hpp only to spare its copies and to name the device.
#include <halide_ze.hpp>
#include <png.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "enhance.h"
#include "enhance_cpu.h"
#include "picture.h"

namespace {

[[noreturn]] void stop(const std::string &subject, const std::string &why) {
    std::fprintf(stderr, "%s: %s\n", subject.c_str(), why.c_str());
    std::exit(1);
}

Picture load(const char *path) {
    png_image png{};
    png.version = PNG_IMAGE_VERSION;
    if (!png_image_begin_read_from_file(&png, path)) stop(path, png.message);
    if (uint64_t{png.width} * png.height > 500000000) stop(path, "the limit is 500 megapixels");
    png.format = PNG_FORMAT_RGB;
    png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    Picture picture = Picture::make_interleaved(png.width, png.height, 3);
    const png_color white{255, 255, 255};
    if (!png_image_finish_read(&png, &white, picture.data(), 0, nullptr)) stop(path, png.message);
    return picture;
}

void save(const Picture &picture, const char *path) {
    png_image png{};
    png.version = PNG_IMAGE_VERSION;
    png.width = picture.width();
    png.height = picture.height();
    png.format = PNG_FORMAT_RGB;
    if (!png_image_write_to_file(&png, path, 0, picture.data(), 0, nullptr)) stop(path, png.message);
}

}  // namespace

int main(int argc, char **argv) {
    if (argc > 3 || (argc > 1 && argv[1][0] == '-')) stop("usage", "photo [INPUT.png [OUTPUT.png]]");
    halide_set_error_handler([](void *, const char *message) { std::fputs(message, stderr); });
    halide_ze::use_allocator();
    Picture input = argc > 1 ? load(argv[1]) : make_picture(1920, 1080);
    Picture output = Picture::make_with_shape_of(input), reference = Picture::make_with_shape_of(input);
    const auto frame = [&] {
        input.set_host_dirty();
        if (enhance(input, output) != 0 || output.copy_to_host() != 0) std::exit(1);
    };

    frame();  // The first one compiles the kernels.
    const int frames = 20;
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < frames; i++) frame();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

    halide_ze_device_info_t device;
    if (!halide_ze_is_active() || halide_ze_get_device_info(nullptr, HALIDE_ZE_CURRENT_DEVICE, &device) != 0) {
        stop("photo", "another runtime has run the pipeline");
    }
    std::printf("device: %s\n%dx%d: %.2f ms per frame, from host memory to host memory\n", device.name, input.width(),
                input.height(), time.count() / frames);
    if (enhance_cpu(input, reference) != 0 || !same_pixels(output, reference)) stop("photo", "the CPU gives other pixels");
    const char *path = argc > 2 ? argv[2] : "enhanced.png";
    save(output, path);
    std::printf("wrote %s, the same pixels as on the CPU\n", path);
}
