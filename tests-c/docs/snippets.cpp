// Runs each C++ snippet of the docs in the setting that its text assumes, and checks the pixels.
// scripts/test_docs.py writes each snippet to a file that is named after its heading.
#include "lookup.h"
#include "lookup_context.h"
#include "lookup_cpu.h"

#include <halide_ze.hpp>
#include <level_zero/ze_api.h>

#include <cstdio>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

using Halide::Runtime::Buffer;

#define EXPECT(condition) \
    if (!(condition)) throw std::logic_error("line " + std::to_string(__LINE__) + ": " #condition)

namespace {

constexpr int width = 256, height = 128, pitch = 320;
constexpr uint64_t DRM_FORMAT_MOD_LINEAR = 0;

Buffer<uint8_t> filled(Buffer<uint8_t> buffer) {
    uint32_t state = 1;
    buffer.for_each_value([&](uint8_t &value) { value = static_cast<uint8_t>((state = state * 69069 + 1) >> 24); });
    buffer.set_host_dirty();
    return buffer;
}

Buffer<uint8_t> load() { return filled(Buffer<uint8_t>(1920, 1080, 3)); }
Buffer<uint8_t> plane_of_noise() { return filled(Buffer<uint8_t>(width, height)); }

const auto enhance = lookup, enhance_cpu = lookup_cpu;
int pipeline(halide_buffer_t *input, halide_buffer_t *output) { return lookup(input, output); }
int pipeline(void *key, halide_buffer_t *input, halide_buffer_t *output) { return lookup_context(key, input, output); }

// Runs `pipeline` on three dense planes, as one image of three times the height.
int my_pipeline(halide_buffer_t *input, halide_buffer_t *output) {
    for (halide_buffer_t *buffer : {input, output}) buffer->dimensions = 2, buffer->dim[1].extent *= 3;
    const int error = pipeline(input, output);
    for (halide_buffer_t *buffer : {input, output}) buffer->dimensions = 3, buffer->dim[1].extent /= 3;
    return error;
}

// Whether `output` holds what the CPU computes from the host side of `input`.
bool is_right(Buffer<uint8_t> input, Buffer<uint8_t> output) {
    Buffer<uint8_t> expected = Buffer<uint8_t>::make_with_shape_of(output);
    bool same = lookup_cpu(input, expected) == 0;
    expected.for_each_value([&](uint8_t wanted, uint8_t got) { same &= wanted == got; }, output);
    return same;
}

// Runs the pipeline on `input`, whose pixels are those of `on_host`.
void check_as_input(Buffer<uint8_t> input, Buffer<uint8_t> on_host) {
    Buffer<uint8_t> output(input.width(), input.height());
    EXPECT(pipeline(input, output) == 0 && output.copy_to_host() == 0 && is_right(on_host, output));
}

void getting_started() {
#include "getting_started.inc"
    for (int plane = 0; plane < 3; plane++) EXPECT(is_right(input.sliced(2, plane), output.sliced(2, plane)));
}

void asking_what_runs() {
    Buffer<uint8_t> input = plane_of_noise(), output(width, height);
#include "asking_what_runs.inc"
    EXPECT(output.device_dirty() && output.copy_to_host() == 0 && is_right(input, output));
}

void the_allocator() {
    EXPECT(halide_ze::has_gpu());
#include "the_allocator.inc"
    Buffer<uint8_t> input = plane_of_noise();
    check_as_input(input, input);
}

void frames() {
#include "frames.inc"
    frame = filled(frame);
    check_as_input(frame, frame);
}

void your_own_frames() {
    constexpr size_t slot_count = 3, frame_bytes = pitch * height * 3 / 2;
    Buffer<uint8_t> memory = filled(Buffer<uint8_t>(static_cast<int>(slot_count * frame_bytes)));
    uint8_t *slots = memory.data(), *slot = slots + frame_bytes;
    Buffer<uint8_t> luma_shape(nullptr, pitch, height), chroma_shape(nullptr, pitch, height / 2);
#include "your_own_frames.inc"
    check_as_input(luma, luma);
    check_as_input(chroma, chroma);
}

void transfers_in_the_background() {
    Buffer<uint8_t> input = plane_of_noise(), output(width, height);
#include "transfers_in_the_background.inc"
    EXPECT(!output.device_dirty() && is_right(input, output));
}

void devices_and_streams_per_user_context() {
    Buffer<uint8_t> in0 = plane_of_noise(), in1 = plane_of_noise(), out0(width, height), out1(width, height);
    int left_camera, right_camera;
#include "devices_and_streams_per_user_context.inc"
    EXPECT(out0.copy_to_host() == 0 && is_right(in0, out0) && out1.copy_to_host() == 0 && is_right(in1, out1));
}

template<typename Description>
Description described(ze_structure_type_t type) {
    Description description{};
    description.stype = type;
    return description;
}

void sharing_with_level_zero_code() {
    uint32_t one = 1;
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    const auto plain = described<ze_context_desc_t>(ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    EXPECT(!zeInit(0) && !zeDriverGet(&one, &driver) && !zeDeviceGet(driver, &one, &device));
    EXPECT(!zeContextCreate(driver, &plain, &context));

    auto queue = described<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    queue.flags = ZE_BIT(1);  // In order. Older headers have no name for it.
    ze_command_list_handle_t list;
    EXPECT(!zeCommandListCreateImmediate(context, device, &queue, &list));

    const ze_event_pool_desc_t two{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr, ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 2};
    ze_event_pool_handle_t pool;
    EXPECT(!zeEventPoolCreate(context, &two, 1, &device, &pool));
    const auto event_at = [&](uint32_t index) {
        const ze_event_desc_t description{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, index, ZE_EVENT_SCOPE_FLAG_HOST, 0};
        ze_event_handle_t event;
        EXPECT(!zeEventCreate(pool, &description, &event));
        return event;
    };
    const ze_event_handle_t produced = event_at(0), finished = event_at(1);

    const auto on_device = described<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    uint8_t *pointer;
    EXPECT(!zeMemAllocDevice(context, &on_device, width * height, 64, device, reinterpret_cast<void **>(&pointer)));
    Buffer<uint8_t> pixels = plane_of_noise(), got(width, height);
    EXPECT(!zeCommandListAppendMemoryCopy(list, pointer, pixels.data(), width * height, produced, 0, nullptr));

    Buffer<uint8_t> output(width, height);
    void *result = nullptr;
#include "sharing_with_level_zero_code.inc"
    EXPECT(!zeEventHostSynchronize(finished, UINT64_MAX));
    EXPECT(!zeCommandListAppendMemoryCopy(list, got.data(), result, width * height, nullptr, 0, nullptr));
    stream.sync();
    EXPECT(is_right(pixels, got) && output.device_free(key) == 0);
}

void importing_a_dma_buf() {
    constexpr int offset = 4096, size = offset + pitch * height;
    const int fd = memfd_create("plane", 0);
    EXPECT(ftruncate(fd, size) == 0);
    auto *memory = static_cast<uint8_t *>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
    Buffer<uint8_t> pixels = filled(Buffer<uint8_t>(memory + offset, pitch, height)).cropped(0, 0, width);
#include "importing_a_dma_buf.inc"
    check_as_input(luma, pixels);
}

}  // namespace

#define SNIPPET(name) {#name, name}

int main(int count, char **arguments) {
    const std::pair<const char *, void (*)()> snippets[] = {
        SNIPPET(getting_started), SNIPPET(asking_what_runs), SNIPPET(the_allocator), SNIPPET(frames),
        SNIPPET(your_own_frames), SNIPPET(transfers_in_the_background), SNIPPET(devices_and_streams_per_user_context),
        SNIPPET(sharing_with_level_zero_code), SNIPPET(importing_a_dma_buf),
    };
    for (const auto &[name, run] : snippets) {
        if (count == 2 && std::strcmp(arguments[1], name) == 0) return run(), 0;
    }
    std::fputs("The argument names no snippet.\n", stderr);
    return 1;
}
