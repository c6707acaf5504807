//! The back end's work on buffers. It moves bytes and leaves the dirty flags to the generic layer.

use super::interface::Storage;
use super::preferences::queue;
use super::{imports, pools};
use crate::abi::*;
use crate::error::{Result, fail, failure};
use crate::plan::layout::Layout;
use crate::runtime::buffer::Lifespan;
use crate::runtime::copy::{self, Place};
use crate::runtime::registry::{self, Queue};
use crate::runtime::transfer::{Pace, Pending};
use crate::runtime::{audit, buffer, interop, pinned, process};
use crate::settings::SETTINGS;

pub fn present(buf: Buf) -> Result<Buffer> {
    buf.ok_or_else(|| failure!(BufferIsNull => "the buffer is null"))
}

/// The layout of a buffer that has no device memory yet.
pub fn vacant(buf: Buffer) -> Result<Layout> {
    if buf.device() != 0 {
        fail!("the buffer has device memory already");
    }
    buf.layout()
}

pub fn on_host(buf: &Buffer) -> Result<(Place<'_>, Layout)> {
    let (memory, layout) = buf.host_memory()?;
    Ok((Place::Host(memory, -layout.span().start), layout))
}

pub fn on_device(buf: &Buffer) -> Result<(Place<'_>, Layout)> {
    process::check_running()?;
    let (handle, layout) = (buf.device(), buf.layout()?);
    if handle == 0 {
        fail!(DeviceInterfaceNoDevice => "the buffer has no device memory");
    }
    buffer::check_holds(handle, &layout)?;
    Ok((Place::Device(handle), layout))
}

pub fn malloc(user: User, buf: Buffer, storage: Storage) -> Result {
    if buf.device() != 0 {
        return on_device(&buf).map(drop);
    }
    let (layout, queue) = (buf.layout()?, queue(user)?);
    let lifespan = if buf.host() == 0 { Lifespan::Call } else { Lifespan::Longer };
    let handle = match storage {
        Storage::Plain => buffer::allocate(&queue, layout.size(), -layout.span().start, lifespan)?,
        Storage::Texture => {
            buffer::allocate_image(&queue, &layout, buf.element_type().code, lifespan)?
        }
    };
    buf.set_device(handle, storage.interface());
    Ok(())
}

/// Ends the buffer's handle with `close`, unless the driver may no longer be touched.
fn close(buf: Buffer, close: impl FnOnce(u64) -> Result) -> Result {
    if buf.device() != 0 {
        if process::is_running() {
            close(buf.device())?;
        }
        buf.set_device(0, None);
    }
    Ok(())
}

pub fn free(user: User, buf: Buffer) -> Result {
    close(buf, |handle| buffer::free(handle).map(|()| pools::obey_switch(user)))
}

pub fn release_crop(user: User, buf: Buffer) -> Result {
    if process::is_running() && SETTINGS.check && buf.is(DEVICE_DIRTY) {
        audit::dirty_crop_dropped(buf.device());
    }
    free(user, buf)
}

pub fn detach(buf: Buffer) -> Result {
    close(buf, buffer::detach)
}

/// Without a buffer, waits for the stream that `user` is bound to, or else for the whole device.
pub fn sync(user: User, buf: Buf) -> Result {
    if !process::is_running() && !process::is_forked() {
        return Ok(());
    }
    let queue = queue(user)?;
    match buf.map(Buffer::device).filter(|&handle| handle != 0) {
        Some(handle) => buffer::sync(&queue, handle),
        None => queue.device.finish(queue.is_created_stream().then_some(queue.stream)),
    }
}

pub fn release(user: User) -> Result {
    if process::is_running() { registry::release(user as usize) } else { Ok(()) }
}

/// Copies a buffer between its own two sides.
pub fn transfer(queue: &Queue, buf: Buffer, upload: bool, pace: Pace) -> Result<Pending> {
    let ((device, layout), (host, _)) = (on_device(&buf)?, on_host(&buf)?);
    let (src, dst) = if upload { (host, device) } else { (device, host) };
    let pending = copy::buffers(queue, (src, &layout), (dst, &layout), pace)?;
    if SETTINGS.check {
        audit::record(
            buf.device(),
            (pace == Pace::Blocking).then_some((buf.host_memory()?.0, &layout)),
        );
    }
    Ok(pending)
}

