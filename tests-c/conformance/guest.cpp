// What the library may cost an application that runs for days.
#include "check.h"
#include "pipelines.h"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sys/resource.h>

namespace {

constexpr int mib = 1 << 20;

// Device memory only, so that the frames cost address space and hardly any time.
void allocate_growing_frames(int largest) {
    for (int size = mib; size <= largest; size += size / 8) OK(Buffer<uint8_t>(nullptr, size).device_malloc(gpu()));
}

}  // namespace

TEST(guest_reuses_frames_that_pass_between_threads, "HL_ZE_SUBMIT=immediate|batched") {
    constexpr int frames = 100;
    Buffer<uint8_t> pixels(1024, 1024), frame, corner(nullptr, 16, 8);
    // Shared memory shows that a kernel has run, with no call that would tell the library.
    OK(halide_ze_frame_malloc(nullptr, corner));
    const volatile uint8_t *last_pixel = corner.data() + 16 * 8 - 1;
    corner.data()[16 * 8 - 1] = 0;
    pixels.fill(0);

    std::atomic<int> turn{0};
    in_threads(2, [&](int thread) {
        for (int number = 1; number <= frames; number++) {
            CHECK(comes_true([&] { return turn % 2 == thread; }));
            if (thread == 0) {
                frame = Buffer<uint8_t>(pixels.data(), 1024, 1024);
                frame.set_host_dirty();
                OK(frame.copy_to_device(gpu()));
            } else {
                OK(brighten(frame, number, corner));
                frame = Buffer<uint8_t>();
                CHECK(comes_true([&] { return *last_pixel == number; }));
            }
            turn++;
        }
    });
    CHECK(stats().peak_allocated_bytes < 20 * mib);
    OK(halide_ze_frame_free(nullptr, corner));
}

TEST(guest_gives_back_blocks_that_go_unused, "both_fronts HL_ZE_POOL_MB=2048") {
    allocate_growing_frames(64 * mib);
    OK(Buffer<uint8_t>(nullptr, 64 * mib).device_malloc(gpu()));
    CHECK(stats().pooled_bytes >= 64 * mib);
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16);
    const auto work = [&] {
        Buffer<uint8_t> output(64, 16);
        OK(brighten(input, 1, output));
        CHECK(brightened(output, input, 1));
    };
    work();
    // The blocks that the further work uses are kept.
    CHECK_EQ(GROWTH(driver_allocations, CHECK(comes_true([&] { return work(), stats().pooled_bytes < mib; }))), 0);
}

// PoCL's threads and their arenas would take address space in proportion to the machine's cores.
TEST(guest_leaves_room_under_a_limit_on_address_space, "both_fronts POCL_MAX_PTHREAD_COUNT=2 MALLOC_ARENA_MAX=1") {
    const rlimit limit{rlim_t(2048) * mib, RLIM_INFINITY};
    OK(setrlimit(RLIMIT_AS, &limit));
    allocate_growing_frames(256 * mib);
    void *volatile own = std::malloc(900 * mib);
    CHECK(own != nullptr);
    std::free(own);
}

// TEXTURE_SHAPES sets the number, to see from the printed times how they grow.
TEST(guest_releases_many_shapes_of_texture, "HL_ZE_BRIDGE_STRICT=0") {
    const int shapes = setting("TEXTURE_SHAPES").empty() ? 4800 : std::stoi(setting("TEXTURE_SHAPES"));
    const auto timed = [](const char *what, const std::function<void()> &work) {
        const auto start = std::chrono::steady_clock::now();
        work();
        std::printf("%s took %.3f s\n", what, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    };
    timed("allocating", [&] {
        for (int i = 0; i < shapes; i++) {
            OK(Buffer<uint8_t>(nullptr, 1 + i % 240, 1 + i / 240).device_malloc(halide_opencl_image_device_interface()));
        }
    });
    timed("releasing", release);
    CHECK_EQ(stats().driver_allocations, shapes);
    CHECK_EQ(stats().driver_frees, shapes);
}

// The names are so long that freeing one unmaps it, so a late read of one is a crash.
TEST(guest_reads_a_preference_while_another_thread_sets_it, "MALLOC_MMAP_THRESHOLD_=65536") {
    const std::string names[] = {std::string(mib, ' '), std::string(2 * mib, ' ')};
    std::atomic<int> reads{0};
    in_threads(2, [&](int thread) {
        for (int i = 0; thread == 0 && reads < 200; i++) halide_opencl_set_platform_name(names[i % 2].c_str());
        for (int count = 0; thread == 1 && reads < 200; reads++) {
            OK(halide_ze_get_device_count(nullptr, &count));
            CHECK_EQ(count, 1);
        }
    });
    OK(Buffer<uint8_t>(64).device_malloc(gpu()));
}
