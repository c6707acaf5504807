//! The stand-ins for `cl_mem` that Halide's functions give out and take back.

use super::allocation::{Allocation, NATIVES, Native};
use super::view::{Role, VIEWS, View, ViewId, allocation_of, unknown};
use crate::error::{Result, fail};
use crate::plan::copy::layout::Layout;
use crate::runtime::handles::Handle;
use std::sync::Arc;

pub fn native(id: ViewId) -> Result<u64> {
    let allocation = allocation_of(id)?;
    let known = &allocation.extras().native;
    if let Some(native) = known.get() {
        return Ok(native.0);
    }
    let fresh =
        NATIVES.insert(Native { allocation: Arc::downgrade(&allocation), detached: None })?;
    let native = *known.get_or_init(|| fresh);
    if native != fresh {
        NATIVES.remove(fresh);
    }
    Ok(native.0)
}

/// A view of what [`native`] stands for, unless `bits` are no such handle.
pub fn wrap_native(bits: u64, layout: &Layout) -> Result<Option<ViewId>> {
    let native = Handle(bits);
    let Some(allocation) = NATIVES.with(native, |entry| entry.allocation.upgrade()).flatten()
    else {
        if native.has_tag() {
            fail!("the memory behind the handle {native} has been freed");
        }
        return Ok(None);
    };
    let origin = allocation.origin;
    let mut view = View::new(allocation, origin, Role::Wrapper).with_layout(layout)?;
    if NATIVES.with(native, |entry| entry.detached.take()).flatten().is_some() {
        view.role = Role::Owner;
    }
    VIEWS.insert(view).map(Some)
}

pub fn detach(id: ViewId) -> Result {
    let View { allocation, role, .. } = VIEWS.remove(id).ok_or_else(|| unknown(id))?;
    if let (Role::Owner, Some(&native)) = (role, allocation.extras().native.get()) {
        NATIVES.with(native, |entry| entry.detached = Some(allocation.clone()));
    }
    Ok(())
}

pub(super) fn detached() -> impl Iterator<Item = Arc<Allocation>> {
    NATIVES.values().into_iter().filter_map(|native| native.detached)
}
