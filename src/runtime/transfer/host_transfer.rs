//! Carries out a plan between any two places, by the cheapest route.
//!
//! Between host and device, a large rectangle goes directly. Anything else passes through staging
//! memory, packed densely on the host and scattered or gathered on the device.

use super::copier::{Copier, End};
use crate::error::{Result, fail};
use crate::host_memory::{self, HostMemory, try_vec};
use crate::plan::copy::Plan;
use crate::runtime::device::{Device, OwnedBlock, Queue};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::memory::CHUNK;
use crate::runtime::submit::{Access, Address, Completion, Lane, Point};
use crate::runtime::{pinned, state};
use crate::settings::SETTINGS;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

/// Up to here, one more pass over the bytes costs less than a wait or a driver's pinning of pages.
const STAGED_UP_TO: u64 = 256 << 10;
/// Ordinary memory goes directly only in long rows, since the driver pins the gaps too.
const DIRECT_RUN: u64 = 1 << 10;
/// From here a copy engine repays the synchronisation with it.
const COPY_ENGINE_FROM: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Endpoint<'a> {
    Host(HostMemory<'a>),
    Device(&'a OwnedBlock),
}

impl Endpoint<'_> {
    fn extent(&self) -> (usize, u64) {
        match self {
            Endpoint::Host(memory) => (memory.address(), memory.size()),
            Endpoint::Device(block) => (block.address.value(), block.shape.bytes()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// The host memory is the caller's again on return.
    Blocking,
    /// It is the caller's again once the [`Pending`] has been waited for.
    Background,
}

/// What is left of a transfer.
#[derive(Clone, Default)]
pub struct Pending(Option<(Arc<Device>, Vec<Point>)>);

impl Pending {
    pub fn wait(&self) -> Result {
        let Some((device, points)) = &self.0 else { return Ok(()) };
        points.iter().try_for_each(|&point| device.scheduler.wait_or_lose(point))
    }
}

/// The plan's offsets count from the start of each side.
pub fn run(queue: &Queue, src: Endpoint, dst: Endpoint, plan: Plan, pace: Pace) -> Result<Pending> {
    let ((from, src_size), (to, dst_size)) = (src.extent(), dst.extent());
    if !plan.fits(src_size, dst_size) {
        let [read, written] = plan.spans();
        fail!(
            "the copy runs outside its memory: bytes {read:?} of {src_size} to {written:?} of {dst_size}"
        );
    }
    let pending = match (src, dst) {
        (Endpoint::Device(a), Endpoint::Device(b)) if !a.is_on(&b.device) => {
            via_host(queue, src, dst, plan, 8 * CHUNK)?
        }
        (Endpoint::Device(block), Endpoint::Host(_)) if plan.is_identity(from, to) => {
            STATS.zero_copy_transfers.add(1);
            Pending(Some((block.device.clone(), block.uses.before(Access::Write))))
        }
        _ if plan.is_identity(from, to) => {
            STATS
                .zero_copy_transfers
                .add(matches!((src, dst), (Endpoint::Host(_), Endpoint::Device(_))).into());
            Pending::default()
        }
        (Endpoint::Device(src), Endpoint::Device(dst)) => {
            let (device, bytes) = (&dst.device, plan.bytes());
            Copier { device, stream: queue.stream_on(device), name: "device copy" }
                .any(src, dst, plan)?;
            STATS.bytes_on_device.add(bytes);
            queue.flush_unless_in_call(device).map(|()| Pending::default())?
        }
        (Endpoint::Host(src), Endpoint::Host(dst)) => {
            on_host(src, dst, &plan).map(|()| Pending::default())?
        }
        _ if plan.overlaps(from, to) => via_host(queue, src, dst, plan, u64::MAX)?,
        (Endpoint::Host(host), Endpoint::Device(block)) => {
            HostTransfer::new(queue, host, block, true).run(plan, pace)?
        }
        (Endpoint::Device(block), Endpoint::Host(host)) => {
            HostTransfer::new(queue, host, block, false).run(plan, pace)?
        }
    };
    if pace == Pace::Blocking {
        return pending.wait().map(|()| Pending::default());
    }
    Ok(pending)
}

/// Needs no device, and so works in any process.
pub fn on_host(src: HostMemory, dst: HostMemory, plan: &Plan) -> Result {
    if state::is_running() {
        pinned::wait_for_host(src, Access::Read)?;
        pinned::wait_for_host(dst, Access::Write)?;
    }
    if plan.dims.is_empty() || !plan.overlaps(src.address(), dst.address()) {
        host_memory::copy(plan, src, dst);
    } else if !plan.is_identity(src.address(), dst.address()) {
        let (mut between, (pack, unpack)) = (try_vec(plan.bytes())?, plan.through_dense());
        host_memory::copy(&pack, src, HostMemory::of(&mut between));
        host_memory::copy(&unpack, HostMemory::of(&mut between), dst);
    }
    Ok(())
}

/// Copies through dense host memory, at most `limit` bytes at a time.
fn via_host(
    queue: &Queue,
    src: Endpoint,
    dst: Endpoint,
    plan: Plan,
    limit: u64,
) -> Result<Pending> {
    let mut bytes = try_vec(plan.bytes().min(limit))?;
    let between = Endpoint::Host(HostMemory::of(&mut bytes));
    for piece in plan.pieces(Plan::bytes, limit) {
        let (pack, unpack) = piece.through_dense();
        run(queue, src, between, pack, Pace::Blocking)?;
        run(queue, between, dst, unpack, Pace::Blocking)?;
    }
    Ok(Pending::default())
}

/// The threads that pack a large transfer. An integrated GPU reads the caller's memory as fast as
/// staging memory, and a few threads are slower than the driver's own staging.
fn copy_threads(device: &Device) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    let automatic = || if device.gpu().integrated || *CORES < 8 { 1 } else { 6 };
    SETTINGS.copy_threads.unwrap_or_else(automatic)
}

/// A transfer between the host and a device, in either direction.
struct HostTransfer<'a> {
    queue: &'a Queue,
    host: HostMemory<'a>,
    block: &'a OwnedBlock,
    upload: bool,
    main: Copier<'a>,
}

impl<'a> HostTransfer<'a> {
    fn new(queue: &'a Queue, host: HostMemory<'a>, block: &'a OwnedBlock, upload: bool) -> Self {
        let (device, name) = (&block.device, if upload { "upload" } else { "download" });
        HostTransfer {
            queue,
            host,
            block,
            upload,
            main: Copier { device, stream: queue.stream_on(device), name },
        }
    }

    /// The stream for a rectangle. Copy engines are slow at narrow rows.
    fn copier(&self, plan: &Plan, pace: Pace) -> Copier<'a> {
        let device = self.main.device;
        let gpu = device.gpu();
        let repays =
            gpu.copy_group.is_some() && !gpu.integrated && plan.bytes() >= COPY_ENGINE_FROM;
        if !plan.dims.is_empty() || !(repays || pace == Pace::Background) {
            return self.main;
        }
        let lane = if self.upload { Lane::Upload } else { Lane::Download };
        Copier { stream: device.scheduler.lane(self.main.stream, lane), ..self.main }
    }

    fn run(&self, plan: Plan, pace: Pace) -> Result<Pending> {
        let (device, bytes) = (self.main.device, plan.bytes());
        device.context().check_alive()?;
        let pinned = pinned::holding(self.host);
        let on_host = &plan.spans()[usize::from(!self.upload)];
        let has_gaps = (on_host.end - on_host.start) as u64 > bytes;
        let direct = plan.is_rectangular()
            && match &pinned {
                Some(pinned) if !pinned.is_on(device) => false,
                None if has_gaps && !device.gpu().copies_pitched_host_memory() => false,
                _ if pace == Pace::Background => true,
                _ if self.upload && bytes <= STAGED_UP_TO => false,
                Some(_) => true,
                None => {
                    bytes > STAGED_UP_TO
                        && plan.run >= DIRECT_RUN
                        && (bytes <= 2 * CHUNK || copy_threads(device) == 1)
                }
            };
        let mut pending = Pending::default();
        if direct {
            let host = match &pinned {
                Some(pinned) => {
                    let offset = self.host.address() - pinned.address.value();
                    End { address: pinned.address.offset(offset as i64), block: Some(pinned) }
                }
                None => End { address: Address::of_host(self.host), block: None },
            };
            let block = self.block.into();
            let (src, dst) = if self.upload { (host, block) } else { (block, host) };
            let mut last = None;
            let copier = self.copier(&plan, pace);
            let queued = copier.rectangles(src, dst, plan, Completion::Watched, &mut last);
            pending.0 = last.map(|last| (device.clone(), vec![last]));
            if let Err(error) = queued {
                // The commands that were queued still use the caller's memory.
                return pending.wait().and(Err(error));
            }
        } else {
            pinned::wait_for_host(
                self.host,
                if self.upload { Access::Read } else { Access::Write },
            )?;
            // In the order of the device's addresses, so that its side is as dense as can be.
            let pieces =
                if self.upload { plan } else { plan.reversed() }.pieces(Plan::bytes, CHUNK);
            in_parallel(&pieces, copy_threads(device).min(pieces.len() / 2), |piece| {
                self.stage(piece)
            })?;
        }
        if self.upload { &STATS.bytes_to_device } else { &STATS.bytes_to_host }.add(bytes);
        Ok(pending)
    }

    /// Moves one piece, which is written from the host to the device whichever way it goes.
    fn stage(&self, piece: &Plan) -> Result {
        let (device, bytes) = (self.main.device, piece.bytes());
        let (on_host, on_device) = piece.through_dense();
        let mut stage = device.staging.take(self.main.stream, bytes)?;
        let staged = End { address: stage.address(), block: None };
        // What no region copy can express goes through dense device memory.
        let scratch =
            (!on_device.is_rectangular()).then(|| self.main.scratch(bytes)).transpose()?;
        let (across, far) = match &scratch {
            Some(scratch) => (Plan::plain(0, 0, bytes), scratch),
            None => (on_device.clone(), self.block),
        };
        let copier =
            if scratch.is_some() { self.main } else { self.copier(&across, Pace::Blocking) };
        if self.upload {
            host_memory::copy(&on_host, self.host, stage.host());
            copier.rectangles(
                staged,
                far.into(),
                across,
                Completion::Unwatched,
                &mut stage.busy_until,
            )?;
            if let Some(scratch) = &scratch {
                self.main.any(scratch, self.block, on_device)?;
            }
            drop(stage);
            match copier.stream == self.main.stream && bytes <= STAGED_UP_TO {
                true => self.queue.flush_unless_in_call(device)?,
                false => device.scheduler.flush(self.main.stream)?,
            }
            // A stage on the heap is waited for as it is dropped, where a loss cannot be returned.
            device.context().check_alive()
        } else {
            if let Some(scratch) = &scratch {
                self.main.any(self.block, scratch, on_device.reversed())?;
            }
            copier.rectangles(
                far.into(),
                staged,
                across.reversed(),
                Completion::Watched,
                &mut stage.busy_until,
            )?;
            stage.wait()?;
            host_memory::copy(&on_host.reversed(), stage.host(), self.host);
            Ok(())
        }
    }
}

fn in_parallel(pieces: &[Plan], threads: usize, work: impl Fn(&Plan) -> Result + Sync) -> Result {
    if threads <= 1 {
        return pieces.iter().try_for_each(work);
    }
    let next = AtomicUsize::new(0);
    let worker =
        || std::iter::from_fn(|| pieces.get(next.fetch_add(1, Relaxed))).try_for_each(&work);
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, worker).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let joined = |helper: std::thread::ScopedJoinHandle<Result>| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        let own = worker();
        helpers.into_iter().map(joined).fold(own, Result::and)
    })
}
