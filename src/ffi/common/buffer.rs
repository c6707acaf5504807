//! The work on a buffer that both Halide's functions and ours need. It moves bytes, and leaves the
//! dirty flags to its callers.

use super::buffer_layout::{host_memory, layout};
use super::buffer_lock::BufferLock;
use super::interface::{OwnInterface, Storage};
use super::queue::queue;
use super::{imports, pools};
use crate::abi::{Buf, Buffer, Side, User};
use crate::error::{Result, fail, failure};
use crate::plan::layout::Layout;
use crate::runtime::buffer;
use crate::runtime::buffer::audit;
use crate::runtime::buffer::host_allocator::{self, Purpose};
use crate::runtime::buffer::{Place, ViewId};
use crate::runtime::device::Queue;
use crate::runtime::handles::Handle;
use crate::runtime::memory::Lifespan;
use crate::runtime::pinned;
use crate::runtime::state;
use crate::runtime::transfer::{Pace, Pending};
use crate::settings::SETTINGS;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Upload,
    Download,
}

/// What the buffer's `device` field names, if the buffer is ours.
pub fn view_of(buf: Buffer) -> ViewId {
    Handle(buf.device())
}

pub fn present(buf: Buf) -> Result<Buffer> {
    buf.ok_or_else(|| failure!(BufferIsNull => "the buffer is null"))
}

/// The checks that Halide's generic layer makes of every buffer.
pub fn validate(buf: Buffer) -> Result {
    match (buf.device(), buf.interface()) {
        (1.., None) => {
            fail!(NoDeviceInterface => "the buffer has a device handle but no device interface")
        }
        (0, Some(_)) => {
            fail!(DeviceInterfaceNoDevice => "the buffer has a device interface but no device handle")
        }
        _ if buf.is_dirty(Side::Host) && buf.is_dirty(Side::Device) => {
            fail!(HostAndDeviceDirty => "the buffer is dirty on both the host and the device")
        }
        _ => Ok(()),
    }
}

/// Runs `call` on a buffer that is locked and consistent.
pub fn with_locked<T>(buf: Buf, call: impl FnOnce(Buffer) -> Result<T>) -> Result<T> {
    let buf = present(buf)?;
    let _lock = BufferLock::new(buf);
    validate(buf)?;
    call(buf)
}

pub fn on_host(buf: &Buffer) -> Result<(Place<'_>, Layout)> {
    let (memory, layout) = host_memory(buf)?;
    Ok((Place::Host(memory, -layout.span().start), layout))
}

pub fn on_device(buf: &Buffer) -> Result<(Place<'_>, Layout)> {
    state::check_running()?;
    let view = view_of(*buf);
    let layout = layout(*buf)?;
    if buf.device() == 0 {
        fail!(DeviceInterfaceNoDevice => "the buffer has no device memory");
    }
    buffer::check_holds(view, &layout)?;
    Ok((Place::Device(view), layout))
}

/// Gives the buffer device memory, or checks that what it has is large enough.
pub fn allocate(user: User, buf: Buffer, interface: OwnInterface) -> Result {
    if buf.device() != 0 {
        return on_device(&buf).map(drop);
    }
    let layout = layout(buf)?;
    let queue = queue(user)?;
    let lifespan = if buf.host() == 0 { Lifespan::Call } else { Lifespan::Longer };
    let handle = match interface.storage {
        Storage::Plain => match view_in_place(&queue, buf)? {
            Some(view) => view,
            None => buffer::allocate(&queue, layout.span(), lifespan)?,
        },
        Storage::Texture => {
            buffer::allocate_image(&queue, &layout, buf.element_type().code, lifespan)?
        }
    };
    buf.set_device(handle.0, interface.table());
    Ok(())
}

/// The buffer's host memory as its device side, where that is from the allocator and can serve.
fn view_in_place(queue: &Queue, buf: Buffer) -> Result<Option<ViewId>> {
    if buf.host() == 0 {
        return Ok(None);
    }
    let (memory, layout) = host_memory(&buf)?;
    let purpose = if buf.is_dirty(Side::Host) { Purpose::Input } else { Purpose::OutputOrUnknown };
    host_allocator::view_in_place(queue, memory, &layout, purpose)
}

/// Copies a buffer between its own two sides.
pub fn transfer(queue: &Queue, buf: Buffer, direction: Direction, pace: Pace) -> Result<Pending> {
    let (device, layout) = on_device(&buf)?;
    let (host, _) = on_host(&buf)?;
    let (src, dst) = match direction {
        Direction::Upload => (host, device),
        Direction::Download => (device, host),
    };
    let pending = buffer::copy_elements(queue, (src, &layout), (dst, &layout), pace)?;
    if SETTINGS.check {
        let (memory, _) = host_memory(&buf)?;
        audit::record(view_of(buf), (pace == Pace::Blocking).then_some((memory, &layout)));
    }
    Ok(pending)
}

/// Ends the buffer's handle with `end`, unless the driver may no longer be touched.
fn close(buf: Buffer, end: impl FnOnce(ViewId) -> Result) -> Result {
    if buf.device() != 0 {
        if state::is_running() {
            end(view_of(buf))?;
        }
        buf.set_device(0, None);
    }
    Ok(())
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
    free(user, buf)?;
    free_host_pointer(user, buf.host());
    // SAFETY: zero is always allowed.
    unsafe { buf.set_host(0) };
    buf.mark_clean(Side::Host);
    buf.mark_clean(Side::Device);
    Ok(())
}
