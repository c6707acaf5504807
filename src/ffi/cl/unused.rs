//! The functions that Halide looks up and never calls.

use super::entry::{create, enter, unsupported};
use super::status::INVALID_OPERATION;
use std::ffi::c_int;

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

unused! {
    status: clCreateSubDevices clRetainDevice clReleaseDevice clRetainContext clRetainCommandQueue
        clGetCommandQueueInfo clGetSupportedImageFormats clGetImageInfo
        clSetMemObjectDestructorCallback clRetainProgram clRetainKernel clFlush
        clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueUnmapMemObject;
    objects: clCreateContextFromType(_ _ _ _) clEnqueueMapBuffer(_ _ _ _ _ _ _ _ _)
        clEnqueueMapImage(_ _ _ _ _ _ _ _ _ _ _)
}
