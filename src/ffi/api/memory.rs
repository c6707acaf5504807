//! Buffers over memory that is shared with the application.

use super::entry::enter_on;
use super::out::out;
use crate::abi::{Buffer, Code, User, halide_buffer_t};
use crate::error::{Result, fail, failure};
use crate::ffi::common::buffer_layout::{host_memory, layout, vacant_layout};
use crate::ffi::common::queue::queue;
use crate::ffi::common::{buffer, guard, sharing, view};
use crate::host_memory::HostMemory;
use crate::runtime::buffer::{ViewId, register};
use crate::runtime::lifecycle::interop;
use std::ffi::{c_int, c_void};

/// One plane of a dma-buf, as DRM, VA-API and V4L2 describe it.
#[repr(C)]
pub struct halide_ze_dma_buf_t {
    /// It stays the caller's, who may close it after the import.
    pub fd: c_int,
    /// The bytes from one row to the next.
    pub pitch: u32,
    /// The plane's first byte.
    pub offset: u64,
    /// The DRM format modifier, which must be 0, DRM_FORMAT_MOD_LINEAR.
    pub modifier: u64,
}

/// Like [`enter_on`], for a call that gives a buffer without device memory its handle.
///
/// # Safety
/// `buf` is null or valid.
unsafe fn attach(
    user: User,
    name: &str,
    buf: *mut halide_buffer_t,
    open: impl FnOnce(Buffer) -> Result<ViewId>,
) -> c_int {
    let call = |buf| {
        vacant_layout(buf)?;
        let interface = sharing::interface()?;
        open(buf).map(|handle| buf.set_device(handle.0, interface.table()))
    };
    // SAFETY: the caller vouches for it.
    unsafe { enter_on(user, name, Code::DeviceMallocFailed, buf, call) }
}

/// Makes a device, host or shared pointer of the stream's context the buffer's device memory, with no
/// copy. `pointer` is the minimum element; the flags stay as they are. The library never frees it.
/// halide_device_detach_native ends the wrap, and waits for work that the application cannot see.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_wrap_pointer(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    pointer: *mut c_void,
) -> c_int {
    let open = |buf: Buffer| {
        interop::wrap_pointer(&queue(user_context)?, pointer as usize, &layout(buf)?)?.ok_or_else(|| {
            failure!(
                "{pointer:?} is not this device's memory: it is from another context or device, or from \
                 no zeMemAlloc call; halide_ze_register_host takes ordinary memory"
            )
        })
    };
    // SAFETY: null or valid.
    unsafe { attach(user_context, "halide_ze_wrap_pointer", buf, open) }
}

/// The device address of the buffer's minimum element, valid until the buffer is freed. From now on
/// the buffer stays on its device, and later commands on the stream follow all work on it so far.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_get_pointer(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    pointer: *mut *mut c_void,
) -> c_int {
    let call = |buf: Buffer| {
        // SAFETY: null or valid.
        let pointer = unsafe { out(pointer) }?.write(std::ptr::null_mut());
        view::check_is_ours(buf)?;
        view::check_holds(buf)?;
        *pointer = interop::pointer(&queue(user_context)?, view::view_of(buf))? as *mut c_void;
        Ok(())
    };
    // SAFETY: null or valid.
    unsafe { enter_on(user_context, "halide_ze_get_pointer", Code::GpuDeviceError, buf, call) }
}

/// Gives a buffer with no memory both sides: the same bytes on an integrated GPU, else pinned host
/// memory and device memory. After a pipeline has used it, the host may touch it only once
/// halide_device_sync has returned for it, or halide_copy_to_host for an output.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_frame_malloc(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
) -> c_int {
    let open = |buf: Buffer| {
        if buf.host() != 0 {
            fail!("the buffer has host memory already; halide_ze_register_host shares that");
        }
        let interop::Frame { host, view } =
            interop::allocate_frame(&queue(user_context)?, &layout(buf)?)?;
        // SAFETY: just allocated for this layout.
        unsafe { buf.set_host(host) };
        Ok(view)
    };
    // SAFETY: null or valid.
    unsafe { attach(user_context, "halide_ze_frame_malloc", buf, open) }
}

/// Frees both sides of a frame.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_frame_free(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
) -> c_int {
    // SAFETY: null or valid.
    let buf = unsafe { Buffer::new(buf) };
    guard::enter(user_context, "halide_ze_frame_free", Code::DeviceFreeFailed, || {
        buffer::with_locked(buf, |buf| view::free_both_sides(user_context, buf))
    })
}

/// Like halide_ze_frame_malloc, for the buffer's own host memory, at any address and with any strides.
/// It is used in place where that is safe, and copied elsewhere; halide_ze_get_placement says which.
/// Call halide_device_free before the memory is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_register_host(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
) -> c_int {
    let open = |buf: Buffer| {
        let (memory, layout) = host_memory(&buf)?;
        // SAFETY: the application keeps the memory until it has freed the device side.
        let memory = unsafe { HostMemory::new(memory.address(), memory.size()) };
        register(&queue(user_context)?, memory, &layout)
    };
    // SAFETY: null or valid.
    unsafe { attach(user_context, "halide_ze_register_host", buf, open) }
}

/// Makes a plane of a linear dma-buf the device memory of a buffer with no memory, and sets the
/// stride of its dimension 1 from the pitch. halide_device_free ends the import.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_import_dma_buf(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    plane: *const halide_ze_dma_buf_t,
) -> c_int {
    let open = |buf: Buffer| {
        // SAFETY: null or valid.
        let plane = unsafe { plane.as_ref() }.ok_or_else(|| failure!("the plane is null"))?;
        let &halide_ze_dma_buf_t { fd, pitch, offset, modifier } = plane;
        let pitch = u64::from(pitch);
        let given = layout(buf)?;
        let element = given.element;
        if modifier != 0 {
            fail!(
                "the format modifier {modifier:#x} means a tiled, compressed or unknown layout, and Halide's \
                 kernels address memory by strides; ask the producer for DRM_FORMAT_MOD_LINEAR"
            );
        }
        let (0, Some(rows)) = (buf.host(), given.axes().get(1)) else {
            fail!("the buffer must have no host memory, and its rows in dimension 1");
        };
        let Some(stride) = i32::try_from(pitch / element)
            .ok()
            .filter(|_| pitch % element == 0 && offset % element == 0)
        else {
            fail!(
                "the pitch {pitch} and the offset {offset} must be multiples of the element size, {element}"
            );
        };
        let row = given.axes()[0].extent * given.axes()[0].stride.abs();
        if rows.extent > 1 && (pitch as i64) < row {
            fail!("the pitch {pitch} is less than a row of {row} bytes");
        }
        buf.set_stride(1, stride);
        let imported = layout(buf).and_then(|pitched| {
            interop::import_dma_buf(&queue(user_context)?, fd, offset, &pitched)
        });
        imported.inspect_err(|_| buf.set_stride(1, (rows.stride / element as i64) as i32))
    };
    // SAFETY: null or valid.
    unsafe { attach(user_context, "halide_ze_import_dma_buf", buf, open) }
}
