//! OpenCL's error codes, and which of them fits a cause.

use crate::error::{Cause, Error, KernelFault};
use std::ffi::c_int;
use ze_sys::Status;

pub const SUCCESS: c_int = 0;
pub const DEVICE_NOT_FOUND: c_int = -1;
pub const MEM_OBJECT_ALLOCATION_FAILURE: c_int = -4;
pub const OUT_OF_RESOURCES: c_int = -5;
const OUT_OF_HOST_MEMORY: c_int = -6;
pub const BUILD_PROGRAM_FAILURE: c_int = -11;
pub const INVALID_VALUE: c_int = -30;
pub const INVALID_CONTEXT: c_int = -34;
pub const INVALID_MEM_OBJECT: c_int = -38;
pub const INVALID_PROGRAM: c_int = -44;
const INVALID_PROGRAM_EXECUTABLE: c_int = -45;
pub const INVALID_KERNEL_NAME: c_int = -46;
pub const INVALID_ARG_VALUE: c_int = -50;
const INVALID_WORK_GROUP_SIZE: c_int = -54;
const INVALID_WORK_ITEM_SIZE: c_int = -55;
pub const INVALID_OPERATION: c_int = -59;
const INVALID_GLOBAL_WORK_SIZE: c_int = -63;

/// The code for `error`, in a call whose commonest failure has the code `usual`. Halide shows the
/// application only the code's name, so it must not blame an argument for a fault of the device.
pub fn of(error: &Error, usual: c_int) -> c_int {
    match *error.cause() {
        Cause::Silent(code) => code,
        // Only after this code does Halide show the compiler's log.
        _ if usual == BUILD_PROGRAM_FAILURE => usual,
        Cause::Kernel(fault, _) => match fault {
            KernelFault::GroupTooLarge => INVALID_WORK_GROUP_SIZE,
            KernelFault::GroupSideTooLong => INVALID_WORK_ITEM_SIZE,
            KernelFault::TooManyGroups => INVALID_GLOBAL_WORK_SIZE,
            KernelFault::LocalMemory => OUT_OF_RESOURCES,
            KernelFault::NotBuilt => INVALID_PROGRAM_EXECUTABLE,
        },
        _ if error.status() == Some(Status::ERROR_OUT_OF_HOST_MEMORY) => OUT_OF_HOST_MEMORY,
        _ if error.is_out_of_memory() => MEM_OBJECT_ALLOCATION_FAILURE,
        Cause::Driver { .. } | Cause::ContentsLost => OUT_OF_RESOURCES,
        _ => usual,
    }
}
