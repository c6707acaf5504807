//! A transfer through staging memory: dense on the host's side, and in pieces that fit a slot.
//!
//! Every plan here runs from the host to the device, whichever way the bytes go.

use super::copier::{Copier, DriverCopy, Operand};
use crate::error::Result;
use crate::host_memory::{self, HostMemory};
use crate::plan::copy::route::Direction;
use crate::plan::copy::{EngineKind, Method, Plan};
use crate::runtime::device::Queue;
use crate::runtime::memory::{Block, Stage};
use crate::runtime::submit::Completion;
use halide_ze_abi::thresholds::{STAGED_PIECE, STAGED_UP_TO};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct StagedTransfer<'a> {
    pub queue: &'a Queue,
    pub host: HostMemory<'a>,
    pub block: &'a Block,
    pub direction: Direction,
    pub method: Method,
    /// On the stream that suits the method.
    pub copier: Copier<'a>,
}

/// A piece on its way into staging memory.
struct Arriving<'a> {
    stage: Stage<'a>,
    /// From the stage to the caller's memory.
    unpack: Plan,
}

impl<'a> StagedTransfer<'a> {
    /// Up to `threads` share the pieces.
    pub fn run(&self, plan: &Plan, threads: usize) -> Result {
        if plan.bytes() <= STAGED_PIECE {
            return self.move_pieces(std::iter::once(plan));
        }
        let pieces = plan.pieces(Plan::bytes, STAGED_PIECE);
        let next = AtomicUsize::new(0);
        let take_next = || pieces.get(next.fetch_add(1, Relaxed));
        in_threads(threads.min(pieces.len() / 2), || {
            self.move_pieces(std::iter::from_fn(take_next))
        })
    }

    fn move_pieces<'p>(&self, mut pieces: impl Iterator<Item = &'p Plan>) -> Result {
        if self.direction == Direction::Upload {
            return pieces.try_for_each(|piece| self.upload(piece));
        }
        // The device fetches each piece while the host unpacks the one before.
        let mut earlier = None;
        for piece in pieces {
            if let Some(arriving) = earlier.replace(self.start_download(piece)?) {
                self.finish_download(arriving)?;
            }
        }
        earlier.map_or(Ok(()), |arriving| self.finish_download(arriving))
    }

    fn take_stage(&self, bytes: u64) -> Result<Stage<'a>> {
        self.copier.device.staging.take(self.copier.stream.main(), bytes)
    }

    fn upload(&self, piece: &Plan) -> Result {
        let device = self.copier.device;
        let bytes = piece.bytes();
        let (pack, scatter) = piece.through_dense();
        let mut stage = self.take_stage(bytes)?;
        host_memory::copy(&pack, self.host, stage.host());
        if self.method == Method::Kernel {
            let scratch = self.copier.scratch(bytes)?;
            self.empty(&mut stage, &scratch, &Plan::plain(0, 0, bytes))?;
            self.copier.by_kernel(&scratch, self.block, &scatter)?;
        } else {
            self.empty(&mut stage, self.block, &scatter)?;
        }
        drop(stage);
        // A small upload shares the batch of the kernels that follow it. A larger one starts now.
        if bytes <= STAGED_UP_TO && self.method.engine() == EngineKind::Compute {
            self.queue.flush_unless_in_call(device)?;
        } else {
            device.scheduler.flush(self.copier.stream.main())?;
        }
        // A stage on the heap is waited for as it is dropped, where a loss cannot be returned.
        device.context().check_alive()
    }

    fn start_download(&self, piece: &Plan) -> Result<Arriving<'a>> {
        let bytes = piece.bytes();
        let (pack, scatter) = piece.through_dense();
        let gather = scatter.reversed();
        let mut stage = self.take_stage(bytes)?;
        if self.method == Method::Kernel {
            let scratch = self.copier.scratch(bytes)?;
            self.copier.by_kernel(self.block, &scratch, &gather)?;
            self.fill(&mut stage, &scratch, &Plan::plain(0, 0, bytes))?;
        } else {
            self.fill(&mut stage, self.block, &gather)?;
        }
        Ok(Arriving { stage, unpack: pack.reversed() })
    }

    fn finish_download(&self, mut arriving: Arriving) -> Result {
        arriving.stage.wait()?;
        host_memory::copy(&arriving.unpack, arriving.stage.host(), self.host);
        Ok(())
    }

    /// How the driver moves a stage: beside the kernel, as it is.
    fn driver_method(&self) -> Method {
        if self.method == Method::Kernel { Method::Plain(EngineKind::Compute) } else { self.method }
    }

    fn empty(&self, stage: &mut Stage, into: &Block, plan: &Plan) -> Result {
        let (range, last_use) = stage.for_command();
        let copy = DriverCopy {
            src: Operand { range, block: None },
            dst: Operand::of(into),
            plan,
            method: self.driver_method(),
            completion: Completion::Unwatched,
        };
        self.copier.by_driver(copy, last_use)
    }

    fn fill(&self, stage: &mut Stage, from: &Block, plan: &Plan) -> Result {
        let (range, last_use) = stage.for_command();
        let copy = DriverCopy {
            src: Operand::of(from),
            dst: Operand { range, block: None },
            plan,
            method: self.driver_method(),
            completion: Completion::Watched,
        };
        self.copier.by_driver(copy, last_use)
    }
}

/// Runs `work` on this thread, and on up to `threads - 1` more.
fn in_threads(threads: usize, work: impl Fn() -> Result + Sync) -> Result {
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, &work).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        let join = |other: std::thread::ScopedJoinHandle<Result>| {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        let own = work();
        others.into_iter().map(join).fold(own, Result::and)
    })
}
