//! Kernels. Halide creates one for every launch, so one is only a list of arguments.

use super::entry::{Events, create, enqueue, enter, invalid, leave, unsupported};
use super::platform::queue_of;
use super::programs::{Source, source};
use super::status::{INVALID_ARG_VALUE, INVALID_KERNEL_NAME, INVALID_VALUE, OUT_OF_RESOURCES};
use super::{copies, memory};
use crate::error::{Cause, Error, KernelFault, Result, fail, failure};
use crate::ffi::common::text::CText;
use crate::lock;
use crate::plan::source::signature::{Kind, Signature};
use crate::runtime::buffer::ViewId;
use crate::runtime::device::Queue;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::pipeline::{Arguments, Request};
use crate::runtime::submit::Grid;
use std::ffi::c_int;
use std::sync::Arc;

#[derive(Clone, Copy)]
enum Argument {
    /// The kernel takes a scalar here. Until that is set, its size is 0.
    Scalar { bytes: [u8; 8], size: u8 },
    /// The kernel takes a buffer or an image here.
    Memory(Option<ViewId>),
}

struct Kernel {
    source: Arc<Source>,
    index: usize,
    arguments: Box<[Argument]>,
    local_bytes: u32,
}

/// A launch is too long for the table's lock, so it takes its kernel out and leaves `None` meanwhile.
static KERNELS: Table<Option<Kernel>, 0x5a66> = Table::new();

impl Kernel {
    fn signature(&self) -> &Signature {
        &self.source.program.kernels[self.index]
    }
}

/// `visit` runs under the table's spin lock.
fn with_kernel<T>(kernel: u64, visit: impl FnOnce(&mut Kernel) -> T) -> Result<T> {
    let visited = KERNELS.with(Handle(kernel), |slot| slot.as_mut().map(visit));
    visited.flatten().ok_or_else(|| invalid("kernel", kernel))
}

impl Arguments for Kernel {
    fn scalar(&self, at: usize) -> &[u8] {
        if let Argument::Scalar { bytes, size } = &self.arguments[at] {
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
        if let Argument::Memory(view) = self.arguments[at] { view } else { None }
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
        let unset = |kind: &Kind| match kind {
            Kind::Scalar(_) => Argument::Scalar { bytes: [0; 8], size: 0 },
            _ => Argument::Memory(None),
        };
        let arguments =
            program.kernels[index].parameters.iter().map(|it| unset(&it.kind)).collect();
        let kernel = Kernel { source, index, arguments, local_bytes: 0 };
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
enum Offer {
    Stored,
    /// It is a `cl_mem`, which has to be looked up first.
    IsMemory,
    Unwanted,
}

fn set_argument(kernel: u64, at: usize, value: u64, size: usize) -> Result {
    let store_scalar = |kernel: &mut Kernel| match kernel.arguments.get_mut(at) {
        Some(argument @ Argument::Scalar { .. }) => {
            *argument = Argument::Scalar { bytes: value.to_le_bytes(), size: size as u8 };
            Offer::Stored
        }
        Some(Argument::Memory(_)) => Offer::IsMemory,
        None => Offer::Unwanted,
    };
    match with_kernel(kernel, store_scalar)? {
        Offer::Stored => Ok(()),
        Offer::IsMemory => set_memory(kernel, at, value),
        Offer::Unwanted => Err(no_such_argument(kernel, at, size)),
    }
}

/// Kept out of line, so that scalars do not pay for its registers.
#[inline(never)]
fn set_memory(kernel: u64, at: usize, mem: u64) -> Result {
    let view = memory::find(mem)?.view;
    with_kernel(kernel, |kernel| kernel.arguments[at] = Argument::Memory(Some(view)))
}

/// Local memory is the argument after all others, with a size and no value.
#[inline(never)]
fn set_local_memory(kernel: u64, at: usize, size: usize) -> Result {
    let set = |kernel: &mut Kernel| {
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
    enter("clSetKernelArg", INVALID_ARG_VALUE, || {
        let at = index as usize;
        if value.is_null() {
            return set_local_memory(kernel, at, size);
        }
        // SAFETY: the value has the size given with it.
        match unsafe { read_value(value, size) } {
            Some(value) => set_argument(kernel, at, value, size),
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

fn launch(queue: u64, kernel: &Kernel, global: [isize; 3], local: [isize; 3]) -> Result {
    let grid = grid(global, local, kernel.local_bytes)?;
    copies::flush()?;
    let Source { program, rhythm, .. } = &*kernel.source;
    let request = Request { program, index: kernel.index, grid, arguments: kernel };
    // The end of a pipeline cannot be seen from here, and Halide never calls `clFlush`.
    rhythm.launch(&queue_of(queue)?, &request)
}

#[unsafe(export_name = "halide_ze_front_clEnqueueNDRangeKernel")]
#[rustfmt::skip]
extern "C" fn clEnqueueNDRangeKernel(
    queue: u64, kernel: u64, rank: u32, offset: usize, global: *const [isize; 3],
    local: *const [isize; 3], waits: u32, _wait_list: usize, event: usize,
) -> c_int {
    enqueue("clEnqueueNDRangeKernel", OUT_OF_RESOURCES, || {
        Events { waits, event }.refuse()?;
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
