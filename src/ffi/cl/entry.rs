//! The ways into an OpenCL call, and the errors that any call may end in.

use super::status;
use crate::error::{Cause, Error, Result, failure};
use crate::ffi::common::guard;
use crate::runtime::state;
use std::ffi::c_int;

/// Runs the function `name`. Halide shows its handler only the code, so the message goes to the log.
#[inline]
pub fn enter(name: &str, code: c_int, call: impl FnOnce() -> Result) -> c_int {
    let Err(error) = guard::catch(|| state::check_running().and_then(|()| call())) else {
        return 0;
    };
    if !matches!(error.cause(), Cause::Silent(_)) {
        guard::log_error(name, &error);
    }
    status::of(&error, code)
}

/// Like [`enter`], for a release, which succeeds untouched after exit has begun and after a fork.
pub fn leave(name: &str, code: c_int, call: impl FnOnce() -> Result) -> c_int {
    if state::is_running() { enter(name, code, call) } else { 0 }
}

pub fn create(
    name: &str,
    code: c_int,
    status: Option<&mut c_int>,
    call: impl FnOnce() -> Result<u64>,
) -> u64 {
    let mut handle = 0;
    let code = enter(name, code, || call().map(|created| handle = created));
    if let Some(status) = status {
        *status = code;
    }
    handle
}

pub fn invalid(what: &str, handle: u64) -> Error {
    failure!("{handle:#x} is not a live {what} of halide-ze's OpenCL front")
}

pub fn unsupported<T>() -> Result<T> {
    Err(failure!("halide-ze's OpenCL front has only the calls that Halide makes"))
}

/// The events of an enqueued command. Halide uses none.
#[derive(Clone, Copy)]
pub struct Events {
    /// How many the command is to wait for.
    pub waits: u32,
    /// Where to store the command's own.
    pub event: usize,
}

impl Events {
    pub fn refuse(self) -> Result {
        if self.waits == 0 && self.event == 0 { Ok(()) } else { unsupported() }
    }
}
