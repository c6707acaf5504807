//! Halide's names for the entries, apart from those that `tables` exports itself.

use super::export::export;
use super::kernels::{self, LaunchSize, RawArguments};
use super::{buffer_copy, generic, tables};
use crate::abi::{Buf, Interface, User, halide_device_allocation_pool};
use crate::ffi::common::interface::Storage;
use crate::ffi::common::pools;
use crate::ffi::common::preferences::{BUILD_OPTIONS, DEVICE_TYPE, PLATFORM_NAME};
use crate::ffi::common::text::CText;
use crate::runtime::buffer;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::AtomicU64;

/// Each entry is `names: (arguments) -> result = call;`.
macro_rules! exports {
    ($($($name:ident)|+: $arguments:tt -> $result:ty = $call:expr;)*) => {
        $(export!($($name)|+ = $arguments -> $result { $call });)*
    };
}

// The generic layer.
exports! {
    halide_device_malloc: (u: User, b: Buf, i: Interface) -> c_int = generic::device_malloc(u, b, i);
    halide_device_free: (u: User, b: Buf) -> c_int = generic::device_free(u, b);
    halide_device_free_as_destructor: (u: User, b: Buf) -> () = _ = generic::device_free(u, b);
    halide_device_sync: (u: User, b: Buf) -> c_int = generic::device_sync(u, b);
    halide_device_sync_global: (u: User, i: Interface) -> c_int = generic::device_sync_global(u, i);
    halide_device_release: (u: User, i: Interface) -> () = generic::device_release(u, i);
    halide_copy_to_host: (u: User, b: Buf) -> c_int = generic::copy_to_host(u, b);
    halide_copy_to_device: (u: User, b: Buf, i: Interface) -> c_int = generic::copy_to_device(u, b, i);
    halide_device_and_host_malloc: (u: User, b: Buf, i: Interface) -> c_int =
        generic::device_and_host_malloc(u, b, i);
    halide_device_and_host_free: (u: User, b: Buf) -> c_int = generic::device_and_host_free(u, b);
    halide_device_and_host_free_as_destructor: (u: User, b: Buf) -> () =
        _ = generic::device_and_host_free(u, b);
    halide_device_host_nop_free: (_u: User, _host: *mut c_void) -> () = {};
    halide_buffer_copy: (u: User, src: Buf, i: Interface, dst: Buf) -> c_int =
        buffer_copy::generic_entry(u, src, i, dst);
    halide_device_crop: (u: User, src: Buf, dst: Buf) -> c_int = generic::device_crop(u, src, dst);
    halide_device_slice: (u: User, src: Buf, dimension: c_int, position: c_int, dst: Buf) -> c_int =
        generic::device_slice(u, src, dimension, position, dst);
    halide_device_release_crop: (u: User, b: Buf) -> c_int = generic::device_release_crop(u, b);
    halide_device_wrap_native: (u: User, b: Buf, native: u64, i: Interface) -> c_int =
        generic::device_wrap_native(u, b, native, i);
    halide_device_detach_native: (u: User, b: Buf) -> c_int = generic::device_detach_native(u, b);
    halide_reuse_device_allocations: (u: User, reuse: bool) -> c_int = pools::set_reuse(u, reuse);
    halide_can_reuse_device_allocations: (u: User) -> bool = pools::can_reuse(u);
    halide_register_device_allocation_pool: (pool: *mut halide_device_allocation_pool) -> () =
        pools::register(pool);
}

// The back end.
exports! {
    halide_opencl_device_interface: () -> Interface = tables::interface(Storage::Plain).table();
    halide_opencl_image_device_interface: () -> Interface = tables::interface(Storage::Texture).table();
    halide_opencl_buffer_copy | halide_opencl_image_buffer_copy:
        (u: User, src: Buf, i: Interface, dst: Buf) -> c_int =
        buffer_copy::backend_entry(u, src, i, dst);
    halide_opencl_get_cl_mem: (u: User, b: Buf) -> u64 =
        tables::query(u, "halide_opencl_get_cl_mem", b, buffer::native);
    halide_opencl_get_crop_offset: (u: User, b: Buf) -> u64 =
        tables::query(u, "halide_opencl_get_crop_offset", b, |view| Ok(buffer::crop_offset(view)? as u64));
    halide_opencl_compute_capability: (u: User, major: Option<&mut c_int>, minor: Option<&mut c_int>)
        -> c_int = tables::compute_capability(u, major, minor);
    halide_opencl_finalize_kernels: (u: User, state: u64) -> () = kernels::finalize(u, state);
    halide_opencl_set_platform_name: (text: Option<CText>) -> () =
        PLATFORM_NAME.set(text.as_ref().map(CText::get));
    halide_opencl_get_platform_name: (_u: User) -> *const c_char = PLATFORM_NAME.get().as_ptr();
    halide_opencl_set_device_type: (text: Option<CText>) -> () =
        DEVICE_TYPE.set(text.as_ref().map(CText::get));
    halide_opencl_get_device_type: (_u: User) -> *const c_char = DEVICE_TYPE.get().as_ptr();
    halide_opencl_set_build_options: (text: Option<CText>) -> () =
        BUILD_OPTIONS.set(text.as_ref().map(CText::get));
    halide_opencl_get_build_options: (_u: User) -> *const c_char = BUILD_OPTIONS.get().as_ptr();
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn halide_opencl_initialize_kernels(
    user: User,
    slot: Option<&AtomicU64>,
    source: *const u8,
    size: c_int,
) -> c_int {
    // SAFETY: Halide passes its source with the size.
    unsafe { kernels::initialize(user, slot, source, size) }
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
unsafe extern "C-unwind" fn halide_opencl_run(
    user: User, state: u64, name: Option<CText>,
    blocks_x: c_int, blocks_y: c_int, blocks_z: c_int,
    threads_x: c_int, threads_y: c_int, threads_z: c_int, shared_bytes: c_int,
    sizes: *const usize, values: *const *mut c_void, is_buffer: *const i8,
) -> c_int {
    // SAFETY: this is how Halide passes a kernel's arguments.
    let arguments = unsafe { RawArguments::new(user, sizes, values, is_buffer) };
    let size = LaunchSize {
        blocks: [blocks_x, blocks_y, blocks_z],
        threads: [threads_x, threads_y, threads_z],
        shared_bytes,
    };
    kernels::run(user, state, name, size, &arguments)
}
