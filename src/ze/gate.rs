//! Every call into a driver passes this gate, so that exit can keep other threads out while the
//! driver is being destroyed.

use crate::error::{Cause, Result};
use crate::{lock, os};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

const OPEN: u8 = 0;
/// Only the thread that exits may pass, and any other waits.
const RESERVED: u8 = 1;
/// Every call fails.
const CLOSED: u8 = 2;

/// How long exit waits for other threads to leave the driver. One may be waiting there for an event
/// that nobody will signal.
const TIME_TO_LEAVE: Duration = Duration::from_secs(10);
/// The process normally ends well within this time. If it does not, a destructor is probably
/// waiting for a thread that is blocked at the gate, as Halide's does when that thread holds its
/// lock. So the gate then opens again.
const LONGEST_RESERVATION: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

static MODE: AtomicU8 = AtomicU8::new(OPEN);
static CALLERS: AtomicUsize = AtomicUsize::new(0);
static EXITING_THREAD: AtomicUsize = AtomicUsize::new(0);
/// Absent until the other threads have left the driver.
static RESERVED_UNTIL: Mutex<Option<Instant>> = Mutex::new(None);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Held for the length of one call.
pub struct Permit(());

impl Permit {
    fn new() -> Permit {
        CALLERS.fetch_add(1, SeqCst);
        IS_INSIDE.set(true);
        Permit(())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        IS_INSIDE.set(false);
        CALLERS.fetch_sub(1, SeqCst);
    }
}

#[inline]
pub fn enter() -> Result<Permit> {
    let permit = Permit::new();
    if MODE.load(SeqCst) == OPEN { Ok(permit) } else { enter_at_exit(permit) }
}

#[cold]
fn enter_at_exit(mut permit: Permit) -> Result<Permit> {
    loop {
        match MODE.load(SeqCst) {
            CLOSED => return Err(Cause::Exiting.into()),
            RESERVED if os::thread_id() != EXITING_THREAD.load(SeqCst) => drop(permit),
            _ => return Ok(permit),
        }
        std::thread::sleep(POLL_INTERVAL);
        let until = lock(&RESERVED_UNTIL);
        if until.is_some_and(|until| Instant::now() > until) {
            let _ = MODE.compare_exchange(RESERVED, OPEN, SeqCst, SeqCst);
        }
        permit = Permit::new();
    }
}

/// Removes this thread from the count of callers. It is for a signal handler that has interrupted a
/// driver call and will not return to it.
pub fn abandon_own_call() {
    if IS_INSIDE.replace(false) {
        CALLERS.fetch_sub(1, SeqCst);
    }
}

/// Keeps every other thread out of the driver for up to [`LONGEST_RESERVATION`].
pub fn reserve_for_this_thread() {
    EXITING_THREAD.store(os::thread_id(), SeqCst);
    *lock(&RESERVED_UNTIL) = None;
    let _ = MODE.compare_exchange(OPEN, RESERVED, SeqCst, SeqCst);
    wait_until_empty();
    *lock(&RESERVED_UNTIL) = Some(Instant::now() + LONGEST_RESERVATION);
}

/// Starts the reservation afresh, if this thread has made one.
pub fn renew_reservation() {
    if os::thread_id() == EXITING_THREAD.load(SeqCst) {
        reserve_for_this_thread();
    }
}

/// Refuses all further calls. Those in progress go on.
pub fn close() {
    MODE.store(CLOSED, SeqCst);
}

pub fn wait_until_empty() {
    let start = Instant::now();
    while CALLERS.load(SeqCst) > 0 && start.elapsed() < TIME_TO_LEAVE {
        std::thread::sleep(POLL_INTERVAL);
    }
}
