//! The `cl*` front: the OpenCL that Halide's own back end needs, on our core, and nothing more.
//!
//! An executable's own runtime cannot be replaced from outside, but it asks for OpenCL by name.
//! Each function here is exported as `halide_ze_front_X`, and only the shared library's link renames
//! it to `X`, under a private symbol version that programs linked to libOpenCL do not match.

#![allow(non_snake_case)]

mod copies;
mod kernels;
mod memory;
mod platform;

use super::guard;
use crate::error::{Cause, Error, Result, failure};
use crate::runtime::process;
pub use platform::is_context;
use std::ffi::c_int;

pub const FOREIGN_CONTEXT: &str = "the program brings its own OpenCL context through \
    halide_acquire_cl_context, and Level Zero cannot run in that; share a Level Zero context with \
    halide_ze_stream_adopt instead";
pub const FOREIGN_MEMORY: &str = "this is not memory that halide-ze knows, and Level Zero cannot use \
    a real cl_mem; allocate with zeMemAllocDevice and call halide_ze_wrap_pointer instead";

const DEVICE_NOT_FOUND: c_int = -1;
const MEM_OBJECT_ALLOCATION_FAILURE: c_int = -4;
const OUT_OF_RESOURCES: c_int = -5;
const BUILD_PROGRAM_FAILURE: c_int = -11;
const INVALID_VALUE: c_int = -30;
const INVALID_CONTEXT: c_int = -34;
const INVALID_MEM_OBJECT: c_int = -38;
const INVALID_KERNEL_NAME: c_int = -46;
const INVALID_ARG_VALUE: c_int = -50;
const INVALID_OPERATION: c_int = -59;

/// Runs the function `name`. Halide shows its handler only the code, so the message goes to the log.
#[inline]
fn enter(name: &str, code: c_int, call: impl FnOnce() -> Result) -> c_int {
    let Err(error) = guard::catch(|| process::check_running().and_then(|()| call())) else {
        return 0;
    };
    if let Cause::Silent(code) = *error.cause() {
        return code;
    }
    guard::log_error(name, &error);
    code
}

/// Like [`enter`], for a release, which succeeds untouched after exit has begun and after a fork.
fn leave(name: &str, code: c_int, call: impl FnOnce() -> Result) -> c_int {
    if process::is_running() { enter(name, code, call) } else { 0 }
}

fn create(
    name: &str,
    code: c_int,
    status: Option<&mut c_int>,
    call: impl FnOnce() -> Result<u64>,
) -> u64 {
    let mut handle = 0;
    let code = enter(name, code, || call().map(|created| handle = created));
    if let Some(status) = status {
        *status = code;
    }
    handle
}

fn invalid(what: &str, handle: u64) -> Error {
    failure!("{handle:#x} is not a live {what} of halide-ze's OpenCL front")
}

/// The last three arguments of a `clGet*Info` call.
struct Reply<'a> {
    room: usize,
    value: *mut u8,
    size: Option<&'a mut usize>,
}

impl Reply<'_> {
    fn bytes(self, bytes: &[u8]) -> Result {
        if !self.value.is_null() {
            if self.room < bytes.len() {
                return Err(Cause::Silent(INVALID_VALUE).into());
            }
            // SAFETY: the caller of the query has given `room` bytes there.
            unsafe { self.value.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        self.size.into_iter().for_each(|size| *size = bytes.len());
        Ok(())
    }

    /// Cut to fit, because Halide's buffers have fixed sizes and it gives up on a longer text.
    fn text(self, text: &str) -> Result {
        let fits = if self.value.is_null() {
            text.len()
        } else {
            text.len().min(self.room.saturating_sub(1))
        };
        self.bytes(&[&text.as_bytes()[..fits], b"\0"].concat())
    }
}

/// Each entry is the name of a function that Halide looks up and never calls.
macro_rules! unused {
    (status: $($plain:ident)*; objects: $($creator:ident($($skipped:tt)*))*) => {
        $(#[unsafe(export_name = concat!("halide_ze_front_", stringify!($plain)))]
        extern "C" fn $plain() -> c_int {
            enter(stringify!($plain), INVALID_OPERATION, unsupported)
        })*
        $(#[unsafe(export_name = concat!("halide_ze_front_", stringify!($creator)))]
        extern "C" fn $creator($($skipped: usize,)* status: Option<&mut c_int>) -> u64 {
            create(stringify!($creator), INVALID_OPERATION, status, unsupported)
        })*
    };
}

fn unsupported<T>() -> Result<T> {
    Err(failure!("halide-ze's OpenCL front has only the calls that Halide makes"))
}

unused! {
    status: clCreateSubDevices clRetainDevice clReleaseDevice clRetainContext clRetainCommandQueue
        clGetCommandQueueInfo clGetSupportedImageFormats clGetImageInfo
        clSetMemObjectDestructorCallback clRetainProgram clRetainKernel clFlush
        clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueUnmapMemObject;
    objects: clCreateContextFromType(_ _ _ _) clEnqueueMapBuffer(_ _ _ _ _ _ _ _ _)
        clEnqueueMapImage(_ _ _ _ _ _ _ _ _ _ _)
}
