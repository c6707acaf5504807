//! `halide_buffer_copy`, between the host, our device and other runtimes' devices.

use super::dispatch::{self, Backend};
use crate::abi::{
    Buf, Buffer, Code, Interface, Side, User, halide_buffer_t, halide_device_interface_impl_t,
    halide_dimension_t,
};
use crate::error::{Cause, Result, fail};
use crate::ffi::common::buffer::{present, validate};
use crate::ffi::common::buffer_layout::{host_memory, layout};
use crate::ffi::common::buffer_lock::BufferLock;
use crate::ffi::common::copy::{self, Elements};
use crate::ffi::common::guard;
use crate::ffi::common::interface::OwnInterface;
use crate::ffi::common::queue::queue;
use crate::ffi::common::view::view_of;
use crate::host_memory::try_vec;
use crate::plan::layout::Layout;
use crate::runtime::buffer::{self, audit};
use crate::runtime::state;
use crate::runtime::transfer::Pace;
use crate::settings::SETTINGS;
use std::ffi::c_int;

const INCOMPATIBLE: c_int = Code::IncompatibleDeviceInterface as c_int;
const FAILED: Code = Code::DeviceBufferCopyFailed;

/// A buffer's host side, or its side on the device of an interface.
#[derive(Clone, Copy)]
struct Endpoint {
    buf: Buffer,
    /// None for the host.
    interface: Interface,
}

impl Endpoint {
    fn host(buf: Buffer) -> Endpoint {
        Endpoint { buf, interface: None }
    }

    fn side(self) -> Side {
        if self.interface.is_some() { Side::Device } else { Side::Host }
    }

