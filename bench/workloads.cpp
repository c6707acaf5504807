// The workloads, as a user of Halide writes them. Halide's default error handler ends the process, so
// no call here needs its result checked.
#include <HalideBuffer.h>
#ifdef CUDA
#include <HalideRuntimeCuda.h>
#define DEVICE halide_cuda_device_interface()
#define TEXTURES DEVICE
#else
#include <HalideRuntimeOpenCL.h>
#define DEVICE halide_opencl_device_interface()
#define TEXTURES halide_opencl_image_device_interface()
#endif

#include <functional>
#include <map>
#include <thread>

#include "pipelines.h"
#include "workload.h"

// Null with a stock runtime, whose buffers then come from Halide's default allocator.
extern "C" [[gnu::weak]] void *halide_ze_host_malloc(size_t);
extern "C" [[gnu::weak]] void halide_ze_host_free(void *);

using Image = Halide::Runtime::Buffer<uint16_t>;

namespace {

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

struct Pipeline {
    int (*gpu)(halide_buffer_t *, halide_buffer_t *);
    int (*cpu)(halide_buffer_t *, halide_buffer_t *);
};

// What surrounds each call: nothing, a sync, or an upload and a download.
enum class Pace { queued, synced, round_trip };
enum class Memory { ordinary, device_and_host_malloc, allocator };

class Frames : public Workload {
public:
    Frames(Pipeline pipeline, int width, int height, Pace pace, Memory memory = Memory::ordinary, int output_count = 1)
        : pipeline(pipeline), pace(pace), memory(memory), input(allocate(width, height)) {
        for (int i = 0; i < output_count; i++) outputs.push_back(allocate(width, height));
        scramble(input, 1);
    }

    ~Frames() override {
        if (memory != Memory::device_and_host_malloc) return;
        input.device_and_host_free(DEVICE);
        for (Image &output : outputs) output.device_and_host_free(DEVICE);
    }

    void run(int calls) override {
        for (int i = 0; i < calls; i++) {
            last = (last + 1) % outputs.size();
            before_call(input, outputs[last]);
            if (pace == Pace::round_trip) input.set_host_dirty();
            pipeline.gpu(input, outputs[last]);
            if (pace == Pace::round_trip) outputs[last].copy_to_host();
            if (pace == Pace::synced) outputs[last].device_sync();
        }
        if (pace == Pace::queued) outputs[last].device_sync();
    }

    bool is_right() override {
        Image &output = outputs[last];
        Image wanted = Image::make_with_shape_of(output);
        pipeline.cpu(input, wanted);
        output.copy_to_host();
        const bool right = equal(output, wanted);
        output.fill(0);
        output.copy_to_device(DEVICE);
        return right;
    }

protected:
    virtual void before_call(Image &, Image &) {}

private:
    Image allocate(int width, int height) const {
        Image image(nullptr, width, height);
        if (memory == Memory::device_and_host_malloc) image.device_and_host_malloc(DEVICE);
        else if (memory == Memory::allocator) image.allocate(halide_ze_host_malloc, halide_ze_host_free);
        else image.allocate();
        return image;
    }

    Pipeline pipeline;
    Pace pace;
    Memory memory;
    Image input;
    // These are written in turn.
    std::vector<Image> outputs;
    size_t last = 0;
};

// A window that pans: its coordinates are scalar arguments of the kernels, and new in every call.
class PanningFrames : public Frames {
    using Frames::Frames;

    void before_call(Image &input, Image &output) override {
        left++;
        input.set_min(left, 0);
        output.set_min(left, 0);
    }

    int left = 0;
};

// Host pointers that the driver has not seen. A real driver forgets a pointer once its copy has ended,
// and a simulated one never does, so only these show what a large transfer costs there.
class MovingFrames : public Frames {
public:
    MovingFrames(Pipeline pipeline, int width, int height)
        : Frames(pipeline, width, height, Pace::round_trip), arena(width * height + places * page, 2) {}

private:
    static constexpr int places = 256;
    static constexpr int page = 4096 / sizeof(uint16_t);

    void before_call(Image &input, Image &output) override {
        place = (place + 1) % places;
        input.raw_buffer()->host = reinterpret_cast<uint8_t *>(&arena(place * page, 0));
        output.raw_buffer()->host = reinterpret_cast<uint8_t *>(&arena(place * page, 1));
    }

