//! Every call into a driver passes this gate, which closes at exit before the driver's statics go.

use crate::error::{Cause, Result};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

static CLOSED: AtomicBool = AtomicBool::new(false);
static CALLERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Held for the length of one call.
pub struct Pass(());

pub fn enter() -> Result<Pass> {
    CALLERS.fetch_add(1, SeqCst);
    IS_INSIDE.set(true);
    let pass = Pass(());
    if CLOSED.load(SeqCst) { Err(Cause::Exiting.into()) } else { Ok(pass) }
}

impl Drop for Pass {
    fn drop(&mut self) {
        IS_INSIDE.set(false);
        CALLERS.fetch_sub(1, SeqCst);
    }
}

/// Stops counting this thread's call, if a signal handler has interrupted one and will not return.
pub fn abandon_own_call() {
    if IS_INSIDE.replace(false) {
        CALLERS.fetch_sub(1, SeqCst);
    }
}

/// Refuses all further calls. Those in progress go on until [`is_empty`].
pub fn close() {
    CLOSED.store(true, SeqCst);
}

pub fn is_empty() -> bool {
    CALLERS.load(SeqCst) == 0
}
