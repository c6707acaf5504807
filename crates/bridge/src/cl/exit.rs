//! Keeps the process from exiting under a compile, and from starting one too late.
//!
//! PoCL compiles a kernel on a thread of its own at the first launch, and crashes if LLVM's statics
//! are destroyed meanwhile. Those are constructed as late as during the compile, so no `atexit`
//! handler is sure to run before their destructors. A thread's own destructors do: they come first.

use super::completion::{Completion, Waiting};
use super::raw::POISONED;
use crate::result::Result;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use ze_sys::COMPILER_HAS_ENDED;

/// A launch may be held back by an event that nobody will signal.
const PATIENCE_NS: u64 = 20_000_000_000;

/// Launches that may still be compiling, and the process that queued them.
struct Launches {
    pending: Vec<Arc<Completion>>,
    process: u32,
}

static HAS_ENDED: AtomicBool = AtomicBool::new(false);
static ALL: Mutex<Launches> = Mutex::new(Launches::NONE);

thread_local! {
    static OWN: RefCell<Launches> = const { RefCell::new(Launches::NONE) };
}

impl Launches {
    const NONE: Launches = Launches { pending: Vec::new(), process: 0 };

    fn add(&mut self, launch: Arc<Completion>) {
        self.pending.retain(|earlier| earlier.event.is_complete() == Ok(false));
        self.pending.push(launch);
        self.process = std::process::id();
    }
}

impl Drop for Launches {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            let _ =
                self.pending.iter().try_for_each(|launch| launch.wait(PATIENCE_NS, Waiting::Sleep));
        } else {
            // A forked child has none of OpenCL's threads, and may have inherited its locks held.
            std::mem::forget(std::mem::take(&mut self.pending));
        }
    }
}

pub fn check_compiler() -> Result {
    if HAS_ENDED.load(SeqCst) { Err(COMPILER_HAS_ENDED) } else { Ok(()) }
}

/// Makes this thread's end, and the process's, wait for `launch`.
pub fn outlast(launch: Arc<Completion>) {
    let _ = launch.then(Box::new(register));
    let _ = OWN.try_with(|own| own.borrow_mut().add(launch.clone()));
    ALL.lock().expect(POISONED).add(launch);
}

/// Covers the launches of threads that are still running at exit. Called after each compile, so
/// that it runs before the destructors of the statics which that compile constructed.
pub fn register() {
    extern "C" fn wait_for_all() {
        HAS_ENDED.store(true, SeqCst);
        if let Ok(mut all) = ALL.try_lock() {
            drop(std::mem::replace(&mut *all, Launches::NONE));
        }
    }
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(wait_for_all) };
}
