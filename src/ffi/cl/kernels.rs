//! Programs and kernels. Halide creates a kernel for every launch, so one is only a list of arguments.

use super::entry::{create, enqueue, enter, invalid, leave, unsupported};
use super::platform::{queue_of, queue_of_context};
use super::reply::Reply;
use super::status::{
    BUILD_PROGRAM_FAILURE, INVALID_ARG_VALUE, INVALID_KERNEL_NAME, INVALID_VALUE, OUT_OF_RESOURCES,
};
use super::{copies, memory};
use crate::error::{Cause, KernelFault, Result, fail};
use crate::ffi::common::text::CText;
use crate::lock;
use crate::plan::source::signature::Kind;
use crate::runtime::buffer::ViewId;
use crate::runtime::device::Queue;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::kernel::{Author, Program};
use crate::runtime::pipeline::{Arguments, Request, Rhythm};
use crate::runtime::state;
use crate::runtime::submit::Grid;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

struct Source {
    program: Arc<Program>,
    rhythm: Arc<Rhythm>,
    context: u64,
    options: Mutex<String>,
    log: Mutex<String>,
}

#[derive(Clone, Copy)]
enum Argument {
    Unset,
    Scalar { bytes: [u8; 8], size: usize },
    View(ViewId),
}

struct Kernel {
    source: Arc<Source>,
    index: usize,
    arguments: Vec<Argument>,
    local_bytes: u32,
}

static PROGRAMS: Table<Arc<Source>, 0x5a65> = Table::new();
static KERNELS: Table<Arc<Mutex<Kernel>>, 0x5a66> = Table::new();

fn source(program: u64) -> Result<Arc<Source>> {
    PROGRAMS.get(Handle(program)).ok_or_else(|| invalid("program", program))
}

fn with_kernel(kernel: u64, call: impl FnOnce(&mut Kernel) -> Result) -> Result {
    let found = KERNELS.get(Handle(kernel)).ok_or_else(|| invalid("kernel", kernel))?;
    call(&mut lock(&found))
}

impl Arguments for Kernel {
    fn scalar(&self, at: usize) -> &[u8] {
        if let Argument::Scalar { bytes, size } = &self.arguments[at] {
            &bytes[..*size]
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
        if let Argument::View(view) = self.arguments[at] { Some(view) } else { None }
    }

    /// A memory object does not know its buffer's host memory.
    fn restore(&self, _: &Queue, _: usize) -> Result<bool> {
        Ok(false)
    }
}

#[unsafe(export_name = "halide_ze_front_clCreateProgramWithSource")]
extern "C" fn clCreateProgramWithSource(
    context: u64,
    count: u32,
    text: Option<&Option<CText>>,
    lengths: usize,
    status: Option<&mut c_int>,
) -> u64 {
    create("clCreateProgramWithSource", INVALID_VALUE, status, || {
        let (1, Some(Some(text)), 0) = (count, text, lengths) else { return unsupported() };
        let program = Program::new(text.get().to_bytes(), Author::Application);
        let source = Source {
            rhythm: Rhythm::new(&program),
            program,
            context,
            options: Mutex::default(),
            log: Mutex::default(),
        };
        Ok(PROGRAMS.insert(Arc::new(source))?.0)
    })
}

#[unsafe(export_name = "halide_ze_front_clBuildProgram")]
extern "C" fn clBuildProgram(
    program: u64,
    _count: u32,
    _devices: usize,
    options: Option<CText>,
    _notify: usize,
    _data: usize,
) -> c_int {
    enter("clBuildProgram", BUILD_PROGRAM_FAILURE, || {
        state::check_running()?;
        let source = source(program)?;
        let options: String =
            options.map(|text| text.get().to_string_lossy().into()).unwrap_or_default();
        lock(&source.options).clone_from(&options);
        let device = queue_of_context(source.context)?.device;
        let built = device.modules.prepare(&source.program, || options);
        built.inspect_err(|error| *lock(&source.log) = error.to_string())
    })
}

#[unsafe(export_name = "halide_ze_front_clGetProgramBuildInfo")]
unsafe extern "C" fn clGetProgramBuildInfo(
    program: u64,
    _device: u64,
    name: u32,
    room: usize,
    value: *mut u8,
    size: Option<&mut usize>,
) -> c_int {
    const CL_PROGRAM_BUILD_LOG: u32 = 0x1183;
    enter("clGetProgramBuildInfo", INVALID_VALUE, || match name {
        CL_PROGRAM_BUILD_LOG => Reply { room, value, size }.text(&lock(&source(program)?.log)),
        _ => unsupported(),
    })
}

#[unsafe(export_name = "halide_ze_front_clReleaseProgram")]
extern "C" fn clReleaseProgram(program: u64) -> c_int {
    leave("clReleaseProgram", INVALID_VALUE, || {
        PROGRAMS.remove(Handle(program)).map(drop).ok_or_else(|| invalid("program", program))
    })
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
        let arguments = vec![Argument::Unset; program.kernels[index].parameters.len()];
        let kernel = Kernel { source, index, arguments, local_bytes: 0 };
        Ok(KERNELS.insert(Arc::new(Mutex::new(kernel)))?.0)
    })
}

