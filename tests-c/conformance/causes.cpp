// halide_ze_last_error names each failure's cause, for the thread that had it.
#include "bridge.h"
#include "check.h"
#include "pipelines.h"

#include <halide_ze.hpp>

#include <cstdio>
#include <cstring>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace {

bool last_error_is(halide_ze_cause_t cause, const char *text) {
    const char *message = nullptr;
    return halide_ze_last_error(&message) == cause && std::strstr(message, text);
}

int ask_for_device(int index) {
    halide_ze_device_info_t info;
    return halide_ze_get_device_info(nullptr, index, &info);
}

}  // namespace

TEST(causes_stay_with_their_thread_until_its_next_failure) {
    FAILS(ask_for_device(99), -29, "no device 99");
    std::thread([] {
        const char *message = nullptr;
        CHECK(halide_ze_last_error(&message) == HALIDE_ZE_CAUSE_NONE && *message == 0);
        FAILS(halide_ze_get_stats(nullptr), -29, "null");
        CHECK(last_error_is(HALIDE_ZE_CAUSE_OTHER, "null"));
    }).join();
    OK(Buffer<uint8_t>(64).device_malloc(gpu()));
    CHECK(last_error_is(HALIDE_ZE_CAUSE_NO_SUCH_DEVICE, "no device 99"));
    CHECK_EQ(halide_ze_last_error(nullptr), HALIDE_ZE_CAUSE_NO_SUCH_DEVICE);
}

TEST(causes_reach_a_quiet_thread_and_no_handler) {
    OK(Buffer<uint8_t>(64).device_malloc(gpu()));
    CHECK(!halide_ze_quiet_errors(true));
    CHECK_EQ(ask_for_device(98), -29);
    try {
        halide_ze::Stream absent(97);
        CHECK(false);
    } catch (const halide_ze::Error &error) {
        CHECK(error.cause() == HALIDE_ZE_CAUSE_NO_SUCH_DEVICE && std::strstr(error.what(), "no device 97"));
    }
    CHECK(take_errors().empty());
    std::thread([] { FAILS(ask_for_device(96), -29, "no device 96"); }).join();
    CHECK(halide_ze_quiet_errors(false));
    FAILS(ask_for_device(95), -29, "no device 95");
}

TEST(causes_of_a_pipelines_failures, "both_fronts HL_ZE_POOL_MB=0") {
    FAILS(Kernel("__kernel void k(__global uchar *v) { nonsense; }").compile(), -29, "do not compile");
    CHECK(last_error_is(HALIDE_ZE_CAUSE_KERNEL, "nonsense"));

    Buffer<uint8_t> input = noise<uint8_t>(1, 64, 16), output(64, 16);
    fail_from(0, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    FAILS(input.copy_to_device(gpu()), -16, "out of memory");
    CHECK(stop_failing() && last_error_is(HALIDE_ZE_CAUSE_OUT_OF_MEMORY, "out of memory"));

    OK(brighten(input, 1, output));
    OK(output.device_sync());
    fail_after(0, ZE_RESULT_ERROR_DEVICE_LOST);
    FAILS(output.copy_to_host(), -14, "DEVICE_LOST");
    CHECK(last_error_is(HALIDE_ZE_CAUSE_DEVICE_LOST, "DEVICE_LOST"));
}

TEST(causes_in_a_forked_child_and_its_exit_handlers, "HL_ZE_STATS=0") {
    OK(Buffer<uint8_t>(64).device_malloc(gpu()));
    std::fflush(nullptr);
    if (fork() == 0) {
        halide_ze_quiet_errors(true);
        ask_for_device(0);
        // This runs after the destructors of thread-local variables.
        std::atexit([] { _exit(last_error_is(HALIDE_ZE_CAUSE_FORKED, "child of a fork") ? 7 : 1); });
        std::exit(2);
    }
    int status = 0;
    wait(&status);
    CHECK_EQ(WEXITSTATUS(status), 7);
}

TEST(a_dma_buf_imports_under_a_low_limit_on_descriptors, "DESCRIPTORS=900|40") {
    const int fd = memfd_create("plane", 0);
    OK(ftruncate(fd, 4096));
    OK(pwrite(fd, "pixels", 6, 0) != 6);
    const rlim_t most = std::stoi(setting("DESCRIPTORS"));
    const rlimit limit{most, most};
    OK(setrlimit(RLIMIT_NOFILE, &limit));
    Buffer<uint8_t> plane = halide_ze::import_dma_buf({fd, 64, 0, 0}, Buffer<uint8_t>(nullptr, 64, 64)), copy(64, 64);
    OK(halide_buffer_copy(nullptr, plane, nullptr, copy));
    OK(std::memcmp(copy.data(), "pixels", 6));
    OK(close(fd));
}
