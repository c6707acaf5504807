// A plain Level Zero client that shares its context, list, memory and events with pipelines.
#include "check.h"
#include "client.h"
#include "pipelines.h"

#include <cstring>
#include <optional>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

namespace {

constexpr int width = Client::width, height = Client::height, bytes = Client::bytes;
halide_dimension_t shape[] = {{0, width, 1}, {0, height, width}};
int key;

halide_buffer_t frame(uint8_t *host) {
    halide_buffer_t buffer{0, nullptr, host, 0, halide_type_of<uint8_t>(), 2, shape, nullptr};
    buffer.set_host_dirty(host != nullptr);
    return buffer;
}

bool all_are(const uint8_t *pixels, int value) { return pixels[0] == value && memcmp(pixels, pixels + 1, bytes - 1) == 0; }

int import_plane(halide_buffer_t *buffer, const halide_ze_dma_buf_t &plane) {
    return halide_ze_import_dma_buf(nullptr, buffer, &plane);
}

}  // namespace

TEST(interop_adopts_a_context_and_its_list, "table our_generic_layer") {
    std::optional<Client> client(std::in_place), stranger(std::in_place);
    halide_ze_native_t native = client->native(), wrong = native;
    halide_ze_stream_t stream;
    wrong.device = &key;
    FAILS(halide_ze_stream_adopt(nullptr, &wrong, &stream), -29, "not a device");
    OK(halide_ze_stream_adopt(nullptr, &native, &stream));
    OK(halide_ze_bind_stream(&key, stream));

    halide_buffer_t input = frame(nullptr), between = frame(nullptr), output = frame(nullptr);
    FAILS(halide_ze_wrap_pointer(&key, &input, &key), -16, "not this device's memory");
    FAILS(halide_ze_wrap_pointer(&key, &input, client->on_device + bytes + 1), -16, "outside its device allocation");
    // Only a loader and a driver of API 1.9 can tell a handle's context.
    if (setting("TEST_KNOWS_CONTEXTS") == "1") {
        halide_ze_stream_t refused;
        wrong = native;
        wrong.list = stranger->list;
        FAILS(halide_ze_stream_adopt(nullptr, &wrong, &refused), -29, "another context");
        FAILS(halide_ze_wait_event(&key, nullptr, stranger->events[0]), -29, "another context");
        FAILS(halide_ze_wrap_pointer(&key, &input, stranger->on_device), -16, "another context");
    }
    OK(halide_ze_wrap_pointer(&key, &input, client->on_device + 3));
    const bool reaches_host = client->kernels_reach_host;
    uint8_t *const last_stage = reaches_host ? client->on_host : client->more_on_device + bytes;
    OK(halide_ze_wrap_pointer(&key, &between, reaches_host ? client->shared : client->more_on_device));
    OK(halide_ze_wrap_pointer(&key, &output, last_stage));

    uint8_t pixels[bytes], mapped[bytes];
    memset(pixels, 5, bytes);
    const halide_ze_stats_t before = stats();
    OK(zeCommandListAppendMemoryCopy(client->list, client->on_device + 3, pixels, bytes, nullptr, 0, nullptr));
    OK(brighten_context(&key, &input, 1, &between));
    OK(brighten_context(&key, &between, 1, &output));
    OK(halide_device_free(&key, &between));
    OK(halide_device_detach_native(&key, &output));
    if (!reaches_host) OK(zeCommandListAppendMemoryCopy(client->list, client->on_host, last_stage, bytes, nullptr, 0, nullptr));
    OK(zeCommandListAppendBarrier(client->list, client->events[0], 0, nullptr));
    OK(zeEventHostSynchronize(client->events[0], UINT64_MAX));
    const halide_ze_stats_t after = stats();
    CHECK_EQ(after.launches - before.launches, 2);
    CHECK_FAST(after.host_waits == before.host_waits);
    CHECK(after.copy_commands == before.copy_commands);
    // A checked launch allocates its report.
    CHECK(after.driver_allocations == before.driver_allocations || setting("HL_ZE_CHECK") == "1");
    CHECK_VALUES(all_are(client->on_host, 7));

    // The table and a device-dirty result outlive the context that they were made in.
    halide_buffer_t result = frame(mapped), plain = frame(pixels), shared = frame(nullptr);
    result.flags = 0;
    OK(lookup_context(&key, &input, &result));
    FAILS(brighten_context(nullptr, &input, 1, &plain), -29, "another context");
    OK(halide_device_detach_native(&key, &input));
    OK(halide_ze_frame_malloc(&key, &shared));
    OK(halide_ze_stream_sync(nullptr, stream));
    OK(halide_ze_unbind(&key));
    FAILS(halide_ze_stream_destroy(nullptr, stream), -29, "free it first");
    OK(halide_ze_frame_free(nullptr, &shared));
    OK(halide_ze_stream_destroy(nullptr, stream));
    client.reset();
    stranger.reset();
    OK(lookup_context(nullptr, &result, &plain));
    OK(halide_copy_to_host(nullptr, &result));
    OK(halide_copy_to_host(nullptr, &plain));
    CHECK_VALUES(all_are(mapped, 5 * 5 + 8) && all_are(pixels, (33 * 33 + 8) % 256));
    OK(halide_device_free(nullptr, &result));
    OK(halide_device_free(nullptr, &plain));
}

