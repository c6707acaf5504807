//! Finds and loads the library, and gathers its errors and warnings.

use super::api::Api;
use crate::itself;
use crate::report::say;
use anyhow::{Context, Result};
use halide_ze_abi::halide_ze_cause_t;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

const WARNING: c_int = 2;

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A call of the library's that has failed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub cause: halide_ze_cause_t,
    message: String,
}

extern "C" fn receive_log(_: *mut c_void, level: c_int, message: *const c_char) {
    // SAFETY: the library passes a string.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    match level {
        WARNING => WARNINGS.lock().expect("nothing panics under it").push(message),
        _ => say(message),
    }
}

pub fn take_warnings() -> Vec<String> {
    std::mem::take(&mut WARNINGS.lock().expect("nothing panics under it"))
}

pub fn print_warnings() {
    for warning in take_warnings() {
        say(format_args!("warning: {warning}"));
    }
}

/// The library's path: beside this program in a cargo build, or else in the installed location.
pub fn path() -> Result<PathBuf> {
    let own = itself::path()?;
    let installed = option_env!("HALIDE_ZE_BIN_TO_LIB").unwrap_or("../lib");
    let places = [
        "libhalide_ze.so".into(),
        format!("{installed}/libhalide_ze.so"),
        "../lib/libhalide_ze.so".into(),
    ];
    let found = places.iter().find_map(|place| own.with_file_name(place).canonicalize().ok());
    found.with_context(|| {
        format!("libhalide_ze.so is neither beside {} nor in {installed}", own.display())
    })
}

/// Loads the library at first use. [`check`] reports this thread's failures, so the library does not.
pub fn api() -> Result<&'static Api> {
    let api = load()?;
    // SAFETY: it takes no pointer.
    unsafe { (api.halide_ze_quiet_errors)(true) };
    Ok(api)
}

fn load() -> Result<&'static Api> {
    static API: OnceLock<Api> = OnceLock::new();
    if let Some(api) = API.get() {
        return Ok(api);
    }
    let path = path()?;
    // SAFETY: the library does nothing at load time.
    let library = unsafe { libloading::Library::new(path.as_os_str()) }?;
    let api = Api::load(Box::leak(Box::new(library)))
        .with_context(|| format!("{} is older than this command", path.display()))?;
    // SAFETY: the callback may run on any thread, and needs no data.
    unsafe { (api.halide_ze_set_log_callback)(receive_log, std::ptr::null_mut()) };
    Ok(API.get_or_init(|| api))
}

pub fn check(code: c_int) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let mut message = std::ptr::null();
    // SAFETY: the library stores a string, which lasts until this thread's next failure.
    let failure = unsafe {
        let cause = (load()?.halide_ze_last_error)(&raw mut message);
        Failure { cause, message: CStr::from_ptr(message).to_string_lossy().into() }
    };
    Err(failure.into())
}

/// Calls a function that takes a `user_context` first, and returns an error code.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        $crate::library::calls::api().and_then(|api| {
            $crate::library::calls::check((api.$name)(std::ptr::null_mut(), $($argument),*))
        })
    };
}
pub(super) use call;
