//! The entries of Halide's generic device layer.

use super::backend::{self, FreedBy, Part};
use super::dispatch::{
    Backend, allocate, backend_for, enter, enter_on, holding_module, other_runtime, reported,
    to_device, to_host,
};
use crate::abi::{
    Buf, Buffer, Code, Interface, OnBuffer, Side, User, halide_device_interface_impl_t,
};
use crate::error::{Cause, Result, fail};
use crate::ffi::common::buffer::{self, present};
use crate::ffi::common::buffer_layout::{layout, vacant_layout};
use crate::ffi::common::buffer_lock::BufferLock;
use crate::ffi::common::interface::OwnInterface;
use crate::ffi::common::{guard, imports, view};
use std::ffi::c_int;

/// Ends a buffer's device side, if it has one, through `ours` or the entry that `theirs` picks.
fn end(
    user: User,
    buf: Buffer,
    code: Code,
    ours: impl FnOnce() -> Result,
    theirs: fn(&halide_device_interface_impl_t) -> OnBuffer,
) -> Result {
    match other_runtime(buf.interface()) {
        Some(other) => reported(holding_module(other, || theirs(other)(user, buf.into())), code),
        None => ours(),
    }
}

/// Whether the buffer is on our device as `wanted`, and has nothing newer on the host. Generated code
/// asks for that before every kernel, and then only the shape is left to check, which needs no lock.
fn is_ready(buf: Buffer, wanted: Interface) -> bool {
    buf.device() != 0
        && !buf.is_dirty(Side::Host)
        && OwnInterface::of(wanted).is_some_and(|own| own.is(buf.interface()))
}

/// Generated code frees each of its buffers a second time as it returns.
fn has_no_device_side(buf: Buffer) -> bool {
    buf.device() == 0 && buf.interface().is_none() && !buf.is_dirty(Side::Device)
}

// The entries below are never inlined into their exports. If they were, the compiler could merge the
// two, and the interface table would hold an export's address, which the program's weak copy can take.

#[inline(never)]
pub extern "C-unwind" fn device_malloc(user: User, buf: Buf, interface: Interface) -> c_int {
    let code = Code::DeviceMallocFailed;
    let name = "halide_device_malloc";
    match buf {
        Some(buf) if is_ready(buf, interface) => {
            guard::enter(user, name, code, || view::check_holds(buf))
        }
        _ => enter_on(user, name, code, buf, interface, |buf| allocate(user, buf, interface)),
    }
}

#[inline(never)]
pub extern "C-unwind" fn device_free(user: User, buf: Buf) -> c_int {
    if buf.is_some_and(has_no_device_side) {
        return 0;
    }
    let code = Code::DeviceFreeFailed;
    enter_on(user, "halide_device_free", code, buf, None, |buf| {
        end(user, buf, code, || view::free(user, buf), |other| other.device_free)?;
        buf.mark_clean(Side::Device);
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
    let involved = [buf.and_then(Buffer::interface)];
    enter(user, "halide_device_sync", Code::DeviceSyncFailed, &involved, || {
        // The wait comes after the buffer's lock is released.
        let interface = buffer::with_locked(buf, |buf| Ok(buf.interface()))?;
        sync(user, buf, interface)
    })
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
    let name = "halide_copy_to_device";
    match buf {
        Some(buf) if is_ready(buf, interface) => {
            guard::enter(user, name, code, || view::check_holds(buf))
        }
        _ => enter_on(user, name, code, buf, interface, |buf| to_device(user, buf, interface)),
    }
}

#[inline(never)]
pub extern "C-unwind" fn device_and_host_malloc(
    user: User,
    buf: Buf,
    interface: Interface,
) -> c_int {
    let code = Code::DeviceMallocFailed;
    let call = |buf| match backend_for(buf, interface)? {
        Backend::Ours(own) => {
            let ours = imports::generic_layer_is_ours();
            let freed_by = if ours { FreedBy::ThisLibrary } else { FreedBy::EitherRuntime };
            backend::allocate_both_sides(user, buf, own, freed_by)
        }
        Backend::Other(other) => {
            let result = holding_module(other, || (other.device_and_host_malloc)(user, buf.into()));
            reported(result, code)
        }
    };
    enter_on(user, "halide_device_and_host_malloc", code, buf, interface, call)
}

#[inline(never)]
pub extern "C-unwind" fn device_and_host_free(user: User, buf: Buf) -> c_int {
    let code = Code::DeviceFreeFailed;
    enter_on(user, "halide_device_and_host_free", code, buf, None, |buf| {
        end(
            user,
            buf,
            code,
            || view::free_both_sides(user, buf),
            |other| other.device_and_host_free,
        )?;
        buf.mark_clean(Side::Device);
        Ok(())
    })
}

fn share(user: User, name: &str, src: Buf, part: Part, dst: Buf) -> c_int {
    enter(user, name, Code::DeviceCropFailed, &[src.and_then(Buffer::interface)], || {
        let src = present(src)?;
        let dst = present(dst)?;
        let _lock = BufferLock::new(src);
        if src.device() == 0 {
            return Ok(());
        }
        let Backend::Other(other) = Backend::of(src.interface())? else {
            return backend::share(src, part, dst);
        };
        let sliced = usize::from(matches!(part, Part::Slice { .. }));
        if vacant_layout(dst)?.axes().len() + sliced != layout(src)?.axes().len() {
            fail!("the destination has the wrong number of dimensions");
        }
        // The crop holds the module until it is released.
        (other.use_module)();
        let result = match part {
            Part::Slice { dimension, position } => {
                (other.device_slice)(user, src.into(), dimension, position, dst.into())
            }
            Part::Crop => (other.device_crop)(user, src.into(), dst.into()),
        };
        if result == 0 { Ok(()) } else { Err(Cause::Silent(result).into()) }
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_crop(user: User, src: Buf, dst: Buf) -> c_int {
    share(user, "halide_device_crop", src, Part::Crop, dst)
}

#[inline(never)]
pub extern "C-unwind" fn device_slice(
    user: User,
    src: Buf,
    dimension: c_int,
    position: c_int,
    dst: Buf,
) -> c_int {
    share(user, "halide_device_slice", src, Part::Slice { dimension, position }, dst)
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
            Backend::Ours(own) => backend::wrap(user, buf, native, own),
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
        end(user, buf, code, || view::detach(buf), |other| other.detach_native)
    })
}