    Image arena;
    // It runs on from one workload to the next, whose arena may get the same address.
    static inline int place = 0;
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

#define PIPELINE(name) Pipeline{name, name##_cpu}

// A call is one frame on each thread.
struct Threads : Workload {
    explicit Threads(int count) {
        for (int i = 0; i < count; i++) each.push_back(std::make_unique<Frames>(PIPELINE(chain16), 256, 256, Pace::round_trip));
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

// A call uploads many buffers of different shapes, frees them all and releases the device.
struct Shapes : Workload {
    using Plane = Halide::Runtime::Buffer<uint8_t>;

    Shapes(const halide_device_interface_t *kind, int count) : kind(kind), count(count), source(220 * 221) {
        scramble(source, 4);
    }

    // The sides are coprime, so no shape repeats.
    Plane upload(int index) {
        Plane plane(source.data(), 1 + index % 220, 1 + index % 221);
        plane.set_host_dirty();
        plane.copy_to_device(kind);
        return plane;
    }

    void run(int calls) override {
        for (int call = 0; call < calls; call++) {
            std::vector<Plane> planes;
            planes.reserve(count);
            for (int i = 0; i < count; i++) planes.push_back(upload(i));
            planes.clear();
            halide_device_release(nullptr, kind);
        }
    }

    // The device still works after its release.
    bool is_right() override {
        Plane plane = upload(200);
        const Plane sent = plane.copy();
        source.fill(0);
        plane.set_device_dirty();
        plane.copy_to_host();
        const bool right = equal(plane, sent);
        scramble(source, 4);
        return right;
    }

    const halide_device_interface_t *kind;
    int count;
    Plane source;
};

#define FRAMES(name, ...) [] { return new Frames(PIPELINE(name), __VA_ARGS__); }

const std::map<std::string, std::function<Workload *()>> workloads = {
    {"tiny", FRAMES(chain1, 16, 8, Pace::queued)},
    {"tiny_round_trip", FRAMES(chain1, 16, 8, Pace::round_trip)},
    {"chain_synced", FRAMES(chain16, 256, 256, Pace::synced)},
    {"chain_rotating", FRAMES(chain16, 256, 256, Pace::synced, Memory::ordinary, 3)},
    {"chain_panning", [] { return new PanningFrames(PIPELINE(chain16), 256, 256, Pace::synced); }},
    {"chain_256", FRAMES(chain16, 256, 256, Pace::queued)},
    {"chain_810", FRAMES(chain16, 810, 810, Pace::queued)},
    {"chain_1080p", FRAMES(chain16, 1920, 1080, Pace::queued)},
    {"kernels_4", FRAMES(chain4, 256, 256, Pace::queued)},
    {"kernels_40", FRAMES(chain40, 256, 256, Pace::queued)},
    {"blur_4k", FRAMES(box_blur, 3840, 2160, Pace::round_trip)},
    {"blur_4k_pinned", FRAMES(box_blur, 3840, 2160, Pace::round_trip, Memory::device_and_host_malloc)},
    {"blur_4k_allocator", FRAMES(box_blur, 3840, 2160, Pace::round_trip, Memory::allocator)},
    {"blur_4k_resident", FRAMES(box_blur, 3840, 2160, Pace::synced)},
    {"pyramid", FRAMES(pyramid, 1920, 1080, Pace::round_trip)},
    {"pyramid_resident", FRAMES(pyramid, 1920, 1080, Pace::synced)},
    {"pyramid_moving", [] { return new MovingFrames(PIPELINE(pyramid), 1920, 1080); }},
    {"camera", FRAMES(camera, 1920, 1080, Pace::round_trip)},
    {"camera_resident", FRAMES(camera, 1920, 1080, Pace::synced)},
    {"camera_moving", [] { return new MovingFrames(PIPELINE(camera), 1920, 1080); }},
    {"camera_allocator", FRAMES(camera, 1920, 1080, Pace::round_trip, Memory::allocator)},
    {"equalise", FRAMES(equalise, 1920, 1080, Pace::round_trip)},
    {"strip", [] { return new Upload({{0, 256, 1}, {0, 2160, 7680}}); }},
    {"chroma", [] { return new Upload({{0, 960, 2}, {0, 540, 1920}}); }},
    {"threads_4", [] { return new Threads(4); }},
    {"threads_40", [] { return new Threads(40); }},
    {"live_1000", FRAMES(chain1, 16, 8, Pace::queued, Memory::ordinary, 1000)},
    {"live_10000", FRAMES(chain1, 16, 8, Pace::queued, Memory::ordinary, 10000)},
    {"buffers_4800", [] { return new Shapes(DEVICE, 4800); }},
    {"buffers_48000", [] { return new Shapes(DEVICE, 48000); }},
    {"textures_4800", [] { return new Shapes(TEXTURES, 4800); }},
    {"textures_48000", [] { return new Shapes(TEXTURES, 48000); }},
};

}  // namespace

std::unique_ptr<Workload> make_workload(const std::string &name) { return std::unique_ptr<Workload>(workloads.at(name)()); }
