//! A device in use, a place to run on it, and a block that returns to it.

use super::kernel::Modules;
use super::memory::{Block, Lifespan, Pool, Shape, Slab, Staging};
use super::reports::Reports;
use super::submit::{Scheduler, StreamId, Streams};
use super::tuner::Tuner;
use crate::error::Result;
use crate::settings::SETTINGS;
use crate::ze::{Context, Gpu, Memory, Owner, log_cleanup_error};
use std::cell::Cell;
use std::ops::{Deref, Range};
use std::sync::Arc;

/// All that the library holds in one context.
pub struct Device {
    pub scheduler: Arc<Scheduler>,
    pub pool: Pool,
    pub staging: Staging,
    pub modules: Modules,
    pub reports: Reports,
    pub tuner: Tuner,
}

impl Device {
    pub fn new(context: Arc<Context>) -> Arc<Device> {
        let modules = Modules::new(&context);
        let scheduler = Arc::new(Scheduler::new(context));
        let pool = Pool::new(&scheduler);
        let staging = Staging::new(&scheduler);
        let tuner = Tuner::new(&scheduler);
        Arc::new(Device { scheduler, pool, staging, tuner, modules, reports: Reports::default() })
    }

    pub fn context(&self) -> &Arc<Context> {
        self.scheduler.context()
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.context().gpu
    }

    /// Whether the context is the application's, who may destroy it.
    pub fn is_adopted(&self) -> bool {
        self.context().owner == Owner::Application
    }

    pub fn is_lost(&self) -> bool {
        self.context().is_lost()
    }

    /// For the end of a wait. It fails, once, if a checked launch that has ended made a bad access.
    #[inline]
    pub fn check_reports(&self) -> Result {
        if SETTINGS.check { self.reports.check(&self.scheduler, &self.pool) } else { Ok(()) }
    }

    pub fn allocate(
        self: &Arc<Self>,
        shape: Shape,
        lifespan: Lifespan,
        stream: StreamId,
    ) -> Result<OwnedBlock> {
        let allocate = || self.pool.allocate(shape, lifespan, stream);
        let block = match allocate() {
            Err(error) if error.is_out_of_memory() && self.tuner.stop() => allocate()?,
            allocated => allocated?,
        };
        Ok(OwnedBlock { block: Some(block), device: self.clone() })
    }

    /// A block over memory that was imported or borrowed.
    pub fn wrap(self: &Arc<Self>, memory: Memory, stream: StreamId) -> OwnedBlock {
        OwnedBlock { block: Some(Block::foreign(memory, stream)), device: self.clone() }
    }

    /// A block over some bytes of a slab. See [`Block::part`].
    pub fn part(
        self: &Arc<Self>,
        slab: &Arc<Slab>,
        offsets: Range<u64>,
        stream: StreamId,
    ) -> OwnedBlock {
        OwnedBlock { block: Some(Block::part(slab, offsets, stream)), device: self.clone() }
    }

    /// Frees all that no live buffer needs, and the lists of each main stream that `may_stop`.
    /// What cannot be waited for stays.
    pub fn release(&self, may_stop: impl Fn(StreamId) -> bool) {
        self.tuner.release();
        let finish = || self.scheduler.finish(Streams::All);
        log_cleanup_error(finish().or_else(|_| finish()));
        if self.is_lost() {
            self.scheduler.abandon();
        }
        if let Err(error) = self.check_reports() {
            log::error!("{error}");
        }
        self.modules.clear();
        log_cleanup_error(self.scheduler.release(may_stop));
        self.pool.empty();
        self.staging.clear();
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.scheduler.finish(Streams::All).is_err() {
            self.scheduler.abandon();
        }
        self.release(|_| true);
    }
}

/// A block that somebody holds. It may be dropped while commands that use it are still queued.
pub struct OwnedBlock {
    block: Option<Box<Block>>,
    pub device: Arc<Device>,
}

impl OwnedBlock {
    /// The caller has to free it in the device's pool.
    pub fn into_block(mut self) -> Box<Block> {
        self.block.take().expect("present until dropped")
    }

    pub fn is_on(&self, device: &Device) -> bool {
        std::ptr::eq(&*self.device, device)
    }
}

impl Deref for OwnedBlock {
    type Target = Block;

    fn deref(&self) -> &Block {
        self.block.as_ref().expect("present until dropped")
    }
}

impl Drop for OwnedBlock {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.device.pool.free(block);
        }
    }
}

/// Who chose a queue's device.
#[derive(Clone, Copy, PartialEq)]
pub enum ChosenBy {
    Settings,
    /// By binding the `user_context`.
    Application,
}

/// The device and the stream that a call runs on.
#[derive(Clone)]
pub struct Queue {
    pub device: Arc<Device>,
    pub stream: StreamId,
    pub chosen_by: ChosenBy,
}

thread_local! {
    /// The pipeline calls that this thread is inside. Each ends by flushing the thread's queue.
    static OPEN_CALLS: Cell<u32> = const { Cell::new(0) };
}

pub(super) fn enter_call() {
    OPEN_CALLS.set(OPEN_CALLS.get().saturating_add(1));
}

pub(super) fn leave_call() {
    OPEN_CALLS.set(OPEN_CALLS.get().saturating_sub(1));
}

pub(super) fn is_inside_call() -> bool {
    OPEN_CALLS.get() > 0
}

impl Queue {
    /// The caller's stream for work on a buffer that is on `device`.
    pub fn stream_on(&self, device: &Device) -> StreamId {
        if self.is_on(device) { self.stream } else { StreamId::of_this_thread() }
    }

    fn is_on(&self, device: &Device) -> bool {
        std::ptr::eq(&*self.device, device)
    }

    /// Hands `device` the caller's commands, unless the end of a pipeline call will. They then go
    /// in one batch with its kernels.
    pub fn flush_unless_in_call(&self, device: &Device) -> Result {
        if self.is_on(device) && is_inside_call() {
            return Ok(());
        }
        device.scheduler.flush(self.stream_on(device))
    }

    /// Waits for the stream if the application created it, and else for the whole device.
    pub fn sync(&self) -> Result {
        let stream = self.stream;
        let streams = if stream.is_created() { Streams::Only } else { Streams::AllFrom };
        self.device.scheduler.finish(streams(stream))?;
        self.device.check_reports()
    }
}
