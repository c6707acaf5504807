//! One launch of the program's, with copies of all that it reads.

use super::planned::{Planned, PlannedBuffer};
use super::scratch::{Scratch, check_room};
use super::site::Site;
use crate::error::Result;
use crate::runtime::diagnostics::trace::Label;
use crate::runtime::kernel::{Launchable, Tunable};
use crate::runtime::submit::{Access, Argument, Command, Completion, Grid, Point, Scheduler, Work};
use crate::ze::log_cleanup_error;
use std::sync::Arc;

pub struct SampledBuffer {
    pub name: String,
    /// Among the arguments.
    pub position: usize,
    /// Of a copy of its whole block, and of the argument from the start of that.
    pub bytes: u64,
    pub offset: i64,
    pub is_written: bool,
    /// What the block held before the launch, if the kernel reads it.
    pub contents: Option<Scratch>,
}

pub struct Sample {
    pub kernel: Tunable,
    pub site: Site,
    /// As Halide asked for it.
    pub grid: Grid,
    pub original: Launchable,
    /// The buffers among them are the program's, and must be replaced before any launch.
    pub arguments: Vec<Argument>,
    pub buffers: Vec<SampledBuffer>,
    scheduler: Arc<Scheduler>,
    /// The end of the copies, on the program's stream.
    copied: Option<Point>,
}

/// The bytes before a block's own in its copy, which keep each address as aligned as it was.
fn margin(buffer: &PlannedBuffer) -> u64 {
    const WIDEST_VECTOR: u64 = 128;
    buffer.block.address.value() as u64 % WIDEST_VECTOR
}

fn size_of_copy(buffer: &PlannedBuffer) -> u64 {
    margin(buffer) + buffer.block.shape.bytes()
}

/// The size of each copy that a sample of the launch would hold.
pub fn sizes_of_copies(planned: &Planned) -> Vec<u64> {
    let read = planned.buffers().filter(|buffer| buffer.parameter.reads);
    read.map(|buffer| size_of_copy(&buffer)).collect()
}

impl Sample {
    /// Queues the copies ahead of the launch, and does not wait. They go to `spare` memory that fits.
    pub fn take(
        scheduler: &Arc<Scheduler>,
        planned: &Planned,
        site: &Site,
        spare: &mut Vec<Scratch>,
    ) -> Result<Sample> {
        // A buffer that is written needs one copy to work on, and one of the original's result.
        let needed = planned.buffers().map(|buffer| {
            let copies = u64::from(buffer.parameter.reads) + 2 * u64::from(buffer.parameter.writes);
            copies * size_of_copy(&buffer)
        });
        check_room(scheduler.context().gpu, needed.sum())?;
        let mut sample = Sample {
            kernel: planned.tunable(),
            site: site.clone(),
            grid: planned.grid,
            original: planned.original()?,
            arguments: planned.arguments.to_vec(),
            buffers: Vec::new(),
            scheduler: scheduler.clone(),
            copied: None,
        };
        for buffer in planned.buffers() {
            let (block, bytes) = (buffer.block, size_of_copy(&buffer));
            let margin = margin(&buffer) as i64;
            let mut contents = None;
            if buffer.parameter.reads {
                let copy = match spare.iter().position(|spare| spare.bytes() >= bytes) {
                    Some(at) => spare.remove(at),
                    None => Scratch::on_device(scheduler.context(), bytes)?,
                };
                let dst = copy.range().part(margin as u64, block.shape.bytes());
                // A watched command is submitted with all before it, so none can be withdrawn later.
                let work = Work {
                    command: Command::copy(block.range(), dst),
                    label: Label::Ordering,
                    completion: Completion::Watched,
                };
                let touches = std::iter::once(block.touch(Access::Read));
                sample.copied = Some(scheduler.submit(planned.stream, touches, work)?);
                contents = Some(copy);
            }
            sample.buffers.push(SampledBuffer {
                name: buffer.parameter.name.clone(),
                position: buffer.position,
                bytes,
                offset: margin + buffer.address.value().wrapping_sub(block.address.value()) as i64,
                is_written: buffer.parameter.writes,
                contents,
            });
        }
        Ok(sample)
    }

    pub fn wait_for_copies(&self) -> Result {
        self.copied.map_or(Ok(()), |point| self.scheduler.wait(point))
    }
}

impl Drop for Sample {
    fn drop(&mut self) {
        log_cleanup_error(self.copied.map_or(Ok(()), |point| self.scheduler.wait_or_lose(point)));
        for copy in self.buffers.iter().filter_map(|buffer| buffer.contents.as_ref()) {
            self.scheduler.forget(copy.serial);
        }
    }
}