#[unsafe(export_name = "halide_ze_front_clReleaseKernel")]
extern "C" fn clReleaseKernel(kernel: u64) -> c_int {
    leave("clReleaseKernel", INVALID_VALUE, || {
        KERNELS.remove(Handle(kernel)).map(drop).ok_or_else(|| invalid("kernel", kernel))
    })
}

#[unsafe(export_name = "halide_ze_front_clSetKernelArg")]
unsafe extern "C" fn clSetKernelArg(
    kernel: u64,
    index: u32,
    size: usize,
    value: *const u8,
) -> c_int {
    let set = |kernel: &mut Kernel| {
        let signature = &kernel.source.program.kernels[kernel.index];
        let at = index as usize;
        if value.is_null() && signature.has_local && at == signature.parameters.len() {
            kernel.local_bytes = (size as isize).max(0).try_into().unwrap_or(u32::MAX);
            return Ok(());
        }
        let (Some(parameter), false, 1..=8) = (signature.parameters.get(at), value.is_null(), size)
        else {
            fail!("kernel {:?} takes no argument {index} of {size} bytes", signature.name);
        };
        let mut bytes = [0; 8];
        // SAFETY: the value has the size given with it.
        unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(value, size) };
        kernel.arguments[at] = match parameter.kind {
            Kind::Scalar(_) => Argument::Scalar { bytes, size },
            _ => Argument::View(memory::find(u64::from_ne_bytes(bytes))?.view),
        };
        Ok(())
    };
    enter("clSetKernelArg", INVALID_ARG_VALUE, || with_kernel(kernel, set))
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

#[unsafe(export_name = "halide_ze_front_clEnqueueNDRangeKernel")]
#[rustfmt::skip]
extern "C" fn clEnqueueNDRangeKernel(
    queue: u64, kernel: u64, rank: u32, offset: usize, global: *const [isize; 3],
    local: *const [isize; 3], waits: u32, _wait_list: usize, event: usize,
) -> c_int {
    let run = |kernel: &mut Kernel| {
        if (rank, offset, waits, event) != (3, 0, 0, 0) || global.is_null() || local.is_null() {
            return unsupported();
        }
        // SAFETY: both have as many entries as the rank says.
        let (global, local) = unsafe { (*global, *local) };
        let grid = grid(global, local, kernel.local_bytes)?;
        copies::flush()?;
        let queue = queue_of(queue)?;
        let Source { program, rhythm, .. } = &*kernel.source;
        // The end of a pipeline cannot be seen from here, and Halide never calls `clFlush`.
        rhythm.launch(&queue, &Request { program, index: kernel.index, grid, arguments: &*kernel })
    };
    enqueue("clEnqueueNDRangeKernel", OUT_OF_RESOURCES, || with_kernel(kernel, run))
}
