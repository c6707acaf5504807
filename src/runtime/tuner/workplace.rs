//! The device on which contests are held.

use super::pacing::{LaunchPause, Pacing};
use crate::error::{Result, fail};
use crate::runtime::submit::{Scheduler, Streams};
use crate::ze::Gpu;
use halide_ze_compiler::Processor;
use std::sync::Arc;
use std::time::Duration;
use ze_sys::ZE_DEVICE_TYPE_CPU;

/// A wait for the program's work looks this often for a reason to give up.
const WAIT_SLICE: Duration = Duration::from_millis(50);

pub struct Workplace {
    /// The program's own.
    pub scheduler: Arc<Scheduler>,
    pub pause: LaunchPause,
}

impl Workplace {
    pub fn gpu(&self) -> &'static Gpu {
        self.scheduler.context().gpu
    }

    pub fn processor(&self) -> Processor {
        match self.gpu().kind {
            ZE_DEVICE_TYPE_CPU => this_cpu(),
            _ => Processor::Gpu { largest_group: self.gpu().max_group },
        }
    }

    /// Whether the tuner may wait for the program's work, which may itself wait for the application.
    pub fn may_wait(&self) -> bool {
        !self.scheduler.is_gated() && !self.scheduler.context().is_lost()
    }

    /// Does `work` while none of the program's runs on the device.
    pub fn alone<T>(&self, pacing: &Pacing, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.pause.during(|| {
            loop {
                pacing.check()?;
                if self.scheduler.is_gated() {
                    fail!("the device waits for the application");
                }
                if self.scheduler.finishes_within(Streams::All, WAIT_SLICE) {
                    return work();
                }
            }
        })
    }
}

/// A CPU device is the processor that this code runs on.
pub fn this_cpu() -> Processor {
    #[cfg(target_arch = "x86_64")]
    let vector_bytes = match () {
        () if is_x86_feature_detected!("avx512bw") => 64,
        () if is_x86_feature_detected!("avx2") => 32,
        () => 16,
    };
    #[cfg(not(target_arch = "x86_64"))]
    let vector_bytes = 16;
    Processor::Cpu { vector_bytes }
}
