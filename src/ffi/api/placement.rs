//! Keeping the application's memory imported, and asking whether a buffer is used in place.

use super::entry::{enter, enter_on, leave};
use super::out::out;
use crate::abi::{Buffer, Code, halide_buffer_t};
use crate::error::{fail, failure};
use crate::ffi::common::queue::queue;
use crate::ffi::common::view;
use crate::host_memory::HostMemory;
use crate::plan::copy::layout::MAX_BYTES;
use crate::runtime::buffer::{Placement, Registration, placement};
use crate::runtime::handles::{Handle, Table};
use std::ffi::{c_int, c_void};

/// Memory that has been registered. 0 is none.
pub type halide_ze_memory_t = u64;

static REGISTERED: Table<Registration, 0x5a52> = Table::new();

/// Says that `size` bytes at `start`, such as a decoder's ring of frames, stay valid until
/// halide_ze_unregister_memory. They are then imported once, so that halide_ze_register_host and
/// halide_device_free of buffers inside them make no driver call. It starts no device.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_register_memory(
    user_context: *mut c_void,
    start: *const c_void,
    size: usize,
    memory: *mut halide_ze_memory_t,
) -> c_int {
    enter(user_context, "halide_ze_register_memory", || {
        // SAFETY: null or valid.
        let memory = unsafe { out(memory) }?.write(0);
        if size == 0 {
            return Ok(());
        }
        if start.is_null() || (start as u64).saturating_add(size as u64) > MAX_BYTES {
            fail!("{size} bytes at {start:?} cannot be the program's memory");
        }
        // SAFETY: the application keeps the memory until it has unregistered it.
        let bytes = unsafe { HostMemory::new(start as usize, size as u64) };
        *memory = REGISTERED.insert(Registration::of_memory(bytes))?.0;
        Ok(())
    })
}

/// Ends halide_ze_register_memory. Buffers that are registered inside the memory go on working.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_unregister_memory(
    user_context: *mut c_void,
    memory: halide_ze_memory_t,
) -> c_int {
    if memory == 0 {
        return 0;
    }
    leave(user_context, "halide_ze_unregister_memory", || {
        let unknown = || failure!("{memory:#x} is not memory that is registered");
        REGISTERED.remove(Handle(memory)).map(drop).ok_or_else(unknown)
    })
}

/// How a buffer's pixels get to the device.
#[repr(C)]
#[allow(non_camel_case_types)]
pub enum halide_ze_placement_t {
    /// Its device side is memory of its own.
    HALIDE_ZE_COPIED,
    /// In place as an input. It shares cache lines with other memory, so once a pipeline has written
    /// it, it is copied. Rows that start and end on multiples of 64 bytes avoid that.
    HALIDE_ZE_READ_IN_PLACE,
    /// Its two sides are the same bytes.
    HALIDE_ZE_IN_PLACE,
}

/// The placement, at this moment, of a buffer that has a device side. A buffer stops being in place
/// when another over the same bytes, or a second device, is used.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_get_placement(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    answer: *mut halide_ze_placement_t,
) -> c_int {
    use halide_ze_placement_t::*;
    let call = |buf: Buffer| {
        // SAFETY: null or valid.
        let answer = unsafe { out(answer) }?.write(HALIDE_ZE_COPIED);
        view::check_is_ours(buf)?;
        view::check_holds(buf)?;
        *answer = match placement(&queue(user_context)?, view::view_of(buf), buf.host())? {
            Placement::Copied => HALIDE_ZE_COPIED,
            Placement::ReadInPlace => HALIDE_ZE_READ_IN_PLACE,
            Placement::InPlace => HALIDE_ZE_IN_PLACE,
        };
        Ok(())
    };
    // SAFETY: null or valid.
    unsafe { enter_on(user_context, "halide_ze_get_placement", Code::GpuDeviceError, buf, call) }
}