TEST(interop_hands_out_its_own_and_orders_by_events, "our_generic_layer unless_safe") {
    halide_ze_stream_t stream;
    halide_ze_native_t native;
    OK(halide_ze_stream_create(nullptr, HALIDE_ZE_CURRENT_DEVICE, &stream));
    OK(halide_ze_bind_stream(&key, stream));
    OK(halide_ze_get_native(&key, &native));
    std::optional<Client> client(native.context);
    CHECK(native.device == client->device && native.list);
    const auto own_list = static_cast<ze_command_list_handle_t>(native.list);

    uint8_t pixels[bytes], result[bytes], spare[bytes];
    memset(pixels, 20, bytes);
    halide_buffer_t input = frame(nullptr), output = frame(result), other_in = frame(pixels), other_out = frame(spare);
    void *input_pointer, *output_pointer;
    OK(halide_device_malloc(&key, &input, gpu()));
    OK(brighten_context(&key, &other_in, 0, &output));
    OK(halide_ze_get_pointer(&key, &input, &input_pointer));
    OK(halide_ze_get_pointer(&key, &output, &output_pointer));
    OK(halide_ze_stream_sync(nullptr, stream));

    // Nothing can run before the host signals the first event, so any host sync would hang here.
    OK(zeCommandListAppendMemoryCopy(client->list, input_pointer, pixels, bytes, client->events[1], 1, &client->events[0]));
    OK(halide_ze_wait_event(&key, &input, client->events[1]));
    OK(brighten_context(&key, &input, 3, &output));
    OK(halide_ze_signal_event(&key, &output, client->events[2]));
    OK(zeCommandListAppendMemoryCopy(client->list, client->on_host, output_pointer, bytes, nullptr, 1, &client->events[2]));
    if (executes()) FAILS(halide_ze_unbind(&key), -29, "busy");

    // A thread that waits for the held stream stops no other.
    const uint64_t waits = stats().host_waits;
    std::thread waiter([&] { OK(halide_copy_to_host(&key, &output)); });
    while (stats().host_waits == waits) usleep(100);
    for (int i = 0; i < 10; i++) {
        other_in.flags = halide_buffer_flag_host_dirty;
        OK(brighten_context(nullptr, &other_in, i, &other_out));
        OK(halide_copy_to_host(nullptr, &other_out));
        CHECK_VALUES(all_are(spare, 20 + i));
    }
    OK(zeEventHostSignal(client->events[0]));
    waiter.join();

    // The application's own command on our list, after ours.
    OK(halide_ze_stream_sync(nullptr, stream));
    OK(zeCommandListAppendMemoryCopy(own_list, client->shared, output_pointer, bytes, nullptr, 0, nullptr));
    OK(halide_ze_stream_sync(nullptr, stream));
    OK(zeEventHostReset(client->events[1]));
    OK(zeCommandListAppendBarrier(client->list, client->events[1], 0, nullptr));
    OK(zeEventHostSynchronize(client->events[1], UINT64_MAX));
    CHECK_VALUES(all_are(result, 23) && all_are(client->on_host, 23) && all_are(client->shared, 23));

    // A download on another stream follows the application's command on ours.
    OK(zeCommandListAppendMemoryCopy(own_list, output_pointer, input_pointer, bytes, nullptr, 0, nullptr));
    output.flags = halide_buffer_flag_device_dirty;
    OK(halide_copy_to_host(nullptr, &output));
    CHECK_VALUES(all_are(result, 20));

    // With no buffer named, an event still orders the transfers that run beside a stream.
    halide_buffer_t wrapped = frame(spare);
    halide_ze_transfer_t transfer;
    for (int i = 0; i < 3; i++) OK(zeEventHostReset(client->events[i]));
    OK(halide_ze_wrap_pointer(nullptr, &wrapped, client->on_device));
    OK(zeCommandListAppendMemoryCopy(client->list, client->on_device, pixels, bytes, client->events[1], 1, &client->events[0]));
    OK(halide_ze_wait_event(nullptr, nullptr, client->events[1]));
    wrapped.flags = halide_buffer_flag_device_dirty;
    OK(halide_ze_copy_to_host_async(nullptr, &wrapped, &transfer));
    OK(halide_ze_signal_event(nullptr, nullptr, client->events[2]));
    OK(zeEventHostSignal(client->events[0]));
    OK(zeEventHostSynchronize(client->events[2], UINT64_MAX));
    CHECK_VALUES(all_are(spare, 20));
    OK(halide_ze_transfer_wait(nullptr, transfer));
    OK(halide_device_detach_native(nullptr, &wrapped));
    OK(halide_device_sync_global(nullptr, gpu()));
    client.reset();
    halide_buffer_t *buffers[] = {&input, &output, &other_in, &other_out};
    for (int i = 0; i < 4; i++) OK(halide_device_free(nullptr, buffers[i]));
    OK(halide_ze_unbind(&key));
    OK(halide_ze_stream_destroy(nullptr, stream));
}

