//! What is left of a transfer after its call has returned.

use crate::error::Result;
use crate::runtime::device::Device;
use crate::runtime::submit::Point;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Pending(Option<Unfinished>);

#[derive(Clone)]
struct Unfinished {
    device: Arc<Device>,
    points: Vec<Point>,
}

impl Pending {
    pub(super) fn until(device: &Arc<Device>, points: Vec<Point>) -> Pending {
        Pending(Some(Unfinished { device: device.clone(), points }))
    }

    pub fn wait(&self) -> Result {
        let Some(Unfinished { device, points }) = &self.0 else { return Ok(()) };
        points.iter().try_for_each(|&point| device.scheduler.wait_or_lose(point))
    }
}
