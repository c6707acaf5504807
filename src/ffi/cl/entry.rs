//! The ways into an OpenCL call, and the errors that any call may end in.
//!
//! Halide shows its handler only the code, so each message goes to the log.

use super::{late_threads, status};
use crate::error::{Cause, Error, Result, failure};
use crate::ffi::common::guard;
use crate::runtime::state;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static LOSS_IS_REPORTED: AtomicBool = AtomicBool::new(false);

/// Whether a call has failed for a lost device since the last time that this was asked.
pub fn take_reported_loss() -> bool {
    LOSS_IS_REPORTED.swap(false, Relaxed)
}

fn attempt<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    guard::catch(|| state::check_not_forked().and_then(|()| call()))
}

#[cold]
fn report(name: &str, usual: c_int, error: Error) -> c_int {
    if error.is_exiting() {
        late_threads::hold();
    }
    if error.is_device_lost() {
        LOSS_IS_REPORTED.store(true, Relaxed);
    }
    if !matches!(error.cause(), Cause::Silent(_)) {
        guard::log_error(name, &error);
    }
    status::of(&error, usual)
}

/// Runs the function `name`, whose commonest failure has the code `usual`.
pub fn enter(name: &str, usual: c_int, call: impl FnOnce() -> Result) -> c_int {
    match attempt(call) {
        Ok(()) => status::SUCCESS,
        Err(error) => report(name, usual, error),
    }
}

/// Like [`enter`], for a release, which succeeds untouched at the end of exit and after a fork.
pub fn leave(name: &str, usual: c_int, call: impl FnOnce() -> Result) -> c_int {
    if state::is_running() { enter(name, usual, call) } else { status::SUCCESS }
}

/// Like [`enter`], for a function that returns a handle and stores its code in `status`.
pub fn create(
    name: &str,
    usual: c_int,
    status: Option<&mut c_int>,
    call: impl FnOnce() -> Result<u64>,
) -> u64 {
    let (handle, code) = match attempt(call) {
        Ok(handle) => (handle, status::SUCCESS),
        Err(error) => (0, report(name, usual, error)),
    };
    if let Some(status) = status {
        *status = code;
    }
    handle
}

#[cold]
pub fn invalid(what: &str, handle: u64) -> Error {
    failure!("{handle:#x} is not a live {what} of halide-ze's OpenCL front")
}

#[cold]
pub fn unsupported<T>() -> Result<T> {
    Err(failure!("halide-ze's OpenCL front has only the calls that Halide makes"))
}

/// The events of an enqueued command. Halide uses none.
#[derive(Clone, Copy)]
pub struct ClEvents {
    /// How many the command is to wait for.
    pub waits: u32,
    /// Where to store the command's own.
    pub event: usize,
}

impl ClEvents {
    pub fn refuse(self) -> Result {
        if self.waits == 0 && self.event == 0 { Ok(()) } else { unsupported() }
    }
}
