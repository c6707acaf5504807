//! Whether the process is running, exiting or the child of a fork.

use crate::error::{Cause, Result, fail};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const RUNNING: u8 = 0;
const EXITING: u8 = 1;
const FORKED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);

/// After exit has begun, and in a forked child, memory is left for the system to take back.
pub fn is_running() -> bool {
    STATE.load(Relaxed) == RUNNING
}

pub fn is_exiting() -> bool {
    STATE.load(Relaxed) == EXITING
}

pub fn is_forked() -> bool {
    STATE.load(Relaxed) == FORKED
}

/// Comes before any lock, which a forked child may have inherited held.
pub fn check_running() -> Result {
    if is_exiting() {
        return Err(Cause::Exiting.into());
    }
    check_not_forked()
}

pub fn check_not_forked() -> Result {
    if is_forked() {
        fail!(HALIDE_ZE_CAUSE_FORKED:
            "the GPU cannot be used in the child of a fork, once the parent has used it; fork \
             before the first pipeline, or exec (in Python, use multiprocessing's spawn start method)"
        );
    }
    Ok(())
}

pub fn enter_forked_child() {
    STATE.store(FORKED, Relaxed);
}

/// Whether this call is the one that has begun the exit.
pub fn begin_exit() -> bool {
    STATE.compare_exchange(RUNNING, EXITING, Relaxed, Relaxed).is_ok()
}
