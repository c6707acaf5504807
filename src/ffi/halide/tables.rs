//! The two device interfaces, and the back end's entries in them.

use super::backend::{self, FreedBy, Part};
use super::export::export;
use super::{buffer_copy, generic};
use crate::abi::{Buf, Code, User, halide_device_interface_impl_t, halide_device_interface_t};
use crate::error::Result;
use crate::ffi::common::buffer::present;
use crate::ffi::common::imports::*;
use crate::ffi::common::interface::Storage::{Plain, Texture};
use crate::ffi::common::interface::{OwnInterface, Storage, Tables};
use crate::ffi::common::{guard, preferences, view};
use crate::plan::copy::route::Direction;
use crate::runtime::buffer::ViewId;
use crate::runtime::lifecycle::select;
use crate::runtime::state;
use std::ffi::c_int;

pub fn interface(storage: Storage) -> OwnInterface {
    static TEXTURE: halide_device_interface_impl_t = halide_device_interface_impl_t {
        device_malloc: halide_opencl_image_device_malloc,
        device_and_host_malloc: halide_opencl_image_device_and_host_malloc,
        wrap_native: halide_opencl_image_wrap_cl_mem,
        ..PLAIN
    };
    OwnInterface::new(storage, || Tables {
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

/// It stands for the calls that count references to a JIT module. This library is never unloaded.
extern "C-unwind" fn nothing() {}

const PLAIN: halide_device_interface_impl_t = halide_device_interface_impl_t {
    use_module: nothing,
    release_module: nothing,
    device_malloc: halide_opencl_device_malloc,
    device_free: halide_opencl_device_free,
    device_sync: halide_opencl_device_sync,
    device_release: halide_opencl_device_release,
    copy_to_host: halide_opencl_copy_to_host,
    copy_to_device: halide_opencl_copy_to_device,
    device_and_host_malloc: halide_opencl_device_and_host_malloc,
    device_and_host_free: halide_opencl_device_and_host_free,
    buffer_copy: buffer_copy::backend_entry,
    device_crop: halide_opencl_device_crop,
    device_slice: halide_opencl_device_slice,
    device_release_crop: halide_opencl_device_release_crop,
    wrap_native: halide_opencl_wrap_cl_mem,
    detach_native: halide_opencl_detach_cl_mem,
};

/// Each entry is `names(user, arguments) else failure code => work;`. It becomes a private function for
/// the tables, and an export for each name. The two stay apart for the reason given in `generic`.
macro_rules! entries {
    ($(
        $name:ident $(| $alias:ident)? ($user:ident $(, $argument:ident: $type:ty)*)
        else $code:ident => $work:expr;
    )*) => {$(
        #[inline(never)]
        extern "C-unwind" fn $name($user: User $(, $argument: $type)*) -> c_int {
            guard::enter($user, stringify!($name), Code::$code, || $work)
        }

        export!($name $(| $alias)? = ($user: User $(, $argument: $type)*) -> c_int {
            $name($user $(, $argument)*)
        });
    )*};
}

entries! {
    halide_opencl_device_malloc(user, buf: Buf)
        else DeviceMallocFailed => view::allocate(user, present(buf)?, interface(Plain));
    halide_opencl_image_device_malloc(user, buf: Buf)
        else DeviceMallocFailed => view::allocate(user, present(buf)?, interface(Texture));
    halide_opencl_device_free(user, buf: Buf)
        else DeviceFreeFailed => view::free(user, present(buf)?);
    halide_opencl_device_sync(user, buf: Buf)
        else DeviceSyncFailed => backend::sync(user, buf);
    halide_opencl_device_release(user)
        else GpuDeviceError => backend::release(user);
    halide_opencl_copy_to_host | halide_opencl_image_copy_to_host(user, buf: Buf)
        else CopyToHostFailed => backend::copy(user, present(buf)?, Direction::Download);
    halide_opencl_copy_to_device | halide_opencl_image_copy_to_device(user, buf: Buf)
        else CopyToDeviceFailed => backend::copy(user, present(buf)?, Direction::Upload);
    halide_opencl_device_and_host_malloc(user, buf: Buf)
        else DeviceMallocFailed => allocate_both_sides(user, buf, Plain);
    halide_opencl_image_device_and_host_malloc(user, buf: Buf)
        else DeviceMallocFailed => allocate_both_sides(user, buf, Texture);
    halide_opencl_device_and_host_free | halide_opencl_image_device_and_host_free(user, buf: Buf)
        else DeviceFreeFailed => view::free_both_sides(user, present(buf)?);
    halide_opencl_device_crop | halide_opencl_image_device_crop(user, src: Buf, dst: Buf)
        else DeviceCropFailed => backend::share(present(src)?, Part::Crop, present(dst)?);
    halide_opencl_device_slice | halide_opencl_image_device_slice
        (user, src: Buf, dimension: c_int, position: c_int, dst: Buf)
        else DeviceCropFailed =>
            backend::share(present(src)?, Part::Slice { dimension, position }, present(dst)?);
    halide_opencl_device_release_crop | halide_opencl_image_device_release_crop(user, buf: Buf)
        else DeviceFreeFailed => backend::release_crop(user, present(buf)?);
    halide_opencl_wrap_cl_mem(user, buf: Buf, native: u64)
        else DeviceMallocFailed => backend::wrap(user, present(buf)?, native, interface(Plain));
    halide_opencl_image_wrap_cl_mem(user, buf: Buf, native: u64)
        else DeviceMallocFailed => backend::wrap(user, present(buf)?, native, interface(Texture));
    halide_opencl_detach_cl_mem(user, buf: Buf)
        else DeviceDetachNativeFailed => view::detach(present(buf)?);
}

fn allocate_both_sides(user: User, buf: Buf, storage: Storage) -> Result {
    backend::allocate_both_sides(user, present(buf)?, interface(storage), FreedBy::EitherRuntime)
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
    guard::enter(user, name, Code::GpuDeviceError, || {
        let buf = present(buf)?;
        if buf.device() != 0 {
            state::check_running()?;
            answer = ask(view::view_of(buf))?;
        }
        Ok(())
    });
    answer
}
