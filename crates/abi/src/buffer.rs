//! Halide's buffer, as `HalideRuntime.h` lays it out.

use std::ffi::c_void;

pub const HOST_DIRTY: u64 = 1;
pub const DEVICE_DIRTY: u64 = 2;

pub const TYPE_INT: u8 = 0;
pub const TYPE_UINT: u8 = 1;
pub const TYPE_FLOAT: u8 = 2;
pub const TYPE_BFLOAT: u8 = 4;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct halide_type_t {
    pub code: u8,
    pub bits: u8,
    /// Reserved in newer Halide, so never read.
    pub lanes: u16,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct halide_dimension_t {
    pub min: i32,
    pub extent: i32,
    pub stride: i32,
    pub flags: u32,
}

#[repr(C)]
pub struct halide_buffer_t {
    pub device: u64,
    /// A `halide_device_interface_t`.
    pub device_interface: *const c_void,
    pub host: *mut u8,
    pub flags: u64,
    pub r#type: halide_type_t,
    pub dimensions: i32,
    pub dim: *mut halide_dimension_t,
    pub padding: *mut c_void,
}
