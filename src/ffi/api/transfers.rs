//! Transfers in the background.

use super::entry::enter_on;
use super::out::out;
use crate::abi::{Buffer, Code, Side, User, halide_buffer_t};
use crate::error::{Result, failure};
use crate::ffi::common::background::BackgroundTransfer;
use crate::ffi::common::buffer_lock::BufferLock;
use crate::ffi::common::interface::{OwnInterface, is_foreign};
use crate::ffi::common::view;
use crate::ffi::common::{copy, guard, sharing};
use crate::plan::copy::route::Direction;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::state;
use crate::runtime::transfer::Pace;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

/// An upload or a download in the background. 0 is no transfer.
pub type halide_ze_transfer_t = u64;

/// A transfer that has yet to be waited for.
#[derive(Clone)]
struct Started {
    transfer: Arc<BackgroundTransfer>,
    /// Of the application's `halide_buffer_t`.
    address: usize,
}

/// None for a buffer that had nothing to transfer.
static TRANSFERS: Table<Option<Started>, 0x5a54> = Table::new();

fn start(user: User, buf: Buffer, direction: Direction) -> Result<Option<Started>> {
    let source = match direction {
        Direction::Upload => Side::Host,
        Direction::Download => Side::Device,
    };
    let is_needed = buf.is_dirty(source);
    if is_foreign(buf.interface()) && !is_needed {
        return Ok(None);
    }
    view::check_is_ours(buf)?;
    if direction == Direction::Upload {
        let own = OwnInterface::of(buf.interface()).map_or_else(sharing::interface, Ok)?;
        view::allocate(user, buf, own).map_err(|error| error.coded(Code::DeviceMallocFailed))?;
    }
    if !is_needed {
        return Ok(None);
    }
    // Once nothing is recorded any more, the transfer ends here.
    let pace = if state::is_running() { Pace::Background } else { Pace::Blocking };
    let pending = copy::between_sides(user, buf, direction, pace)?;
    let transfer = (pace == Pace::Background)
        .then(|| BackgroundTransfer::register(buf, direction, pending))
        .flatten();
    // A download leaves the flag set, so that `Buffer::copy_to_host` calls the library and waits.
    if direction == Direction::Upload || transfer.is_none() {
        buf.mark_clean(source);
    }
    Ok(transfer.map(|transfer| Started { transfer, address: buf.address() }))
}

fn finish(started: Option<Started>) -> Result {
    let Some(Started { transfer, address }) = started else { return Ok(()) };
    transfer.wait()?;
    if transfer.direction == Direction::Download && transfer.is_current() {
        // SAFETY: the application keeps the structure where it is until this wait, unless it frees
        // the device side, which it has not.
        let Some(buf) = (unsafe { Buffer::new(address as *mut halide_buffer_t) }) else {
            return Ok(());
        };
        let _lock = BufferLock::new(buf);
        if transfer.is_of(buf) {
            buf.mark_clean(Side::Device);
        }
    }
    Ok(())
}

/// # Safety
/// Both pointers are null or valid.
unsafe fn start_with_handle(
    user: User,
    buf: *mut halide_buffer_t,
    direction: Direction,
    handle: *mut halide_ze_transfer_t,
) -> c_int {
    let (name, code) = match direction {
        Direction::Upload => ("halide_ze_copy_to_device_async", Code::CopyToDeviceFailed),
        Direction::Download => ("halide_ze_copy_to_host_async", Code::CopyToHostFailed),
    };
    let call = |buf| {
        // SAFETY: the caller vouches for it.
        let handle = unsafe { out(handle) }?.write(0);
        let transfer = start(user, buf, direction)?;
        *handle =
            TRANSFERS.insert(transfer.clone()).or_else(|full| finish(transfer).and(Err(full)))?.0;
        Ok(())
    };
    // SAFETY: the caller vouches for it.
    unsafe { enter_on(user, name, code, buf, call) }
}

/// halide_copy_to_device beside the stream's kernels. Pipelines that use the buffer wait for it on
/// the device. Leave the host memory alone, and alive, until halide_ze_transfer_wait or
/// halide_device_free has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_copy_to_device_async(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    transfer: *mut halide_ze_transfer_t,
) -> c_int {
    // SAFETY: both are null or valid.
    unsafe { start_with_handle(user_context, buf, Direction::Upload, transfer) }
}

/// halide_copy_to_host beside the stream's kernels. The buffer stays device-dirty until
/// halide_ze_transfer_wait, so an earlier copy_to_host waits for the pixels. Keep the structure at its
/// address, and its host memory alive, until that wait or halide_device_free has returned. A layout
/// that no region copy can express is downloaded before this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_copy_to_host_async(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    transfer: *mut halide_ze_transfer_t,
) -> c_int {
    // SAFETY: both are null or valid.
    unsafe { start_with_handle(user_context, buf, Direction::Download, transfer) }
}

/// Waits for a transfer and ends its handle. Call it once for each, from any thread.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_transfer_wait(
    user_context: *mut c_void,
    transfer: halide_ze_transfer_t,
) -> c_int {
    guard::enter(user_context, "halide_ze_transfer_wait", Code::DeviceSyncFailed, || {
        if transfer == 0 {
            return Ok(());
        }
        state::check_not_forked()?;
        let unknown = || failure!("{transfer:#x} is no transfer, or has been waited for");
        finish(TRANSFERS.remove(Handle(transfer)).ok_or_else(unknown)?)
    })
}
