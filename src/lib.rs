//! Runs Halide's OpenCL pipelines on oneAPI Level Zero.
//!
//! Calls flow one way: `ffi` -> `runtime` -> {`plan`, `ze`} -> `ze-sys`.
//!
//! - `ffi` holds the fronts. It checks the application's pointers and reports errors.
//! - `runtime` holds all behaviour. It checks handles, sizes and limits, and orders the work.
//! - `plan` is pure arithmetic and text.
//! - `ze` wraps Level Zero objects and checks nothing: it relies on `runtime` to keep memory alive
//!   while the device uses it.

/// cbindgen:ignore
mod abi;
/// cbindgen:ignore
mod environment;
/// cbindgen:ignore
mod error;
mod ffi;
/// cbindgen:ignore
mod host_memory;
/// cbindgen:ignore
mod logging;
/// cbindgen:ignore
mod os;
/// cbindgen:ignore
mod output;
/// cbindgen:ignore
#[forbid(unsafe_code)]
mod plan;
/// cbindgen:ignore
#[forbid(unsafe_code)]
mod runtime;
/// cbindgen:ignore
mod settings;
/// cbindgen:ignore
mod ze;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Takes a lock even after a panic under it, which the panic guard has already reported.
#[inline(always)]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
