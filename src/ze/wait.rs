//! Waiting on the host without burning a core.
//!
//! Level Zero does not say whether a wait spins or sleeps, and Intel's driver spins. So each wait is
//! made in growing slices, and the thread sleeps between polls once a slice turns out to have spun.

use crate::error::Result;
use crate::os::thread_cpu_time;
use std::time::{Duration, Instant};
use ze_sys::Status;

const FIRST_SLICE: Duration = Duration::from_micros(200);
const LONGEST_SLICE: Duration = Duration::from_millis(20);
const HEALTH_INTERVAL: Duration = Duration::from_millis(500);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// Whether a synchronise call found its object signalled.
fn signalled(outcome: Result) -> Result<bool> {
    match outcome {
        Err(error) if error.status() == Some(Status::NOT_READY) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// Calls `synchronise`, which takes nanoseconds, until it succeeds or `limit` has passed.
/// Intel's driver looks for a hung GPU only within one long call, so `check_health` has to.
pub fn wait(
    limit: Duration,
    synchronise: impl Fn(u64) -> Result,
    check_health: impl Fn() -> Result,
) -> Result<bool> {
    let attempt = |slice: Duration| signalled(synchronise(slice.as_nanos() as u64));
    let (start, mut slice) = (Instant::now(), FIRST_SLICE.min(limit));
    // Most waits end here, and are spared the system call that reads the thread's clock.
    if attempt(slice)? {
        return Ok(true);
    }
    let mut checked = start;
    while start.elapsed() < limit {
        if checked.elapsed() > HEALTH_INTERVAL {
            check_health()?;
            checked = Instant::now();
        }
        if slice.is_zero() {
            // Napping for a sixteenth of the time so far bounds what the naps add to the wait.
            std::thread::sleep((start.elapsed() / 16).min(LONGEST_NAP));
            if attempt(slice)? {
                return Ok(true);
            }
            continue;
        }
        let before = thread_cpu_time();
        if attempt(slice)? {
            return Ok(true);
        }
        let spun = thread_cpu_time() - before > slice / 2;
        slice = if spun { Duration::ZERO } else { (slice * 4).min(LONGEST_SLICE) };
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ze::check;
    use std::cell::RefCell;

    /// The timeouts that a driver gets during a wait of ten calls.
    fn timeouts(pass_time: fn(Duration)) -> Vec<u64> {
        let seen = RefCell::new(Vec::new());
        let synchronise = |timeout| {
            pass_time(Duration::from_nanos(timeout));
            seen.borrow_mut().push(timeout);
            check(
                "sync",
                if seen.borrow().len() < 10 { Status::NOT_READY } else { Status::SUCCESS },
            )
        };
        assert!(wait(Duration::MAX, synchronise, || Ok(())).unwrap());
        seen.into_inner()
    }

    #[test]
    fn a_hung_device_ends_the_wait() {
        let (never, lost) =
            (|_| check("sync", Status::NOT_READY), || check("status", Status::ERROR_DEVICE_LOST));
        assert!(wait(Duration::MAX, never, lost).unwrap_err().is_device_lost());
    }

    #[test]
    fn a_driver_that_spins_is_only_polled() {
        let spin = |time| {
            let start = thread_cpu_time();
            while thread_cpu_time() - start < time {}
        };
        assert_eq!(timeouts(spin)[2..], [0; 8]);
    }
}
