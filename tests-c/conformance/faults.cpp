// Makes each driver call of a whole run fail in turn. It needs the bridge's test build.
#include "check.h"
#include "pipelines.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

namespace {

constexpr uint32_t device_lost = 0x70000001, out_of_memory = 0x70000003;

template<typename Function>
Function *from_bridge(const char *name) {
    void *found = dlsym(dlopen(std::getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_NOW), name);
    CHECK(found);
    return reinterpret_cast<Function *>(found);
}

// Returns what was left of the previous count, which is negative if its fault has struck.
int64_t fail_after(int64_t calls, uint32_t status) {
    return from_bridge<int64_t(int64_t, uint32_t)>("halide_ze_bridge_fail_after")(calls, status);
}

size_t live_objects() { return from_bridge<size_t()>("halide_ze_bridge_live_objects")(); }

// A strided upload, an embedded table, a second thread's stream, and a direct download.
struct Run {
    Run() { OK(lookup_cpu(input, wanted)); }

    // Either the pixels are right, or there is an error code with one message.
    bool succeeds() {
        input.set_host_dirty();
        int error = lookup(input, mapped);
        if (!error) in_threads(1, [&](int) { error = lookup(input, output); });
        if (!error) error = output.copy_to_host();
        if (!error) error = mapped.copy_to_host();
        CHECK_EQ(take_errors().size(), error != 0);
        CHECK(error || (same(output, wanted) && same(mapped, wanted)));
        return !error;
    }

    Buffer<uint8_t> input = noise<uint8_t>(1, 2, 1024, 1024).sliced(0, 0);
    Buffer<uint8_t> mapped{64, 16}, output{1024, 1024}, wanted{1024, 1024};
};

void sweep(uint32_t status) {
    int count = 0;
    int64_t call = 0;
    for (fail_after(0, status); halide_ze_get_device_count(nullptr, &count) != 0; fail_after(++call, status)) {
        CHECK_EQ(take_errors().size(), 1);
    }
    fail_after(-1, 0);
    CHECK(call > 5 && count > 0 && Run().succeeds());
    release();
    // The table and its context stay.
    const size_t kept = live_objects();
    CHECK_EQ(kept, 2);

    int failures = 0;
    call = 0;
    for (bool struck = true; struck; call++) {
        {
            Run run;
            fail_after(call, status);
            const bool succeeded = run.succeeds();
            failures += !succeeded;
            // Running out of memory needs no release. One after a good run puts its calls in the sweep.
            if (succeeded || status == device_lost) release();
            struck = fail_after(-1, 0) < 0;
            CHECK(run.succeeds());
        }
        release();
        CHECK_EQ(live_objects(), kept);
    }
    CHECK(failures > 30);
    std::printf("%lld calls failed in turn\n", static_cast<long long>(call));
}

}  // namespace

TEST(faults_out_of_memory, "HL_ZE_BRIDGE_POSE=discrete HL_ZE_CACHE_MB=64 HL_ZE_SUBMIT=immediate|batched") { sweep(out_of_memory); }

TEST(faults_lost_device, "HL_ZE_BRIDGE_POSE=discrete HL_ZE_CACHE_MB=64 HL_ZE_SUBMIT=immediate|batched") { sweep(device_lost); }

TEST(lost_pixels_are_an_error_and_not_garbage, "HL_ZE_BRIDGE_POSE=discrete HL_ZE_CACHE_MB=64 HL_ZE_SUBMIT=immediate|batched") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), between(64, 16), output(64, 16);
    OK(brighten(input, 1, between));
    OK(halide_device_sync(nullptr, between));
    Buffer<uint8_t> unfinished(64, 16);
    halide_ze_transfer_t transfer;
    OK(brighten(input, 1, unfinished));
    OK(halide_ze_copy_to_host_async(nullptr, unfinished, &transfer));
    fail_after(0, device_lost);
    FAILS(between.copy_to_host(), -14, "DEVICE_LOST", "halide_device_release");
    FAILS(brighten(input, 1, between), -29, "DEVICE_LOST");
    release();
    FAILS(halide_ze_transfer_wait(nullptr, transfer), -17, "DEVICE_LOST");
    FAILS(between.copy_to_host(), -14, "has been lost");
    FAILS(brighten(between, 1, output), -29, "has been lost");
    OK(brighten(input, 2, between));
    CHECK(brightened(between, input, 2));
}
