// Raw NV12 frames on standard input and output, for the two video examples.
#pragma once

#include <HalideBuffer.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <optional>
#include <sstream>

using Plane = Halide::Runtime::Buffer<uint8_t>;

// A frame is its luma, and then U and V in turns for each two by two pixels.
struct Layout {
    static constexpr int longest_side = 16384;
    int width, height;

    static std::optional<Layout> parse(const char *text) {
        Layout layout{};
        char by = 0;
        std::istringstream words(text);
        if (!(words >> layout.width >> by >> layout.height) || std::tolower(by) != 'x' || words >> by) return {};
        const auto [shorter, longer] = std::minmax(layout.width, layout.height);
        if (shorter < 1 || longer > longest_side) return {};
        return layout;
    }

    Plane luma(uint8_t *frame) const { return Plane(frame, width, height); }
    Plane chroma(uint8_t *frame) const { return Plane(frame + luma_bytes(), 2, (width + 1) / 2, (height + 1) / 2); }
    size_t luma_bytes() const { return size_t(width) * height; }
    size_t bytes() const { return luma_bytes() + 2 * size_t((width + 1) / 2) * ((height + 1) / 2); }
};

inline int usage(const char *arguments) {
    std::fprintf(stderr, "usage: %s < IN.nv12 > OUT.nv12, with sides from 1 to %d\n", arguments, Layout::longest_side);
    return 2;
}

class Pipe {
public:
    explicit Pipe(const Layout &layout) : bytes_(layout.bytes()) {}

    // False at the end of the input, and after a failure.
    bool read(uint8_t *frame) {
        if (failed_) return false;
        const size_t got = std::fread(frame, 1, bytes_, stdin);
        if (std::ferror(stdin)) {
            fail("cannot read the input", std::strerror(errno));
        } else if (got != 0 && got != bytes_) {
            fail("the input ends within a frame", "check its size, and that its format is nv12");
        }
        return got == bytes_;
    }

    void write(const uint8_t *frame) {
        if (std::ferror(stdout)) return;
        if (std::fwrite(frame, 1, bytes_, stdout) != bytes_ || std::fflush(stdout) != 0) {
            return fail("cannot write the output", std::strerror(errno));
        }
        if (written_++ == 0) first_written_ = Clock::now();
    }

    // Prints the frame rate, and gives the program's exit status. The first frame compiles, so it is left out.
    int finish() const {
        const double seconds = std::chrono::duration<double>(Clock::now() - first_written_).count();
        std::fprintf(stderr, "%ld frames", written_);
        if (written_ > 1) std::fprintf(stderr, ", %.1f per second after the first", (written_ - 1) / seconds);
        std::fputs("\n", stderr);
        return failed_;
    }

private:
    using Clock = std::chrono::steady_clock;

    void fail(const char *what, const char *why) {
        std::fprintf(stderr, "%s: %s\n", what, why);
        failed_ = true;
    }

    size_t bytes_;
    long written_ = 0;
    bool failed_ = false;
    Clock::time_point first_written_;
};
