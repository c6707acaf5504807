//! How a contest shares the device with the program, and how it is broken off.

use crate::error::{Result, fail};
use crate::lock;
use crate::runtime::state;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

/// Work in the background rests for this many times its length, and so takes a twentieth of the time.
pub const REST_PER_WORK: u32 = 19;
const SLOW_COPY_BYTES_PER_SECOND: f64 = 1e9;

/// Asks a thread to stop what it is doing.
#[derive(Default)]
pub struct Interrupt {
    is_raised: Mutex<bool>,
    changed: Condvar,
}

impl Interrupt {
    pub fn raise(&self) {
        *lock(&self.is_raised) = true;
        self.changed.notify_all();
    }
}

pub enum Pacing {
    /// A launch waits for the contest.
    Hurried,
    InBackground(Arc<Interrupt>),
}

impl Pacing {
    /// Fails as soon as the contest has to stop.
    pub fn sleep(&self, time: Duration) -> Result {
        let Pacing::InBackground(interrupt) = self else { return Ok(()) };
        let is_raised = lock(&interrupt.is_raised);
        let slept = interrupt.changed.wait_timeout_while(is_raised, time, |is_raised| !*is_raised);
        if slept.map_or(true, |(is_raised, _)| *is_raised) || state::exit_has_begun() {
            fail!("it was interrupted");
        }
        Ok(())
    }

    pub fn check(&self) -> Result {
        self.sleep(Duration::ZERO)
    }

    pub fn rest_after(&self, work: Duration) -> Result {
        self.sleep(work * REST_PER_WORK)
    }

    /// Copies so many bytes, and rests. On a busy device a copy mostly waits for the program's kernels,
    /// which costs the program nothing, so it counts for no longer than a slow copy would take.
    pub fn copy<T>(&self, bytes: u64, copy: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let outcome = copy()?;
        let longest = Duration::from_secs_f64(bytes as f64 / SLOW_COPY_BYTES_PER_SECOND);
        self.rest_after(start.elapsed().min(longest)).map(|()| outcome)
    }
}

/// Holds the program's launches back while a form is being timed.
#[derive(Default)]
pub struct LaunchPause {
    is_on: AtomicBool,
    held: Mutex<()>,
}

impl LaunchPause {
    #[inline]
    pub fn wait(&self) {
        if self.is_on.load(Relaxed) {
            drop(lock(&self.held));
        }
    }

    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        let _held = lock(&self.held);
        self.is_on.store(true, Relaxed);
        let outcome = work();
        self.is_on.store(false, Relaxed);
        outcome
    }
}
