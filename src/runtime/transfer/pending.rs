//! What is left of a transfer after its call has returned.

use crate::error::Result;
use crate::runtime::device::Device;
use crate::runtime::submit::Point;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Pending(Option<UnfinishedCopy>);

/// What becomes of the commands if they cannot be waited for.
#[derive(Clone, Copy)]
pub(super) enum OnFailure {
    /// They stay queued, since their memory is the device's as well.
    KeepWork,
    /// They must never run, since the caller may then free the memory that they use.
    LoseDevice,
}

#[derive(Clone)]
struct UnfinishedCopy {
    device: Arc<Device>,
    points: Vec<Point>,
    on_failure: OnFailure,
}

impl Pending {
    pub(super) fn until(
        device: &Arc<Device>,
        points: Vec<Point>,
        on_failure: OnFailure,
    ) -> Pending {
        Pending(Some(UnfinishedCopy { device: device.clone(), points, on_failure }))
    }

    pub fn wait(&self) -> Result {
        let Some(UnfinishedCopy { device, points, on_failure }) = &self.0 else { return Ok(()) };
        points.iter().try_for_each(|&point| match on_failure {
            OnFailure::KeepWork => device.scheduler.wait(point),
            OnFailure::LoseDevice => device.scheduler.wait_or_lose(point),
        })
    }
}
