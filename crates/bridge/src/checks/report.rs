//! `HL_ZE_BRIDGE_STRICT=1`, and what it prints.

use crate::result::Result;
use std::fmt::Arguments;
use std::sync::{LazyLock, Mutex, MutexGuard};
use ze_sys::Status;

pub fn is_strict() -> bool {
    static IS_STRICT: LazyLock<bool> = LazyLock::new(|| {
        std::env::var("HL_ZE_BRIDGE_STRICT").is_ok_and(|value| !value.is_empty() && value != "0")
    });
    *IS_STRICT
}

/// Reports a broken rule, and gives the error with which the call is refused.
pub fn violation<T>(what: Arguments) -> Result<T> {
    eprintln!("halide_ze_bridge: violation: {what}");
    Err(Status::ERROR_INVALID_ARGUMENT)
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no earlier call has panicked")
}
