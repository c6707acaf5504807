//! Runs Halide's OpenCL pipelines on oneAPI Level Zero.
//!
//! Calls flow one way: `ffi` -> `runtime` -> {`plan`, `ze`} -> `ze-sys`.
//!
//! - `ffi` holds the fronts. It checks the application's pointers and reports errors.
//! - `runtime` holds all behaviour. It checks handles, sizes and limits, and orders the work.
//! - `plan` is pure arithmetic and text.
//! - `ze` wraps Level Zero objects and checks nothing. Its calls that trust an address are `unsafe`,
//!   and only `runtime::submit::encode` makes them.

/// cbindgen:ignore
mod abi;
/// cbindgen:ignore
mod digest;
/// cbindgen:ignore
mod environment;
/// cbindgen:ignore
mod error;
mod ffi;
/// cbindgen:ignore
mod fork;
/// cbindgen:ignore
mod host_memory;
/// cbindgen:ignore
mod loaded;
/// cbindgen:ignore
mod logging;
/// cbindgen:ignore
mod memory_limit;
/// cbindgen:ignore
mod os;
/// cbindgen:ignore
mod output;
/// cbindgen:ignore
#[forbid(unsafe_code)]
mod plan;
/// cbindgen:ignore
#[deny(unsafe_code)]
mod runtime;
/// cbindgen:ignore
mod settings;
/// cbindgen:ignore
mod ze;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For sections of a few instructions that call nothing. A thread that finds it taken yields.
type SpinLock<T> = spin::mutex::SpinMutex<T, spin::Yield>;

/// Takes a lock even after a panic under it, which the panic guard has already reported.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
