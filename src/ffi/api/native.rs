//! Level Zero's contexts, lists and events, shared with the application.

use super::entry::enter;
use super::out::out;
use super::streams::halide_ze_stream_t;
use crate::abi::{Buffer, halide_buffer_t};
use crate::error::{Result, failure};
use crate::ffi::common::queue::queue;
use crate::ffi::common::{pools, view};
use crate::runtime::buffer::ViewId;
use crate::runtime::lifecycle::{interop, streams};
use crate::runtime::submit::SharedList;
use crate::ze::ListOrder;
use std::ffi::{c_int, c_void};
use ze_sys::Handle;

/// Level Zero handles, as `void *` so that this header needs none of Level Zero's.
#[repr(C)]
pub struct halide_ze_native_t {
    /// A ze_driver_handle_t. halide_ze_stream_adopt ignores it.
    pub driver: *mut c_void,
    /// A ze_device_handle_t.
    pub device: *mut c_void,
    /// A ze_context_handle_t.
    pub context: *mut c_void,
    /// An immediate ze_command_list_handle_t that can run kernels. Never a ze_command_queue_handle_t,
    /// which SYCL gives for some queues: a driver before API 1.9 cannot be asked which it is, and
    /// crashes. With a command queue, leave this null and order the work with events.
    pub list: *mut c_void,
    /// The list runs its commands in order. If not, the library puts barriers round its own.
    pub in_order: bool,
}

/// Creates a stream in the application's context, on its list unless that is null. The library never
/// destroys either. Append to the list only while no call on the stream is in progress.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_stream_adopt(
    user_context: *mut c_void,
    native: *const halide_ze_native_t,
    stream: *mut halide_ze_stream_t,
) -> c_int {
    enter(user_context, "halide_ze_stream_adopt", || {
        // SAFETY: null or valid.
        let stream = unsafe { out(stream) }?.write(0);
        // SAFETY: null or valid.
        let native = unsafe { native.as_ref() }.ok_or_else(|| failure!("the handles are null"))?;
        let [device, context, list] =
            [native.device, native.context, native.list].map(|raw| Handle(raw as usize));
        pools::register_own();
        let order = if native.in_order { ListOrder::InOrder } else { ListOrder::Unordered };
        let list = (list != Handle::NULL).then_some(SharedList { handle: list, order });
        *stream = streams::adopt(device, context, list)?.0;
        Ok(())
    })
}

/// The handles behind the stream that the `user_context` is bound to, or else behind the calling
/// thread's. They last until that stream is destroyed, or else until halide_device_release.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_get_native(
    user_context: *mut c_void,
    native: *mut halide_ze_native_t,
) -> c_int {
    enter(user_context, "halide_ze_get_native", || {
        // SAFETY: null or valid.
        let native = unsafe { out(native) }?;
        let queue = queue(user_context)?;
        let gpu = queue.device.gpu();
        let shared = streams::share(&queue)?;
        let in_order = shared.order == ListOrder::InOrder;
        let [driver, device, context, list] =
            [gpu.driver.handle, gpu.handle, queue.device.context().handle, shared.handle]
                .map(|handle| handle.0 as *mut c_void);
        native.write(halide_ze_native_t { driver, device, context, list, in_order });
        Ok(())
    })
}

fn checked_view(buf: Option<Buffer>) -> Result<Option<ViewId>> {
    let Some(buf) = buf else { return Ok(None) };
    view::check_is_ours(buf)?;
    view::check_holds(buf)?;
    Ok(Some(view::view_of(buf)))
}

/// Makes the stream wait on the device for a ze_event_handle_t, and with it every later use of `buf`,
/// which may be null. The event must not be reset or destroyed until that work has ended. The
/// command that signals it must have been submitted already, unless the host will signal it.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_wait_event(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    event: *mut c_void,
) -> c_int {
    enter(user_context, "halide_ze_wait_event", || {
        // SAFETY: null or valid.
        let view = checked_view(unsafe { Buffer::new(buf) })?;
        interop::wait_for_event(&queue(user_context)?, view, Handle(event as usize))
    })
}

/// Signals a ze_event_handle_t after the stream's work so far and all work on `buf`, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_signal_event(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    event: *mut c_void,
) -> c_int {
    enter(user_context, "halide_ze_signal_event", || {
        // SAFETY: null or valid.
        let view = checked_view(unsafe { Buffer::new(buf) })?;
        interop::signal_event(&queue(user_context)?, view, Handle(event as usize))
    })
}
