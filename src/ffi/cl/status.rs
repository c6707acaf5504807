//! OpenCL's error codes.

use std::ffi::c_int;

pub const DEVICE_NOT_FOUND: c_int = -1;
pub const MEM_OBJECT_ALLOCATION_FAILURE: c_int = -4;
pub const OUT_OF_RESOURCES: c_int = -5;
pub const BUILD_PROGRAM_FAILURE: c_int = -11;
pub const INVALID_VALUE: c_int = -30;
pub const INVALID_CONTEXT: c_int = -34;
pub const INVALID_MEM_OBJECT: c_int = -38;
pub const INVALID_KERNEL_NAME: c_int = -46;
pub const INVALID_ARG_VALUE: c_int = -50;
pub const INVALID_OPERATION: c_int = -59;
