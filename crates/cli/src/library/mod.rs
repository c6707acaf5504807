//! `libhalide_ze.so`, with its errors as Rust's.

mod api;
mod buffer;
mod calls;
mod program;

pub use buffer::{Axis, Buffer, Descriptor, Element, Memory, Side};
pub use calls::{Failure, path, print_warnings, take_warnings};
pub use program::{Argument, Call, Grid, Program, Rows};

use anyhow::Result;
use calls::{api, call, check};
use halide_ze_abi::{HALIDE_ZE_CURRENT_DEVICE, halide_ze_device_info_t};
use serde_json::Value;
use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub type Device = halide_ze_device_info_t;

/// One of a [`Device`]'s strings.
pub fn text(characters: &[c_char]) -> String {
    let bytes: Vec<_> = characters.iter().map(|&c| c as u8).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into()
}

fn device(index: c_int) -> Result<Device> {
    let mut device = MaybeUninit::uninit();
    // SAFETY: the structure is writable, and a call that succeeds fills it.
    unsafe {
        call!(halide_ze_get_device_info(index, device.as_mut_ptr()))?;
        Ok(device.assume_init())
    }
}

/// The device that a pipeline would run on.
pub fn chosen_device() -> Result<Device> {
    device(HALIDE_ZE_CURRENT_DEVICE)
}

/// Fails with the reason why Level Zero is unavailable, even if the bridge has taken its place.
pub fn check_driver() -> Result<()> {
    // SAFETY: it takes no argument.
    check(unsafe { (api()?.halide_ze_check_driver)() })
}

pub fn devices() -> Result<Vec<Device>> {
    let mut count = 0;
    // SAFETY: the count is writable.
    unsafe { call!(halide_ze_get_device_count(&raw mut count)) }?;
    (0..count).map(device).collect()
}

pub fn precompile(source: &[u8]) -> Result<()> {
    // SAFETY: the source has the size given with it.
    unsafe { call!(halide_ze_precompile(source.as_ptr(), source.len())) }
}

pub fn counter(name: &CStr) -> Result<u64> {
    let mut value = 0;
    // SAFETY: the name is a string, and the value is writable.
    check(unsafe { (api()?.halide_ze_get_counter)(name.as_ptr(), &raw mut value) })?;
    Ok(value)
}

pub fn version() -> Result<String> {
    // SAFETY: it returns a string that lasts.
    Ok(unsafe { CStr::from_ptr((api()?.halide_ze_version)()) }.to_string_lossy().into())
}

/// # Safety
/// If `describe` succeeds, it has stored a string from `malloc`.
unsafe fn json_from(describe: impl FnOnce(api::Json) -> Result<()>) -> Result<Value> {
    let mut text = std::ptr::null_mut();
    describe(&raw mut text)?;
    // SAFETY: the caller vouches for it.
    unsafe {
        let value = serde_json::from_slice(CStr::from_ptr(text).to_bytes());
        libc::free(text.cast());
        Ok(value?)
    }
}

pub fn describe_settings() -> Result<Value> {
    // SAFETY: the header says so.
    unsafe { json_from(|json| check((api()?.halide_ze_describe_settings)(json))) }
}

pub fn describe_device() -> Result<Value> {
    // SAFETY: the header says so.
    unsafe { json_from(|json| call!(halide_ze_describe_device(json))) }
}

pub fn describe_source(source: &[u8]) -> Result<Value> {
    // SAFETY: the header says so, and the source has the size given with it.
    unsafe {
        json_from(|json| call!(halide_ze_describe_source(source.as_ptr(), source.len(), json)))
    }
}

/// Runs `work` under a trace.
pub fn traced(path: &Path, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a string.
    check(unsafe { (api()?.halide_ze_trace_start)(path.as_ptr()) })?;
    let outcome = work();
    // SAFETY: it takes no argument.
    outcome.and(check(unsafe { (api()?.halide_ze_trace_stop)() }))
}
