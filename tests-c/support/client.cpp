#include "client.h"

namespace {

template<typename Description>
Description described(ze_structure_type_t type) {
    Description description{};
    description.stype = type;
    return description;
}

}  // namespace

Client::Client(void *borrowed_context)
    : context(static_cast<ze_context_handle_t>(borrowed_context)), owns_context(!borrowed_context) {
    uint32_t one = 1;
    ze_driver_handle_t driver;
    OK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    OK(zeDriverGet(&one, &driver));
    OK(zeDeviceGet(driver, &one, &device));
    const auto plain_context = described<ze_context_desc_t>(ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    if (owns_context) OK(zeContextCreate(driver, &plain_context, &context));

    auto queue = described<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    queue.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
    OK(zeCommandListCreateImmediate(context, device, &queue, &list));

    const ze_event_pool_desc_t three{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr, ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 3};
    OK(zeEventPoolCreate(context, &three, 1, &device, &pool));
    for (uint32_t i = 0; i < 3; i++) {
        const ze_event_desc_t event{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, i, ZE_EVENT_SCOPE_FLAG_HOST, 0};
        OK(zeEventCreate(pool, &event, &events[i]));
    }

    const auto device_memory = described<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    const auto host_memory = described<ze_host_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    auto access = described<ze_device_memory_access_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
    OK(zeDeviceGetMemoryAccessProperties(device, &access));
    kernels_reach_host = access.hostAllocCapabilities & ZE_MEMORY_ACCESS_CAP_FLAG_RW;
    for (uint8_t **memory : {&on_device, &more_on_device}) {
        OK(zeMemAllocDevice(context, &device_memory, 2 * bytes, 64, device, reinterpret_cast<void **>(memory)));
    }
    OK(zeMemAllocHost(context, &host_memory, bytes, 64, reinterpret_cast<void **>(&on_host)));
    if (kernels_reach_host) {
        OK(zeMemAllocShared(context, &device_memory, &host_memory, bytes, 64, device, reinterpret_cast<void **>(&shared)));
    } else {
        OK(zeMemAllocHost(context, &host_memory, bytes, 64, reinterpret_cast<void **>(&shared)));
    }
}

Client::~Client() {
    // After a failed check, commands may still be using these.
    if (std::uncaught_exceptions() > 0) return;
    for (uint8_t *memory : {on_device, more_on_device, on_host, shared}) OK(zeMemFree(context, memory));
    for (ze_event_handle_t event : events) OK(zeEventDestroy(event));
    OK(zeEventPoolDestroy(pool));
    OK(zeCommandListDestroy(list));
    if (owns_context) OK(zeContextDestroy(context));
}

BoundStream::BoundStream(int device) {
    OK(halide_ze_stream_create(nullptr, device, &stream));
    OK(halide_ze_bind_stream(this, stream));
}

BoundStream::~BoundStream() {
    if (std::uncaught_exceptions() > 0) return;
    OK(halide_ze_stream_sync(nullptr, stream));
    OK(halide_ze_unbind(this));
    OK(halide_ze_stream_destroy(nullptr, stream));
}

void *BoundStream::context() {
    halide_ze_native_t native;
    OK(halide_ze_get_native(this, &native));
    return native.context;
}
