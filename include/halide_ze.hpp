// halide-ze for C++17: halide_ze.h over Halide::Runtime::Buffer, with objects that end themselves.
//
// A failure goes to halide_error first, as everywhere in Halide, and the default handler ends the
// program. If the handler returns, the call throws halide_ze::Error. Destructors only report.
#ifndef HALIDE_ZE_HPP
#define HALIDE_ZE_HPP

#include <HalideBuffer.h>
#include <halide_ze.h>

#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// What Level Zero's handles point to, so that this header needs none of Level Zero's.
struct _ze_command_list_handle_t;
struct _ze_context_handle_t;
struct _ze_device_handle_t;

namespace halide_ze {

class Error : public std::runtime_error {
public:
    Error(const char *call, int code)
        : std::runtime_error(std::string(call) + " failed with Halide error " + std::to_string(code) + ": " + last_message()),
          code_(code), cause_(halide_ze_last_error(nullptr)) {}

    // A halide_error_code_t.
    int code() const { return code_; }
    halide_ze_cause_t cause() const { return cause_; }

private:
    static const char *last_message() {
        const char *message;
        halide_ze_last_error(&message);
        return message;
    }

    int code_;
    halide_ze_cause_t cause_;
};

namespace detail {

inline void check([[maybe_unused]] const char *call, int code) {
    if (code == 0) return;
#ifdef __cpp_exceptions
    throw Error(call, code);
#else
    std::abort();
#endif
}

// A stream, bound to this object's address for as long as both live.
struct BoundStream {
    halide_ze_stream_t handle = 0;
    bool bound = false;

    BoundStream() = default;
    BoundStream(const BoundStream &) = delete;
    BoundStream &operator=(const BoundStream &) = delete;

    ~BoundStream() {
        if (bound) halide_ze_end_binding(this);
        if (handle != 0) halide_ze_stream_destroy(nullptr, handle);
    }

    void bind() {
        check("halide_ze_bind_stream", halide_ze_bind_stream(this, handle));
        bound = true;
    }
};

// A Buffer of the type and shape of `shape`, over the memory that `attach` gives it. The last copy
// of the Buffer ends that memory in the way that `ownership` names.
template<typename Buffer, typename Attach>
Buffer attached(const Buffer &shape, Halide::Runtime::BufferDeviceOwnership ownership, Attach attach) {
    const halide_buffer_t &model = *shape.raw_buffer();
    std::vector<halide_dimension_t> dimensions(model.dim, model.dim + model.dimensions);
    halide_buffer_t raw{};
    raw.type = model.type;
    raw.dimensions = model.dimensions;
    raw.dim = dimensions.data();
    attach(raw);
    return Buffer(raw, ownership);
}

// Halide 14's Buffer has no default allocator, and takes the second of these.
template<typename Buffer>
auto install_allocator(int) -> decltype(Buffer::set_default_allocate_fn(nullptr), true) {
    Buffer::set_default_deallocate_fn(halide_ze_host_free);
    Buffer::set_default_allocate_fn(halide_ze_host_malloc);
    return true;
}

template<typename Buffer>
bool install_allocator(long) {
    return false;
}

// A transfer, with a copy of its Buffer that keeps the memory alive and stays at one address. It is
// waited for exactly once.
template<typename Buffer>
class Transfer {
public:
    Transfer() = default;
    Transfer(halide_ze_transfer_t handle, std::unique_ptr<Buffer> buffer) : handle_(handle), buffer_(std::move(buffer)) {}
    Transfer(Transfer &&other) noexcept { swap(other); }
    ~Transfer() { wait(); }

    Transfer &operator=(Transfer other) noexcept {
        swap(other);
        return *this;
    }

    Buffer finish() {
        check("halide_ze_transfer_wait", wait());
        const std::unique_ptr<Buffer> buffer = std::move(buffer_);
        if (!buffer) return Buffer();
        // A pipeline may have written the original since, but this copy is of the earlier frame.
        buffer->set_device_dirty(false);
        return std::move(*buffer);
    }

private:
    void swap(Transfer &other) noexcept {
        std::swap(handle_, other.handle_);
        std::swap(buffer_, other.buffer_);
    }

    // With no user_context, since the one that started the transfer may have ended by now.
    int wait() { return halide_ze_transfer_wait(nullptr, std::exchange(handle_, 0)); }

    halide_ze_transfer_t handle_ = 0;
    std::unique_ptr<Buffer> buffer_;
};

}  // namespace detail

// Whether pipelines would run on a GPU. It never fails.
inline bool has_gpu() { return halide_ze_has_gpu(); }

// Every Buffer made from now on needs no copies on an integrated GPU, and has pinned transfers on a
// discrete one. Call it before other threads make Buffers. With Halide 14 it does nothing, and is false.
inline bool use_allocator() { return detail::install_allocator<Halide::Runtime::Buffer<>>(0); }

// A sequence of work on one device. Copies share it; the last copy, or Binding, waits for it and ends it.
class Stream {
public:
    explicit Stream(int device = HALIDE_ZE_CURRENT_DEVICE) {
        detail::check("halide_ze_stream_create", halide_ze_stream_create(nullptr, device, &stream_->handle));
        stream_->bind();
    }

