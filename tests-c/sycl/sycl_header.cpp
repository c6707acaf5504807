// halide_ze_sycl.hpp on Intel's SYCL runtime. scripts/test-sycl.sh builds and runs it.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <halide_ze_sycl.hpp>

#include <atomic>
#include <chrono>
#include <thread>

#include "enhance_context.h"
#include "enhance_cpu.h"
#include "picture.h"

namespace {

namespace properties = sycl::ext::intel::property::queue;
using sycl::property::queue::in_order;

constexpr int width = 128;
constexpr int height = 64;
constexpr size_t bytes = width * height * 3;

halide_ze_stats_t stats() {
    halide_ze_stats_t now;
    REQUIRE(halide_ze_get_stats(&now) == 0);
    return now;
}

// In order or not, with an immediate list or a command queue behind it.
std::vector<sycl::queue> every_kind_of_queue() {
    const sycl::device gpu(sycl::gpu_selector_v);
    return {sycl::queue(gpu, {properties::immediate_command_list()}),
            sycl::queue(gpu, {properties::immediate_command_list(), in_order()}),
            sycl::queue(gpu, {properties::no_immediate_command_list()}),
            sycl::queue(gpu, {properties::no_immediate_command_list(), in_order()})};
}

struct Usm {
    sycl::queue queue;
    uint8_t *pointer;

    Usm(const sycl::queue &queue, sycl::usm::alloc kind) : queue(queue), pointer(sycl::malloc<uint8_t>(bytes, queue, kind)) {}
    ~Usm() { sycl::free(pointer, queue); }
};

// A simulated driver executes nothing, so there the pixels are not judged.
void check_enhanced(const Picture &result, Picture &source) {
    Picture reference = Picture::make_with_shape_of(source);
    REQUIRE(enhance_cpu(source, reference) == 0);
    if (!std::getenv("TEST_SIMULATED")) CHECK(same_pixels(result, reference));
}

}  // namespace

TEST_CASE("the queues are of both kinds") {
    size_t lists = 0;
    for (const sycl::queue &queue : every_kind_of_queue()) {
        lists += std::holds_alternative<ze_command_list_handle_t>(sycl::get_native<sycl::backend::ext_oneapi_level_zero>(queue));
    }
    CHECK(lists == 2);
}

TEST_CASE("a command queue is refused as a list, where the driver can tell") {
    constexpr auto level_zero = sycl::backend::ext_oneapi_level_zero;
    halide_ze_device_info_t device;
    REQUIRE(halide_ze_get_device_info(nullptr, 0, &device) == 0);
    if (device.api_version < ZE_MAKE_VERSION(1, 9)) return;
    const sycl::queue queue = every_kind_of_queue().back();
    const halide_ze_native_t native{nullptr, sycl::get_native<level_zero>(queue.get_device()),
                                    sycl::get_native<level_zero>(queue.get_context()),
                                    std::get<ze_command_queue_handle_t>(sycl::get_native<level_zero>(queue)), true};
    static std::string error;
    const auto handler = halide_set_error_handler([](void *, const char *message) { error = message; });
    halide_ze_stream_t stream;
    CHECK(halide_ze_stream_adopt(nullptr, &native, &stream) == halide_error_code_gpu_device_error);
    CHECK(error.find("with a command queue") != std::string::npos);
    halide_set_error_handler(handler);
}

TEST_CASE("pipelines run on USM memory with no copy and no wait on the host") {
    Picture source = make_picture(width, height);
    Picture result = Picture::make_with_shape_of(source);
    for (sycl::queue &queue : every_kind_of_queue()) {
        halide_ze::SyclStream stream(queue);
        for (const auto kind : {sycl::usm::alloc::device, sycl::usm::alloc::host, sycl::usm::alloc::shared}) {
            const Usm from(queue, kind);
            const Usm to(queue, kind);
            Picture input = stream.wrap(from.pointer, source);
            Picture output = stream.wrap(to.pointer, source);
            const auto enhance = [&](void *user_context) { return enhance_context(user_context, input, output); };
            stream.submit(enhance).wait();

            const halide_ze_stats_t before = stats();
            sycl::event last;
            for (int frame = 0; frame < 5; frame++) {
                const sycl::event uploaded = queue.memcpy(from.pointer, source.data(), bytes, last);
                last = queue.memcpy(result.data(), to.pointer, bytes, stream.submit({uploaded}, enhance));
            }
            last.wait_and_throw();
            const halide_ze_stats_t after = stats();
            CHECK(after.launches >= before.launches + 5);
            CHECK(after.host_waits == before.host_waits);
            CHECK(after.copy_commands == before.copy_commands);
            check_enhanced(result, source);
        }
    }
}

TEST_CASE("a pipeline follows a host task") {
    for (sycl::queue &queue : every_kind_of_queue()) {
        halide_ze::SyclStream stream(queue);
        std::atomic<bool> has_run{false};
        const sycl::event task = queue.submit([&](sycl::handler &handler) {
            handler.host_task([&] {
                std::this_thread::sleep_for(std::chrono::milliseconds(50));
                has_run = true;
            });
        });
        // The device cannot wait for a host task, so the host must have.
        stream.submit({task}, [&](void *) { return has_run ? 0 : -1; }).wait();
    }
}

TEST_CASE("an event outlives its stream, and a failed pipeline leaves the stream usable") {
    Picture source = make_picture(width, height);
    for (sycl::queue &queue : every_kind_of_queue()) {
        Picture result = Picture::make_with_shape_of(source);
        sycl::event done;
        {
            halide_ze::SyclStream stream(queue);
            CHECK_THROWS_AS(stream.submit([](void *) { return -1; }), halide_ze::Error);
            done = stream.submit([&](void *user_context) { return enhance_context(user_context, source, result); });
        }
        CHECK(done.get_info<sycl::info::event::command_execution_status>() == sycl::info::event_command_status::complete);
        queue.ext_oneapi_submit_barrier({done}).wait_and_throw();
        // Ordinary buffers have left the queue's context with the stream.
        REQUIRE(result.copy_to_host() == 0);
        check_enhanced(result, source);
    }
}
