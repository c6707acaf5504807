// Random operations from eight threads, checked against a model on the host.
// STRESS_SECONDS makes it run for that long instead of a fixed number of steps.
#include "check.h"
#include "client.h"
#include "pipelines.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>

namespace {

constexpr int width = 200, height = 96;

// Whoever holds the lock owns the buffer, so buffers keep changing threads with work in flight.
struct Slot {
    std::mutex lock;
    Buffer<uint8_t> buffer, model;
};

using Box = std::vector<std::pair<int, int>>;

Box random_box(std::mt19937 &random) {
    const int x = random() % (width - 16);
    const int y = random() % (height - 8);
    return {{x, 1 + random() % (width - x)}, {y, 1 + random() % (height - y)}};
}

// The result of a pipeline reaches the next one through a second buffer that wraps its memory.
void step_through_a_wrap(void *context, int amount, Slot &a, Slot &b) {
    Buffer<uint8_t> owner(nullptr, width, height), borrower(nullptr, width, height);
    OK(owner.device_malloc(gpu(), context));
    OK(brighten_context(context, a.buffer, amount, owner));
    void *pointer = nullptr;
    OK(halide_ze_get_pointer(context, owner, &pointer));
    OK(halide_ze_wrap_pointer(context, borrower, pointer));
    borrower.set_device_dirty();
    OK(brighten_context(context, borrower, 1, b.buffer));
    OK(halide_device_detach_native(context, borrower));
    OK(brighten_cpu(a.model, amount + 1, b.model));
}

void step_in_the_background(void *context, int amount, Slot &a, Slot &b) {
    halide_ze_transfer_t upload, download;
    OK(halide_ze_copy_to_device_async(context, a.buffer, &upload));
    OK(brighten_context(context, a.buffer, amount, b.buffer));
    OK(halide_ze_copy_to_host_async(context, b.buffer, &download));
    OK(brighten_cpu(a.model, amount, b.model));
    OK(halide_ze_transfer_wait(context, download));
    OK(halide_ze_transfer_wait(context, upload));
    CHECK(same(b.buffer, b.model));
}

// What only a program that is linked with the library can do. Halide's own runtime also loses part of
// a copy's destination, and cannot be released while another thread uses it.
void linked_step(std::mt19937 &random, void *context, Slot &a, Slot &b) {
    const int amount = random() % 256;
    switch (random() % 4) {
    case 0: {
        const Box box = random_box(random);
        OK(halide_buffer_copy(context, a.buffer.cropped(box), random() % 2 ? gpu() : nullptr, b.buffer));
        b.model.copy_from(a.model.cropped(box));
        break;
    }
    case 1:
        step_through_a_wrap(context, amount, a, b);
        break;
    case 2:
        step_in_the_background(context, amount, a, b);
        break;
    default:
        if (random() % 150 == 0) release();
        if (random() % 20 == 0) OK(halide_reuse_device_allocations(context, random() % 4 != 0));
    }
}

void step(std::mt19937 &random, void *context, Slot &a, Slot &b, Buffer<uint8_t> &shared) {
    const int amount = random() % 256;
    const Box box = random_box(random);
    switch (random() % 15) {
    case 0:
        OK(a.buffer.copy_to_host(context));
        a.buffer.cropped(box).fill(amount);
        a.buffer.set_host_dirty();
        a.model.cropped(box).fill(amount);
        break;
    case 1:
    case 2:
        OK(brighten_context(context, a.buffer, amount, b.buffer));
        OK(brighten_cpu(a.model, amount, b.model));
        break;
    case 3:
        OK(brighten_context(context, shared, amount, b.buffer));
        OK(brighten_cpu(Buffer<uint8_t>(shared.data(), width, height), amount, b.model));
        break;
    case 4:
        OK(lookup_context(context, a.buffer, b.buffer));
        OK(lookup_cpu(a.model, b.model));
        break;
    case 5:
        OK(b.buffer.copy_to_device(gpu(), context));
        OK(brighten_context(context, a.buffer, amount, b.buffer.cropped(box)));
        b.buffer.set_device_dirty();
        OK(brighten_cpu(a.model, amount, b.model.cropped(box)));
        break;
    case 6:
        // The same call again and again, so that it is replayed.
        for (int call = 0; call < 4; call++) OK(lookup_context(context, a.buffer, b.buffer));
        OK(lookup_cpu(a.model, b.model));
        break;
    case 7:
        OK(a.buffer.copy_to_host(context));
        OK(a.buffer.device_free(context));
        a.buffer.set_host_dirty();
        break;
    case 8:
        OK(a.buffer.has_device_allocation() ? a.buffer.device_sync(context) : halide_device_sync_global(context, gpu()));
        break;
    case 9:
    case 10:
        CHECK(same(a.buffer, a.model));
        break;
    default:
        if (!on_cl_front()) linked_step(random, context, a, b);
    }
}

}  // namespace

TEST(stress, "both_fronts HL_ZE_BRIDGE_POSE=discrete,integrated HL_ZE_CACHE_MB=64 HL_ZE_SUBMIT=immediate|batched HL_ZE_REPLAY=1|0") {
    const char *seconds = std::getenv("STRESS_SECONDS");
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds ? std::atoi(seconds) : 0);
    int devices = 0, contexts[8];
    OK(halide_ze_get_device_count(nullptr, &devices));
    Buffer<uint8_t> shared = noise<uint8_t>(99, width, height);
    std::vector<Slot> slots(24);
    for (size_t i = 0; i < slots.size(); i++) {
        // Dense, interleaved, padded and transposed in turn.
        const Buffer<uint8_t> layouts[] = {
            Buffer<uint8_t>(width, height), Buffer<uint8_t>(3, width, height).sliced(0, 1),
            Buffer<uint8_t>(width + 13, height).cropped(0, 0, width), Buffer<uint8_t>(height, width).transposed(0, 1)};
        slots[i].buffer = layouts[i % 4];
        slots[i].model = noise<uint8_t>(i, width, height);
        slots[i].buffer.copy_from(slots[i].model);
    }
    in_threads(8, [&](int thread) {
        std::mt19937 random(thread);
        // A third of the threads are unbound, a third bound to a device, and a third keep creating streams.
        const int role = on_cl_front() ? 0 : thread % 3;
        if (role == 1) OK(halide_ze_bind_device(&contexts[thread], thread / 2 % devices));
        std::optional<BoundStream> created;
        for (int i = 0; i < 1000 || std::chrono::steady_clock::now() < end; i++) {
            if (role == 2 && i % 50 == 0) created.emplace(random() % devices);
            const size_t a = random() % slots.size(), b = (a + 1 + random() % (slots.size() - 1)) % slots.size();
            std::scoped_lock both(slots[a].lock, slots[b].lock);
            step(random, created ? static_cast<void *>(&*created) : &contexts[thread], slots[a], slots[b], shared);
        }
        OK(halide_ze_unbind(&contexts[thread]));
    });
    for (Slot &slot : slots) CHECK(same(slot.buffer, slot.model));
    OK(halide_reuse_device_allocations(nullptr, true));
    std::printf("%llu launches\n", static_cast<unsigned long long>(stats().launches));
}