    // A stream with a list of its own, in the application's context, which must outlive it.
    Stream(_ze_device_handle_t *device, _ze_context_handle_t *context)
        : Stream(halide_ze_native_t{nullptr, device, context, nullptr, false}) {}

    enum class ListOrder { InOrder, OutOfOrder };

    // A stream on the application's immediate list. A command queue in its place does not compile.
    Stream(_ze_device_handle_t *device, _ze_context_handle_t *context, _ze_command_list_handle_t *list, ListOrder order)
        : Stream(halide_ze_native_t{nullptr, device, context, list, order == ListOrder::InOrder}) {}

    // There is no move, so that no Stream is ever empty.
    Stream(const Stream &) = default;
    Stream &operator=(const Stream &) = default;

    // Pass this to a pipeline that has the user_context feature, or to any call here, to run it on the stream.
    void *user_context() const { return stream_.get(); }

    halide_ze_stream_t handle() const { return stream_->handle; }

    // Waits for all work on the stream.
    void sync() const { detail::check("halide_ze_stream_sync", halide_ze_stream_sync(user_context(), handle())); }

private:
    friend class Binding;

    explicit Stream(const halide_ze_native_t &native) {
        detail::check("halide_ze_stream_adopt", halide_ze_stream_adopt(nullptr, &native, &stream_->handle));
        stream_->bind();
    }

    std::shared_ptr<detail::BoundStream> stream_ = std::make_shared<detail::BoundStream>();
};

// While it lives, calls with the application's own `user_context` run on a stream or a device.
// Bindings of one pointer do not nest: when either ends, the pointer is unbound.
class [[nodiscard]] Binding {
public:
    Binding(void *user_context, const Stream &stream) : user_context_(user_context), stream_(stream.stream_) {
        detail::check("halide_ze_bind_stream", halide_ze_bind_stream(user_context, stream.handle()));
    }

    Binding(void *user_context, int device) : user_context_(user_context) {
        detail::check("halide_ze_bind_device", halide_ze_bind_device(user_context, device));
    }

    Binding(const Binding &) = delete;
    Binding &operator=(const Binding &) = delete;

    // Waits for a stream's work so far.
    ~Binding() { halide_ze_end_binding(user_context_); }

private:
    void *user_context_;
    std::shared_ptr<detail::BoundStream> stream_;
};

// Each function below returns an ordinary Buffer, which may be copied, cropped and dropped like any
// other. It takes only the type and the shape from `shape`, so that may be a Buffer with no memory:
// Buffer<uint8_t>(nullptr, 640, 480).

// A frame: the same bytes on both sides on an integrated GPU, else pinned host memory and device
// memory. A pipeline may still be using it when it returns, so call device_sync() before writing to an
// input again, and copy_to_host() before reading an output.
template<typename T, int Dims, int Storage>
auto make_frame(const Halide::Runtime::Buffer<T, Dims, Storage> &shape, void *user_context = nullptr) {
    using Halide::Runtime::BufferDeviceOwnership;
    return detail::attached(shape, BufferDeviceOwnership::AllocatedDeviceAndHost, [&](halide_buffer_t &raw) {
        detail::check("halide_ze_frame_malloc", halide_ze_frame_malloc(user_context, &raw));
    });
}

// A dense frame: make_frame<uint8_t>({640, 480}).
template<typename T>
Halide::Runtime::Buffer<T> make_frame(const std::vector<int> &extents, void *user_context = nullptr) {
    return make_frame(Halide::Runtime::Buffer<T>(static_cast<T *>(nullptr), extents), user_context);
}

// A Buffer whose device side is Level Zero memory of the application's, with no copy and no host side.
// `pointer` is the minimum element. The wrap ends with the last copy, or with device_detach_native().
template<typename T, int Dims, int Storage>
auto wrap(const void *pointer, const Halide::Runtime::Buffer<T, Dims, Storage> &shape, void *user_context = nullptr) {
    using Halide::Runtime::BufferDeviceOwnership;
    return detail::attached(shape, BufferDeviceOwnership::WrappedNative, [&](halide_buffer_t &raw) {
        detail::check("halide_ze_wrap_pointer", halide_ze_wrap_pointer(user_context, &raw, const_cast<void *>(pointer)));
    });
}

// A dense wrap: wrap(pointer, {640, 480}).
template<typename T>
Halide::Runtime::Buffer<T> wrap(T *pointer, const std::vector<int> &extents, void *user_context = nullptr) {
    return wrap(pointer, Halide::Runtime::Buffer<T>(static_cast<T *>(nullptr), extents), user_context);
}

// Like a frame, over the application's own memory, which must outlive the Buffer. `pixels` is the
// minimum element, at any address. It starts host-dirty.
template<typename T, int Dims, int Storage>
auto register_host(const void *pixels, const Halide::Runtime::Buffer<T, Dims, Storage> &shape, void *user_context = nullptr) {
    using Halide::Runtime::BufferDeviceOwnership;
    return detail::attached(shape, BufferDeviceOwnership::Allocated, [&](halide_buffer_t &raw) {
        raw.host = static_cast<uint8_t *>(const_cast<void *>(pixels));
        raw.set_host_dirty();
        detail::check("halide_ze_register_host", halide_ze_register_host(user_context, &raw));
    });
}

// While it lives, register_host() inside this memory, and the end of such a Buffer, make no driver call.
// It suits a decoder's ring of frames. The memory must outlive it.
class [[nodiscard]] RegisteredMemory {
public:
    RegisteredMemory(const void *start, size_t size) {
        detail::check("halide_ze_register_memory", halide_ze_register_memory(nullptr, start, size, &handle_));
    }

