//! A buffer's device side, from its allocation to its end.

use super::buffer_layout::{host_addresses, host_memory, layout, span};
use super::interface::{OwnInterface, Storage, is_foreign};
use super::queue::queue;
use super::{background, imports, pools};
use crate::abi::{Buffer, Side, User};
use crate::error::{Result, fail};
use crate::runtime::buffer::{self, ViewId};
use crate::runtime::device::Queue;
use crate::runtime::handles::Handle;
use crate::runtime::memory::Lifespan;
use crate::runtime::{pinned, state};

/// What the buffer's `device` field names, if the buffer is ours.
pub fn view_of(buf: Buffer) -> ViewId {
    Handle(buf.device())
}

pub fn check_is_ours(buf: Buffer) -> Result {
    if is_foreign(buf.interface()) {
        fail!(
            "the buffer's device memory is another runtime's, as it is under the JIT or the preload"
        );
    }
    Ok(())
}

/// Checks that the buffer has device memory, and that its shape stays inside that.
pub fn check_holds(buf: Buffer) -> Result {
    state::check_not_forked()?;
    let span = span(buf)?;
    if buf.device() == 0 {
        fail!(DeviceInterfaceNoDevice => "the buffer has no device memory");
    }
    let is_plain = buffer::check_span(view_of(buf), span)?;
    if is_plain { Ok(()) } else { check_texture(buf) }
}

/// Kept out of line, so that plain buffers do not pay for its stack.
#[inline(never)]
fn check_texture(buf: Buffer) -> Result {
    buffer::check_holds(view_of(buf), &layout(buf)?)
}

/// Gives the buffer device memory, or checks that what it has is large enough.
pub fn allocate(user: User, buf: Buffer, interface: OwnInterface) -> Result {
    if buf.device() != 0 {
        return check_holds(buf);
    }
    let span = span(buf)?;
    let queue = queue(user)?;
    let handle = if interface.storage == Storage::Plain && buf.host() == 0 {
        buffer::allocate(&queue, span, Lifespan::Call)?
    } else {
        allocate_by_layout(&queue, buf, interface.storage)?
    };
    buf.set_device(handle.0, interface.table());
    Ok(())
}

/// For a texture, or for a buffer with host memory, which is its device side too if it is from the
/// allocator and can serve.
#[inline(never)]
fn allocate_by_layout(queue: &Queue, buf: Buffer, storage: Storage) -> Result<ViewId> {
    let lifespan = if buf.host() == 0 { Lifespan::Call } else { Lifespan::Longer };
    if storage == Storage::Texture {
        return buffer::allocate_image(queue, &layout(buf)?, buf.element_type().code, lifespan);
    }
    let (memory, layout) = host_memory(&buf)?;
    buffer::device_side(queue, memory, &layout)
}

/// Ends the buffer's handle with `end`, unless the driver may no longer be touched.
fn close(buf: Buffer, end: impl FnOnce(ViewId) -> Result) -> Result {
    if buf.device() != 0 {
        if state::is_running() {
            wait_for_transfers(buf);
            end(view_of(buf))?;
        }
        buf.set_device(0, None);
    }
    Ok(())
}

/// The caller may free the host memory next. `halide_ze_transfer_wait` reports a transfer that fails.
fn wait_for_transfers(buf: Buffer) {
    if background::any() {
        let _ = background::wait_for(|transfer| transfer.view == view_of(buf));
    }
}

pub fn free(user: User, buf: Buffer) -> Result {
    close(buf, |handle| buffer::free(handle).map(|()| pools::obey_switch(user)))
}

pub fn detach(buf: Buffer) -> Result {
    close(buf, buffer::detach)
}

/// Frees pinned memory, or else what `halide_malloc` has returned.
pub fn free_host_pointer(user: User, host: usize) {
    if host == 0 || !state::is_running() {
        return;
    }
    if pinned::take_back(host) {
        pools::obey_switch(user);
    } else if let Some(free) = imports::halide_free {
        free(user, host);
    }
}

pub fn free_both_sides(user: User, buf: Buffer) -> Result {
    if background::any() {
        // Those of its crops too.
        let host = host_addresses(buf);
        let _ = background::wait_for(|transfer| transfer.touches(&host));
    }
    free(user, buf)?;
    free_host_pointer(user, buf.host());
    // SAFETY: zero is always allowed.
    unsafe { buf.set_host(0) };
    buf.mark_clean(Side::Host);
    buf.mark_clean(Side::Device);
    Ok(())
}
