//! `halide_buffer_copy`, between the host, our device and other runtimes' devices.

use super::buffer_side::{self, BufferSide};
use super::dispatch::{self, Backend};
use super::other_runtimes;
use crate::abi::{Buf, Buffer, Code, Interface, Side, User};
use crate::error::{Cause, Result, fail};
use crate::ffi::common::buffer::{present, validate};
use crate::ffi::common::buffer_layout::{host_memory, layout};
use crate::ffi::common::buffer_lock::BufferLock;
use crate::ffi::common::guard;
use crate::ffi::common::interface::OwnInterface;
use crate::ffi::common::view::view_of;
use crate::plan::copy::layout::Layout;
use crate::runtime::buffer::{self, Coverage};
use crate::runtime::state;
use std::ffi::c_int;

const FAILED: Code = Code::DeviceBufferCopyFailed;

#[inline(never)]
pub extern "C-unwind" fn generic_entry(
    user: User,
    src: Buf,
    interface: Interface,
    dst: Buf,
) -> c_int {
    let involved = [src.and_then(Buffer::interface), interface, dst.and_then(Buffer::interface)];
    dispatch::enter(user, "halide_buffer_copy", FAILED, &involved, || {
        let src = present(src)?;
        let dst = present(dst)?;
        let _locks = BufferLock::both(src, dst);
        validate(src)?;
        validate(dst)?;
        let to = BufferSide { buf: dst, interface };
        if buffer_copy(user, src, to)? == Copied::Something && src != dst {
            dst.mark_clean(to.side().other());
            dst.mark_dirty(to.side());
        }
        Ok(())
    })
}

#[inline(never)]
pub extern "C-unwind" fn backend_entry(
    user: User,
    src: Buf,
    interface: Interface,
    dst: Buf,
) -> c_int {
    let involved = [dst.and_then(Buffer::interface)];
    dispatch::enter(user, "halide_opencl_buffer_copy", FAILED, &involved, || {
        let src = present(src)?;
        let dst = BufferSide { buf: present(dst)?, interface };
        // This tells the generic layer to go through the host.
        if source(src, interface)?.other_runtime().or(dst.other_runtime()).is_some() {
            return Err(Cause::Silent(Code::IncompatibleDeviceInterface as c_int).into());
        }
        buffer_copy(user, src, dst).map(drop)
    })
}

/// The side of `src` to read for a copy to `interface`.
fn source(src: Buffer, interface: Interface) -> Result<BufferSide> {
    let host_is_current = src.host() != 0 && !(src.is_dirty(Side::Device) && src.device() != 0);
    let device_is_current = src.device() != 0 && (src.host() == 0 || !src.is_dirty(Side::Host));
    // With both sides current, a copy that stays on the device is the cheaper one.
    let stays_on_device = match OwnInterface::of(src.interface()) {
        Some(_) => {
            OwnInterface::of(interface).is_some()
                && state::is_running()
                && !buffer::is_blank(view_of(src))
        }
        None => src.interface().zip(interface).is_some_and(|(a, b)| std::ptr::eq(a, b)),
    };
    if device_is_current && (stays_on_device || !host_is_current) {
        return Ok(BufferSide { buf: src, interface: src.interface() });
    }
    host_memory(&src).map(|_| BufferSide::host(src))
}

#[derive(PartialEq)]
enum Copied {
    Nothing,
    Something,
}

fn check_alike(src: &Layout, dst: &Layout) -> Result {
    let [src_rank, dst_rank] = [src, dst].map(|layout| layout.axes().len());
    if src_rank != dst_rank {
        fail!(BadDimensions => "the source has {src_rank} dimensions, and the destination {dst_rank}");
    }
    if src.element != dst.element {
        fail!(
            "the source's elements have {} bytes, and the destination's {}",
            src.element,
            dst.element
        );
    }
    Ok(())
}

/// Gives the destination its memory. The side that is written becomes the current one, so what the
/// copy leaves out has to be there first.
fn prepare(user: User, to: BufferSide, coverage: Coverage) -> Result {
    let BufferSide { buf: dst, interface } = to;
    if to.side() == Side::Host {
        host_memory(&dst)?;
        return if coverage == Coverage::Part { dispatch::to_host(user, dst) } else { Ok(()) };
    }
    let is_ours = matches!(dispatch::backend_for(dst, interface)?, Backend::Ours(_));
    let is_blank =
        dst.device() == 0 || (is_ours && state::is_running() && buffer::is_blank(view_of(dst)));
    if dst.device() == 0 {
        dispatch::allocate(user, dst, interface)?;
    }
    if coverage == Coverage::Whole || dst.host() == 0 {
        return Ok(());
    }
    if is_blank && !dst.is_dirty(Side::Device) {
        dst.mark_dirty(Side::Host);
    }
    dispatch::to_device(user, dst, interface)
}

fn buffer_copy(user: User, src: Buffer, to: BufferSide) -> Result<Copied> {
    let src_layout = layout(src)?;
    let dst_layout = layout(to.buf)?;
    check_alike(&src_layout, &dst_layout)?;
    let from = source(src, to.interface)?;
    let coverage = if src_layout.covers(&dst_layout) { Coverage::Whole } else { Coverage::Part };
    guard::catch(|| buffer_side::wait_for_background(from, to))?;
    prepare(user, to, coverage)?;
    let shared = src_layout.overlap(&dst_layout);
    if shared.is_empty() {
        return Ok(Copied::Nothing);
    }
    if from.other_runtime().or(to.other_runtime()).is_some() {
        other_runtimes::copy(user, from, to, &shared, coverage)?;
        return Ok(Copied::Something);
    }
    let host_is_current = src.host() != 0 && !src.is_dirty(Side::Device);
    match buffer_side::copy(user, from, to) {
        Err(error) if matches!(error.cause(), Cause::ContentsLost) && host_is_current => {
            buffer_side::copy(user, BufferSide::host(src), to)?
        }
        outcome => outcome?,
    }
    Ok(Copied::Something)
}
