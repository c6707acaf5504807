//! `halide_buffer_copy`, between the host, our device and other runtimes' devices.

use super::backend::{on_device, on_host, present};
use super::buffer_lock::BufferLock;
use super::generic::{self, Backend};
use super::interface::Storage;
use super::{guard, preferences};
use crate::abi::*;
use crate::error::{Cause, Result, fail};
use crate::host_memory::try_vec;
use crate::plan::copy::Plan;
use crate::plan::layout::Layout;
use crate::runtime::transfer::{self, Pace};
use crate::runtime::{audit, buffer, copy, process};
use crate::settings::SETTINGS;
use std::ffi::c_int;

const INCOMPATIBLE: c_int = Code::IncompatibleDeviceInterface as c_int;
const FAILED: Code = Code::DeviceBufferCopyFailed;

/// A buffer's host side, or its side on the device of an interface.
#[derive(Clone, Copy)]
struct End(Buffer, Interface);

impl End {
    fn other_runtime(self) -> Option<&'static halide_device_interface_impl_t> {
        match Backend::of(Some(self.1?)) {
            Ok(Backend::Other(other)) => Some(other),
            _ => None,
        }
    }
}

#[inline(never)]
pub extern "C-unwind" fn generic_entry(
    user: User,
    src: Buf,
    interface: Interface,
    dst: Buf,
) -> c_int {
    let involved = [src.and_then(Buffer::interface), interface, dst.and_then(Buffer::interface)];
    generic::enter(user, "halide_buffer_copy", FAILED, &involved, || {
        let (src, dst) = (present(src)?, present(dst)?);
        let _locks = BufferLock::both(src, dst);
        generic::validate(src)?;
        generic::validate(dst)?;
        if buffer_copy(user, src, End(dst, interface))? && src != dst {
            dst.set(if interface.is_some() { HOST_DIRTY } else { DEVICE_DIRTY }, false);
            dst.set(if interface.is_some() { DEVICE_DIRTY } else { HOST_DIRTY }, true);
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
    generic::enter(
        user,
        "halide_opencl_buffer_copy",
        FAILED,
        &[dst.and_then(Buffer::interface)],
        || {
            let (src, dst) = (present(src)?, End(present(dst)?, interface));
            // This tells the generic layer to go through the host.
            if source(src, interface)?.other_runtime().or(dst.other_runtime()).is_some() {
                return Err(Cause::Silent(INCOMPATIBLE).into());
            }
            buffer_copy(user, src, dst).map(drop)
        },
    )
}

/// The side of `src` to read for a copy to `interface`.
fn source(src: Buffer, interface: Interface) -> Result<End> {
    let host_is_current = src.host() != 0 && !(src.is(DEVICE_DIRTY) && src.device() != 0);
    let device_is_current = src.device() != 0 && (src.host() == 0 || !src.is(HOST_DIRTY));
    let near = match Storage::of(src.interface()) {
        Some(_) => {
            Storage::of(interface).is_some()
                && process::is_running()
                && !buffer::is_blank(src.device())
        }
        None => src.interface().zip(interface).is_some_and(|(a, b)| std::ptr::eq(a, b)),
    };
    if device_is_current && (near || !host_is_current) {
        return Ok(End(src, src.interface()));
    }
    src.host_memory().map(|_| End(src, None))
}

/// Returns whether anything was copied.
fn buffer_copy(user: User, src: Buffer, to: End) -> Result<bool> {
    let (End(dst, interface), from_layout, to_layout) = (to, src.layout()?, to.0.layout()?);
    let ranks = [&from_layout, &to_layout].map(|layout| layout.axes().len());
    if ranks[0] != ranks[1] {
        fail!(BadDimensions => "the source has {} dimensions, and the destination {}", ranks[0], ranks[1]);
    }
    if from_layout.element != to_layout.element {
        fail!(
            "the source's elements have {} bytes, and the destination's {}",
            from_layout.element,
            to_layout.element
        );
    }
    let (from, mut blank) = (source(src, interface)?, dst.device() == 0);
    match interface.map(|_| generic::backend_for(dst, interface)).transpose()? {
        Some(_) if blank => generic::allocate(user, dst, interface)?,
        Some(Backend::Ours(_)) => blank = process::is_running() && buffer::is_blank(dst.device()),
        Some(Backend::Other(_)) => {}
        None => _ = dst.host_memory()?,
    }
    // The side that is written becomes the current one, so what the copy leaves out must be there.
    if !from_layout.covers(&to_layout) {
        match interface {
            Some(_) if dst.host() == 0 => {}
            Some(_) => {
                if blank && !dst.is(DEVICE_DIRTY) {
                    dst.set(HOST_DIRTY, true);
                }
                generic::to_device(user, dst, interface)?;
            }
            None => generic::to_host(user, dst)?,
        }
    }
    let shared = from_layout.overlap(&to_layout);
    if shared.is_empty() {
        return Ok(false);
    }
    if from.other_runtime().or(to.other_runtime()).is_none() {
        return match within_reach(user, from, to) {
            Err(error)
                if matches!(error.cause(), Cause::ContentsLost)
                    && src.host() != 0
                    && !src.is(DEVICE_DIRTY) =>
            {
                within_reach(user, End(src, None), to)
            }
            outcome => outcome,
        }
        .map(|()| true);
    }
    // Halide's back ends handle only a destination that lies inside the source.
    let one_runtime = from.1.zip(to.1).is_none_or(|(a, b)| std::ptr::eq(a, b));
    if !(one_runtime && from_layout.covers(&to_layout) && step(user, from, to)?) {
        through_host(user, from, to, &shared)?;
    }
    Ok(true)
}

/// Between the host and our own device.
fn within_reach(user: User, from: End, to: End) -> Result {
    guard::catch(|| {
        let place = |end: &End| if end.1.is_some() { on_device } else { on_host };
        let ((src, src_layout), (dst, dst_layout)) = (place(&from)(&from.0)?, place(&to)(&to.0)?);
        if to.1.is_some() && SETTINGS.check {
            audit::record(to.0.device(), None);
        }
        if let (copy::Place::Host(src, src_origin), copy::Place::Host(dst, dst_origin)) = (src, dst)
        {
            // A program that only copies on the host needs no device.
            let plan = Plan::between(&src_layout, &dst_layout)
                .map(|plan| plan.shifted(src_origin, dst_origin));
            return plan.map_or(Ok(()), |plan| transfer::on_host(src, dst, &plan));
        }
        copy::buffers(
            &preferences::queue(user)?,
            (src, &src_layout),
            (dst, &dst_layout),
            Pace::Blocking,
        )
        .map(drop)
    })
}

/// One copy that involves one runtime at most. Returns whether that runtime can make it.
fn step(user: User, from: End, to: End) -> Result<bool> {
    let Some(other) = to.other_runtime().or(from.other_runtime()) else {
        return within_reach(user, from, to).map(|()| true);
    };
    match generic::holding_module(other, || {
        (other.buffer_copy)(user, from.0.into(), to.1, to.0.into())
    }) {
        0 => Ok(true),
        INCOMPATIBLE => Ok(false),
        // Halide's default, for a back end that cannot copy, sends no message.
        code if code == FAILED as c_int => fail!("the other runtime's back end failed to copy"),
        code => Err(Cause::Silent(code).into()),
    }
}

/// Copies the elements of `shared` through dense host memory.
fn through_host(user: User, from: End, to: End, shared: &Layout) -> Result {
    let (mut bytes, mut dims) = (try_vec(shared.size())?, Vec::new());
    for axis in shared.axes() {
        let Ok(stride) = (axis.stride / shared.element as i64).try_into() else {
            fail!("{} bytes are too many to pass between two runtimes", shared.size());
        };
        dims.push(halide_dimension_t {
            min: axis.min as i32,
            extent: axis.extent as i32,
            stride,
            flags: 0,
        });
    }
    let mut raw = halide_buffer_t {
        device: 0,
        device_interface: std::ptr::null(),
        host: bytes.as_mut_ptr(),
        flags: HOST_DIRTY,
        r#type: from.0.element_type(),
        dimensions: dims.len() as i32,
        dim: dims.as_mut_ptr(),
        padding: std::ptr::null_mut(),
    };
    // SAFETY: the structure, its dimensions and its memory outlive the two steps.
    let between = End(present(unsafe { Buffer::new(&raw mut raw) })?, None);
    if !step(user, from, between)? {
        generic::to_host(user, from.0)?;
        within_reach(user, End(from.0, None), between)?;
    }
    if !step(user, between, to)? {
        fail!(IncompatibleDeviceInterface => "the destination's runtime takes no copy from the host");
    }
    Ok(())
}
