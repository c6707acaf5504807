//! The two device interfaces, and the back end's entries in them.

use super::backend::{self, FreedBy, Part};
use super::{buffer_copy, generic};
use crate::abi::{
    Buf, Buffer, Code, User, halide_device_interface_impl_t, halide_device_interface_t,
};
use crate::error::Result;
use crate::ffi::common::buffer::present;
use crate::ffi::common::imports::*;
use crate::ffi::common::interface::{OwnInterface, Storage, Tables};
use crate::ffi::common::{guard, preferences, view};
use crate::plan::copy::route::Direction;
use crate::runtime::buffer::ViewId;
use crate::runtime::lifecycle::select;
use crate::runtime::state;
use std::ffi::c_int;

/// A kind of storage as a type, so that each of the two tables gets entries of its own.
pub trait StorageKind {
    const STORAGE: Storage;
}

pub enum Plain {}
pub enum Texture {}

impl StorageKind for Plain {
    const STORAGE: Storage = Storage::Plain;
}

impl StorageKind for Texture {
    const STORAGE: Storage = Storage::Texture;
}

pub fn interface<K: StorageKind>() -> OwnInterface {
    static PLAIN: halide_device_interface_impl_t = backend_table::<Plain>();
    static TEXTURE: halide_device_interface_impl_t = backend_table::<Texture>();
    OwnInterface::new(K::STORAGE, || Tables {
        plain: generic_table(&PLAIN),
        texture: generic_table(&TEXTURE),
    })
}

/// Its entries are those of the generic layer that the program has brought, or else ours.
fn generic_table(backend: &'static halide_device_interface_impl_t) -> halide_device_interface_t {
    halide_device_interface_t {
        device_malloc: program_halide_device_malloc.unwrap_or(generic::device_malloc),
        device_free: program_halide_device_free.unwrap_or(generic::device_free),
        device_sync: program_halide_device_sync.unwrap_or(generic::device_sync),
        device_release: program_halide_device_release.unwrap_or(generic::device_release),
        copy_to_host: program_halide_copy_to_host.unwrap_or(generic::copy_to_host),
        copy_to_device: program_halide_copy_to_device.unwrap_or(generic::copy_to_device),
        device_and_host_malloc: program_halide_device_and_host_malloc
            .unwrap_or(generic::device_and_host_malloc),
        device_and_host_free: program_halide_device_and_host_free
            .unwrap_or(generic::device_and_host_free),
        buffer_copy: program_halide_buffer_copy.unwrap_or(buffer_copy::generic_entry),
        device_crop: program_halide_device_crop.unwrap_or(generic::device_crop),
        device_slice: program_halide_device_slice.unwrap_or(generic::device_slice),
        device_release_crop: program_halide_device_release_crop
            .unwrap_or(generic::device_release_crop),
        wrap_native: program_halide_device_wrap_native.unwrap_or(generic::device_wrap_native),
        detach_native: program_halide_device_detach_native.unwrap_or(generic::device_detach_native),
        compute_capability,
        r#impl: Some(backend),
    }
}

const fn backend_table<K: StorageKind>() -> halide_device_interface_impl_t {
    // These count references to a JIT module, and this library is never unloaded.
    extern "C-unwind" fn nothing() {}
    halide_device_interface_impl_t {
        use_module: nothing,
        release_module: nothing,
        device_malloc: device_malloc::<K>,
        device_free,
        device_sync,
        device_release,
        copy_to_host,
        copy_to_device,
        device_and_host_malloc: device_and_host_malloc::<K>,
        device_and_host_free,
        buffer_copy: buffer_copy::backend_entry,
        device_crop,
        device_slice,
        device_release_crop,
        wrap_native: wrap_native::<K>,
        detach_native,
    }
}

fn enter(
    user: User,
    name: &str,
    code: Code,
    buf: Buf,
    call: impl FnOnce(Buffer) -> Result,
) -> c_int {
    guard::enter(user, name, code, || call(present(buf)?))
}

// Never inlined, for the reason given in `generic`.

#[inline(never)]
pub extern "C-unwind" fn device_malloc<K: StorageKind>(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_device_malloc", Code::DeviceMallocFailed, buf, |buf| {
        view::allocate(user, buf, interface::<K>())
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_free(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_device_free", Code::DeviceFreeFailed, buf, |buf| {
        view::free(user, buf)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_sync(user: User, buf: Buf) -> c_int {
    guard::enter(user, "halide_opencl_device_sync", Code::DeviceSyncFailed, || {
        backend::sync(user, buf)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_release(user: User) -> c_int {
    guard::enter(user, "halide_opencl_device_release", Code::GpuDeviceError, || {
        backend::release(user)
    })
}

#[inline(never)]
pub extern "C-unwind" fn copy_to_host(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_copy_to_host", Code::CopyToHostFailed, buf, |buf| {
        backend::copy(user, buf, Direction::Download)
    })
}

#[inline(never)]
pub extern "C-unwind" fn copy_to_device(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_copy_to_device", Code::CopyToDeviceFailed, buf, |buf| {
        backend::copy(user, buf, Direction::Upload)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_and_host_malloc<K: StorageKind>(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_device_and_host_malloc", Code::DeviceMallocFailed, buf, |buf| {
        backend::allocate_both_sides(user, buf, interface::<K>(), FreedBy::EitherRuntime)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_and_host_free(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_device_and_host_free", Code::DeviceFreeFailed, buf, |buf| {
        view::free_both_sides(user, buf)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_crop(user: User, src: Buf, dst: Buf) -> c_int {
    enter(user, "halide_opencl_device_crop", Code::DeviceCropFailed, src, |src| {
        backend::share(src, Part::Crop, present(dst)?)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_slice(
    user: User,
    src: Buf,
    dimension: c_int,
    position: c_int,
    dst: Buf,
) -> c_int {
    enter(user, "halide_opencl_device_slice", Code::DeviceCropFailed, src, |src| {
        backend::share(src, Part::Slice { dimension, position }, present(dst)?)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_release_crop(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_device_release_crop", Code::DeviceFreeFailed, buf, |buf| {
        backend::release_crop(user, buf)
    })
}

#[inline(never)]
pub extern "C-unwind" fn wrap_native<K: StorageKind>(user: User, buf: Buf, native: u64) -> c_int {
    enter(user, "halide_opencl_wrap_cl_mem", Code::DeviceMallocFailed, buf, |buf| {
        backend::wrap(user, buf, native, interface::<K>())
    })
}

#[inline(never)]
pub extern "C-unwind" fn detach_native(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_detach_cl_mem", Code::DeviceDetachNativeFailed, buf, view::detach)
}

/// OpenCL C 1.2, which is what the compiler takes by default, or 0.0 when there is no device.
#[inline(never)]
pub extern "C-unwind" fn compute_capability(
    user: User,
    major: Option<&mut c_int>,
    minor: Option<&mut c_int>,
) -> c_int {
    let chosen = guard::catch(|| select::choose(&preferences::preferences(user)?));
    if let (Some(major), Some(minor)) = (major, minor) {
        (*major, *minor) = if chosen.is_ok() { (1, 2) } else { (0, 0) };
    }
    0
}

/// A number about one of our buffers, or 0 for a buffer without device memory and after an error.
pub fn query(user: User, name: &str, buf: Buf, ask: impl FnOnce(ViewId) -> Result<u64>) -> u64 {
    let mut answer = 0;
    enter(user, name, Code::GpuDeviceError, buf, |buf| {
        if buf.device() != 0 {
            state::check_running()?;
            answer = ask(view::view_of(buf))?;
        }
        Ok(())
    });
    answer
}
