//! The allocator's memory in place, where Halide's own runtime has the buffers.

use crate::abi::{Buffer, Code, halide_buffer_t};
use crate::error::failure;
use crate::ffi::common::{guard, tracked};
use std::ffi::c_int;

/// Under the JIT or the preload, lets an integrated GPU use the buffer in place, if its host memory is
/// from halide_ze_host_malloc. Call it before the buffer has device memory. The structure must stay
/// where it is until halide_ze_untrack_buffer. It starts no device, and a linked program needs neither.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_track_buffer(buf: *mut halide_buffer_t) -> c_int {
    guard::enter(std::ptr::null_mut(), "halide_ze_track_buffer", Code::GpuDeviceError, || {
        // SAFETY: null or valid, and the caller keeps it so until it is untracked.
        unsafe {
            tracked::add(
                Buffer::new(buf).ok_or_else(|| failure!(BufferIsNull => "the buffer is null"))?,
            )
        }
    })
}

/// Ends halide_ze_track_buffer. Device memory that the buffer has stays as it is.
#[unsafe(no_mangle)]
pub extern "C" fn halide_ze_untrack_buffer(buf: *mut halide_buffer_t) {
    tracked::remove(buf as usize);
}
