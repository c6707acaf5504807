// What a global's destructor may still do, on a driver that lasts and on one that ends early. Each case needs a process
// of its own, in which its globals are older than the library's first use.
#include "check.h"
#include "pipelines.h"

#include <halide_ze.hpp>

namespace {

// doctest has ended by then, so a failure can only be the exit status.
void require(bool condition, const char *what) {
    if (condition) return;
    std::fprintf(stderr, "after exit: %s\n", what);
    std::_Exit(1);
}

bool equal(const Buffer<const uint8_t> &got, const Buffer<const uint8_t> &source, int amount) {
    bool same = true;
    got.for_each_element([&](int x, int y) { same &= got(x, y) == uint8_t(source(x, y) + amount); });
    return same;
}

}  // namespace

TEST(after_exit_a_crop_and_a_texture_download, "both_fronts HL_ZE_BRIDGE_POSE=discrete|discrete+endsearly") {
    static struct Globals {
        Buffer<uint8_t> input = noise<uint8_t>(1, 64, 32);
        Buffer<uint8_t> output{64, 32};
        Buffer<uint8_t> texture = input.copy();

        ~Globals() {
            halide_set_error_handler([](void *, const char *message) { require(false, message); });
            Buffer<uint8_t> crop = output.cropped({{5, 20}, {3, 10}});
            require(crop.copy_to_host() == 0 && equal(crop, input, 1), "the crop is wrong");
            require(texture.copy_to_host() == 0 && equal(texture, input, 0), "the texture is wrong");
            crop = Buffer<uint8_t>();
            require(output.device_sync() == 0 && output.device_free() == 0, "the buffer stays");
        }
    } globals;
    OK(brighten(globals.input, 1, globals.output));
    std::memset(globals.texture.data(), 0, globals.texture.size_in_bytes());
    globals.texture.set_host_dirty(false);
    Buffer<uint8_t> source = globals.input.copy();
    OK(halide_buffer_copy(nullptr, source, halide_opencl_image_device_interface(), globals.texture));
    // Halide's own runtime then needs a new context for each of the destructor's calls.
    release();
}

TEST(after_exit_streams_frames_and_transfers_end_quietly, "HL_ZE_BRIDGE_POSE=discrete|integrated|discrete+endsearly|integrated+endsearly") {
    static struct Globals {
        std::unique_ptr<halide_ze::Stream> stream;
        Buffer<uint8_t> input = noise<uint8_t>(1, 64, 32);
        Buffer<uint8_t> frame;
        halide_ze::Download<Buffer<uint8_t>> download;

        ~Globals() {
            stream->sync();
            require(equal(download.get(), input, 1), "the download is wrong");
            require(equal(halide_ze::download(frame).get(), input, 1), "the late download is wrong");
        }
    } globals;
    globals.stream = std::make_unique<halide_ze::Stream>();
    globals.frame = halide_ze::make_frame(globals.input);
    OK(brighten_context(globals.stream->user_context(), globals.input, 1, globals.frame));
    globals.download = halide_ze::download(globals.frame, globals.stream->user_context());
}
