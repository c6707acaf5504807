/* A plain Level Zero client that shares its context, list, memory and events with pipelines. */
#define _GNU_SOURCE
#include <HalideRuntimeOpenCL.h>
#include <halide_ze.h>
#include <level_zero/ze_api.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "brighten_context.h"
#include "lookup_context.h"

#define CHECK(condition)                                                                    \
    ((condition) ? (void)0                                                                  \
                 : (fprintf(stderr, "line %d: FAILED: %s\n%s\n", __LINE__, #condition, last_error), _Exit(1)))
#define OK(call) CHECK((call) == 0)
#define FAILS(call, text) CHECK((last_error[0] = 0, call) != 0 && strstr(last_error, text))
#define CHECK_VALUES(condition) CHECK((condition) || simulated)

enum { WIDTH = 64, HEIGHT = 32, BYTES = WIDTH * HEIGHT };

static char last_error[1024];
static bool simulated;
static halide_ze_device_info_t info;
static ze_driver_handle_t driver;
static ze_device_handle_t device;
static halide_dimension_t shape[] = {{0, WIDTH, 1, 0}, {0, HEIGHT, WIDTH, 0}};
static int key;

static void remember(void *user_context, const char *message) {
    (void)user_context;
    snprintf(last_error, sizeof last_error, "%s", message);
}

static halide_ze_stats_t stats(void) {
    halide_ze_stats_t now;
    OK(halide_ze_get_stats(&now));
    return now;
}

static halide_buffer_t frame(uint8_t *host) {
    halide_buffer_t buffer = {.host = host, .type = {halide_type_uint, 8, 1}, .dimensions = 2, .dim = shape};
    buffer.flags = host ? halide_buffer_flag_host_dirty : 0;
    return buffer;
}

static bool all_are(const uint8_t *bytes, int value) {
    return bytes[0] == value && memcmp(bytes, bytes + 1, BYTES - 1) == 0;
}

typedef struct {
    ze_context_handle_t context;
    bool owns_context;
    ze_command_list_handle_t list;
    ze_event_pool_handle_t pool;
    ze_event_handle_t events[3];
    uint8_t *on_device, *on_host, *shared;
} client_t;

static client_t open_client(ze_context_handle_t context) {
    client_t c = {.context = context, .owns_context = !context};
    const ze_context_desc_t context_desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    if (!context) OK(zeContextCreate(driver, &context_desc, &c.context));
    const ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                           .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    OK(zeCommandListCreateImmediate(c.context, device, &queue, &c.list));
    const ze_event_pool_desc_t pool = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 3};
    OK(zeEventPoolCreate(c.context, &pool, 1, &device, &c.pool));
    for (uint32_t i = 0; i < 3; i++) {
        const ze_event_desc_t event = {ZE_STRUCTURE_TYPE_EVENT_DESC, NULL, i, ZE_EVENT_SCOPE_FLAG_HOST, 0};
        OK(zeEventCreate(c.pool, &event, &c.events[i]));
    }
    const ze_device_mem_alloc_desc_t on_device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    const ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    OK(zeMemAllocDevice(c.context, &on_device, 2 * BYTES, 64, device, (void **)&c.on_device));
    OK(zeMemAllocHost(c.context, &on_host, BYTES, 64, (void **)&c.on_host));
    OK(zeMemAllocShared(c.context, &on_device, &on_host, BYTES, 64, device, (void **)&c.shared));
    return c;
}

/* Each of these would fail if the library had destroyed the object. */
static void close_client(client_t *c) {
    OK(zeMemFree(c->context, c->on_device));
    OK(zeMemFree(c->context, c->on_host));
    OK(zeMemFree(c->context, c->shared));
    for (int i = 0; i < 3; i++) OK(zeEventDestroy(c->events[i]));
    OK(zeEventPoolDestroy(c->pool));
    OK(zeCommandListDestroy(c->list));
    if (c->owns_context) OK(zeContextDestroy(c->context));
}

static void adopts_a_context_and_its_list(void) {
    client_t c = open_client(NULL), stranger = open_client(NULL);
    halide_ze_native_t native = {NULL, device, c.context, c.list, false}, wrong = native;
    halide_ze_stream_t stream;
    wrong.device = &key;
    FAILS(halide_ze_stream_adopt(NULL, &wrong, &stream), "not a device");
    OK(halide_ze_stream_adopt(NULL, &native, &stream));
    OK(halide_ze_bind_stream(&key, stream));

    halide_buffer_t input = frame(NULL), between = frame(NULL), output = frame(NULL);
    FAILS(halide_ze_wrap_pointer(&key, &input, &key), "not this device's memory");
    FAILS(halide_ze_wrap_pointer(&key, &input, c.on_device + BYTES + 1), "outside its device allocation");
    /* Only a loader and a driver of API 1.9 can tell a handle's context. */
    if (getenv("TEST_KNOWS_CONTEXTS")) {
        halide_ze_stream_t refused;
        wrong = native;
        wrong.list = stranger.list;
        FAILS(halide_ze_stream_adopt(NULL, &wrong, &refused), "another context");
        FAILS(halide_ze_wait_event(&key, NULL, stranger.events[0]), "another context");
        FAILS(halide_ze_wrap_pointer(&key, &input, stranger.on_device), "another context");
    }
    OK(halide_ze_wrap_pointer(&key, &input, c.on_device + 3));
    OK(halide_ze_wrap_pointer(&key, &between, c.shared));
    OK(halide_ze_wrap_pointer(&key, &output, c.on_host));

    uint8_t pixels[BYTES], mapped[BYTES];
    memset(pixels, 5, BYTES);
    const halide_ze_stats_t before = stats();
    OK(zeCommandListAppendMemoryCopy(c.list, c.on_device + 3, pixels, BYTES, NULL, 0, NULL));
    OK(brighten_context(&key, &input, 1, &between));
    OK(brighten_context(&key, &between, 1, &output));
    OK(halide_device_free(&key, &between));
    OK(halide_device_detach_native(&key, &output));
    OK(zeCommandListAppendBarrier(c.list, c.events[0], 0, NULL));
    OK(zeEventHostSynchronize(c.events[0], UINT64_MAX));
    const halide_ze_stats_t after = stats();
    CHECK(after.launches == before.launches + 2 && after.host_waits == before.host_waits);
    CHECK(after.copy_commands == before.copy_commands && after.driver_allocations == before.driver_allocations);
    CHECK_VALUES(all_are(c.on_host, 7));

    /* The table and a device-dirty result outlive the context that they were made in. */
    halide_buffer_t result = frame(mapped), plain = frame(pixels), shared = frame(NULL);
    result.flags = 0;
    OK(lookup_context(&key, &input, &result));
    FAILS(brighten_context(NULL, &input, 1, &plain), "another context");
    OK(halide_device_detach_native(&key, &input));
    OK(halide_ze_frame_malloc(&key, &shared));
    OK(halide_ze_stream_sync(NULL, stream));
    OK(halide_ze_unbind(&key));
    FAILS(halide_ze_stream_destroy(NULL, stream), "free it first");
    OK(halide_ze_frame_free(NULL, &shared));
    OK(halide_ze_stream_destroy(NULL, stream));
    close_client(&c);
    close_client(&stranger);
    OK(lookup_context(NULL, &result, &plain));
    OK(halide_copy_to_host(NULL, &result));
    OK(halide_copy_to_host(NULL, &plain));
    CHECK_VALUES(all_are(mapped, 5 * 5 + 8) && all_are(pixels, (33 * 33 + 8) % 256));
    OK(halide_device_free(NULL, &result));
    OK(halide_device_free(NULL, &plain));
}

static void *download(void *buffer) {
    OK(halide_copy_to_host(&key, buffer));
    return NULL;
}

static void hands_out_its_own_and_orders_by_events(void) {
    halide_ze_stream_t stream;
    halide_ze_native_t native;
    OK(halide_ze_stream_create(NULL, HALIDE_ZE_CURRENT_DEVICE, &stream));
    OK(halide_ze_bind_stream(&key, stream));
    OK(halide_ze_get_native(&key, &native));
    CHECK(native.device == device && native.list);
    client_t c = open_client(native.context);

    uint8_t pixels[BYTES], result[BYTES], spare[BYTES];
    memset(pixels, 20, BYTES);
    halide_buffer_t input = frame(NULL), output = frame(result), other_in = frame(pixels), other_out = frame(spare);
    void *input_pointer, *output_pointer;
    OK(halide_device_malloc(&key, &input, halide_opencl_device_interface()));
    OK(brighten_context(&key, &other_in, 0, &output));
    OK(halide_ze_get_pointer(&key, &input, &input_pointer));
    OK(halide_ze_get_pointer(&key, &output, &output_pointer));
    OK(halide_ze_stream_sync(NULL, stream));

    /* Nothing can run before the host signals the first event, so any host sync would hang here. */
    OK(zeCommandListAppendMemoryCopy(c.list, input_pointer, pixels, BYTES, c.events[1], 1, &c.events[0]));
    OK(halide_ze_wait_event(&key, &input, c.events[1]));
    OK(brighten_context(&key, &input, 3, &output));
    OK(halide_ze_signal_event(&key, &output, c.events[2]));
    OK(zeCommandListAppendMemoryCopy(c.list, c.on_host, output_pointer, BYTES, NULL, 1, &c.events[2]));
    if (!simulated) FAILS(halide_ze_unbind(&key), "busy");

    /* A thread that waits for the held stream stops no other. */
    pthread_t waiter;
    const uint64_t waits = stats().host_waits;
    OK(pthread_create(&waiter, NULL, download, &output));
    while (stats().host_waits == waits) usleep(100);
    for (int i = 0; i < 10; i++) {
        other_in.flags = halide_buffer_flag_host_dirty;
        OK(brighten_context(NULL, &other_in, i, &other_out));
        OK(halide_copy_to_host(NULL, &other_out));
        CHECK_VALUES(all_are(spare, 20 + i));
    }
    OK(zeEventHostSignal(c.events[0]));
    OK(pthread_join(waiter, NULL));

    /* The application's own command on our list, after ours. */
    OK(halide_ze_stream_sync(NULL, stream));
    OK(zeCommandListAppendMemoryCopy(native.list, c.shared, output_pointer, BYTES, NULL, 0, NULL));
    OK(halide_ze_stream_sync(NULL, stream));
    OK(zeEventHostReset(c.events[1]));
    OK(zeCommandListAppendBarrier(c.list, c.events[1], 0, NULL));
    OK(zeEventHostSynchronize(c.events[1], UINT64_MAX));
    CHECK_VALUES(all_are(result, 23) && all_are(c.on_host, 23) && all_are(c.shared, 23));

    /* A download on another stream follows the application's command on ours. */
    OK(zeCommandListAppendMemoryCopy(native.list, output_pointer, input_pointer, BYTES, NULL, 0, NULL));
    output.flags = halide_buffer_flag_device_dirty;
    OK(halide_copy_to_host(NULL, &output));
    CHECK_VALUES(all_are(result, 20));

    /* With no buffer named, an event still orders the transfers that run beside a stream. */
    halide_buffer_t wrapped = frame(spare);
    halide_ze_transfer_t transfer;
    for (int i = 0; i < 3; i++) OK(zeEventHostReset(c.events[i]));
    OK(halide_ze_wrap_pointer(NULL, &wrapped, c.on_device));
    OK(zeCommandListAppendMemoryCopy(c.list, c.on_device, pixels, BYTES, c.events[1], 1, &c.events[0]));
    OK(halide_ze_wait_event(NULL, NULL, c.events[1]));
    wrapped.flags = halide_buffer_flag_device_dirty;
    OK(halide_ze_copy_to_host_async(NULL, &wrapped, &transfer));
    OK(halide_ze_signal_event(NULL, NULL, c.events[2]));
    OK(zeEventHostSignal(c.events[0]));
    OK(zeEventHostSynchronize(c.events[2], UINT64_MAX));
    CHECK_VALUES(all_are(spare, 20));
    OK(halide_ze_transfer_wait(NULL, transfer));
    OK(halide_device_detach_native(NULL, &wrapped));
    OK(halide_device_sync_global(NULL, halide_opencl_device_interface()));
    close_client(&c);
    halide_buffer_t *buffers[] = {&input, &output, &other_in, &other_out};
    for (int i = 0; i < 4; i++) OK(halide_device_free(NULL, buffers[i]));
    OK(halide_ze_unbind(&key));
    OK(halide_ze_stream_destroy(NULL, stream));
}

/* A memory file stands in for a dma-buf. The bridge maps either; Intel's driver takes only a real one. */
static void imports_a_linear_plane(void) {
    enum { PITCH = 100, OFFSET = 4100, SIZE = 16384 };
    const int fd = memfd_create("plane", 0);
    OK(ftruncate(fd, SIZE));
    uint8_t *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), result[BYTES];
    for (int y = 0; y < HEIGHT; y++) memset(memory + OFFSET + y * PITCH, 9, WIDTH);
    halide_dimension_t dims[2][2] = {{shape[0], shape[1]}, {shape[0], shape[1]}};
    halide_buffer_t first = frame(NULL), second = frame(NULL), output = frame(result);
    first.dim = dims[0];
    second.dim = dims[1];

    FAILS(halide_ze_import_dma_buf(NULL, &first, &(halide_ze_dma_buf_t){fd, PITCH, OFFSET, 0x0100000000000002}), "tiled");
    FAILS(halide_ze_import_dma_buf(NULL, &first, &(halide_ze_dma_buf_t){fd, 32, OFFSET, 0}), "less than a row");
    FAILS(halide_ze_import_dma_buf(NULL, &first, &(halide_ze_dma_buf_t){fd, PITCH, SIZE - 64, 0}), "holds 16384");
    FAILS(halide_ze_import_dma_buf(NULL, &first, &(halide_ze_dma_buf_t){777, PITCH, OFFSET, 0}), "777 is not open");
    CHECK(dims[0][1].stride == WIDTH);
    if (!strstr(info.name, "bridge") || !info.imports_dma_buf) return;

    OK(halide_ze_import_dma_buf(NULL, &first, &(halide_ze_dma_buf_t){fd, PITCH, OFFSET, 0}));
    OK(halide_ze_import_dma_buf(NULL, &second, &(halide_ze_dma_buf_t){fd, PITCH, 2 * OFFSET, 0}));
    OK(close(fd));
    const uint64_t copies = stats().copy_commands;
    OK(brighten_context(NULL, &first, 1, &second));
    OK(halide_device_sync(NULL, &second));
    CHECK(stats().copy_commands == copies);
    CHECK(memory[2 * OFFSET + PITCH] == 10 && memory[2 * OFFSET + WIDTH] == 0);
    OK(halide_buffer_copy(NULL, &second, NULL, &output));
    CHECK(all_are(result, 10));
    OK(halide_device_free(NULL, &first));
    OK(halide_device_free(NULL, &second));
}

int main(void) {
    halide_set_error_handler(remember);
    simulated = getenv("TEST_SIMULATED");
    if (simulated) puts("The driver is simulated: calls are checked, values are not.");
    uint32_t one = 1;
    OK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    OK(zeDriverGet(&one, &driver));
    OK(zeDeviceGet(driver, &one, &device));
    OK(halide_ze_get_device_info(NULL, HALIDE_ZE_CURRENT_DEVICE, &info));
    adopts_a_context_and_its_list();
    hands_out_its_own_and_orders_by_events();
    imports_a_linear_plane();
    CHECK(halide_ze_is_active());
}
