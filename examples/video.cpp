// Filters raw NV12 video from standard input to standard output, with three frames in flight:
//
//   ffmpeg -i in.mp4 -f rawvideo -pix_fmt nv12 - | video 1920x1080 |
//       ffmpeg -f rawvideo -pix_fmt nv12 -s 1920x1080 -r 30 -i - out.mp4
//
// An integrated GPU uses the frames in place, if their width is a multiple of 64.
#include <halide_ze.hpp>

#include <deque>
#include <memory>

#include "nv12.h"
#include "restore.h"

namespace {

constexpr size_t in_flight = 3;
constexpr size_t line_bytes = 64;

// Frames in one allocation, as a decoder keeps them. Any memory would do, but some drivers can use
// only their own in place.
class Ring {
public:
    explicit Ring(const Layout &layout) : pitch_((layout.bytes() + line_bytes - 1) / line_bytes * line_bytes) {
        memory_.reset(static_cast<uint8_t *>(halide_ze_host_malloc(in_flight * pitch_)));
        if (!memory_) throw std::bad_alloc();
    }

    uint8_t *frame(size_t number) const { return memory_.get() + number % in_flight * pitch_; }

private:
    size_t pitch_;
    std::unique_ptr<uint8_t, void (*)(void *)> memory_{nullptr, halide_ze_host_free};
};

Plane registered(const Plane &plane) { return halide_ze::register_host(plane.data(), plane); }

// One frame on its way through the device.
struct Work {
    uint8_t *result;
    halide_ze::Upload uploads[2];
    halide_ze::Download<Plane> downloads[2];
};

Work start(const Layout &layout, uint8_t *input, uint8_t *result) {
    Plane luma = registered(layout.luma(input)), chroma = registered(layout.chroma(input));
    Plane luma_out = registered(layout.luma(result)), chroma_out = registered(layout.chroma(result));
    // They are about to be overwritten, so there is nothing to upload.
    luma_out.set_host_dirty(false);
    chroma_out.set_host_dirty(false);

    Work work{result, {halide_ze::upload(luma), halide_ze::upload(chroma)}, {}};
    // Halide's default error handler ends the program, so the result needs no check.
    restore(luma, chroma, luma_out, chroma_out);
    work.downloads[0] = halide_ze::download(luma_out);
    work.downloads[1] = halide_ze::download(chroma_out);
    return work;
}

}  // namespace

int main(int argc, char **argv) {
    const auto layout = argc == 2 ? Layout::parse(argv[1]) : std::nullopt;
    if (!layout) return usage("video WIDTHxHEIGHT");
    const Ring inputs(*layout), results(*layout);
    Pipe pipe(*layout);
    std::deque<Work> queue;
    const auto write_oldest = [&] {
        for (auto &download : queue.front().downloads) download.get();
        pipe.write(queue.front().result);
        queue.pop_front();
    };

    for (size_t number = 0; pipe.read(inputs.frame(number)); number++) {
        queue.push_back(start(*layout, inputs.frame(number), results.frame(number)));
        if (queue.size() == in_flight) write_oldest();
    }
    while (!queue.empty()) write_oldest();
    return pipe.finish();
}
