//! Kernels. Halide creates one for every launch, so one is only a list of arguments.

use super::argument::ClArgument;
use super::entry::{ClEvents, create, enter, invalid, leave, unsupported};
use super::platform::queue_of;
use super::programs::{ClProgram, source};
use super::status::{
    INVALID_ARG_VALUE, INVALID_KERNEL_NAME, INVALID_VALUE, OUT_OF_RESOURCES, SUCCESS,
};
use super::{callers_buffers, checks, copies, memory};
use crate::error::{Cause, Error, KernelFault, Result, fail, failure};
use crate::ffi::common::text::CText;
use crate::lock;
use crate::plan::source::signature::Signature;
use crate::runtime::buffer::ViewId;
use crate::runtime::device::Queue;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::pipeline::{self, Arguments, Request};
use crate::runtime::state;
use crate::runtime::submit::Grid;
use crate::settings::SETTINGS;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

struct ClKernel {
    source: Arc<ClProgram>,
    index: usize,
    arguments: Box<[ClArgument]>,
    local_bytes: u32,
}

/// A launch is too long for the table's lock, so it takes its kernel out and leaves `None` meanwhile.
static KERNELS: Table<Option<ClKernel>, 0x5a66> = Table::new();

impl ClKernel {
    fn signature(&self) -> &Signature {
        &self.source.program.kernels[self.index]
    }
}

/// `visit` runs under the table's spin lock.
fn with_kernel<T>(kernel: u64, visit: impl FnOnce(&mut ClKernel) -> T) -> Result<T> {
    let visited = KERNELS.with(Handle(kernel), |slot| slot.as_mut().map(visit));
    visited.flatten().ok_or_else(|| invalid("kernel", kernel))
}

impl Arguments for ClKernel {
    fn scalar(&self, at: usize) -> &[u8] {
        if let ClArgument::Scalar { bytes, size, .. } = &self.arguments[at] {
            &bytes[..usize::from(*size)]
        } else {
            &[]
        }
    }

    fn build_options(&self) -> String {
        lock(&self.source.options).clone()
    }

    fn count(&self) -> usize {
        self.arguments.len()
    }

    fn buffer(&self, at: usize) -> Option<ViewId> {
        if let ClArgument::Memory(view) = self.arguments[at] { Some(view) } else { None }
    }

    fn span(&self, at: usize) -> Range<i64> {
        0..self.buffer(at).map_or(0, memory::size_of) as i64
    }

    /// A memory object has no type.
    fn is_bfloat16(&self, _: usize) -> bool {
        false
    }

    /// A memory object does not know its buffer's host memory.
    fn restore(&self, _: &Queue, _: usize) -> Result<bool> {
        Ok(false)
    }
}

#[unsafe(export_name = "halide_ze_front_clCreateKernel")]
extern "C" fn clCreateKernel(program: u64, name: Option<CText>, status: Option<&mut c_int>) -> u64 {
    create("clCreateKernel", INVALID_KERNEL_NAME, status, || {
        let source = source(program)?;
        let program = &source.program;
        let Some(name) = name else { return unsupported() };
        let Some(index) = program.find(name.address(), |known| name.equals(known)) else {
            fail!("the program has no kernel {:?}", name.get());
        };
        let arguments = source.unset[index].clone();
        let kernel = ClKernel { source, index, arguments, local_bytes: 0 };
        Ok(KERNELS.insert(Some(kernel))?.0)
    })
}

#[unsafe(export_name = "halide_ze_front_clReleaseKernel")]
extern "C" fn clReleaseKernel(kernel: u64) -> c_int {
    leave("clReleaseKernel", INVALID_VALUE, || {
        KERNELS.remove(Handle(kernel)).map(drop).ok_or_else(|| invalid("kernel", kernel))
    })
}

/// The bytes of a scalar or of a `cl_mem`, padded with zeros.
///
/// # Safety
/// `value` holds `size` bytes.
unsafe fn read_value(value: *const u8, size: usize) -> Option<u64> {
    // SAFETY: the caller vouches for it.
    Some(unsafe {
        match size {
            4 => value.cast::<u32>().read_unaligned().into(),
            8 => value.cast::<u64>().read_unaligned(),
            2 => value.cast::<u16>().read_unaligned().into(),
            1 => value.read().into(),
            _ => return None,
        }
    })
}

#[cold]
fn no_such_argument(kernel: u64, at: usize, size: usize) -> Error {
    let found = with_kernel(kernel, |kernel| (kernel.source.clone(), kernel.index));
    found.map_or_else(
        |error| error,
        |(source, index)| {
            let name = &source.program.kernels[index].name;
            failure!("kernel {name:?} takes no argument {at} of {size} bytes")
        },
    )
}

/// What became of a value that was given as an argument.
#[derive(PartialEq)]
enum Offer {
    Stored,
    /// It is a `cl_mem`, which has to be looked up first.
    IsMemory,
    Unwanted,
}

/// The bytes that the caller has given for an argument.
#[derive(Clone, Copy)]
struct Value {
    /// Padded with zeros.
    bits: u64,
    size: usize,
    address: *const u8,
}

