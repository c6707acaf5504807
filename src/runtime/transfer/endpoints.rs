//! A copy between any two places: host memory, and blocks of one device or of two.

use super::copier;
use super::host_transfer::HostTransfer;
use super::pending::{OnFailure, Pending};
use crate::error::{Result, fail};
use crate::host_memory::{self, HostMemory, try_vec};
use crate::plan::copy::Plan;
use crate::plan::copy::route::{Direction, Pace};
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::submit::Access;
use crate::runtime::{pinned, state};

/// The most host memory that a copy between two devices takes.
const BETWEEN_DEVICES: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub enum Endpoint<'a> {
    Host(HostMemory<'a>),
    Device(&'a OwnedBlock),
}

impl Endpoint<'_> {
    fn address(&self) -> usize {
        match self {
            Endpoint::Host(memory) => memory.address(),
            Endpoint::Device(block) => block.address.value(),
        }
    }

    fn size(&self) -> u64 {
        match self {
            Endpoint::Host(memory) => memory.size(),
            Endpoint::Device(block) => block.shape.bytes(),
        }
    }
}

/// The plan's offsets count from the start of each side.
pub fn run(queue: &Queue, src: Endpoint, dst: Endpoint, plan: Plan, pace: Pace) -> Result<Pending> {
    if !plan.fits(src.size(), dst.size()) {
        let [read, written] = plan.spans();
        fail!(
            "the copy runs outside its memory: bytes {read:?} of {} to {written:?} of {}",
            src.size(),
            dst.size()
        );
    }
    let pending = start(queue, src, dst, &plan, pace)?;
    if pace == Pace::Blocking {
        return pending.wait().map(|()| Pending::default());
    }
    Ok(pending)
}

fn start(queue: &Queue, src: Endpoint, dst: Endpoint, plan: &Plan, pace: Pace) -> Result<Pending> {
    use Endpoint::{Device, Host};
    let finished = |()| Pending::default();
    match (src, dst) {
        (Device(from), Device(to)) if !from.is_on(&to.device) => {
            via_host(queue, src, dst, plan, BETWEEN_DEVICES).map(finished)
        }
        _ if plan.is_identity(src.address(), dst.address()) => Ok(in_place(src, dst, plan)),
        (Host(from), Host(to)) => on_host(from, to, plan).map(finished),
        (Device(from), Device(to)) => {
            copier::within_device(queue, from, to, plan)?;
            STATS.bytes_on_device.add(plan.bytes());
            queue.flush_unless_in_call(&to.device).map(finished)
        }
        _ if plan.overlaps(src.address(), dst.address()) => {
            via_host(queue, src, dst, plan, plan.bytes()).map(finished)
        }
        (Host(host), Device(block)) => {
            HostTransfer { queue, host, block, direction: Direction::Upload, pace }.run(plan)
        }
        (Device(block), Host(host)) => {
            HostTransfer { queue, host, block, direction: Direction::Download, pace }.run(plan)
        }
    }
}

/// Each byte is where it should go already. The host has only to wait until it is its own again.
fn in_place(src: Endpoint, dst: Endpoint, plan: &Plan) -> Pending {
    let count = |name| {
        log::debug!("{name} of {plan}, route zero-copy");
        STATS.zero_copy_transfers.add(1);
    };
    match (src, dst) {
        (Endpoint::Device(block), Endpoint::Host(_)) => {
            count("download");
            let last_uses = block.uses.before(Access::Write);
            return Pending::until(&block.device, last_uses, OnFailure::KeepWork);
        }
        (Endpoint::Host(_), Endpoint::Device(_)) => count("upload"),
        _ => {}
    }
    Pending::default()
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
        let mut between = try_vec(plan.bytes())?;
        let (pack, unpack) = plan.through_dense();
        host_memory::copy(&pack, src, HostMemory::of(&mut between));
        host_memory::copy(&unpack, HostMemory::of(&mut between), dst);
    }
    Ok(())
}

/// Copies through dense host memory, at most `limit` bytes at a time.
fn via_host(queue: &Queue, src: Endpoint, dst: Endpoint, plan: &Plan, limit: u64) -> Result {
    log::debug!("copy of {plan}, route via-host");
    let mut bytes = try_vec(plan.bytes().min(limit))?;
    let between = Endpoint::Host(HostMemory::of(&mut bytes));
    for piece in plan.pieces(Plan::bytes, limit) {
        let (pack, unpack) = piece.through_dense();
        run(queue, src, between, pack, Pace::Blocking)?;
        run(queue, between, dst, unpack, Pace::Blocking)?;
    }
    Ok(())
}
