//! Keeps the library working for the application's globals, for as long as the driver lasts.
//!
//! Exit has three steps: the destructors of the exiting thread's own variables, then those of statics
//! and globals, newest first, and then each library's ELF destructor, in the order of loading. A
//! compiler ends in the second step, before the globals. Intel's driver ends in the third, after this
//! library, and PoCL never does. Any other driver is taken to end with its compiler: see [`stop`].

use super::{registry, stop};
use crate::os;
use crate::runtime::diagnostics::{stats, trace};
use crate::runtime::state;
use crate::settings::SETTINGS;
use crate::ze::{compiler, copy_kernels, gate, log_cleanup_error};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static HAS_LOADED_A_DRIVER: AtomicBool = AtomicBool::new(false);
static DESTRUCTOR_HAS_RUN: AtomicBool = AtomicBool::new(false);

/// Registers the handlers for a driver that has just been loaded.
pub fn prepare() {
    HAS_LOADED_A_DRIVER.store(true, SeqCst);
    state::end_own_threads_with(stop_tuning);
    os::at_exit(before_the_drivers_statics);
    compiler::before_it_ends(before_the_compilers_statics);
}

/// Returns once no device's tuner has a thread.
pub fn stop_tuning() {
    registry::devices().iter().for_each(|device| _ = device.tuner.stop());
}

extern "C" fn before_the_compilers_statics() {
    if state::is_running() && !compiler::is_closed() {
        state::exit_step(end_compiles);
    }
}

fn end_compiles() {
    if state::this_thread_is_in_library() {
        return stop::run(report);
    }
    stop_tuning();
    for gpu in registry::gpus_used() {
        if gpu.is_intel_gpu() && !gpu.ends_early {
            log_cleanup_error(copy_kernels::load(gpu));
        }
    }
    compiler::close();
    compiler::wait_for_compiles();
}

extern "C" fn before_the_drivers_statics() {
    if !state::is_running() {
        return;
    }
    if registry::gpus_used().iter().any(|gpu| gpu.ends_early) {
        state::exit_step(|| stop::run(report));
    } else if DESTRUCTOR_HAS_RUN.load(SeqCst) {
        // The library's first use was in another library's destructor.
        finalise();
    }
}

/// The library's ELF destructor.
pub fn on_unload() {
    DESTRUCTOR_HAS_RUN.store(true, SeqCst);
    if HAS_LOADED_A_DRIVER.load(SeqCst) {
        finalise();
    }
}

/// Nothing is freed, since the destructor of a library that was loaded later may yet run a pipeline.
fn finalise() {
    if !state::finalise() {
        return;
    }
    state::exit_step(|| {
        stop::drain(&registry::devices(), || {});
        report();
        gate::reserve_for_this_thread();
    });
}

fn report() {
    trace::close();
    if SETTINGS.stats {
        stats::print();
    }
}
