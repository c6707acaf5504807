//! A transfer between the host and a device: gathers what its route depends on, and follows that.

use super::copier::{Copier, DriverCopy, Operand, addressing, plain_only};
use super::pending::{OnFailure, Pending};
use super::staged::StagedTransfer;
use crate::error::Result;
use crate::host_memory::HostMemory;
use crate::plan::copy::route::{self, Direction, HostKind, Pace, Route, Traits, Transfer};
use crate::plan::copy::{Method, Plan};
use crate::plan::sharing::writes_whole_lines;
use crate::runtime::device::{Device, OwnedBlock, Queue};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::diagnostics::trace;
use crate::runtime::pinned;
use crate::runtime::submit::{Access, AddressRange, Completion, StreamId};
use crate::settings::SETTINGS;
use std::sync::LazyLock;

pub struct HostTransfer<'a> {
    pub queue: &'a Queue,
    pub host: HostMemory<'a>,
    pub block: &'a OwnedBlock,
    pub direction: Direction,
    pub pace: Pace,
}

impl HostTransfer<'_> {
    pub fn run(&self, plan: &Plan) -> Result<Pending> {
        let device = &self.block.device;
        device.context().check_alive()?;
        let pinned = pinned::holding(self.host);
        let pinned = pinned.as_deref();
        trace::transfer(self.direction, self.host, plan, pinned.is_some());
        let host = self.host_kind(plan, pinned);
        let (route, mut outcome) = self.travel(plan, host, pinned);
        // The driver reports memory that it cannot pin, such as a camera's, as a lack of memory.
        if host == HostKind::Ordinary
            && matches!(route, Route::Direct(_))
            && outcome.is_err()
            && !device.is_lost()
        {
            (_, outcome) = self.travel(plan, HostKind::OutOfReach, pinned);
        }
        let pending = outcome?;
        match self.direction {
            Direction::Upload => STATS.bytes_to_device.add(plan.bytes()),
            Direction::Download => STATS.bytes_to_host.add(plan.bytes()),
        };
        Ok(pending)
    }

    fn host_kind(&self, plan: &Plan, pinned: Option<&OwnedBlock>) -> HostKind {
        let device = &self.block.device;
        let gpu = device.gpu();
        let is_download = self.direction == Direction::Download;
        let Some(pinned) = pinned else {
            let would_abort =
                is_download && gpu.aborts_on_unpinnable_memory() && !self.host.can_be_pinned();
            let is_ordinary = !would_abort && !pinned::is_near(self.host.addresses());
            return if is_ordinary { HostKind::Ordinary } else { HostKind::OutOfReach };
        };
        let shares_lines =
            is_download && gpu.integrated && !writes_whole_lines(plan, self.host.address());
        let is_in_reach = pinned.is_on(device) && !pinned.is_large() && !shares_lines;
        if is_in_reach { HostKind::Pinned } else { HostKind::OutOfReach }
    }

    fn travel(
        &self,
        plan: &Plan,
        host: HostKind,
        pinned: Option<&OwnedBlock>,
    ) -> (Route, Result<Pending>) {
        let &HostTransfer { queue, block, direction, pace, .. } = self;
        let device = &block.device;
        let transfer = Transfer { direction, pace, host, addressing: addressing(&[block]) };
        let route = Route::choose(plan, transfer, &traits(device, queue.stream_on(device)));
        let copier = Copier::for_route(queue, device, route, direction);
        copier.log(plan);
        let outcome = match route {
            Route::Direct(method) => self.direct(copier, method, plan, pinned),
            Route::Staged(method) => self.staged(copier, method, plan, host),
        };
        (route, outcome)
    }

    fn direct(
        &self,
        copier: Copier,
        method: Method,
        plan: &Plan,
        pinned: Option<&OwnedBlock>,
    ) -> Result<Pending> {
        let host = match pinned {
            Some(pinned) => {
                Operand { range: pinned.range().within(self.host.addresses()), block: Some(pinned) }
            }
            None => {
                self.wait_in_the_drivers_place(copier, method, plan)?;
                Operand { range: AddressRange::of_host(self.host), block: None }
            }
        };
        let (src, dst) = match self.direction {
            Direction::Upload => (host, Operand::of(self.block)),
            Direction::Download => (Operand::of(self.block), host),
        };
        let copy = DriverCopy { src, dst, plan, method, completion: Completion::Watched };
        let mut last = None;
        let queued = copier.by_driver(copy, &mut last);
        let pending =
            Pending::until(copier.device, last.into_iter().collect(), OnFailure::LoseDevice);
        if queued.is_err() && pinned.is_none() {
            // The commands that were queued still use memory that the caller may now free.
            pending.wait()?;
        }
        queued.map(|()| pending)
    }

    /// For some downloads to ordinary memory, an immediate list waits for its earlier work inside the
    /// append, and so under the stream's lock. Waiting here first holds up no other thread.
    fn wait_in_the_drivers_place(&self, copier: Copier, method: Method, plan: &Plan) -> Result {
        let scheduler = &copier.device.scheduler;
        if self.direction == Direction::Download
            && self.pace == Pace::Blocking
            && method != Method::Region
            && plan.run <= copier.device.gpu().longest_waiting_download()
            && scheduler.is_immediate(copier.stream)
        {
            scheduler.wait(scheduler.end(copier.stream))?;
            scheduler.wait_for(&self.block.uses, Access::Read)?;
        }
        Ok(())
    }

    fn staged(
        &self,
        copier: Copier,
        method: Method,
        plan: &Plan,
        kind: HostKind,
    ) -> Result<Pending> {
        let direction = self.direction;
        if kind != HostKind::Ordinary {
            let access = if direction == Direction::Upload { Access::Read } else { Access::Write };
            pinned::wait_for_host(self.host, access)?;
        }
        let HostTransfer { queue, host, block, .. } = *self;
        let transfer = StagedTransfer { queue, host, block, direction, method, copier };
        transfer.run(&route::towards_device(plan, direction), staging_threads(copier.device))?;
        STATS.bytes_staged.add(plan.bytes());
        Ok(Pending::default())
    }
}

fn traits(device: &Device, stream: StreamId) -> Traits {
    let gpu = device.gpu();
    // A stream that the application shares is an immediate list, and has no lanes.
    let is_shared = device.scheduler.is_shared(stream);
    let may_be_immediate = is_shared || SETTINGS.immediate;
    Traits {
        discrete: !gpu.integrated,
        copy_engine: gpu.copy_group.is_some() && !is_shared,
        maps_gaps: gpu.copies_pitched_host_memory(),
        longest_waiting_upload: if may_be_immediate { gpu.longest_waiting_upload() } else { 0 },
        parallel_staging: staging_threads(device) > 1,
        plain_only: plain_only(),
    }
}

/// An integrated GPU reads the caller's memory as fast as staging memory, and a few threads are
/// slower than the driver's own staging.
fn staging_threads(device: &Device) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    match SETTINGS.copy_threads {
        _ if SETTINGS.safe => 1,
        Some(threads) => threads,
        None if device.gpu().integrated || *CORES < 8 => 1,
        None => 6,
    }
}
