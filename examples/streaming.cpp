// The same video loop twice: one frame at a time, then with three frames in flight.
#include <halide_ze.hpp>

#include <chrono>
#include <cstdio>
#include <cstring>

#include "enhance.h"
#include "enhance_cpu.h"
#include "picture.h"

namespace {

constexpr int width = 1280;
constexpr int height = 720;
constexpr int frames = 60;
constexpr int in_flight = 3;

// One frame on its way through the device. Its memory and its transfers end with it.
struct Slot {
    Picture input = halide_ze::make_frame(Picture::make_interleaved(nullptr, width, height, 3));
    Picture output = halide_ze::make_frame(input);
    halide_ze::Upload upload;
    halide_ze::Download<Picture> download;
};

// Stands in for a camera and a display. Neighbouring frames differ, so a mix-up would show.
struct Video {
    Picture sources[2], wanted[2];
    int wrong = 0;

    Video() {
        for (int i : {0, 1}) {
            sources[i] = make_picture(width, height);
            sources[i].for_each_value([&](uint8_t &value) { value -= 30 * i; });
            wanted[i] = Picture::make_with_shape_of(sources[i]);
            enhance_cpu(sources[i], wanted[i]);
        }
    }

    void capture(int frame, Picture &into) {
        std::memcpy(into.data(), sources[frame % 2].data(), into.size_in_bytes());
        into.set_host_dirty();
    }

    void show(int frame, const Picture &picture) {
        wrong += std::memcmp(picture.data(), wanted[frame % 2].data(), picture.size_in_bytes()) != 0;
    }
};

// Halide's default error handler ends the program, so no call below needs its result checked.
void blocking(Video &video, Slot *slots) {
    for (int frame = 0; frame < frames; frame++) {
        video.capture(frame, slots->input);
        enhance(slots->input, slots->output);
        slots->output.copy_to_host();
        video.show(frame, slots->output);
    }
}

void overlapped(Video &video, Slot *slots) {
    for (int frame = 0; frame < frames + in_flight; frame++) {
        Slot &slot = slots[frame % in_flight];
        if (frame >= in_flight) {
            slot.upload.wait();
            slot.output = slot.download.get();
            video.show(frame - in_flight, slot.output);
        }
        if (frame < frames) {
            video.capture(frame, slot.input);
            slot.upload = halide_ze::upload(slot.input);
            enhance(slot.input, slot.output);
            slot.download = halide_ze::download(slot.output);
        }
    }
}

}  // namespace

int main() {
    Video video;
    Slot slots[in_flight];
    const auto rate = [&](auto loop) {
        loop(video, slots);
        const auto start = std::chrono::steady_clock::now();
        loop(video, slots);
        return frames / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    const double one_at_a_time = rate(blocking);
    const double three_in_flight = rate(overlapped);
    halide_ze_device_info_t device;
    halide_ze_get_device_info(nullptr, HALIDE_ZE_CURRENT_DEVICE, &device);
    std::printf("device: %s\nblocking:        %.1f frames per second\nthree in flight: %.1f frames per second\n%d wrong frames\n",
                device.name, one_at_a_time, three_in_flight, video.wrong);
    return video.wrong != 0 || !halide_ze_is_active();
}
