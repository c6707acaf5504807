//! Waiting on the host: promptly, without burning a core, and not for ever on a hung GPU.
//!
//! Level Zero does not say whether a wait spins or sleeps, and Intel's driver spins. A short wait is
//! left to the driver. A longer one is made in slices, and once a slice turns out to have spun, the
//! thread naps between polls instead.

use super::{Context, call};
use crate::error::Result;
use crate::os::thread_cpu_time;
use crate::settings::{SETTINGS, WaitMode};
use std::time::{Duration, Instant};
use ze_sys::{Status, ZE_DEVICE_TYPE_CPU};

/// Most waits end within this first call, and so avoid the system call that reads the thread's CPU
/// time.
const FIRST_SLICE: Duration = Duration::from_micros(200);
/// A wait spins for this long before it may sleep. Linux wakes a thread about 60 microseconds late,
/// and twice that in a virtual machine, which would be a large part of a shorter wait.
const SPIN_FOR: Duration = Duration::from_millis(8);
/// Each nap lasts the time waited so far divided by this. On average, a wait ends half a nap late.
const NAPS_PER_WAIT: u32 = 128;
const SHORTEST_SLEEP: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(1);
const BLOCKING_SLICE: Duration = Duration::from_millis(20);
const STATUS_INTERVAL: Duration = Duration::from_millis(500);
/// Intel's driver looks for a hang only once a single call has lasted 500 ms.
const HANG_SLICE: Duration = Duration::from_millis(520);
/// A driver that cannot report its status gets such a call this often.
const HANG_SLICE_INTERVAL: Duration = Duration::from_secs(4);

/// Calls `synchronise`, which takes nanoseconds, until it succeeds or `limit` has passed. Returns
/// whether it succeeded.
pub fn on(context: &Context, limit: Duration, synchronise: impl Fn(u64) -> Result) -> Result<bool> {
    let mode = match SETTINGS.wait {
        // A CPU's driver lends the waiting thread to the work, so that thread must stay inside it.
        WaitMode::Auto if context.gpu.kind == ZE_DEVICE_TYPE_CPU => WaitMode::Spin,
        mode => mode,
    };
    let status = || call!(context, zeDeviceGetStatus(context.gpu.handle));
    Wait { clock: System, limit, synchronise, status }.run(mode)
}

/// The clocks and the sleep that a wait uses, which tests replace.
trait Clock {
    fn now(&self) -> Instant;
    /// This thread's CPU time.
    fn busy_time(&self) -> Duration;
    fn sleep(&self, time: Duration);
}

struct System;

impl Clock for System {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn busy_time(&self) -> Duration {
        thread_cpu_time()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }
}

struct Wait<C, F, S> {
    clock: C,
    limit: Duration,
    synchronise: F,
    status: S,
}

impl<C: Clock, F: Fn(u64) -> Result, S: Fn() -> Result> Wait<C, F, S> {
    fn run(&self, mode: WaitMode) -> Result<bool> {
        if mode == WaitMode::Spin || self.limit.is_zero() {
            return self.attempt(self.limit);
        }
        let first = if mode == WaitMode::Sleep { Duration::ZERO } else { FIRST_SLICE };
        let start = self.clock.now();
        Ok(self.attempt(first.min(self.limit))? || self.go_on(mode, start)?)
    }

    /// Makes one call to the driver. A timeout of `u64::MAX` means for ever in Level Zero.
    fn attempt(&self, slice: Duration) -> Result<bool> {
        match (self.synchronise)(slice.as_nanos().try_into().unwrap_or(u64::MAX)) {
            Err(error) if error.status() == Some(Status::NOT_READY) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    fn go_on(&self, mode: WaitMode, start: Instant) -> Result<bool> {
        let mut polling = mode == WaitMode::Sleep;
        let mut next_status = STATUS_INTERVAL;
        let mut next_hang_slice = HANG_SLICE_INTERVAL;
        loop {
            let waited = self.clock.now() - start;
            let left = self.limit.saturating_sub(waited);
            if left.is_zero() {
                return Ok(false);
            }
            let mut needs_hang_slice = false;
            if waited >= next_status {
                next_status = waited + STATUS_INTERVAL;
                needs_hang_slice = !self.is_known_healthy()? && waited >= next_hang_slice;
            }
            let done = if needs_hang_slice {
                next_hang_slice = waited + HANG_SLICE_INTERVAL;
                self.attempt(HANG_SLICE.min(left))?
            } else if polling {
                self.clock.sleep(nap(mode, waited).min(left));
                self.attempt(Duration::ZERO)?
            } else {
                let slice = waited.clamp(SPIN_FOR, BLOCKING_SLICE);
                let before = self.clock.busy_time();
                let done = self.attempt(slice.min(left))?;
                polling = !done && self.clock.busy_time() - before > slice / 4;
                done
            };
            if done {
                return Ok(true);
            }
        }
    }

    /// Fails if the device is lost. Returns false if the driver cannot report its status, as before
    /// 23.26.
    fn is_known_healthy(&self) -> Result<bool> {
        match (self.status)() {
            Err(error) if error.is_device_lost() => Err(error),
            outcome => Ok(outcome.is_ok()),
        }
    }
}

fn nap(mode: WaitMode, waited: Duration) -> Duration {
    match mode {
        WaitMode::Sleep => (waited / 8).clamp(SHORTEST_SLEEP, LONGEST_NAP),
        _ => (waited / NAPS_PER_WAIT).min(LONGEST_NAP),
    }
}

#[cfg(test)]
mod tests;
