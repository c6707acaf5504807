// What to compare video.cpp with: the same filter on Halide's own runtime, or with --cpu on the CPU.
#include <vector>

#include "nv12.h"
#include "restore.h"
#include "restore_cpu.h"

int main(int argc, char **argv) {
    const bool on_cpu = argc == 3 && std::strcmp(argv[2], "--cpu") == 0;
    const auto layout = argc == 2 || on_cpu ? Layout::parse(argv[1]) : std::nullopt;
    if (!layout) return usage("video_stock WIDTHxHEIGHT [--cpu]");
    std::vector<uint8_t> input(layout->bytes()), result(layout->bytes());
    Plane luma = layout->luma(input.data()), chroma = layout->chroma(input.data());
    Plane luma_out = layout->luma(result.data()), chroma_out = layout->chroma(result.data());

    Pipe pipe(*layout);
    while (pipe.read(input.data())) {
        luma.set_host_dirty();
        chroma.set_host_dirty();
        (on_cpu ? restore_cpu : restore)(luma, chroma, luma_out, chroma_out);
        luma_out.copy_to_host();
        chroma_out.copy_to_host();
        pipe.write(result.data());
    }
    return pipe.finish();
}