// A memory file stands in for a dma-buf. The bridge maps either; Intel's driver takes only a real one.
TEST(interop_imports_a_linear_plane) {
    constexpr int pitch = 100, offset = 4100, size = 16384;
    const int fd = memfd_create("plane", 0);
    OK(ftruncate(fd, size));
    auto *memory = static_cast<uint8_t *>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
    uint8_t result[bytes];
    for (int y = 0; y < height; y++) memset(memory + offset + y * pitch, 9, width);
    halide_dimension_t dims[2][2] = {{shape[0], shape[1]}, {shape[0], shape[1]}};
    halide_buffer_t first = frame(nullptr), second = frame(nullptr), output = frame(result);
    first.dim = dims[0];
    second.dim = dims[1];

    FAILS(import_plane(&first, {fd, pitch, offset, 0x0100000000000002}), -16, "tiled");
    FAILS(import_plane(&first, {fd, 32, offset, 0}), -16, "less than a row");
    FAILS(import_plane(&first, {fd, pitch, size - 64, 0}), -16, "holds 16384");
    FAILS(import_plane(&first, {777, pitch, offset, 0}), -16, "777 is not open");
    CHECK(dims[0][1].stride == width);
    OK(Buffer<uint8_t>(bytes).device_malloc(gpu()));
    const halide_ze_device_info_t info = device_info();
    if (!strstr(info.name, "bridge") || !info.imports_dma_buf) return;

    OK(import_plane(&first, {fd, pitch, offset, 0}));
    OK(import_plane(&second, {fd, pitch, 2 * offset, 0}));
    OK(close(fd));
    const uint64_t copies = stats().copy_commands;
    OK(brighten_context(nullptr, &first, 1, &second));
    OK(halide_device_sync(nullptr, &second));
    CHECK(stats().copy_commands == copies);
    CHECK(memory[2 * offset + pitch] == 10 && memory[2 * offset + width] == 0);
    OK(halide_buffer_copy(nullptr, &second, nullptr, &output));
    CHECK(all_are(result, 10));
    OK(halide_device_free(nullptr, &first));
    OK(halide_device_free(nullptr, &second));
}
