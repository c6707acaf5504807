// Makes each driver call of a whole run fail in turn.
#include "bridge.h"
#include "check.h"
#include "pipelines.h"

#include <cstdio>

namespace {

struct Fault {
    void (*arm)(int64_t calls, ze_result_t status);
    ze_result_t status;
};

// The cl* front does not know a table's host memory, so there a lost device takes the table for good.
bool uses_table() { return !on_cl_front(); }

int pipeline(halide_buffer_t *input, halide_buffer_t *output) {
    return uses_table() ? lookup(input, output) : brighten(input, 9, output);
}

// A strided upload, an embedded table, a call that is repeated, a second thread's stream, and direct
// transfers on the copy engine.
class Run {
public:
    Run() {
        OK(uses_table() ? lookup_cpu(strided, wanted_mapped) : brighten_cpu(strided, 9, wanted_mapped));
        OK(uses_table() ? lookup_cpu(input, wanted) : brighten_cpu(input, 9, wanted));
    }

    // Either the pixels are right, or there is an error code with one message. Halide's own runtime
    // adds messages of its own.
    bool succeeds() {
        strided.set_host_dirty();
        input.set_host_dirty();
        int error = 0;
        for (int call = 0; call < 4 && !error; call++) error = pipeline(strided, mapped);
        if (!error) in_threads(1, [&](int) { error = pipeline(input, output); });
        if (!error) error = output.copy_to_host();
        if (!error) error = mapped.copy_to_host();
        const size_t messages = take_errors().size();
        CHECK_EQ(on_cl_front() ? messages > 0 : messages, error != 0);
        CHECK(error || (same(output, wanted) && same(mapped, wanted_mapped)));
        return !error;
    }

    // Leaves the buffers as they were before their first use.
    void reset() {
        for (Buffer<uint8_t> *buffer : {&strided, &input, &mapped, &output}) OK(buffer->device_free());
        mapped.fill(0);
        output.fill(0);
        mapped.set_host_dirty(false);
        output.set_host_dirty(false);
    }

private:
    Buffer<uint8_t> strided = noise<uint8_t>(1, 2, 64, 16).sliced(0, 0), mapped{64, 16}, wanted_mapped{64, 16};
    Buffer<uint8_t> input = noise<uint8_t>(2, 1024, 1024), output{1024, 1024}, wanted{1024, 1024};
};

void sweep_discovery(Fault fault) {
    int count = 0;
    int64_t call = 0;
    for (fault.arm(0, fault.status); halide_ze_get_device_count(nullptr, &count) != 0; fault.arm(++call, fault.status)) {
        CHECK_EQ(take_errors().size(), 1);
    }
    stop_failing();
    CHECK(call > 5 && count > 0);
}

void sweep_run(Fault fault, int least_failures) {
    Run run;
    CHECK(run.succeeds());
    run.reset();
    release();
    // The table and its context stay.
    const size_t kept = live_objects();
    CHECK_EQ(kept, uses_table() ? 2 : 0);

    int failures = 0;
    int64_t call = 0;
    for (bool struck = true; struck; call++) {
        DOCTEST_INFO("the fault is at call ", call);
        fault.arm(call, fault.status);
        const bool succeeded = run.succeeds();
        failures += !succeeded;
        // Running out of memory needs no release. One after a good run puts its calls in the sweep.
        // Halide's own release keeps its lock for ever if it meets a new failure, so it is not swept.
        const bool struck_before_release = on_cl_front() && stop_failing();
        if (succeeded || fault.status == ZE_RESULT_ERROR_DEVICE_LOST) release();
        struck = on_cl_front() ? struck_before_release : stop_failing();
        CHECK(run.succeeds());
        run.reset();
        release();
        CHECK_EQ(live_objects(), kept);
    }
    CHECK(failures > least_failures);
    std::printf("%lld calls failed in turn\n", static_cast<long long>(call));
}

}  // namespace

TEST(faults_out_of_memory, "both_fronts HL_ZE_BRIDGE_POSE=discrete+binaries HL_ZE_CACHE_MB=64 HL_ZE_SUBMIT=immediate|batched HL_ZE_REPLAY=1|0") {
    const Fault fault{fail_after, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY};
    sweep_discovery(fault);
    sweep_run(fault, 30);
}

TEST(faults_lasting_out_of_memory, "both_fronts HL_ZE_BRIDGE_POSE=discrete+binaries HL_ZE_CACHE_MB=64 HL_ZE_SUBMIT=immediate|batched HL_ZE_REPLAY=1|0") {
    sweep_run({fail_from, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY}, 20);
}

TEST(faults_lost_device, "both_fronts HL_ZE_BRIDGE_POSE=discrete+binaries HL_ZE_CACHE_MB=64 HL_ZE_SUBMIT=immediate|batched HL_ZE_REPLAY=1|0") {
    const Fault fault{fail_after, ZE_RESULT_ERROR_DEVICE_LOST};
    sweep_discovery(fault);
    sweep_run(fault, 30);
}

TEST(lost_pixels_are_an_error_and_not_garbage, "HL_ZE_BRIDGE_POSE=discrete HL_ZE_SUBMIT=immediate|batched") {
    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), between(64, 16), output(64, 16);
    OK(brighten(input, 1, between));
    OK(halide_device_sync(nullptr, between));
    Buffer<uint8_t> unfinished(64, 16);
    halide_ze_transfer_t transfer;
    OK(brighten(input, 1, unfinished));
    OK(halide_ze_copy_to_host_async(nullptr, unfinished, &transfer));
    fail_after(0, ZE_RESULT_ERROR_DEVICE_LOST);
    FAILS(between.copy_to_host(), -14, "DEVICE_LOST", "halide_device_release");
    FAILS(brighten(input, 1, between), -29, "DEVICE_LOST");
    release();
    FAILS(halide_ze_transfer_wait(nullptr, transfer), -17, "DEVICE_LOST");
    FAILS(between.copy_to_host(), -14, "has been lost");
    FAILS(brighten(between, 1, output), -29, "has been lost");
    OK(brighten(input, 2, between));
    CHECK(brightened(between, input, 2));
}
