//! `libhalide_ze.so`, with its logged errors as Rust's.

mod api;
mod buffer;
mod calls;
mod program;

pub use buffer::{Axis, Buffer, Descriptor, Element, Memory, Side};
pub use calls::{path, print_warnings, take_warnings};
pub use program::{Argument, Call, Grid, Program};

use anyhow::Result;
use calls::{api, call};
use halide_ze_abi::{HALIDE_ZE_CURRENT_DEVICE, halide_ze_device_info_t};
use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;

pub type Device = halide_ze_device_info_t;

/// One of a [`Device`]'s strings.
pub fn text(characters: &[c_char]) -> String {
    let bytes: Vec<_> = characters.iter().map(|&c| c as u8).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into()
}

fn device(index: c_int) -> Result<Device> {
    let mut device = MaybeUninit::uninit();
    // SAFETY: the structure is writable, and a call that succeeds fills it.
    unsafe {
        call!(halide_ze_get_device_info(index, device.as_mut_ptr()))?;
        Ok(device.assume_init())
    }
}

/// The device that a pipeline would run on.
pub fn chosen_device() -> Result<Device> {
    device(HALIDE_ZE_CURRENT_DEVICE)
}

pub fn devices() -> Result<Vec<Device>> {
    let mut count = 0;
    // SAFETY: the count is writable.
    unsafe { call!(halide_ze_get_device_count(&raw mut count)) }?;
    (0..count).map(device).collect()
}

pub fn precompile(source: &[u8]) -> Result<()> {
    // SAFETY: the source has the size given with it.
    unsafe { call!(halide_ze_precompile(source.as_ptr(), source.len())) }
}

pub fn counter(name: &std::ffi::CStr) -> Result<u64> {
    let mut value = 0;
    // SAFETY: the name is a string, and the value is writable.
    calls::check(unsafe { (api()?.halide_ze_get_counter)(name.as_ptr(), &raw mut value) })?;
    Ok(value)
}