    RegisteredMemory(RegisteredMemory &&other) noexcept : handle_(std::exchange(other.handle_, 0)) {}
    ~RegisteredMemory() { halide_ze_unregister_memory(nullptr, handle_); }

    RegisteredMemory &operator=(RegisteredMemory other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }

private:
    halide_ze_memory_t handle_ = 0;
};

// Whether a Buffer that has a device side is used in place or copied.
template<typename T, int Dims, int Storage>
halide_ze_placement_t placement(Halide::Runtime::Buffer<T, Dims, Storage> &buffer, void *user_context = nullptr) {
    halide_ze_placement_t answer;
    detail::check("halide_ze_get_placement", halide_ze_get_placement(user_context, buffer, &answer));
    return answer;
}

// A Buffer whose device side is a plane of a linear dma-buf. Its rows have the plane's pitch.
template<typename T, int Dims, int Storage>
auto import_dma_buf(const halide_ze_dma_buf_t &plane, const Halide::Runtime::Buffer<T, Dims, Storage> &shape,
                    void *user_context = nullptr) {
    using Halide::Runtime::BufferDeviceOwnership;
    return detail::attached(shape, BufferDeviceOwnership::Allocated, [&](halide_buffer_t &raw) {
        detail::check("halide_ze_import_dma_buf", halide_ze_import_dma_buf(user_context, &raw, &plane));
    });
}

// An upload in the background. It keeps the host memory alive, whatever becomes of the Buffer that it
// came from. Dropping or replacing it waits.
class [[nodiscard]] Upload {
public:
    Upload() = default;
    explicit Upload(detail::Transfer<Halide::Runtime::Buffer<const void>> transfer) : transfer_(std::move(transfer)) {}

    // After this the host memory may change. With no upload under way, it returns at once.
    void wait() { transfer_.finish(); }

private:
    detail::Transfer<Halide::Runtime::Buffer<const void>> transfer_;
};

// A download in the background, as the future of a Buffer. It keeps both sides of that alive, whatever
// becomes of the original. Dropping or replacing it waits.
template<typename Buffer>
class [[nodiscard]] Download {
public:
    Download() = default;
    explicit Download(detail::Transfer<Buffer> transfer) : transfer_(std::move(transfer)) {}

    // Waits, and gives up the Buffer, which is clean and has the pixels on the host. With no download
    // under way, the Buffer is empty.
    Buffer get() { return transfer_.finish(); }

private:
    detail::Transfer<Buffer> transfer_;
};

// Starts copy_to_device(). A pipeline that takes `buffer` waits for the upload on the device.
template<typename T, int Dims, int Storage>
Upload upload(Halide::Runtime::Buffer<T, Dims, Storage> &buffer, void *user_context = nullptr) {
    halide_ze_transfer_t handle;
    detail::check("halide_ze_copy_to_device_async", halide_ze_copy_to_device_async(user_context, buffer, &handle));
    // The device side stays the original's alone, to free or detach: the library waits before it does either.
    auto host_side = std::make_unique<Halide::Runtime::Buffer<const void>>(buffer);
    host_side->set_device_dirty(false);
    host_side->device_deallocate();
    return Upload({handle, std::move(host_side)});
}

// Starts copy_to_host() on a copy of `buffer`, which get() returns. The original stays device-dirty, so
// it cannot pass for finished: its own copy_to_host() waits for the pixels.
template<typename T, int Dims, int Storage>
auto download(Halide::Runtime::Buffer<T, Dims, Storage> buffer, void *user_context = nullptr) {
    halide_ze_transfer_t handle;
    auto copy = std::make_unique<decltype(buffer)>(std::move(buffer));
    detail::check("halide_ze_copy_to_host_async", halide_ze_copy_to_host_async(user_context, *copy, &handle));
    return Download<decltype(buffer)>({handle, std::move(copy)});
}

}  // namespace halide_ze

#endif
