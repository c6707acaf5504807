//! Halide's generic device layer: it validates, owns the dirty flags and picks the back end.

use super::backend::{self, present};
use super::buffer_lock::BufferLock;
use super::interface::Storage;
use super::{guard, imports};
use crate::abi::*;
use crate::error::{Cause, Result, fail, failure};
use std::ffi::c_int;

#[derive(Clone, Copy)]
pub enum Backend {
    Ours(Storage),
    /// Another runtime's, which reports its own errors.
    Other(&'static halide_device_interface_impl_t),
}

impl Backend {
    pub fn of(interface: Interface) -> Result<Backend> {
        let ours = Storage::of(interface).map(Backend::Ours);
        let other = || interface?.r#impl.map(Backend::Other);
        ours.or_else(other)
            .ok_or_else(|| failure!(NoDeviceInterface => "there is no device interface"))
    }
}

/// Another runtime's result, as the operation's own code.
fn reported(result: c_int, code: Code) -> Result {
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
    let foreign =
        involved.iter().any(|&interface| interface.is_some() && Storage::of(interface).is_none());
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
        let buf = present(buf)?;
        let _lock = BufferLock::new(buf);
        validate(buf)?;
        call(buf)
    })
}

pub fn validate(buf: Buffer) -> Result {
    match (buf.device(), buf.interface()) {
        (1.., None) => {
            fail!(NoDeviceInterface => "the buffer has a device handle but no device interface")
        }
        (0, Some(_)) => {
            fail!(DeviceInterfaceNoDevice => "the buffer has a device interface but no device handle")
        }
        _ if buf.is(HOST_DIRTY) && buf.is(DEVICE_DIRTY) => {
            fail!(HostAndDeviceDirty => "the buffer is dirty on both the host and the device")
        }
        _ => Ok(()),
    }
}

/// The back end of `wanted`, which must be the buffer's if it has one.
pub fn backend_for(buf: Buffer, wanted: Interface) -> Result<Backend> {
    if let (Some(current), Some(wanted)) = (buf.interface(), wanted)
        && !std::ptr::eq(current, wanted)
    {
        fail!(IncompatibleDeviceInterface => "the buffer belongs to another device interface; switching interfaces needs halide_buffer_copy");
    }
    Backend::of(wanted)
}

