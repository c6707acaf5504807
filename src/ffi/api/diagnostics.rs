//! The trace, and descriptions for tools.

use super::out::out;
use crate::abi::Code;
use crate::error::{Result, fail, failure};
use crate::ffi::common::guard;
use crate::ffi::common::queue::queue;
use crate::runtime::diagnostics::trace;
use crate::runtime::lifecycle::registry;
use crate::runtime::{kernel, state};
use crate::settings::SETTINGS;
use crate::ze::ocloc;
use serde_json::{Value, json};
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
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

/// What halide_ze_device_info_t leaves out about the current device, as a JSON object to release
/// with free(): whether it has `textures`, and the `libocloc` that would compile for it, or null.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_describe_device(
    user_context: *mut c_void,
    json: *mut *mut c_char,
) -> c_int {
    let describe = || {
        let gpu = queue(user_context)?.device.gpu();
        Ok(json!({"textures": gpu.max_image[1] > 0, "libocloc": ocloc::describe(gpu)}))
    };
    guard::enter(user_context, "halide_ze_describe_device", Code::GpuDeviceError, || {
        // SAFETY: null or valid.
        unsafe { give_json(json, describe) }
    })
}

/// What would be repaired, split, folded or refused in a pipeline's OpenCL C on the current device,
/// as a JSON array to release with free(). Each entry has a `kind`, a `kernel` or null, and a `text`.
/// It compiles nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_describe_source(
    user_context: *mut c_void,
    source: *const c_char,
    size: usize,
    json: *mut *mut c_char,
) -> c_int {
    let describe = || {
        if source.is_null() {
            fail!("the source is null");
        }
        // SAFETY: not null, so valid for its size.
        let source = unsafe { std::slice::from_raw_parts(source.cast(), size) };
        let findings = kernel::survey(queue(user_context)?.device.gpu(), source);
        let entries = findings.into_iter().map(|finding| {
            json!({"kind": finding.kind.name(), "kernel": finding.kernel, "text": finding.text})
        });
        Ok(entries.collect())
    };
    guard::enter(user_context, "halide_ze_describe_source", Code::GpuDeviceError, || {
        // SAFETY: null or valid.
        unsafe { give_json(json, describe) }
    })
}
