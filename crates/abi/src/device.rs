//! How `halide_ze.h` describes a device. These comments become the header's.

use std::ffi::{c_char, c_int};

/// As a device index: the device that the `user_context` runs on.
pub const HALIDE_ZE_CURRENT_DEVICE: c_int = -1;

#[repr(C)]
pub struct halide_ze_device_info_t {
    pub name: [c_char; 256],
    /// "gpu", "cpu" or "acc", as in HL_OCL_DEVICE_TYPE.
    pub kind: [c_char; 4],
    /// What HL_GPU_DEVICE and halide_ze_bind_device call it, or -1 if the settings rule it out.
    pub index: c_int,
    pub vendor_id: u32,
    pub device_id: u32,
    /// The driver's Level Zero version: the major number in the high 16 bits, then the minor.
    pub api_version: u32,
    pub driver_build: u32,
    pub max_work_group_size: u32,
    pub local_memory_bytes: u32,
    pub memory_bytes: u64,
    /// A larger buffer works too, with kernels that are compiled for it.
    pub max_allocation_bytes: u64,
    pub integrated: bool,
    /// Work goes to immediate lists, not to batches on a queue.
    pub immediate_lists: bool,
    pub copy_engine: bool,
    pub fp16: bool,
    pub fp64: bool,
    pub imports_host_memory: bool,
    pub imports_dma_buf: bool,
    /// Level Zero had no device, so the library opened the OpenCL bridge itself.
    pub fallback: bool,
    pub reserved: [u64; 8],
}
