//! Devices and streams per `user_context`.

use super::entry::{enter, leave};
use super::info::gpu_at;
use super::out::out;
use crate::error::Result;
use crate::ffi::common::sharing;
use crate::runtime::handles::Handle;
use crate::runtime::lifecycle::registry::{self, Binding, ContextKey};
use crate::runtime::lifecycle::streams;
use crate::runtime::state;
use std::ffi::{c_int, c_void};

/// A sequence of work on one device. 0 is no stream.
pub type halide_ze_stream_t = u64;

fn bind(user_context: *mut c_void, binding: Binding) -> Result {
    registry::bind(ContextKey(user_context as usize), Some(binding))?;
    sharing::note_binding();
    Ok(())
}

/// From now on, calls with this `user_context` run on the device, from whichever thread they come.
/// Buffers move to the device as they are needed there.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_bind_device(user_context: *mut c_void, device: c_int) -> c_int {
    enter(user_context, "halide_ze_bind_device", || {
        bind(user_context, Binding::Device(gpu_at(user_context, device)?))
    })
}

/// From now on, calls with this `user_context` run on the stream, from whichever thread they come.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_bind_stream(
    user_context: *mut c_void,
    stream: halide_ze_stream_t,
) -> c_int {
    enter(user_context, "halide_ze_bind_stream", || {
        bind(user_context, Binding::Stream(Handle(stream)))
    })
}

/// Ends a binding. If it is to a stream that is busy, this fails and the binding stays.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_unbind(user_context: *mut c_void) -> c_int {
    leave(user_context, "halide_ze_unbind", || {
        registry::bind(ContextKey(user_context as usize), None)
    })
}

/// Waits for the work so far on the stream that `user_context` is bound to, if it is bound to one, and
/// ends the binding. The binding ends even if the wait fails.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_end_binding(user_context: *mut c_void) -> c_int {
    leave(user_context, "halide_ze_end_binding", || {
        registry::end_binding(ContextKey(user_context as usize))
    })
}

/// Creates a stream on a device, which has room for 48.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_stream_create(
    user_context: *mut c_void,
    device: c_int,
    stream: *mut halide_ze_stream_t,
) -> c_int {
    enter(user_context, "halide_ze_stream_create", || {
        // SAFETY: null or valid.
        let stream = unsafe { out(stream) }?.write(0);
        *stream = streams::create(gpu_at(user_context, device)?)?.0;
        Ok(())
    })
}

/// Waits for all work on the stream.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_stream_sync(
    user_context: *mut c_void,
    stream: halide_ze_stream_t,
) -> c_int {
    if state::is_drained() {
        return 0;
    }
    enter(user_context, "halide_ze_stream_sync", || streams::sync(Handle(stream)))
}

/// Waits for a stream that is not bound, and destroys it. With the last stream in an adopted context,
/// buffers move out of that context, and the application may destroy it.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_stream_destroy(
    user_context: *mut c_void,
    stream: halide_ze_stream_t,
) -> c_int {
    leave(user_context, "halide_ze_stream_destroy", || streams::destroy(Handle(stream)))
}