/// This cannot fail or panic.
#[inline]
fn offer_scalar(kernel: u64, at: usize, value: Value) -> Offer {
    let store = |kernel: &mut Option<ClKernel>| match kernel.as_mut()?.arguments.get_mut(at)? {
        argument @ ClArgument::Scalar { .. } => {
            *argument = ClArgument::Scalar {
                bytes: value.bits.to_le_bytes(),
                size: value.size as u8,
                low_address: value.address.addr() as u32,
            };
            Some(Offer::Stored)
        }
        ClArgument::UnsetMemory | ClArgument::Memory(_) => Some(Offer::IsMemory),
    };
    KERNELS.with(Handle(kernel), store).flatten().unwrap_or(Offer::Unwanted)
}

fn set_argument(kernel: u64, at: usize, value: Value) -> Result {
    match offer_scalar(kernel, at, value) {
        Offer::Stored => Ok(()),
        Offer::IsMemory => {
            let view = memory::find(value.bits)?.view;
            with_kernel(kernel, |kernel| kernel.arguments[at] = ClArgument::Memory(view))
        }
        Offer::Unwanted => Err(no_such_argument(kernel, at, value.size)),
    }
}

/// Local memory is the argument after all others, with a size and no value.
fn set_local_memory(kernel: u64, at: usize, size: usize) -> Result {
    let set = |kernel: &mut ClKernel| {
        let is_local = kernel.signature().has_local && at == kernel.arguments.len();
        if is_local {
            kernel.local_bytes = (size as isize).max(0).try_into().unwrap_or(u32::MAX);
        }
        is_local
    };
    if with_kernel(kernel, set)? { Ok(()) } else { Err(no_such_argument(kernel, at, size)) }
}

#[unsafe(export_name = "halide_ze_front_clSetKernelArg")]
unsafe extern "C" fn clSetKernelArg(
    kernel: u64,
    index: u32,
    size: usize,
    value: *const u8,
) -> c_int {
    let at = index as usize;
    // Most arguments are the 32-bit bounds of loops and buffers.
    if size == 4 && !value.is_null() && state::is_running() {
        // SAFETY: the value has the size given with it.
        let word = unsafe { value.cast::<u32>().read_unaligned() };
        if offer_scalar(kernel, at, Value { bits: word.into(), size: 4, address: value })
            == Offer::Stored
        {
            return SUCCESS;
        }
    }
    // SAFETY: as above.
    unsafe { set_any_argument(kernel, at, size, value) }
}

/// Kept out of line, so that a word does not pay for its stack.
///
/// # Safety
/// `value` is null or holds `size` bytes.
#[inline(never)]
unsafe fn set_any_argument(kernel: u64, at: usize, size: usize, value: *const u8) -> c_int {
    enter("clSetKernelArg", INVALID_ARG_VALUE, || {
        if value.is_null() {
            return set_local_memory(kernel, at, size);
        }
        // SAFETY: the caller vouches for it.
        match unsafe { read_value(value, size) } {
            Some(bits) => set_argument(kernel, at, Value { bits, size, address: value }),
            None => Err(no_such_argument(kernel, at, size)),
        }
    })
}

/// Halide widens the signed extents of its loops, and a loop whose extent is negative does not run.
fn grid(global: [isize; 3], local: [isize; 3], local_bytes: u32) -> Result<Grid> {
    let mut grid = Grid { groups: [0; 3], group: [0; 3], local_bytes };
    for axis in 0..3 {
        let items = local[axis].max(0);
        let groups = global[axis].checked_div(items).unwrap_or(0).max(0);
        let (Ok(items), Ok(groups)) = (items.try_into(), groups.try_into()) else {
            let text = format!("the grid {global:?} is too large");
            return Err(Cause::Kernel(KernelFault::TooManyGroups, text).into());
        };
        grid.group[axis] = items;
        grid.groups[axis] = groups;
    }
    Ok(grid)
}

fn launch(queue: u64, kernel: &ClKernel, global: [isize; 3], local: [isize; 3]) -> Result {
    let grid = grid(global, local, kernel.local_bytes)?;
    copies::flush()?;
    let ClProgram { program, predictor, .. } = &*kernel.source;
    let request = Request { program, index: kernel.index, grid, arguments: kernel };
    let queue = queue_of(queue)?;
    if SETTINGS.check {
        // SAFETY: this is the launch, and the buffers are not kept.
        let buffers = unsafe { callers_buffers::find(&kernel.arguments) };
        checks::before_launch(&request, &buffers.unwrap_or_default());
    }
    // The end of a pipeline cannot be seen from here, and Halide never calls `clFlush`.
    pipeline::launch_in_unseen_call(&queue, predictor, &request)?;
    if SETTINGS.check { checks::after_launch(&queue) } else { Ok(()) }
}

#[unsafe(export_name = "halide_ze_front_clEnqueueNDRangeKernel")]
#[rustfmt::skip]
extern "C" fn clEnqueueNDRangeKernel(
    queue: u64, kernel: u64, rank: u32, offset: usize, global: *const [isize; 3],
    local: *const [isize; 3], waits: u32, _wait_list: usize, event: usize,
) -> c_int {
    enter("clEnqueueNDRangeKernel", OUT_OF_RESOURCES, || {
        ClEvents { waits, event }.refuse()?;
        if rank != 3 || offset != 0 || global.is_null() || local.is_null() {
            return unsupported();
        }
        let taken = KERNELS.with(Handle(kernel), Option::take).flatten();
        let Some(found) = &taken else { return Err(invalid("kernel", kernel)) };
        // SAFETY: both have as many entries as the rank says.
        let outcome = launch(queue, found, unsafe { *global }, unsafe { *local });
        KERNELS.with(Handle(kernel), |slot| *slot = taken);
        outcome
    })
}
