//! Halide's structures and tables, which refer to each other.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

pub use halide_ze_abi::{
    DEVICE_DIRTY, HOST_DIRTY, TYPE_BFLOAT, TYPE_FLOAT, TYPE_INT, TYPE_UINT, halide_buffer_t,
    halide_dimension_t, halide_type_t,
};

/// A `halide_buffer_t *` from the application. It is valid during the call that brought it, with the
/// dimensions and the host memory that it names.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Buffer(pub(super) NonNull<halide_buffer_t>);

/// A `user_context`, which is only ever compared and passed on.
pub type User = *mut c_void;
pub type Buf = Option<Buffer>;
pub type Interface = Option<&'static halide_device_interface_t>;

// These are safe to call, since a `Buffer` or an `Interface` is valid wherever one exists.
pub type OnBuffer = extern "C-unwind" fn(User, Buf) -> c_int;
pub type OnBufferWith = extern "C-unwind" fn(User, Buf, Interface) -> c_int;
pub type Release = extern "C-unwind" fn(User, Interface);
pub type BufferCopy = extern "C-unwind" fn(User, Buf, Interface, Buf) -> c_int;
pub type Crop = extern "C-unwind" fn(User, Buf, Buf) -> c_int;
pub type Slice = extern "C-unwind" fn(User, Buf, c_int, c_int, Buf) -> c_int;
pub type WrapNative = extern "C-unwind" fn(User, Buf, u64, Interface) -> c_int;

#[repr(C)]
pub struct halide_device_interface_t {
    pub device_malloc: OnBufferWith,
    pub device_free: OnBuffer,
    pub device_sync: OnBuffer,
    pub device_release: Release,
    pub copy_to_host: OnBuffer,
    pub copy_to_device: OnBufferWith,
    pub device_and_host_malloc: OnBufferWith,
    pub device_and_host_free: OnBuffer,
    pub buffer_copy: BufferCopy,
    pub device_crop: Crop,
    pub device_slice: Slice,
    pub device_release_crop: OnBuffer,
    pub wrap_native: WrapNative,
    pub detach_native: OnBuffer,
    pub compute_capability:
        extern "C-unwind" fn(User, Option<&mut c_int>, Option<&mut c_int>) -> c_int,
    pub r#impl: Option<&'static halide_device_interface_impl_t>,
}

/// The back end's table. Halide declares it in `device_interface.h`, which it does not install.
#[repr(C)]
pub struct halide_device_interface_impl_t {
    pub use_module: extern "C-unwind" fn(),
    pub release_module: extern "C-unwind" fn(),
    pub device_malloc: OnBuffer,
    pub device_free: OnBuffer,
    pub device_sync: OnBuffer,
    pub device_release: extern "C-unwind" fn(User) -> c_int,
    pub copy_to_host: OnBuffer,
    pub copy_to_device: OnBuffer,
    pub device_and_host_malloc: OnBuffer,
    pub device_and_host_free: OnBuffer,
    pub buffer_copy: BufferCopy,
    pub device_crop: Crop,
    pub device_slice: Slice,
    pub device_release_crop: OnBuffer,
    pub wrap_native: extern "C-unwind" fn(User, Buf, u64) -> c_int,
    pub detach_native: OnBuffer,
}

#[repr(C)]
pub struct halide_device_allocation_pool {
    pub release_unused: Option<extern "C-unwind" fn(User) -> c_int>,
    pub next: *mut halide_device_allocation_pool,
}
