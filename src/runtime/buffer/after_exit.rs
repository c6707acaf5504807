//! Buffers once exit has stopped the library. Their contents are in host memory, and no kernel runs.

use super::allocation::Allocation;
use super::copy::{Coverage, Place};
use super::view::{Role, VIEWS, View, ViewId, check_contents, view};
use crate::error::{Cause, Result, fail};
use crate::host_memory::HostMemory;
use crate::plan::copy::Plan;
use crate::runtime::memory::Shape;
use crate::runtime::transfer;

pub fn allocate(bytes: u64) -> Result<ViewId> {
    VIEWS.insert(View::new(Allocation::on_no_device(Shape::Device(bytes)), 0, Role::Owner))
}

/// A download from the contents that were saved. The plan's offsets count from each place's minimum
/// element, and a texture's pixels lie densely. Any other copy is refused.
pub fn download(src: Place, dst: Place, plan: Plan) -> Result {
    let (Place::Device(id), Place::Host(host, origin)) = (src, dst) else {
        return Err(Cause::Exiting.into());
    };
    let view = current(id)?;
    let plan = plan.shifted(view.offset, origin);
    view.allocation.read_on_host(|saved| on_host(saved, host, &plan))
}

/// Like [`download`], but it also takes an upload, which a later download gives back.
pub fn transfer(src: Place, dst: Place, plan: Plan, coverage: Coverage) -> Result {
    let (Place::Host(host, origin), Place::Device(id)) = (src, dst) else {
        return download(src, dst, plan);
    };
    let view = current(id)?;
    let plan = plan.shifted(origin, view.offset);
    let replaces_all = coverage == Coverage::Whole && view.role == Role::Owner;
    let needs_old_contents = !replaces_all && !view.allocation.is_blank();
    if needs_old_contents && !view.allocation.is_parked() {
        return Err(Cause::Exiting.into());
    }
    view.allocation.write_on_host(|saved| on_host(host, saved, &plan))
}

fn current(id: ViewId) -> Result<View> {
    check_contents(id).and_then(|()| view(id))
}

fn on_host(src: HostMemory, dst: HostMemory, plan: &Plan) -> Result {
    if !plan.fits(src.size(), dst.size()) {
        fail!("the copy runs outside its memory");
    }
    transfer::on_host(src, dst, plan)
}
