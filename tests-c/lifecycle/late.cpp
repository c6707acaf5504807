// A global's destructor uses the GPU, in the way that AT_EXIT names, and prints the outcome.
#include <HalideBuffer.h>
#include <HalideRuntimeOpenCL.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <string>
#include <thread>
#include <unistd.h>

#include "brighten.h"
#include "lookup.h"

using Image = Halide::Runtime::Buffer<uint8_t>;

namespace {

constexpr int thread_count = 3;

Image filled(int width, int height) {
    Image image(width, height);
    image.fill(1);
    return image;
}

const char *outcome(int status, Image &output, uint8_t expected) {
    if (status != 0 || output.copy_to_host() != 0) return "failed";
    return output.all_equal(expected) ? "right" : "wrong";
}

const char *frame(Image input, uint8_t amount) {
    Image output(input.width(), input.height());
    return outcome(brighten(input, amount, output), output, 1 + amount);
}

std::atomic<bool> is_exiting{false};
std::atomic<int> late_threads{0};

struct Global {
    ~Global() {
        if (running_threads) {
            is_exiting = true;
            while (late_threads < thread_count) usleep(1000);
            // They have started a frame, and this gives a failure the time to reach them.
            usleep(200000);
        } else {
            // Under the preload, Halide's default handler would abort.
            halide_set_error_handler([](void *, const char *) {});
        }
        if (what != "nothing") std::puts(at_exit());
    }

    const char *at_exit() {
        if (what == "download") return outcome(0, output, 101);
        if (what == "frame") return outcome(brighten(input, 200, output), output, 201);
        // These need other copies of the driver's than the first frame did.
        if (what == "odd_frame") return frame(filled(13, 7), 200);
        if (what == "cropped_frame") return frame(filled(600, 600).cropped({{0, 256}, {0, 256}}), 200);
        if (what == "texture") return outcome(0, texture, 1);
        // PoCL compiles a kernel again for a grid this wide.
        if (what == "wide_frame") return frame(filled(70000, 8), 200);
        if (what == "new_pipeline") return outcome(lookup(input, output), output, 9);
        exiting.set_value();
        return worker.get();
    }

    const std::string what = std::getenv("AT_EXIT");
    // What threads that nobody joins do at exit: the same_frame as before, a new_pipeline or a wide_frame.
    const char *const running_threads = std::getenv("RUNNING_THREADS");
    Image input = filled(256, 256), output{256, 256}, texture = filled(32, 32), large;
    std::promise<void> exiting;
    std::future<const char *> worker;
} global;

const char *late_frame(const std::string &kind) {
    if (kind == "wide_frame") return frame(filled(70000, 8), 1);
    Image input = filled(64, 64), output(64, 64);
    return outcome(lookup(input, output), output, 9);
}

// An error goes to Halide's default handler, which aborts.
void leave_threads_running(const std::string &kind) {
    static std::atomic<int> frames{0};
    const auto check = [](const std::string &outcome) {
        if (outcome == "wrong" && !std::getenv("TEST_SIMULATED")) std::_Exit(1);
    };
    for (int i = 0; i < thread_count; i++) {
        std::thread([=] {
            if (kind == "same_frame") {
                for (late_threads++;; frames++) check(frame(filled(64, 64), 1));
            }
            for (frames += 10; !is_exiting;) usleep(1000);
            for (late_threads++;;) check(late_frame(kind));
        }).detach();
    }
    while (frames < 10) usleep(1000);
}

}  // namespace

extern "C" int workload() {
    if (global.running_threads) leave_threads_running(global.running_threads);
    if (global.what == "worker") {
        global.worker = std::async(std::launch::async, [exiting = global.exiting.get_future()] {
            exiting.wait();
            return frame(filled(256, 256), 200);
        });
    }
    if (global.what == "texture") {
        if (global.texture.copy_to_device(halide_opencl_image_device_interface()) != 0) return 1;
        global.texture.fill(0);
        global.texture.set_host_dirty(false);
        global.texture.set_device_dirty();
    }
    if (global.what == "download") {
        global.large = filled(8192, 5000);
        if (global.large.copy_to_device(halide_opencl_device_interface()) != 0) return 1;
    }
    if (std::getenv("RUNS_BOTH_PIPELINES") && lookup(global.input, global.output) != 0) return 1;
    return brighten(global.input, 100, global.output);
}