    fn elements(&self) -> Result<Elements<'_>> {
        match self.side() {
            Side::Host => Elements::on_host(&self.buf),
            Side::Device => Elements::on_device(&self.buf),
        }
    }

    fn other_runtime(self) -> Option<&'static halide_device_interface_impl_t> {
        dispatch::other_runtime(self.interface)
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
    dispatch::enter(user, "halide_buffer_copy", FAILED, &involved, || {
        let src = present(src)?;
        let dst = present(dst)?;
        let _locks = BufferLock::both(src, dst);
        validate(src)?;
        validate(dst)?;
        let to = Endpoint { buf: dst, interface };
        if buffer_copy(user, src, to)? && src != dst {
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
    dispatch::enter(
        user,
        "halide_opencl_buffer_copy",
        FAILED,
        &[dst.and_then(Buffer::interface)],
        || {
            let src = present(src)?;
            let dst = Endpoint { buf: present(dst)?, interface };
            // This tells the generic layer to go through the host.
            if source(src, interface)?.other_runtime().or(dst.other_runtime()).is_some() {
                return Err(Cause::Silent(INCOMPATIBLE).into());
            }
            buffer_copy(user, src, dst).map(drop)
        },
    )
}

/// The side of `src` to read for a copy to `interface`.
fn source(src: Buffer, interface: Interface) -> Result<Endpoint> {
    let host_is_current = src.host() != 0 && !(src.is_dirty(Side::Device) && src.device() != 0);
    let device_is_current = src.device() != 0 && (src.host() == 0 || !src.is_dirty(Side::Host));
    let near = match OwnInterface::of(src.interface()) {
        Some(_) => {
            OwnInterface::of(interface).is_some()
                && state::is_running()
                && !buffer::is_blank(view_of(src))
        }
        None => src.interface().zip(interface).is_some_and(|(a, b)| std::ptr::eq(a, b)),
    };
    if device_is_current && (near || !host_is_current) {
        return Ok(Endpoint { buf: src, interface: src.interface() });
    }
    host_memory(&src).map(|_| Endpoint::host(src))
}

/// Returns whether anything was copied.
fn buffer_copy(user: User, src: Buffer, to: Endpoint) -> Result<bool> {
    let Endpoint { buf: dst, interface } = to;
    let from_layout = layout(src)?;
    let to_layout = layout(dst)?;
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
    let from = source(src, interface)?;
    guard::catch(|| wait_for_background(from, to))?;
    let mut blank = dst.device() == 0;
    match interface.map(|_| dispatch::backend_for(dst, interface)).transpose()? {
        Some(_) if blank => dispatch::allocate(user, dst, interface)?,
        Some(Backend::Ours(_)) => blank = state::is_running() && buffer::is_blank(view_of(dst)),
        Some(Backend::Other(_)) => {}
        None => _ = host_memory(&dst)?,
    }
    // The side that is written becomes the current one, so what the copy leaves out must be there.
    if !from_layout.covers(&to_layout) {
        match interface {
            Some(_) if dst.host() == 0 => {}
            Some(_) => {
                if blank && !dst.is_dirty(Side::Device) {
                    dst.mark_dirty(Side::Host);
                }
                dispatch::to_device(user, dst, interface)?;
            }
            None => dispatch::to_host(user, dst)?,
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
                    && !src.is_dirty(Side::Device) =>
            {
                within_reach(user, Endpoint::host(src), to)
            }
            outcome => outcome,
        }
        .map(|()| true);
    }
    // Halide's back ends handle only a destination that lies inside the source.
    let one_runtime = from.interface.zip(to.interface).is_none_or(|(a, b)| std::ptr::eq(a, b));
    if !(one_runtime && from_layout.covers(&to_layout) && step(user, from, to)?) {
        through_host(user, from, to, &shared)?;
    }
    Ok(true)
}

fn wait_for_background(from: Endpoint, to: Endpoint) -> Result {
    if from.side() == Side::Host {
        copy::before_reading_host(from.buf)?;
    }
    if to.side() == Side::Host {
        copy::before_writing_host(to.buf)?;
    }
    Ok(())
}

/// Between the host and our own device.
fn within_reach(user: User, from: Endpoint, to: Endpoint) -> Result {
    guard::catch(|| {
        let src = from.elements()?;
        let dst = to.elements()?;
        if to.side() == Side::Device && SETTINGS.check {
            audit::record(view_of(to.buf), None);
        }
        copy::elements(|| queue(user), &src, &dst, Pace::Blocking).map(drop)
    })
}

/// One copy that involves one runtime at most. Returns whether that runtime can make it.
fn step(user: User, from: Endpoint, to: Endpoint) -> Result<bool> {
    let Some(other) = to.other_runtime().or(from.other_runtime()) else {
        return within_reach(user, from, to).map(|()| true);
    };
    match dispatch::holding_module(other, || {
        (other.buffer_copy)(user, from.buf.into(), to.interface, to.buf.into())
    }) {
        0 => Ok(true),
        INCOMPATIBLE => Ok(false),
        // Halide's default, for a back end that cannot copy, sends no message.
        code if code == FAILED as c_int => fail!("the other runtime's back end failed to copy"),
        code => Err(Cause::Silent(code).into()),
    }
}

/// Copies the elements of `shared` through dense host memory.
fn through_host(user: User, from: Endpoint, to: Endpoint, shared: &Layout) -> Result {
    let mut bytes = try_vec(shared.size())?;
    let mut dims = Vec::new();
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
        flags: Side::Host.dirty_flag(),
        r#type: from.buf.element_type(),
        dimensions: dims.len() as i32,
        dim: dims.as_mut_ptr(),
        padding: std::ptr::null_mut(),
    };
    // SAFETY: the structure, its dimensions and its memory outlive the two steps.
    let between = Endpoint::host(present(unsafe { Buffer::new(&raw mut raw) })?);
    if !step(user, from, between)? {
        dispatch::to_host(user, from.buf)?;
        within_reach(user, Endpoint::host(from.buf), between)?;
    }
    if !step(user, between, to)? {
        fail!(IncompatibleDeviceInterface => "the destination's runtime takes no copy from the host");
    }
    Ok(())
}
