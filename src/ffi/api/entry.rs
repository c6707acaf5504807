//! The ways into a function.

use crate::abi::{Buffer, Code, User, halide_buffer_t};
use crate::error::Result;
use crate::ffi::common::{buffer, guard};
use crate::runtime::state;
use std::ffi::c_int;

/// Runs the function `name`, which needs a device.
pub fn enter(user: User, name: &str, call: impl FnOnce() -> Result) -> c_int {
    guard::enter(user, name, Code::GpuDeviceError, || state::check_running().and_then(|()| call()))
}

/// Like [`enter`], for a release, which succeeds untouched at the end of exit and after a fork.
pub fn leave(user: User, name: &str, call: impl FnOnce() -> Result) -> c_int {
    if state::is_running() { enter(user, name, call) } else { 0 }
}

/// Runs the function `name` on a buffer that is locked and consistent.
///
/// # Safety
/// `buf` is null or valid.
pub unsafe fn enter_on(
    user: User,
    name: &str,
    code: Code,
    buf: *mut halide_buffer_t,
    call: impl FnOnce(Buffer) -> Result,
) -> c_int {
    // SAFETY: the caller vouches for it.
    let buf = unsafe { Buffer::new(buf) };
    guard::enter(user, name, code, || {
        buffer::with_locked(buf, |buf| state::check_not_forked().and_then(|()| call(buf)))
    })
}
