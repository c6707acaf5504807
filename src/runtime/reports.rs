//! The reports of a device's checked launches, from each launch until a wait has seen it end.

use super::kernel::{Form, Program};
use super::memory::{Block, Pool};
use super::submit::{Point, Scheduler};
use crate::error::{Error, Result, failure};
use crate::host_memory::{self, HostMemory};
use crate::lock;
use crate::plan::copy::Plan;
use halide_ze_compiler::{Extra, Report};
use std::sync::{Arc, Mutex};

pub struct CheckedLaunch {
    pub program: Arc<Program>,
    pub kernel: usize,
    pub form: Form,
    /// The extras that are numbers.
    pub extras: Vec<(Extra, i64)>,
    /// Pinned memory, which the kernel fills only if an access is bad.
    pub report: Box<Block>,
    pub ended: Point,
    /// This comes later if the report has to be copied from the device.
    pub readable: Point,
}

impl CheckedLaunch {
    fn report(&self) -> Option<Report> {
        let mut bytes = [0; Report::BYTES];
        let whole = Plan::plain(0, 0, Report::BYTES as u64);
        host_memory::copy(&whole, self.report.host()?, HostMemory::of(&mut bytes));
        Report::read(&bytes)
    }

    fn error(&self) -> Option<Error> {
        let argument = |wanted| self.extras.iter().find(|it| it.0 == wanted).map_or(0, |it| it.1);
        let access = self.program.bad_access(self.kernel, &self.form, self.report()?, &argument);
        let access = access.map_or("an access is out of bounds".into(), |it| it.to_string());
        let stage = self.program.stage(self.kernel);
        Some(
            failure!(HALIDE_ZE_CAUSE_KERNEL: "{stage}: {access}. HL_ZE_CHECK has skipped that access"),
        )
    }
}

#[derive(Default)]
pub struct Reports {
    /// Oldest first.
    running: Mutex<Vec<CheckedLaunch>>,
    /// The first that no wait has given yet. Later ones may only follow from it.
    error: Mutex<Option<Error>>,
}

impl Reports {
    pub fn expect(&self, launch: CheckedLaunch, scheduler: &Scheduler, pool: &Pool) {
        lock(&self.running).push(launch);
        self.collect(scheduler, pool);
    }

    /// Fails, once, if a launch that has ended has made a bad access.
    pub fn check(&self, scheduler: &Scheduler, pool: &Pool) -> Result {
        self.collect(scheduler, pool);
        lock(&self.error).take().map_or(Ok(()), Err)
    }

    /// A wait for one stream may leave unknown that another's launch has ended, but its report shows.
    fn collect(&self, scheduler: &Scheduler, pool: &Pool) {
        let is_lost = scheduler.context().is_lost();
        let is_due = |launch: &mut CheckedLaunch| {
            is_lost || scheduler.has_completed(launch.ended) || launch.report().is_some()
        };
        let due: Vec<_> = lock(&self.running).extract_if(.., is_due).collect();
        for launch in due {
            if !is_lost && scheduler.wait(launch.readable).is_ok() && lock(&self.error).is_none() {
                let error = launch.error();
                *lock(&self.error) = error;
            }
            pool.free(launch.report);
        }
    }
}
