// A video loop that checks every frame, and works linked, preloaded and as a plug-in. Its arguments are
// steps, which it takes in turn:
//
//   blur, brighten, chain, histogram   the pipeline from now on
//   size=WxH, vary                     the frames' size, or another width for each frame
//   crop                               the output starts one element into its allocation
//   frames=N                           runs N frames
//   until=tuned|compile|trial|rest     runs frames until a tuned form is launched, the tuner compiles
//                                      or launches its first form, or its thread has ended
//   release, fork, lose, starve        what a guest has to bear
//   thread                             takes the remaining steps on another thread
//   counters, times                    prints a line of JSON: the counters, or each frame's milliseconds
#include <HalideBuffer.h>
#include <HalideRuntimeOpenCL.h>
#include <halide_ze.h>
#include <level_zero/ze_api.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#include "blur.h"
#include "blur_cpu.h"
#include "brighten.h"
#include "brighten_cpu.h"
#include "chain.h"
#include "chain_cpu.h"
#include "histogram.h"
#include "histogram_cpu.h"

// Under the preload, the program is linked without them.
#pragma weak halide_ze_get_counter
#pragma weak halide_ze_get_counter_name

using Halide::Runtime::Buffer;
using Clock = std::chrono::steady_clock;

namespace {

void require(bool condition, const char *what) {
    if (condition) return;
    std::fprintf(stderr, "player: %s\n", what);
    std::_Exit(1);
}

template<typename Result, typename... Arguments>
Result bridge(const char *name, Arguments... arguments) {
    void *library = dlopen(std::getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_NOW);
    void *function = library ? dlsym(library, name) : nullptr;
    require(function, "this step needs the test bridge");
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

uint64_t counter(const char *name) {
    uint64_t value = 0;
    require(halide_ze_get_counter && halide_ze_get_counter(name, &value) == 0, "there is no such counter");
    return value;
}

bool tuner_has_a_thread() {
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;
        if (std::ifstream(task.path() / "comm") >> name && name == "halide-ze-tuner") return true;
    }
    return false;
}

class Video {
public:
    void take(std::vector<std::string> steps) {
        for (auto step = steps.begin(); step != steps.end(); ++step) {
            if (*step == "thread") return std::thread([&] { take({step + 1, steps.end()}); }).join();
            take_step(*step);
        }
    }

private:
    std::string pipeline = "blur";
    int width = 256, height = 64, frames = 0;
    bool varies = false, is_cropped = false, has_seen_thread = false;
    Buffer<> input, output, expected;
    std::vector<double> milliseconds;

    void take_step(const std::string &step) {
        int count = 0;
        if (std::sscanf(step.c_str(), "frames=%d", &count) == 1) {
            while (count--) show_frame();
        } else if (step.rfind("until=", 0) == 0) {
            run_until(step.substr(6));
        } else if (step == "counters") {
            print_counters();
        } else if (step == "times") {
            for (size_t i = 0; i < milliseconds.size(); i++) std::printf("%c%.3f", i ? ',' : '[', milliseconds[i]);
            std::puts("]");
        } else if (step == "release") {
            release();
        } else if (step == "fork") {
            fork_and_exit();
        } else if (step == "lose") {
            lose_the_device();
        } else if (step == "starve") {
            starve();
        } else {
            change_the_frames(step);
        }
    }

    void change_the_frames(const std::string &step) {
        input = {};
        if (step == "vary") {
            varies = true;
        } else if (step == "crop") {
            is_cropped = true;
        } else if (std::sscanf(step.c_str(), "size=%dx%d", &width, &height) != 2) {
            pipeline = step;
        }
    }

    int call(bool on_gpu, Buffer<> &result) {
        if (pipeline == "blur") return (on_gpu ? blur : blur_cpu)(input, result);
        if (pipeline == "chain") return (on_gpu ? chain : chain_cpu)(input, 5, result);
        if (pipeline == "brighten") return (on_gpu ? brighten : brighten_cpu)(input, 5, result);
        require(pipeline == "histogram", "there is no such step");
        return (on_gpu ? histogram : histogram_cpu)(input, result);
    }