pub fn allocate(user: User, buf: Buffer, interface: Interface) -> Result {
    let code = Code::DeviceMallocFailed;
    match backend_for(buf, interface)? {
        Backend::Ours(storage) => {
            guard::catch(|| backend::malloc(user, buf, storage)).map_err(|error| error.coded(code))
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
        Backend::Ours(_) if !buf.is(HOST_DIRTY) => backend::on_device(&buf).map(drop)?,
        Backend::Ours(_) => guard::catch(|| backend::copy_to_device(user, buf))?,
        Backend::Other(_) if !buf.is(HOST_DIRTY) => {}
        Backend::Other(other) => {
            reported((other.copy_to_device)(user, buf.into()), Code::CopyToDeviceFailed)?
        }
    }
    buf.set(HOST_DIRTY, false);
    Ok(())
}

pub fn to_host(user: User, buf: Buffer) -> Result {
    if buf.is(DEVICE_DIRTY) {
        match Backend::of(buf.interface())? {
            Backend::Ours(_) => guard::catch(|| backend::copy_to_host(user, buf))?,
            Backend::Other(other) => {
                reported((other.copy_to_host)(user, buf.into()), Code::CopyToHostFailed)?
            }
        }
        buf.set(DEVICE_DIRTY, false);
    }
    Ok(())
}

/// Ends a buffer's device side, if it has one, through `ours` or the entry that `theirs` picks.
fn end(
    user: User,
    buf: Buffer,
    code: Code,
    ours: impl FnOnce() -> Result,
    theirs: fn(&halide_device_interface_impl_t) -> OnBuffer,
) -> Result {
    match Backend::of(buf.interface()) {
        Ok(Backend::Other(other)) => {
            reported(holding_module(other, || theirs(other)(user, buf.into())), code)
        }
        _ => ours(),
    }
}

// The entries below are never inlined into their exports. If they were, the compiler could merge the
// two, and the interface table would hold an export's address, which the program's weak copy can take.

#[inline(never)]
pub extern "C-unwind" fn device_malloc(user: User, buf: Buf, interface: Interface) -> c_int {
    let code = Code::DeviceMallocFailed;
    enter_on(user, "halide_device_malloc", code, buf, interface, |buf| {
        allocate(user, buf, interface)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_free(user: User, buf: Buf) -> c_int {
    let code = Code::DeviceFreeFailed;
    enter_on(user, "halide_device_free", code, buf, None, |buf| {
        end(user, buf, code, || backend::free(user, buf), |other| other.device_free)?;
        buf.set(DEVICE_DIRTY, false);
        Ok(())
    })
}

fn sync(user: User, buf: Buf, interface: Interface) -> Result {
    match Backend::of(interface)? {
        Backend::Ours(_) => backend::sync(user, buf),
        Backend::Other(other) => reported((other.device_sync)(user, buf), Code::DeviceSyncFailed),
    }
}

#[inline(never)]
pub extern "C-unwind" fn device_sync(user: User, buf: Buf) -> c_int {
    enter(
        user,
        "halide_device_sync",
        Code::DeviceSyncFailed,
        &[buf.and_then(Buffer::interface)],
        || {
            let lock = BufferLock::new(present(buf)?);
            let interface = present(buf).and_then(|buf| validate(buf).map(|()| buf.interface()))?;
            drop(lock);
            sync(user, buf, interface)
        },
    )
}

pub fn device_sync_global(user: User, interface: Interface) -> c_int {
    enter(user, "halide_device_sync_global", Code::DeviceSyncFailed, &[interface], || {
        sync(user, None, interface)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_release(user: User, interface: Interface) {
    let code = Code::GpuDeviceError;
    enter(user, "halide_device_release", code, &[interface], || match Backend::of(interface)? {
        Backend::Ours(_) => backend::release(user),
        Backend::Other(other) => reported((other.device_release)(user), code),
    });
}

#[inline(never)]
pub extern "C-unwind" fn copy_to_host(user: User, buf: Buf) -> c_int {
    enter_on(user, "halide_copy_to_host", Code::CopyToHostFailed, buf, None, |buf| {
        to_host(user, buf)
    })
}

#[inline(never)]
pub extern "C-unwind" fn copy_to_device(user: User, buf: Buf, interface: Interface) -> c_int {
    let code = Code::CopyToDeviceFailed;
    enter_on(user, "halide_copy_to_device", code, buf, interface, |buf| {
        to_device(user, buf, interface)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_and_host_malloc(
    user: User,
    buf: Buf,
    interface: Interface,
) -> c_int {
    let code = Code::DeviceMallocFailed;
    enter_on(user, "halide_device_and_host_malloc", code, buf, interface, |buf| match backend_for(
        buf, interface,
    )? {
        Backend::Ours(storage) => {
            backend::host_malloc(user, buf, storage, imports::generic_layer_is_ours())
        }
        Backend::Other(other) => reported(
            holding_module(other, || (other.device_and_host_malloc)(user, buf.into())),
            code,
        ),
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_and_host_free(user: User, buf: Buf) -> c_int {
    let code = Code::DeviceFreeFailed;
    enter_on(user, "halide_device_and_host_free", code, buf, None, |buf| {
        end(user, buf, code, || backend::host_free(user, buf), |other| other.device_and_host_free)?;
        buf.set(DEVICE_DIRTY, false);
        Ok(())
    })
}

fn crop(user: User, name: &str, src: Buf, slice: Option<(c_int, c_int)>, dst: Buf) -> c_int {
    enter(user, name, Code::DeviceCropFailed, &[src.and_then(Buffer::interface)], || {
        let (src, dst) = (present(src)?, present(dst)?);
        let _lock = BufferLock::new(src);
        if src.device() == 0 {
            return Ok(());
        }
        let Backend::Other(other) = Backend::of(src.interface())? else {
            return backend::crop(src, slice, dst);
        };
        if backend::vacant(dst)?.axes().len() + usize::from(slice.is_some())
            != src.layout()?.axes().len()
        {
            fail!("the destination has the wrong number of dimensions");
        }
        // The crop holds the module until it is released.
        (other.use_module)();
        let result = match slice {
            Some((dimension, position)) => {
                (other.device_slice)(user, src.into(), dimension, position, dst.into())
            }
            None => (other.device_crop)(user, src.into(), dst.into()),
        };
        if result == 0 { Ok(()) } else { Err(Cause::Silent(result).into()) }
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_crop(user: User, src: Buf, dst: Buf) -> c_int {
    crop(user, "halide_device_crop", src, None, dst)
}

#[inline(never)]
pub extern "C-unwind" fn device_slice(
    user: User,
    src: Buf,
    dimension: c_int,
    position: c_int,
    dst: Buf,
) -> c_int {
    crop(user, "halide_device_slice", src, Some((dimension, position)), dst)
}

#[inline(never)]
pub extern "C-unwind" fn device_release_crop(user: User, buf: Buf) -> c_int {
    let code = Code::DeviceFreeFailed;
    enter(user, "halide_device_release_crop", code, &[buf.and_then(Buffer::interface)], || {
        let buf = present(buf)?;
        if buf.device() == 0 {
            return Ok(());
        }
        let Backend::Other(other) = Backend::of(buf.interface())? else {
            return backend::release_crop(user, buf);
        };
        let result = (other.device_release_crop)(user, buf.into());
        buf.set_device(0, None);
        (other.release_module)();
        reported(result, code)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_wrap_native(
    user: User,
    buf: Buf,
    native: u64,
    interface: Interface,
) -> c_int {
    let code = Code::DeviceMallocFailed;
    enter_on(user, "halide_device_wrap_native", code, buf, interface, |buf| {
        match backend_for(buf, interface)? {
            Backend::Ours(storage) => backend::wrap(user, buf, native, storage),
            Backend::Other(other) => {
                buf.set_device(buf.device(), interface);
                let result =
                    holding_module(other, || (other.wrap_native)(user, buf.into(), native));
                if buf.device() == 0 {
                    buf.set_device(0, None);
                }
                reported(result, code)
            }
        }
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_detach_native(user: User, buf: Buf) -> c_int {
    let code = Code::DeviceDetachNativeFailed;
    enter_on(user, "halide_device_detach_native", code, buf, None, |buf| {
        end(user, buf, code, || backend::detach(buf), |other| other.detach_native)
    })
}
