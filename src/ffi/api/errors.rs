//! Why a call failed.

use crate::ffi::common::last_error;
use halide_ze_abi::halide_ze_cause_t;
use std::ffi::c_char;

/// The cause of the last failure that this library has had on this thread, in any function, Halide's
/// included. A call that succeeds leaves it as it is. Unless `message` is null, it receives the
/// text, which lasts until the thread's next failure. A halide_error handler may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halide_ze_last_error(message: *mut *const c_char) -> halide_ze_cause_t {
    // SAFETY: null or valid.
    if let Some(message) = unsafe { message.as_mut() } {
        *message = last_error::message();
    }
    last_error::cause()
}

/// While `quiet` is true, this library's failures on this thread go to halide_ze_last_error and not
/// to halide_error, so the call returns its code. Errors that Halide's own code reports are not
/// affected. It returns the previous value, which starts as false.
#[unsafe(no_mangle)]
pub extern "C" fn halide_ze_quiet_errors(quiet: bool) -> bool {
    last_error::set_quiet(quiet)
}