    void make_buffers() {
        const bool is_wide = pipeline == "blur" || pipeline == "chain";
        const halide_type_t type(halide_type_uint, is_wide ? 16 : 8);
        input = Buffer<>(type, width + (varies ? frames : 0), height);
        auto *bytes = static_cast<uint8_t *>(input.data());
        for (size_t i = 0; i < input.size_in_bytes(); i++) bytes[i] = (i + frames) * 2654435761u >> 13;
        const auto make_result = [&](int margin) {
            if (pipeline == "histogram") return Buffer<>(halide_type_of<int32_t>(), 256);
            return Buffer<>(type, input.width() + margin, height);
        };
        expected = make_result(0);
        require(call(false, expected) == 0, "the CPU's pipeline failed");
        input.set_host_dirty();
        output = make_result(is_cropped);
        if (is_cropped) {
            require(output.device_malloc(halide_opencl_device_interface()) == 0, "there is no memory");
            output = output.cropped(0, 1, input.width()).translated(0, -1);
        }
    }

    // Says whether the calls succeeded. If they did, the pixels have to be right.
    bool try_frame() {
        if (varies || !input.data()) make_buffers();
        frames++;
        const auto start = Clock::now();
        if (call(true, output) != 0 || output.copy_to_host() != 0) return false;
        milliseconds.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
        const int rows = expected.dimensions() == 2 ? height : 1;
        const size_t row_bytes = expected.size_in_bytes() / rows;
        for (int y = 0; y < rows; y++) {
            const auto *row = static_cast<uint8_t *>(output.data());
            if (y > 0) row += y * output.stride(1) * output.type().bytes();
            const auto *right = static_cast<uint8_t *>(expected.data()) + y * row_bytes;
            require(std::memcmp(row, right, row_bytes) == 0, "a frame is wrong");
        }
        return true;
    }

    void show_frame() { require(try_frame(), "a frame failed"); }

    bool has_happened(const std::string &event) {
        if (event == "tuned") return counter("tuned_launches") > 0;
        if (event == "compile") return bridge<size_t>("halide_ze_bridge_form_compiles") > 0;
        if (event == "trial") return bridge<size_t>("halide_ze_bridge_form_launches") > 0;
        require(event == "rest", "there is no such event");
        const bool has_thread = tuner_has_a_thread();
        has_seen_thread |= has_thread;
        return has_seen_thread && !has_thread;
    }

    void run_until(const std::string &event) {
        const auto limit = Clock::now() + std::chrono::minutes(5);
        do {
            require(Clock::now() < limit, "it never happens");
            show_frame();
        } while (!has_happened(event));
    }

    void print_counters() {
        for (size_t i = 0; const char *name = halide_ze_get_counter_name(i); i++) {
            std::printf("%c\"%s\":%llu", i ? ',' : '{', name, static_cast<unsigned long long>(counter(name)));
        }
        std::printf(",\"thread\":%d}\n", tuner_has_a_thread());
    }

    void release() {
        input = output = {};
        halide_device_release(nullptr, halide_opencl_device_interface());
        require(bridge<size_t>("halide_ze_bridge_live_objects") == 0, "the release has left objects");
    }

    static void ignore_errors() { halide_set_error_handler([](void *, const char *) {}); }

    void fork_and_exit() {
        std::fflush(stdout);
        if (fork() == 0) {
            ignore_errors();
            // A child that exits normally runs every destructor.
            std::exit(try_frame() ? 1 : 0);
        }
        int status = 1;
        require(wait(&status) > 0 && status == 0, "the child was not refused, or did not exit");
    }

    void lose_the_device() {
        ignore_errors();
        show_frame();
        bridge<int64_t>("halide_ze_bridge_fail_after", int64_t{0}, ZE_RESULT_ERROR_DEVICE_LOST);
        require(!try_frame() || !try_frame(), "the loss went unnoticed");
        release();
    }

    // The tuner's next call that needs memory fails, which ends its thread.
    void starve() {
        bridge<int64_t>("halide_ze_bridge_fail_from", int64_t{0}, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        while (tuner_has_a_thread()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
        bridge<int64_t>("halide_ze_bridge_fail_after", int64_t{-1}, ZE_RESULT_SUCCESS);
    }
};

}  // namespace

// As a plug-in, it finds its steps in PLAYER_STEPS.
extern "C" __attribute__((visibility("default"))) int workload() {
    std::istringstream words(std::getenv("PLAYER_STEPS"));
    Video().take({std::istream_iterator<std::string>(words), {}});
    return 0;
}

int main(int argc, char **argv) {
    Video().take({argv + 1, argv + argc});
}
