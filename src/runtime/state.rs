//! Whether the process is running, how far its exit has got, and whether it is the child of a fork.
//!
//! The library goes on working through most of exit. `lifecycle::exit` describes the steps.

use crate::error::{Cause, Result, fail};
use crate::os;
use crate::ze::compiler;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::*};

const RUNNING: u8 = 0;
/// The library's own destructor has run. Calls still work, but none leaves work in flight.
const FINALISED: u8 = 1;
/// No driver may be called, and the holder of any lock may never let go.
const STOPPED: u8 = 2;
const FORKED: u8 = 3;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);
/// Zero until exit begins.
static EXITING_THREAD: AtomicU32 = AtomicU32::new(0);
static IS_IN_EXIT_STEP: AtomicBool = AtomicBool::new(false);
static IS_DRAINED: AtomicBool = AtomicBool::new(false);
static END_OWN_THREADS: OnceLock<fn()> = OnceLock::new();

thread_local! {
    static IS_IN_LIBRARY: Cell<bool> = const { Cell::new(false) };
    static THREAD_END: ThreadEnd = const { ThreadEnd };
}

/// On the main thread, this is dropped only by exit, and before any static. No exit handler is sure to
/// come before the statics of a compile that is still in progress, so this waits for that compile.
struct ThreadEnd;

impl Drop for ThreadEnd {
    fn drop(&mut self) {
        if os::is_main_thread() && is_running() {
            exit_step(|| {
                if !this_thread_is_in_library() {
                    END_OWN_THREADS.get().into_iter().for_each(|end| end());
                    compiler::wait_for_compiles();
                }
            });
        }
    }
}

/// Lets the library learn of an exit by this thread at the earliest moment.
pub fn watch_this_thread() {
    let _ = THREAD_END.try_with(|_| ());
}

/// Has an exit by the main thread run `end` before it destroys any static.
pub fn end_own_threads_with(end: fn()) {
    END_OWN_THREADS.get_or_init(|| end);
}

/// Once this is false, nothing is freed any more, and the system takes the memory back.
pub fn is_running() -> bool {
    STATE.load(Relaxed) == RUNNING
}

/// A thread of the library's own must start nothing once this is true. Exit waits for its compile.
pub fn exit_has_begun() -> bool {
    EXITING_THREAD.load(SeqCst) != 0
}

/// See [`os::linux_thread_id`]. Until the library has seen an exit, it expects one by the main thread.
pub fn exiting_thread() -> u32 {
    if exit_has_begun() { EXITING_THREAD.load(SeqCst) } else { std::process::id() }
}

/// Whether the exiting thread is in the library's own part of exit.
pub fn is_in_exit_step() -> bool {
    IS_IN_EXIT_STEP.load(SeqCst)
}

pub fn is_finalised() -> bool {
    STATE.load(SeqCst) == FINALISED
}

pub fn is_stopped() -> bool {
    STATE.load(Relaxed) == STOPPED
}

/// Whether exit has waited for all work, so that a sync has nothing left to wait for.
pub fn is_drained() -> bool {
    IS_DRAINED.load(Acquire)
}

pub fn is_forked() -> bool {
    STATE.load(Relaxed) == FORKED
}

/// Refuses work for a device. It comes before any lock, which a forked child may have inherited held.
pub fn check_running() -> Result {
    if is_stopped() {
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

/// Runs a call from the application, which must not unwind.
#[inline(always)]
pub fn in_library<T>(call: impl FnOnce() -> T) -> T {
    let was_in_library = IS_IN_LIBRARY.replace(true);
    let outcome = call();
    IS_IN_LIBRARY.set(was_in_library);
    outcome
}

/// At exit, this means that a signal handler or a callback has interrupted a call that may hold locks.
pub fn this_thread_is_in_library() -> bool {
    IS_IN_LIBRARY.get()
}

pub fn enter_forked_child() {
    STATE.store(FORKED, Relaxed);
}

/// Runs one of the library's own steps of exit, on the thread that exits.
pub fn exit_step(step: impl FnOnce()) {
    EXITING_THREAD.store(os::linux_thread_id(), SeqCst);
    IS_IN_EXIT_STEP.store(true, SeqCst);
    step();
    IS_IN_EXIT_STEP.store(false, SeqCst);
}

pub fn note_drained() {
    IS_DRAINED.store(true, Release);
}

/// Returns false, and changes nothing, unless the library was running.
pub fn finalise() -> bool {
    STATE.compare_exchange(RUNNING, FINALISED, SeqCst, SeqCst).is_ok()
}

/// Returns false, and changes nothing, unless the library was running.
pub fn stop() -> bool {
    STATE.compare_exchange(RUNNING, STOPPED, SeqCst, SeqCst).is_ok()
}
