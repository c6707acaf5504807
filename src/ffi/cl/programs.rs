//! Programs.

use super::argument::ClArgument;
use super::entry::{create, enter, invalid, unsupported};
use super::platform::queue_of_context;
use super::reply::Reply;
use super::status::{BUILD_PROGRAM_FAILURE, INVALID_PROGRAM, INVALID_VALUE, SUCCESS};
use crate::error::Result;
use crate::ffi::common::text::CText;
use crate::lock;
use crate::runtime::device::Queue;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::kernel::{Author, Program};
use crate::runtime::pipeline::CallEndPredictor;
use crate::runtime::state;
use std::ffi::{CStr, c_int};
use std::sync::{Arc, Mutex};

pub struct ClProgram {
    pub program: Arc<Program>,
    pub predictor: Arc<CallEndPredictor>,
    /// For each kernel, the arguments that it starts with.
    pub unset: Vec<Box<[ClArgument]>>,
    context: u64,
    text: Box<CStr>,
    pub options: Mutex<String>,
    log: Mutex<String>,
}

static PROGRAMS: Table<Arc<ClProgram>, 0x5a65> = Table::new();

/// Halide's destructor releases its programs when there is no compiler left, and a thread that is still
/// running then asks for them again.
static RELEASED_AT_EXIT: Mutex<Vec<Arc<ClProgram>>> = Mutex::new(Vec::new());

fn take_kept(context: u64, text: &CStr) -> Option<Arc<ClProgram>> {
    let mut kept = state::exit_has_begun().then(|| lock(&RELEASED_AT_EXIT))?;
    let at = kept.iter().position(|it| it.context == context && *it.text == *text)?;
    Some(kept.swap_remove(at))
}

#[inline]
pub fn source(program: u64) -> Result<Arc<ClProgram>> {
    PROGRAMS.get(Handle(program)).ok_or_else(|| invalid("program", program))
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
        if let Some(kept) = take_kept(context, text.get()) {
            return Ok(PROGRAMS.insert(kept)?.0);
        }
        let program = Program::new(text.get().to_bytes(), Author::Application);
        let source = ClProgram {
            predictor: Arc::new(CallEndPredictor::new(program.kernels.len())),
            unset: program.kernels.iter().map(ClArgument::unset).collect(),
            program,
            context,
            text: text.get().into(),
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
        let source = source(program)?;
        let options: String =
            options.map(|text| text.get().to_string_lossy().into()).unwrap_or_default();
        lock(&source.options).clone_from(&options);
        let build = |queue: Queue| queue.device.modules.prepare(&source.program, || options);
        match queue_of_context(source.context).and_then(build) {
            // Its launches fail instead. A thread that was held here would have the lock of Halide's
            // cache of programs, which the runtime's destructor needs.
            Err(error) if error.is_exiting() => Ok(()),
            built => built.inspect_err(|error| *lock(&source.log) = error.to_string()),
        }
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
    // Halide releases the empty entries of its cache too, and ignores the code.
    if program == 0 {
        return INVALID_PROGRAM;
    }
    if state::is_forked() || state::is_stopped() {
        return SUCCESS;
    }
    enter("clReleaseProgram", INVALID_PROGRAM, || {
        let source = PROGRAMS.remove(Handle(program)).ok_or_else(|| invalid("program", program))?;
        if state::exit_has_begun() {
            lock(&RELEASED_AT_EXIT).push(source);
        }
        Ok(())
    })
}
