//! A `halide_buffer_copy` to or from another runtime's device.

use super::buffer_side::{self, BufferSide};
use super::dispatch;
use crate::abi::{Buffer, Code, Side, User, halide_buffer_t, halide_dimension_t};
use crate::error::{Cause, Result, fail};
use crate::ffi::common::buffer::present;
use crate::host_memory::try_vec;
use crate::plan::copy::layout::Layout;
use crate::runtime::buffer::Coverage;
use std::ffi::c_int;

/// A runtime's answer to a copy.
#[derive(PartialEq)]
enum Answer {
    Done,
    Declined,
}

/// Copies the elements of `shared`, which both ends hold.
pub fn copy(
    user: User,
    from: BufferSide,
    to: BufferSide,
    shared: &Layout,
    coverage: Coverage,
) -> Result {
    let one_runtime = from.interface.zip(to.interface).is_none_or(|(a, b)| std::ptr::eq(a, b));
    // Halide's back ends handle only a destination that lies inside the source.
    if one_runtime && coverage == Coverage::Whole && step(user, from, to)? == Answer::Done {
        return Ok(());
    }
    through_host(user, from, to, shared)
}

/// One copy that involves one runtime at most.
fn step(user: User, from: BufferSide, to: BufferSide) -> Result<Answer> {
    const INCOMPATIBLE: c_int = Code::IncompatibleDeviceInterface as c_int;
    const FAILED: c_int = Code::DeviceBufferCopyFailed as c_int;
    let Some(other) = to.other_runtime().or(from.other_runtime()) else {
        return buffer_side::copy(user, from, to).map(|()| Answer::Done);
    };
    let call = || (other.buffer_copy)(user, from.buf.into(), to.interface, to.buf.into());
    match dispatch::holding_module(other, call) {
        0 => Ok(Answer::Done),
        INCOMPATIBLE => Ok(Answer::Declined),
        // Halide's default, for a back end that cannot copy, sends no message.
        FAILED => fail!("the other runtime's back end failed to copy"),
        code => Err(Cause::Silent(code).into()),
    }
}

/// Copies the elements of `shared` through dense host memory.
fn through_host(user: User, from: BufferSide, to: BufferSide, shared: &Layout) -> Result {
    let mut bytes = try_vec(shared.size())?;
    let mut dims = Vec::new();
    for axis in shared.axes() {
        let Ok(stride) = (axis.stride / shared.element as i64).try_into() else {
            fail!("{} bytes are too many to pass between two runtimes", shared.size());
        };
        dims.push(halide_dimension_t {
            min: axis.min as i32,
            extent: axis.extent as i32,
            stride,
            flags: 0,
        });
    }
    let mut raw = halide_buffer_t {
        device: 0,
        device_interface: std::ptr::null(),
        host: bytes.as_mut_ptr(),
        flags: Side::Host.dirty_flag(),
        r#type: from.buf.element_type(),
        dimensions: dims.len() as i32,
        dim: dims.as_mut_ptr(),
        padding: std::ptr::null_mut(),
    };
    // SAFETY: the structure, its dimensions and its memory outlive the two steps.
    let between = BufferSide::host(present(unsafe { Buffer::new(&raw mut raw) })?);
    if step(user, from, between)? == Answer::Declined {
        dispatch::to_host(user, from.buf)?;
        buffer_side::copy(user, BufferSide::host(from.buf), between)?;
    }
    if step(user, between, to)? == Answer::Declined {
        fail!(IncompatibleDeviceInterface => "the destination's runtime takes no copy from the host");
    }
    Ok(())
}
