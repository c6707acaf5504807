//! The wait against a model of Intel's driver, on a clock of its own, so that no test depends on time.

use super::*;
use crate::ze::check;
use std::cell::{Cell, RefCell};

/// How much later than asked a virtual machine wakes a thread, and what the waking costs it.
const LATE_WAKE: Duration = Duration::from_micros(120);
const WAKE_COST: Duration = Duration::from_micros(5);

#[derive(Clone, Copy, PartialEq)]
enum Driver {
    Spins,
    Blocks,
    /// The GPU has hung, and `zeDeviceGetStatus` says so.
    Hung,
    /// The GPU has hung, and only a call of 500 ms finds out, as in release 22.43.
    HungWithoutStatus,
}

struct Model {
    driver: Driver,
    work: Duration,
    origin: Instant,
    elapsed: Cell<Duration>,
    busy: Cell<Duration>,
    timeouts: RefCell<Vec<u64>>,
}

impl Clock for &Model {
    fn now(&self) -> Instant {
        self.origin + self.elapsed.get()
    }

    fn busy_time(&self) -> Duration {
        self.busy.get()
    }

    fn sleep(&self, time: Duration) {
        self.pass(time + LATE_WAKE, WAKE_COST);
    }
}

impl Model {
    fn new(driver: Driver, work: Duration) -> Model {
        Model {
            driver,
            work,
            origin: Instant::now(),
            elapsed: Cell::default(),
            busy: Cell::default(),
            timeouts: RefCell::default(),
        }
    }

    fn pass(&self, time: Duration, busy: Duration) {
        self.elapsed.set(self.elapsed.get() + time);
        self.busy.set(self.busy.get() + busy);
    }

    fn synchronise(&self, timeout: u64) -> Result {
        self.timeouts.borrow_mut().push(timeout);
        let time = Duration::from_nanos(timeout).min(self.work.saturating_sub(self.elapsed.get()));
        self.pass(time, if self.driver == Driver::Blocks { WAKE_COST } else { time });
        let hung = matches!(self.driver, Driver::Hung | Driver::HungWithoutStatus);
        let status = if hung && time >= Duration::from_millis(500) {
            Status::ERROR_DEVICE_LOST
        } else if self.elapsed.get() < self.work {
            Status::NOT_READY
        } else {
            Status::SUCCESS
        };
        check("synchronise", status)
    }

    fn wait(&self, mode: WaitMode, limit: Duration) -> Result<bool> {
        let status = match self.driver {
            Driver::Hung => Status::ERROR_DEVICE_LOST,
            Driver::HungWithoutStatus => Status::ERROR_UNSUPPORTED_FEATURE,
            _ => Status::SUCCESS,
        };
        let synchronise = |timeout| self.synchronise(timeout);
        Wait { clock: self, limit, synchronise, status: || check("status", status) }.run(mode)
    }

    fn finished(driver: Driver, mode: WaitMode, work: Duration) -> Model {
        let model = Model::new(driver, work);
        assert!(model.wait(mode, Duration::MAX).unwrap());
        model
    }
}

fn allowance(work: Duration) -> Duration {
    work / 100 + Duration::from_micros(20)
}

#[test]
fn a_wait_ends_within_one_percent_and_20_microseconds_on_average() {
    for micros in [500, 1000, 2000, 3000, 3300, 4000, 6000, 8300, 10_000, 20_000, 50_000] {
        let work = Duration::from_micros(micros);
        let lateness = |step: u32| {
            let work = work + work * step / 2000;
            Model::finished(Driver::Spins, WaitMode::Auto, work).elapsed.get() - work
        };
        let mean = (0..200).map(lateness).sum::<Duration>() / 200;
        assert!(mean <= allowance(work), "{mean:?} late after {work:?}");
    }
}

#[test]
fn a_long_wait_leaves_the_core_mostly_idle() {
    for (work, busy) in [(50, 10), (500, 15)] {
        let model = Model::finished(Driver::Spins, WaitMode::Auto, Duration::from_millis(work));
        assert!(model.busy.get() < Duration::from_millis(busy));
    }
}

#[test]
fn a_driver_that_blocks_is_never_polled() {
    let work = Duration::from_millis(300);
    let model = Model::finished(Driver::Blocks, WaitMode::Auto, work);
    assert_eq!(model.elapsed.get(), work);
    assert!(!model.timeouts.borrow().contains(&0));
}

#[test]
fn the_setting_picks_either_extreme() {
    let work = Duration::from_millis(2);
    let spun = Model::finished(Driver::Spins, WaitMode::Spin, work);
    assert_eq!(*spun.timeouts.borrow(), [u64::MAX]);
    let slept = Model::finished(Driver::Spins, WaitMode::Sleep, work);
    assert!(slept.timeouts.borrow().iter().all(|&timeout| timeout == 0));
    assert!(slept.busy.get() < work / 20);
}

#[test]
fn a_limit_ends_the_wait() {
    for mode in [WaitMode::Auto, WaitMode::Spin, WaitMode::Sleep] {
        for limit in [0, 50, 1000, 700_000].map(Duration::from_micros) {
            let model = Model::new(Driver::Blocks, Duration::MAX);
            assert!(!model.wait(mode, limit).unwrap());
            assert!((limit..=limit + LATE_WAKE).contains(&model.elapsed.get()));
        }
    }
}

#[test]
fn a_hung_device_ends_the_wait_with_or_without_a_status() {
    for driver in [Driver::Hung, Driver::HungWithoutStatus] {
        for mode in [WaitMode::Auto, WaitMode::Spin, WaitMode::Sleep] {
            let outcome = Model::new(driver, Duration::MAX).wait(mode, Duration::from_secs(6));
            assert!(outcome.unwrap_err().is_device_lost());
        }
    }
}

/// Prints how late each mode ends a wait, on the real clock and with a driver that spins.
#[test]
#[ignore = "a measurement, for an idle machine"]
fn measure_lateness() {
    const WAITS: u32 = 200;
    for mode in [WaitMode::Auto, WaitMode::Spin, WaitMode::Sleep] {
        for work in [500, 4000, 10_000, 20_000, 50_000].map(Duration::from_micros) {
            let start = Instant::now();
            let busy_before = thread_cpu_time();
            // The work varies by a tenth, so that it ends at every point of a nap.
            let wait = |step| lateness_in_real_time(mode, work + work * step / (10 * WAITS));
            let mut lateness: Vec<_> = (0..WAITS).map(wait).collect();
            let busy = (thread_cpu_time() - busy_before).div_duration_f64(start.elapsed());
            lateness.sort();
            println!(
                "{mode:?} {work:?}: late by {:?} on average, median {:?}, allowed {:?}; {:.0}% busy",
                lateness.iter().sum::<Duration>() / WAITS,
                lateness[lateness.len() / 2],
                allowance(work),
                busy * 100.0
            );
        }
    }
}

fn lateness_in_real_time(mode: WaitMode, work: Duration) -> Duration {
    let end = Instant::now() + work;
    let synchronise = |timeout| {
        let start = Instant::now();
        while Instant::now() < end && start.elapsed() < Duration::from_nanos(timeout) {}
        check("synchronise", if Instant::now() < end { Status::NOT_READY } else { Status::SUCCESS })
    };
    let wait = Wait { clock: System, limit: Duration::MAX, synchronise, status: || Ok(()) };
    assert!(wait.run(mode).unwrap());
    end.elapsed()
}
