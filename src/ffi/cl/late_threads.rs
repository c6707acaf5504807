//! Threads that are still running when exit has ended the driver or its compiler.
//!
//! Halide's default handler aborts at an error, and success would be untrue. So such a thread is held
//! in its call until the process ends. It gets its error only if exit seems to be waiting for it.

use super::halide_lock::HalideLock;
use super::handles;
use crate::error::Result;
use crate::os;
use crate::runtime::state;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long the exiting thread may sleep until another wakes it, as it does in a join.
const LONGEST_JOIN: Duration = Duration::from_secs(2);
/// It may also poll for a thread, which looks like any other work.
const LONGEST_EXIT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Once exit has waited for a thread, no call is held again, or each would cost as much time.
static EXIT_WAITS_FOR_THREADS: AtomicBool = AtomicBool::new(false);

/// Comes before a call fails because the process is exiting.
#[cold]
pub(super) fn hold() {
    if os::linux_thread_id() == state::exiting_thread() || EXIT_WAITS_FOR_THREADS.load(Relaxed) {
        return;
    }
    // A global `Buffer`'s destructor takes Halide's lock, and so does the runtime's own.
    match HalideLock::of_caller(handles::are_context_and_queue) {
        Some(lock) => lock.lend(until_exit_waits),
        None => until_exit_waits(),
    }
}

fn until_exit_waits() {
    let (mut left_library, mut last_awake) = (Instant::now(), Instant::now());
    while !EXIT_WAITS_FOR_THREADS.load(Relaxed) {
        std::thread::sleep(POLL_INTERVAL);
        if state::is_in_exit_step() {
            (left_library, last_awake) = (Instant::now(), Instant::now());
        } else if !os::sleeps_until_woken(state::exiting_thread()) {
            last_awake = Instant::now();
        }
        if last_awake.elapsed() > LONGEST_JOIN || left_library.elapsed() > LONGEST_EXIT {
            EXIT_WAITS_FOR_THREADS.store(true, Relaxed);
        }
    }
}

/// Allocates or copies on the device or, once exit has stopped the library, in host memory.
///
/// Halide does both under a second lock, which cannot be lent. A thread that was held there would keep
/// a global's destructor from its download, so it goes on as far as its next launch.
#[inline]
pub(super) fn on_device_or_host<T>(
    on_device: impl FnOnce() -> Result<T>,
    on_host: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if !state::is_stopped() {
        match on_device() {
            Err(error) if error.is_exiting() && state::is_stopped() => {}
            outcome => return outcome,
        }
    }
    // Exit may still be saving the buffers.
    while state::is_in_exit_step() && os::linux_thread_id() != state::exiting_thread() {
        std::thread::sleep(POLL_INTERVAL);
    }
    on_host()
}
