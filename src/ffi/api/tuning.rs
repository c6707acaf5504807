//! Tuning at a time of the application's choice.

use super::entry::enter;
use crate::error::fail;
use crate::runtime::lifecycle::registry;
use crate::runtime::tuner;
use std::ffi::c_int;
use std::ptr::null_mut;

/// Until the matching halide_ze_tuning_end, HL_ZE_TUNE=auto acts as `now` on all threads: each kernel
/// that matters is tuned at its next launch, which waits. Calls may nest. It starts no device.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_tuning_begin() -> c_int {
    enter(null_mut(), "halide_ze_tuning_begin", || {
        tuner::begin_tuning_now(registry::devices().iter().map(|device| &device.tuner));
        Ok(())
    })
}

/// The forms that have won stay in use.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_tuning_end() -> c_int {
    enter(null_mut(), "halide_ze_tuning_end", || {
        if !tuner::end_tuning_now() {
            fail!("no halide_ze_tuning_begin is left to end");
        }
        Ok(())
    })
}