pub fn copy_to_device(user: User, buf: Buffer) -> Result {
    transfer(&queue(user)?, buf, true, Pace::Blocking).map(drop)
}

pub fn copy_to_host(user: User, buf: Buffer) -> Result {
    transfer(&queue(user)?, buf, false, Pace::Blocking).map(drop)
}

/// Halide's generic layer may hand the host pointer to `halide_free`, so only ours asks for `pinned`.
pub fn host_malloc(user: User, buf: Buffer, storage: Storage, pinned: bool) -> Result {
    let (layout, queue) = (buf.layout()?, queue(user)?);
    let (size, origin) = (layout.size(), -layout.span().start as u64);
    let allocator = imports::halide_malloc.filter(|_| imports::halide_free.is_some());
    // Pinned memory would tie the buffer to a context that the application may destroy.
    let pin = (pinned && (queue.device.context.owned || origin != 0)) || allocator.is_none();
    let host = match (pin.then(|| pinned::allocate(&queue, size, origin)), allocator) {
        (Some(Ok(host)), _) => host,
        (_, Some(allocate)) if origin == 0 => allocate(user, size.max(1) as usize),
        (Some(Err(error)), _) => return Err(error),
        (None, _) => {
            fail!("under Halide's own generic layer, this buffer cannot have negative strides")
        }
    };
    if host == 0 {
        fail!("halide_malloc refused {size} bytes");
    }
    malloc(user, buf, storage).inspect_err(|_| free_host_pointer(user, host))?;
    // SAFETY: just allocated for this layout.
    unsafe { buf.set_host(host) };
    Ok(())
}

fn free_host_pointer(user: User, host: usize) {
    if process::is_running() && pinned::free(host) {
        pools::obey_switch(user);
    } else if let Some(free) = imports::halide_free.filter(|_| host != 0 && process::is_running()) {
        free(user, host);
    }
}

pub fn host_free(user: User, buf: Buffer) -> Result {
    free(user, buf)?;
    free_host_pointer(user, buf.host());
    // SAFETY: zero is always allowed.
    unsafe { buf.set_host(0) };
    buf.set(HOST_DIRTY | DEVICE_DIRTY, false);
    Ok(())
}

/// A crop or, with `slice` as a dimension and a position in it, a slice.
pub fn crop(src: Buffer, slice: Option<(i32, i32)>, dst: Buffer) -> Result {
    let ((_, whole), part) = (on_device(&src)?, vacant(dst)?);
    let mut corner: Vec<_> = part.axes().iter().map(|axis| axis.min).collect();
    if let Some((dimension, position)) = slice {
        if !(0..=corner.len() as i32).contains(&dimension) {
            fail!("the source has no dimension {dimension} to slice");
        }
        corner.insert(dimension as usize, position.into());
    }
    if corner.len() != whole.axes().len() {
        fail!(
            "the source has {} dimensions, and the destination {}",
            whole.axes().len(),
            part.axes().len()
        );
    }
    if buffer::is_image(src.device())? && whole != part {
        fail!(DeviceCropUnsupported => "a texture cannot be cropped or sliced; use halide_buffer_copy");
    }
    let distance = whole
        .offset_of(corner.into_iter())
        .ok_or_else(|| failure!("the crop is outside the source"))?;
    let handle = buffer::crop(src.device(), distance, Some(&part), !src.is(DEVICE_DIRTY))?;
    dst.set_device(handle, src.interface());
    Ok(())
}

/// Takes what `halide_opencl_get_cl_mem` has returned, or a Level Zero pointer.
pub fn wrap(user: User, buf: Buffer, native: u64, storage: Storage) -> Result {
    let layout = vacant(buf)?;
    // Halide's generic layer has set the interface already, and does not take it back on failure.
    buf.set_device(0, None);
    let queue = queue(user)?;
    let handle = match buffer::wrap_native(native, &layout)? {
        None if native != 0 => interop::wrap_pointer(&queue, native as usize, &layout)?,
        handle => handle,
    };
    let handle = handle.ok_or_else(|| failure!("{native:#x}: {}", super::cl::FOREIGN_MEMORY))?;
    if buffer::is_image(handle)? != (storage == Storage::Texture) {
        buffer::detach(handle)?;
        fail!("a texture and a plain buffer cannot wrap each other's memory");
    }
    buf.set_device(handle, storage.interface());
    Ok(())
}
