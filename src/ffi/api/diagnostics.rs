//! The trace, and descriptions for tools.

use super::out::out;
use crate::abi::Code;
use crate::error::{Result, fail, failure};
use crate::ffi::common::guard;
use crate::runtime::diagnostics::trace;
use crate::runtime::lifecycle::registry;
use crate::runtime::state;
use crate::settings::SETTINGS;
use serde_json::Value;
use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;

/// Starts a trace in the file at `path`, of the work that is queued from now on. It fails if a trace
/// is running, or if HL_ZE_TRACE is set. A forked child does not inherit the trace.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_trace_start(path: *const c_char) -> c_int {
    guard::enter(null_mut(), "halide_ze_trace_start", Code::GpuDeviceError, || {
        state::check_running()?;
        if path.is_null() {
            fail!("the path is null");
        }
        // SAFETY: not null, so a string.
        let path = unsafe { CStr::from_ptr(path) };
        trace::start(OsStr::from_bytes(path.to_bytes()).as_ref())
    })
}

/// Waits for the work that is queued on every device, and ends the trace, even if that wait fails.
/// `halide-ze profile` sums up the file.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_trace_stop() -> c_int {
    guard::enter(null_mut(), "halide_ze_trace_stop", Code::GpuDeviceError, || {
        state::check_running()?;
        let finished = if trace::is_on() { registry::finish_all() } else { Ok(()) };
        finished.and(trace::stop())
    })
}

/// # Safety
/// `json` is null or writable.
unsafe fn give_json(json: *mut *mut c_char, value: impl FnOnce() -> Result<Value>) -> Result {
    // SAFETY: the caller vouches for it.
    let json = unsafe { out(json) }?.write(null_mut());
    state::check_running()?;
    // JSON has no NUL, since it escapes one.
    let text = CString::new(value()?.to_string()).unwrap_or_default();
    // SAFETY: the text is a string.
    *json = unsafe { libc::strdup(text.as_ptr()) };
    if json.is_null() { Err(failure!("there is no memory for the description")) } else { Ok(()) }
}

/// The value in force of each HL_ZE_* setting, as a JSON object to release with free(). It starts no
/// device.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_describe_settings(json: *mut *mut c_char) -> c_int {
    guard::enter(null_mut(), "halide_ze_describe_settings", Code::GpuDeviceError, || {
        // SAFETY: null or valid.
        unsafe { give_json(json, || Ok(SETTINGS.describe())) }
    })
}
