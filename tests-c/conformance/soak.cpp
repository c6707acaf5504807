// Frames of changing sizes pass between threads, and memory must stay flat.
// SOAK_SECONDS makes it run for that long instead of a few cycles.
#include "check.h"
#include "client.h"
#include "pipelines.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <future>
#include <unistd.h>

namespace {

using Clock = std::chrono::steady_clock;
constexpr int frames_in_a_cycle = 40;
constexpr double mib = 1 << 20;

// The most, in MiB, that a stretch of the run has held.
struct Peak {
    void note() {
        size_t mapped = 0, pages = 0;
        std::ifstream("/proc/self/statm") >> mapped >> pages;
        resident = std::max(resident, pages * getpagesize() / mib);
        from_driver = std::max(from_driver, stats().allocated_bytes / mib);
    }

    double resident = 0;
    double from_driver = 0;
};

// Within a cycle the frames grow from 4 KiB to about 2 MiB, and no two cycles have the same sizes.
// Every third is in the library's own host memory.
Buffer<uint8_t> upload_frame(std::mt19937 &random, int number) {
    const double side = 64 * std::pow(20.0, number % frames_in_a_cycle / double(frames_in_a_cycle));
    const int width = side + random() % int(side / 4);
    const int height = side + random() % int(side / 4);
    Buffer<uint8_t> frame(nullptr, width, height);
    if (number % 3 == 0) {
        frame.allocate(halide_ze_host_malloc, halide_ze_host_free);
    } else {
        frame.allocate();
    }
    frame.fill(number);
    OK(frame.copy_to_device(gpu()));
    return frame;
}

// Most results are dropped with no sync, while their kernels may still be running.
void process(Buffer<uint8_t> frame, int number, void *context) {
    Buffer<uint8_t> between(frame.width(), frame.height()), output(frame.width(), frame.height());
    OK(brighten_context(context, frame, number / 7, between));
    OK(brighten_context(context, between, 1, output));
    if (number % 13 != 0) return;
    OK(output.copy_to_host(context));
    CHECK_VALUES(output.all_equal(number + number / 7 + 1));
}

// A new thread uploads each frame while this one processes the last.
void cycle(std::mt19937 &random, int first, Peak &peak) {
    BoundStream created;
    auto next = std::async(std::launch::async, upload_frame, std::ref(random), first);
    for (int number = first; number < first + frames_in_a_cycle; number++) {
        Buffer<uint8_t> frame = next.get();
        next = std::async(std::launch::async, upload_frame, std::ref(random), number + 1);
        process(std::move(frame), number, number % 5 == 0 ? &created : nullptr);
        peak.note();
    }
    next.get();
    OK(Buffer<uint8_t>(nullptr, 1 + random() % 500, 1 + random() % 500).device_malloc(halide_opencl_image_device_interface()));
}

}  // namespace

TEST(soak, "HL_ZE_BRIDGE_POSE=discrete|integrated") {
    constexpr int stretches = 10;
    const std::chrono::duration<double> length(setting("SOAK_SECONDS").empty() ? 0 : std::stod(setting("SOAK_SECONDS")));
    std::mt19937 random(1);
    Peak peaks[stretches];
    int frames = 0;
    for (Peak &peak : peaks) {
        const auto end = Clock::now() + length / stretches;
        do {
            cycle(random, frames, peak);
            frames += frames_in_a_cycle;
        } while (Clock::now() < end);
        std::printf("%d frames: %.0f MiB resident, %.0f MiB from the driver\n", frames, peak.resident, peak.from_driver);
        std::fflush(stdout);
    }
    // A stretch's peak varies with how far the device lags. A leak raises even the lowest of the last ones.
    for (double Peak::*measure : {&Peak::resident, &Peak::from_driver}) {
        const auto lower = [&](const Peak &a, const Peak &b) { return a.*measure < b.*measure; };
        const double early = std::max_element(peaks, peaks + 4, lower)->*measure;
        const double late = std::min_element(peaks + stretches - 2, peaks + stretches, lower)->*measure;
        CHECK(late <= early + 48);
    }
}
