//! An allocator for the host memory of the application's buffers.

use crate::ffi::common::{guard, pools};
use crate::runtime::buffer::host_allocator;
use crate::runtime::lifecycle::registry;
use std::ffi::c_void;

/// Like malloc, for Halide::Runtime::Buffer's host memory. An integrated GPU uses such a buffer in
/// place, so no bytes are copied, and a pipeline that uses one returns once it has finished with it.
/// On a discrete GPU its transfers are pinned. It starts no device and never reports an error.
#[unsafe(no_mangle)]
pub extern "C" fn halide_ze_host_malloc(size: usize) -> *mut c_void {
    match guard::catch(|| Ok(host_allocator::allocate(size, registry::default_queue))) {
        Ok(Some(address)) => address as *mut c_void,
        // SAFETY: always callable.
        _ => unsafe { libc::malloc(size) },
    }
}

/// Frees what halide_ze_host_malloc has returned, or null. The buffer's device side may be freed later.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halide_ze_host_free(pointer: *mut c_void) {
    let free_own = || {
        let is_own = host_allocator::free(pointer as usize);
        if is_own && registry::has_had_a_default() {
            pools::obey_switch(std::ptr::null_mut());
        }
        Ok(is_own)
    };
    if !guard::catch(free_own).unwrap_or(true) {
        // SAFETY: what is not the allocator's own has come from `malloc`.
        unsafe { libc::free(pointer) };
    }
}
