//! Tracks whether a driver's compiler may still be used. Exit destroys it before the driver itself.
//!
//! The compilers are built on LLVM, which crashes once its statics have been destroyed. Exit destroys
//! statics newest first, so those go before the application's globals. LLVM constructs some as late as
//! during a compile, so the handler that closes the compiler is registered again after each one.

use crate::error::{Cause, Result};
use crate::os;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{OnceLock, RwLock};
use std::time::{Duration, Instant};

/// A call that returns sooner has neither run nor loaded a compiler.
const SHORTEST_COMPILE: Duration = Duration::from_millis(2);
/// A registration is never freed, and calls can be slow for other reasons, so their number is
/// limited.
const MAX_REGISTRATIONS: u32 = 4096;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
/// Each compile in progress holds this for reading.
static COMPILES: RwLock<()> = RwLock::new(());
static EXIT_HANDLER: OnceLock<extern "C" fn()> = OnceLock::new();

/// Registers `handler` to run at exit before any compiler's statics are destroyed. It may run many
/// times.
pub fn before_it_ends(handler: extern "C" fn()) {
    os::at_exit(*EXIT_HANDLER.get_or_init(|| handler));
}

/// Wraps a driver call that may load or run the compiler as a side effect.
pub fn may_run<T>(call: impl FnOnce() -> T) -> T {
    static REGISTRATIONS: AtomicU32 = AtomicU32::new(0);
    let start = Instant::now();
    let outcome = call();
    let count = |so_far| (so_far < MAX_REGISTRATIONS).then_some(so_far + 1);
    if start.elapsed() >= SHORTEST_COMPILE
        && let Some(&handler) = EXIT_HANDLER.get()
        && REGISTRATIONS.fetch_update(SeqCst, SeqCst, count).is_ok()
    {
        os::at_exit(handler);
    }
    outcome
}

/// Runs `compile`, unless the compiler is closed.
pub fn run<T>(compile: impl FnOnce() -> Result<T>) -> Result<T> {
    let _in_progress = COMPILES.read();
    check_open()?;
    may_run(compile)
}

pub fn is_closed() -> bool {
    IS_CLOSED.load(SeqCst)
}

pub fn check_open() -> Result {
    if is_closed() { Err(Cause::Exiting.into()) } else { Ok(()) }
}

/// Refuses all further compiles. Those in progress go on.
pub fn close() {
    IS_CLOSED.store(true, SeqCst);
}

pub fn wait_for_compiles() {
    drop(COMPILES.write());
}
