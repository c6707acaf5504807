// Runs workloads for run.py. It reads "NAME CALLS" and answers with one line:
// microseconds per call, allocations, kernels created and copies per call, whether halide-ze ran,
// whether the pixels were right, and the process's resident KiB. "idle 1" answers with CPU time.
#include <HalideBuffer.h>
#ifdef CUDA
#include <HalideRuntimeCuda.h>
#define DEVICE halide_cuda_device_interface()
#else
#include <HalideRuntimeOpenCL.h>
#define DEVICE halide_opencl_device_interface()
#endif

#include <chrono>
#include <ctime>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <thread>

#include "counts.h"
#include "pipelines.h"

using Image = Halide::Runtime::Buffer<uint16_t>;
using Pipeline = int (*)(halide_buffer_t *, halide_buffer_t *);

namespace {

// Halide's default error handler ends the process, so no call below needs its result checked.
struct Workload {
    virtual ~Workload() = default;
    virtual void run(int calls) = 0;
    virtual bool is_right() = 0;
};

template<typename T>
void scramble(Halide::Runtime::Buffer<T> &buffer, uint32_t seed) {
    buffer.for_each_value([&](T &value) { value = static_cast<T>((seed = seed * 1664525 + 1013904223) >> 16); });
    buffer.set_host_dirty();
}

template<typename T>
bool equal(const Halide::Runtime::Buffer<T> &a, const Halide::Runtime::Buffer<T> &b) {
    bool same = true;
    a.for_each_value([&](T left, T right) { same &= left == right; }, b);
    return same;
}

enum Mode { queued, round_trip, round_trip_pinned };

struct Frames : Workload {
    Frames(Pipeline gpu, Pipeline cpu, int width, int height, Mode mode, int live_buffers = 1)
        : pipeline(gpu), mode(mode), wanted(width, height) {
        for (int i = 0; i <= live_buffers; i++) {
            if (mode != round_trip_pinned) images.emplace_back(width, height);
            else images.emplace_back(nullptr, width, height).device_and_host_malloc(DEVICE);
        }
        scramble(images[0], 1);
        cpu(images[0], wanted);
    }

    ~Frames() override {
        for (Image &image : images) {
            if (mode == round_trip_pinned) image.device_and_host_free(DEVICE);
        }
        images.clear();
    }

    void run(int calls) override {
        for (int i = 0; i < calls; i++) {
            last = last % (images.size() - 1) + 1;
            if (mode != queued) images[0].set_host_dirty();
            pipeline(images[0], images[last]);
            if (mode != queued) images[last].copy_to_host();
        }
        if (mode == queued) images[last].device_sync();
    }

    bool is_right() override {
        images[last].copy_to_host();
        const bool right = equal(images[last], wanted);
        images[last].fill(0);
        images[last].copy_to_device(DEVICE);
        return right;
    }

    Pipeline pipeline;
    Mode mode;
    Image wanted;
    // The input, then the outputs, which are written in turn.
    std::vector<Image> images;
    size_t last = 0;
};

// Uploads a strided part of a larger frame of bytes.
struct Upload : Workload {
    explicit Upload(std::vector<halide_dimension_t> dims) : memory(dims[1].extent * dims[1].stride), part(memory.data(), dims) {
        scramble(memory, 2);
    }

    void run(int calls) override {
        for (int i = 0; i < calls; i++) {
            part.set_host_dirty();
            part.copy_to_device(DEVICE);
            part.device_sync();
        }
    }

    bool is_right() override {
        const Halide::Runtime::Buffer<uint8_t> sent = part.copy();
        part.for_each_value([](uint8_t &value) { value = 0; });
        part.set_device_dirty();
        part.copy_to_host();
        const bool right = equal(part, sent);
        scramble(memory, memory(0) + 3);
        return right;
    }

    Halide::Runtime::Buffer<uint8_t> memory, part;
};

// A call is one frame on each thread.
struct Threads : Workload {
    explicit Threads(int count) {
        for (int i = 0; i < count; i++) each.push_back(std::make_unique<Frames>(chain16, chain16_cpu, 256, 256, round_trip));
    }

    void run(int calls) override {
        std::vector<std::thread> threads;
        for (auto &frames : each) threads.emplace_back([&] { frames->run(calls); });
        for (std::thread &thread : threads) thread.join();
    }

    bool is_right() override {
        return std::all_of(each.begin(), each.end(), [](auto &frames) { return frames->is_right(); });
    }

    std::vector<std::unique_ptr<Frames>> each;
};

#define FRAMES(name, ...) [] { return new Frames(name, name##_cpu, __VA_ARGS__); }

const std::map<std::string, std::function<Workload *()>> workloads = {
    {"tiny", FRAMES(chain1, 16, 8, queued)},
    {"tiny_round_trip", FRAMES(chain1, 16, 8, round_trip)},
    {"chain_256", FRAMES(chain16, 256, 256, queued)},
    {"chain_1080p", FRAMES(chain16, 1920, 1080, queued)},
    {"blur_4k", FRAMES(box_blur, 3840, 2160, round_trip)},
    {"blur_4k_pinned", FRAMES(box_blur, 3840, 2160, round_trip_pinned)},
    {"strip", [] { return new Upload({{0, 256, 1}, {0, 2160, 7680}}); }},
    {"chroma", [] { return new Upload({{0, 960, 2}, {0, 540, 1920}}); }},
    {"threads_4", [] { return new Threads(4); }},
    {"pyramid", FRAMES(pyramid, 1920, 1080, round_trip)},
    {"camera", FRAMES(camera, 1920, 1080, round_trip)},
    {"equalise", FRAMES(equalise, 1920, 1080, round_trip)},
    {"chain_810", FRAMES(chain16, 810, 810, queued)},
    {"kernels_4", FRAMES(chain4, 256, 256, queued)},
    {"kernels_40", FRAMES(chain40, 256, 256, queued)},
    {"live_1000", FRAMES(chain1, 16, 8, queued, 1000)},
    {"live_10000", FRAMES(chain1, 16, 8, queued, 10000)},
    {"threads_40", [] { return new Threads(40); }},
};

long resident_kib() {
    long total = 0, pages = 0;
    std::ifstream("/proc/self/statm") >> total >> pages;
    return pages * 4;
}

}  // namespace

int main() {
    std::unique_ptr<Workload> workload;
    std::string current, name;
    for (int calls; std::cin >> name >> calls;) {
        if (name == "idle") {
            const std::clock_t before = std::clock();
            std::this_thread::sleep_for(std::chrono::seconds(calls));
            std::cout << (std::clock() - before) * 1e6 / CLOCKS_PER_SEC / calls << " 0 0 0 ";
        } else {
            if (name != current) {
                workload.reset();
                workload.reset(workloads.at(current = name)());
            }
            const Counts before = driver_counts();
            const auto start = std::chrono::steady_clock::now();
            workload->run(calls);
            const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
            const Counts after = driver_counts();
            for (double total : {time.count(), double(after.allocations - before.allocations),
                                 double(after.kernels_created - before.kernels_created), double(after.copies - before.copies)}) {
                std::cout << total / calls << ' ';
            }
        }
        std::cout << driver_counts().through_halide_ze << ' ' << (name == "idle" || workload->is_right()) << ' '
                  << resident_kib() << std::endl;
    }
}
