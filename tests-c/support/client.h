// An application's own use of Level Zero, beside its pipelines.
#pragma once

#include "check.h"

#include <level_zero/ze_api.h>

// A list, events and memory of each kind, on the loader's first device. The destructor would fail if
// the library had destroyed any of them.
class Client {
public:
    static constexpr int width = 64, height = 32, bytes = width * height;

    // With no context to borrow, it makes its own.
    explicit Client(void *borrowed_context = nullptr);
    Client(const Client &) = delete;
    ~Client();

    halide_ze_native_t native() const { return {nullptr, device, context, list, false}; }

    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_command_list_handle_t list;
    ze_event_handle_t events[3];
    // The device's memory is twice `bytes` long.
    uint8_t *on_device, *more_on_device, *on_host, *shared;
    // If not, the device has no shared memory either, and `shared` is the host's.
    bool kernels_reach_host;

private:
    bool owns_context;
    ze_event_pool_handle_t pool;
};

// A created stream, bound to this object's address as a user_context.
struct BoundStream {
    explicit BoundStream(int device = HALIDE_ZE_CURRENT_DEVICE);
    BoundStream(const BoundStream &) = delete;
    ~BoundStream();

    // The stream's context. Asking for it hands the stream's list to the application.
    void *context();

    halide_ze_stream_t stream;
};
