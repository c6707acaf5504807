//! The two device interfaces, and the back end's entries in them.

use super::backend::{self, present};
use super::imports::*;
use super::{buffer_copy, generic, guard, preferences};
use crate::abi::*;
use crate::error::Result;
use crate::runtime::select;
use std::ffi::c_int;
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Plain,
    Texture,
}

impl Storage {
    const fn texture_if(texture: bool) -> Storage {
        if texture { Storage::Texture } else { Storage::Plain }
    }

    pub fn interface(self) -> Interface {
        Some(&INTERFACES[self as usize])
    }

    /// Which of our interfaces this is, if any.
    pub fn of(interface: Interface) -> Option<Storage> {
        INTERFACES
            .iter()
            .position(|own| interface.is_some_and(|it| std::ptr::eq(own, it)))
            .map(|at| Storage::texture_if(at == 1))
    }
}

static INTERFACES: LazyLock<[halide_device_interface_t; 2]> = LazyLock::new(|| {
    [&PLAIN, &TEXTURE].map(|table| halide_device_interface_t {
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
        r#impl: Some(table),
    })
});

static PLAIN: halide_device_interface_impl_t = table::<false>();
static TEXTURE: halide_device_interface_impl_t = table::<true>();

const fn table<const TEXTURE: bool>() -> halide_device_interface_impl_t {
    // These count references to a JIT module, and this library is never unloaded.
    extern "C-unwind" fn nothing() {}
    halide_device_interface_impl_t {
        use_module: nothing,
        release_module: nothing,
        device_malloc: device_malloc::<TEXTURE>,
        device_free,
        device_sync,
        device_release,
        copy_to_host,
        copy_to_device,
        device_and_host_malloc: device_and_host_malloc::<TEXTURE>,
        device_and_host_free,
        buffer_copy: buffer_copy::backend_entry,
        device_crop,
        device_slice,
        device_release_crop,
        wrap_native: wrap_native::<TEXTURE>,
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
pub extern "C-unwind" fn device_malloc<const TEXTURE: bool>(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_device_malloc", Code::DeviceMallocFailed, buf, |buf| {
        backend::malloc(user, buf, Storage::texture_if(TEXTURE))
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_free(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_device_free", Code::DeviceFreeFailed, buf, |buf| {
        backend::free(user, buf)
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
        backend::copy_to_host(user, buf)
    })
}

#[inline(never)]
pub extern "C-unwind" fn copy_to_device(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_copy_to_device", Code::CopyToDeviceFailed, buf, |buf| {
        backend::copy_to_device(user, buf)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_and_host_malloc<const TEXTURE: bool>(
    user: User,
    buf: Buf,
) -> c_int {
    enter(user, "halide_opencl_device_and_host_malloc", Code::DeviceMallocFailed, buf, |buf| {
        backend::host_malloc(user, buf, Storage::texture_if(TEXTURE), false)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_and_host_free(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_device_and_host_free", Code::DeviceFreeFailed, buf, |buf| {
        backend::host_free(user, buf)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_crop(user: User, src: Buf, dst: Buf) -> c_int {
    enter(user, "halide_opencl_device_crop", Code::DeviceCropFailed, src, |src| {
        backend::crop(src, None, present(dst)?)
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
        backend::crop(src, Some((dimension, position)), present(dst)?)
    })
}

#[inline(never)]
pub extern "C-unwind" fn device_release_crop(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_device_release_crop", Code::DeviceFreeFailed, buf, |buf| {
        backend::release_crop(user, buf)
    })
}

#[inline(never)]
pub extern "C-unwind" fn wrap_native<const TEXTURE: bool>(
    user: User,
    buf: Buf,
    native: u64,
) -> c_int {
    enter(user, "halide_opencl_wrap_cl_mem", Code::DeviceMallocFailed, buf, |buf| {
        backend::wrap(user, buf, native, Storage::texture_if(TEXTURE))
    })
}

#[inline(never)]
pub extern "C-unwind" fn detach_native(user: User, buf: Buf) -> c_int {
    enter(user, "halide_opencl_detach_cl_mem", Code::DeviceDetachNativeFailed, buf, backend::detach)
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
pub fn query(user: User, name: &str, buf: Buf, ask: impl FnOnce(u64) -> Result<u64>) -> u64 {
    let mut answer = 0;
    enter(user, name, Code::GpuDeviceError, buf, |buf| {
        if buf.device() != 0 {
            crate::runtime::process::check_running()?;
            answer = ask(buf.device())?;
        }
        Ok(())
    });
    answer
}
