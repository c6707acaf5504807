//! Programs.

use super::argument::Argument;
use super::entry::{create, enter, invalid, leave, unsupported};
use super::platform::queue_of_context;
use super::reply::Reply;
use super::status::{BUILD_PROGRAM_FAILURE, INVALID_PROGRAM, INVALID_VALUE};
use crate::error::Result;
use crate::ffi::common::text::CText;
use crate::lock;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::kernel::{Author, Program};
use crate::runtime::pipeline::Rhythm;
use crate::runtime::state;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

pub struct Source {
    pub program: Arc<Program>,
    pub rhythm: Arc<Rhythm>,
    /// For each kernel, the arguments that it starts with.
    pub unset: Vec<Box<[Argument]>>,
    context: u64,
    pub options: Mutex<String>,
    log: Mutex<String>,
}

static PROGRAMS: Table<Arc<Source>, 0x5a65> = Table::new();

#[inline]
pub fn source(program: u64) -> Result<Arc<Source>> {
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
        let program = Program::new(text.get().to_bytes(), Author::Application);
        let source = Source {
            rhythm: Rhythm::new(&program),
            unset: program.kernels.iter().map(Argument::unset).collect(),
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
    // Halide releases the empty entries of its cache too, and ignores the code.
    if program == 0 {
        return INVALID_PROGRAM;
    }
    leave("clReleaseProgram", INVALID_PROGRAM, || {
        PROGRAMS.remove(Handle(program)).map(drop).ok_or_else(|| invalid("program", program))
    })
}
