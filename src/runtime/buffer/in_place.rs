//! Makes, frees and describes the device sides that may be their buffers' host memory.

use super::allocation::{Allocation, Need};
use super::host_side::{Footprint, HostOrigin, HostSide};
use super::registration::{self, Registration};
use super::view::{self, ViewId};
use super::withdraw::wait_or_withdraw;
use super::{host_allocator, pin};
use crate::error::Result;
use crate::host_memory::HostMemory;
use crate::plan::copy::layout::Layout;
use crate::runtime::device::Queue;
use crate::runtime::memory::Lifespan;
use crate::runtime::submit::Access;
use crate::runtime::{pinned, state};
use crate::settings::SETTINGS;
use crate::ze::log_cleanup_error;
use std::sync::Arc;

/// How a buffer's elements get to the device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Copied,
    /// In place until the device writes it, and copied from then on.
    ReadInPlace,
    InPlace,
}

/// The device side of a buffer whose host memory spans `layout`. It is that same memory, if that is
/// the allocator's and the device can use it in place with the answers of separate memories.
pub fn device_side(queue: &Queue, host: HostMemory, layout: &Layout) -> Result<ViewId> {
    let allocate = || view::allocate(queue, layout.span(), Lifespan::Longer);
    let Some(area) =
        host_allocator::area_holding(host).filter(|_| !layout.is_empty() && !SETTINGS.safe)
    else {
        return allocate();
    };
    let footprint = Footprint::new(host, layout);
    let device = &queue.device;
    let block = area.block(queue).filter(|block| block.is_on(device) && device.gpu().integrated);
    if let Some(block) = block.filter(|_| footprint.suits_kernels()) {
        let host_side =
            HostSide::new(footprint.clone(), HostOrigin::Allocator(area.addresses.clone()));
        let allocation = Allocation::in_place(host_side, Some(block));
        if area.buffers.join(queue, &allocation, &footprint)? {
            return view::open_checked(allocation, footprint.origin(), layout);
        }
    }
    let view = allocate()?;
    let joined = area.buffers.join(queue, &view::allocation_of(view)?, &footprint);
    joined.map(|_| view).inspect_err(|_| _ = view::remove(view))
}

/// A device side for the application's host memory, which spans `layout` and outlives the view.
pub fn register(queue: &Queue, memory: HostMemory<'static>, layout: &Layout) -> Result<ViewId> {
    let gpu = queue.device.gpu();
    let footprint = Footprint::new(memory, layout);
    let is_known =
        || pinned::holding(memory).is_some() || host_allocator::area_holding(memory).is_some();
    let can_import = !layout.is_empty() && (gpu.imports_application_memory() || is_known());
    if !can_import {
        log::info!("the driver cannot import host memory, so the buffer is copied as usual");
        return view::allocate(queue, layout.span(), Lifespan::Longer);
    }
    let (registration, id) = if gpu.integrated && footprint.suits_kernels() {
        let origin = footprint.origin();
        let (registration, allocation) = Registration::in_place(memory, footprint);
        (registration, view::open_checked(allocation, origin, layout)?)
    } else {
        (
            Registration::for_transfers(memory),
            view::allocate(queue, layout.span(), Lifespan::Longer)?,
        )
    };
    view::attach(id, Arc::new(registration));
    Ok(id)
}

/// Frees a view. The memory goes when its last view does, in whatever order they are freed.
pub fn free(id: ViewId) -> Result {
    let registration = view::remove(id)?.registration.and_then(Arc::into_inner);
    // The application may free its memory next. This waits under no lock, unlike the drop.
    if let Some(block) = registration.as_ref().and_then(Registration::current_block) {
        for last_use in block.uses.before(Access::Write) {
            log_cleanup_error(wait_or_withdraw(&block.device, last_use));
        }
    }
    Ok(())
}

/// `host` is the address of the buffer's minimum element on the host.
pub fn placement(queue: &Queue, id: ViewId, host: usize) -> Result<Placement> {
    let pin = pin::pin(id, queue, Need::Anywhere, Access::Read)?;
    Ok(match pin.block.is_host_memory() && pin.address().value() == host {
        false => Placement::Copied,
        true if view::view(id)?.may_write_in_place => Placement::InPlace,
        true => Placement::ReadInPlace,
    })
}

/// Comes before every copy from or to the host side of a buffer. `own` is its device side.
pub fn before_host_access(
    queue: &dyn Fn() -> Result<Queue>,
    (memory, layout): (HostMemory, &Layout),
    own: Option<ViewId>,
    access: Access,
) -> Result {
    if layout.is_empty() || state::check_running().is_err() {
        return Ok(());
    }
    let area = host_allocator::area_holding(memory);
    let Some(neighbours) = area.as_ref().map(|area| &area.buffers).or(registration::buffers())
    else {
        return Ok(());
    };
    let own = own.and_then(|id| view::allocation_of(id).ok());
    neighbours.before_host_access(queue, &Footprint::new(memory, layout), own.as_ref(), access)
}
