//! The back end's work on buffers. It moves bytes and leaves the dirty flags to the generic layer.

use crate::abi::{Buf, Buffer, Side, User};
use crate::error::{Result, fail, failure};
use crate::ffi::common::buffer_layout::{layout, vacant_layout};
use crate::ffi::common::interface::{OwnInterface, Storage};
use crate::ffi::common::queue::{FOREIGN_MEMORY, queue};
use crate::ffi::common::view::{allocate, check_holds, free, free_host_pointer, view_of};
use crate::ffi::common::{copy, imports};
use crate::plan::copy::route::Direction;
use crate::runtime::buffer::{self, Parent, audit};
use crate::runtime::lifecycle::{interop, registry};
use crate::runtime::transfer::Pace;
use crate::runtime::{pinned, state};
use crate::settings::SETTINGS;

/// Who frees the host side of a buffer that is given both sides at once.
#[derive(Clone, Copy, PartialEq)]
pub enum FreedBy {
    ThisLibrary,
    /// Halide's generic layer may hand the pointer to `halide_free`, so it must not be pinned.
    EitherRuntime,
}

/// The part of a buffer that a second buffer is to share.
#[derive(Clone, Copy)]
pub enum Part {
    Crop,
    Slice { dimension: i32, position: i32 },
}

pub fn release_crop(user: User, buf: Buffer) -> Result {
    if state::is_running() && SETTINGS.check && buf.is_dirty(Side::Device) {
        audit::dirty_crop_dropped(view_of(buf));
    }
    free(user, buf)
}

/// Without a buffer, waits for the stream that `user` is bound to, or else for the whole device.
pub fn sync(user: User, buf: Buf) -> Result {
    if state::is_drained() {
        return Ok(());
    }
    let queue = queue(user)?;
    match buf.filter(|buf| buf.device() != 0) {
        Some(buf) => {
            buffer::sync(&queue, view_of(buf))?;
            // Whoever uses the device's side itself, in place or by its address, has no other way to know.
            if buf.is_dirty(Side::Device) { buffer::check_contents(view_of(buf)) } else { Ok(()) }
        }
        None => queue.sync(),
    }
}

pub fn release(user: User) -> Result {
    if state::is_running() {
        registry::release(registry::ContextKey(user as usize))
    } else {
        Ok(())
    }
}

pub fn copy(user: User, buf: Buffer, direction: Direction) -> Result {
    copy::between_sides(user, buf, direction, Pace::Blocking).map(drop)
}

pub fn allocate_both_sides(
    user: User,
    buf: Buffer,
    interface: OwnInterface,
    freed_by: FreedBy,
) -> Result {
    let host = allocate_host(user, buf, freed_by)?;
    allocate(user, buf, interface).inspect_err(|_| free_host_pointer(user, host))?;
    // SAFETY: just allocated for this layout.
    unsafe { buf.set_host(host) };
    Ok(())
}

/// Returns the address of the minimum element.
fn allocate_host(user: User, buf: Buffer, freed_by: FreedBy) -> Result<usize> {
    let layout = layout(buf)?;
    let queue = queue(user)?;
    let size = layout.size();
    let origin = -layout.span().start as u64;
    let pin = || pinned::lend(&queue, size, origin);
    let (Some(halide_malloc), Some(_)) = (imports::halide_malloc, imports::halide_free) else {
        return pin();
    };
    if origin != 0 {
        // `halide_free` would need the start of the memory, and the buffer does not point there.
        if freed_by == FreedBy::EitherRuntime {
            fail!("under Halide's own generic layer, this buffer cannot have negative strides");
        }
        return pin();
    }
    // Pinned memory would tie the buffer to a context that the application may destroy.
    if freed_by == FreedBy::ThisLibrary
        && !queue.device.is_adopted()
        && let Ok(host) = pin()
    {
        return Ok(host);
    }
    match halide_malloc(user, size.max(1) as usize) {
        0 => fail!("halide_malloc refused {size} bytes"),
        host => Ok(host),
    }
}

pub fn share(src: Buffer, part: Part, dst: Buffer) -> Result {
    check_holds(src)?;
    let whole = layout(src)?;
    let shared = vacant_layout(dst)?;
    let mut corner: Vec<_> = shared.axes().iter().map(|axis| axis.min).collect();
    if let Part::Slice { dimension, position } = part {
        if !(0..=corner.len() as i32).contains(&dimension) {
            fail!("the source has no dimension {dimension} to slice");
        }
        corner.insert(dimension as usize, position.into());
    }
    if corner.len() != whole.axes().len() {
        fail!(
            "the source has {} dimensions, and the destination {}",
            whole.axes().len(),
            shared.axes().len()
        );
    }
    if buffer::is_image(view_of(src))? && whole != shared {
        fail!(DeviceCropUnsupported => "a texture cannot be cropped or sliced; use halide_buffer_copy");
    }
    let distance = whole
        .offset_of(corner.into_iter())
        .ok_or_else(|| failure!("the crop is outside the source"))?;
    let parent = if src.is_dirty(Side::Device) { Parent::DirtyOrUnknown } else { Parent::Clean };
    let handle = buffer::crop(view_of(src), distance, Some(&shared), parent)?;
    dst.set_device(handle.0, src.interface());
    Ok(())
}

/// Takes what `halide_opencl_get_cl_mem` has returned, or a Level Zero pointer.
pub fn wrap(user: User, buf: Buffer, native: u64, interface: OwnInterface) -> Result {
    let layout = vacant_layout(buf)?;
    // Halide's generic layer has set the interface already, and does not take it back on failure.
    buf.set_device(0, None);
    let queue = queue(user)?;
    let handle = match buffer::wrap_native(native, &layout)? {
        None if native != 0 => interop::wrap_pointer(&queue, native as usize, &layout)?,
        handle => handle,
    };
    let handle = handle.ok_or_else(|| failure!("{native:#x}: {FOREIGN_MEMORY}"))?;
    if buffer::is_image(handle)? != (interface.storage == Storage::Texture) {
        buffer::detach(handle)?;
        fail!("a texture and a plain buffer cannot wrap each other's memory");
    }
    buf.set_device(handle.0, interface.table());
    Ok(())
}
