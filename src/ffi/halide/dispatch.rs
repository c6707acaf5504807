//! Sends a buffer to its back end, which is ours or another runtime's, and keeps its dirty flags.

use super::backend;
use crate::abi::{Buf, Buffer, Code, Interface, Side, User, halide_device_interface_impl_t};
use crate::error::{Cause, Result, fail, failure};
use crate::ffi::common::interface::{OwnInterface, is_foreign};
use crate::ffi::common::{buffer, copy, guard, view};
use crate::plan::copy::route::Direction;
use std::ffi::c_int;

#[derive(Clone, Copy)]
pub enum Backend {
    Ours(OwnInterface),
    /// Another runtime's, which reports its own errors.
    Other(&'static halide_device_interface_impl_t),
}

impl Backend {
    pub fn of(interface: Interface) -> Result<Backend> {
        let ours = OwnInterface::of(interface).map(Backend::Ours);
        let other = || interface?.r#impl.map(Backend::Other);
        ours.or_else(other)
            .ok_or_else(|| failure!(NoDeviceInterface => "there is no device interface"))
    }
}

/// The back end behind an interface that is not ours.
pub fn other_runtime(interface: Interface) -> Option<&'static halide_device_interface_impl_t> {
    if is_foreign(interface) { interface?.r#impl } else { None }
}

/// Another runtime's result, as the operation's own code.
pub fn reported(result: c_int, code: Code) -> Result {
    if result == 0 { Ok(()) } else { Err(Cause::Silent(code as i32).into()) }
}

/// Calls another runtime's back end while its module is held, as Halide does.
pub fn holding_module<T>(other: &halide_device_interface_impl_t, call: impl FnOnce() -> T) -> T {
    (other.use_module)();
    let outcome = call();
    (other.release_module)();
    outcome
}

/// Like [`guard::enter`]. Another runtime calls `halide_error` from inside, and an exception from the
/// handler must not meet the panic guard, so then only the calls into our own core are guarded.
pub fn enter(
    user: User,
    name: &str,
    code: Code,
    involved: &[Interface],
    call: impl FnOnce() -> Result,
) -> c_int {
    let foreign = involved.iter().copied().any(is_foreign);
    guard::conclude(user, name, code, if foreign { call() } else { guard::catch(call) })
}

/// Runs `call` on a buffer that is locked and consistent.
pub fn enter_on(
    user: User,
    name: &str,
    code: Code,
    buf: Buf,
    with: Interface,
    call: impl FnOnce(Buffer) -> Result,
) -> c_int {
    enter(user, name, code, &[buf.and_then(Buffer::interface), with], || {
        buffer::with_locked(buf, call)
    })
}

/// The back end of `wanted`, which must be the buffer's if it has one.
#[inline]
pub fn backend_for(buf: Buffer, wanted: Interface) -> Result<Backend> {
    if let (Some(current), Some(wanted)) = (buf.interface(), wanted)
        && !std::ptr::eq(current, wanted)
    {
        fail!(IncompatibleDeviceInterface => "the buffer belongs to another device interface; switching interfaces needs halide_buffer_copy");
    }
    Backend::of(wanted)
}

#[inline]
pub fn allocate(user: User, buf: Buffer, interface: Interface) -> Result {
    let code = Code::DeviceMallocFailed;
    match backend_for(buf, interface)? {
        Backend::Ours(own) => {
            guard::catch(|| view::allocate(user, buf, own)).map_err(|error| error.coded(code))
        }
        Backend::Other(other) => {
            reported(holding_module(other, || (other.device_malloc)(user, buf.into())), code)
        }
    }
}

pub fn to_device(user: User, buf: Buffer, interface: Interface) -> Result {
    let interface = interface.or(buf.interface());
    let backend = backend_for(buf, interface)?;
    if buf.device() == 0 {
        allocate(user, buf, interface)?;
    }
    match backend {
        // This is the last look at the buffer's shape before a kernel indexes it.
        Backend::Ours(_) if !buf.is_dirty(Side::Host) => view::check_holds(buf)?,
        Backend::Ours(_) => guard::catch(|| backend::copy(user, buf, Direction::Upload))?,
        Backend::Other(_) if !buf.is_dirty(Side::Host) => {}
        Backend::Other(other) => {
            reported((other.copy_to_device)(user, buf.into()), Code::CopyToDeviceFailed)?
        }
    }
    buf.mark_clean(Side::Host);
    Ok(())
}

pub fn to_host(user: User, buf: Buffer) -> Result {
    if !buf.is_dirty(Side::Device) {
        // A download in the background has cleared the flag when it began.
        return guard::catch(|| copy::before_reading_host(buf));
    }
    match Backend::of(buf.interface())? {
        Backend::Ours(_) => guard::catch(|| backend::copy(user, buf, Direction::Download))?,
        Backend::Other(other) => {
            reported((other.copy_to_host)(user, buf.into()), Code::CopyToHostFailed)?
        }
    }
    buf.mark_clean(Side::Device);
    Ok(())
}
