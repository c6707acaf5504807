//! Modules, which are OpenCL programs, and their build logs.
//!
//! A native binary is one line that lists each kernel's parameter kinds, then OpenCL's binary.
//! OpenCL needs to be told which arguments are pointers, and keeps no such record in a binary.
//!
//! To give its binary, PoCL compiles every kernel, and then again at its launch. So until a module is
//! used, its source stands in for that binary, and PoCL's own cache makes it quick to build again.

use super::device::Device;
use super::{kind, ptx, spirv};
use crate::cl::{self, *};
use crate::result::Result;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use ze_sys::*;

const SOURCE_MARK: &[u8] = b"OpenCL C\0";

pub struct Module {
    pub device: &'static Device,
    pub program: Program,
    pub parameters: BTreeMap<String, String>,
    /// The mark and the source, on PoCL.
    stand_in: Option<Vec<u8>>,
    /// Whether a kernel has been created from it.
    pub is_used: AtomicBool,
}

impl Module {
    pub fn native_binary(&self) -> Result<Vec<u8>> {
        let entries = self.parameters.iter().map(|(name, kinds)| format!("{name}:{kinds} "));
        let mut native = (entries.collect::<String>() + "\n").into_bytes();
        match self.stand_in.as_ref().filter(|_| !self.is_used.load(Relaxed)) {
            Some(source) => native.extend(source),
            None => native.extend(binary_of(&self.program)?),
        }
        Ok(native)
    }
}

fn binary_of(program: &Program) -> Result<Vec<u8>> {
    let binaries = cl3::program::get_program_info(program.raw(), CL_PROGRAM_BINARIES);
    Ok(binaries.map_err(status)?.to_vec_vec_uchar().concat())
}

pub struct BuildLog(pub CString);

fn parameter_kind(kernel: &cl::Kernel, index: u32) -> Result<char> {
    let info = |name| cl3::kernel::get_kernel_arg_info(kernel.raw(), index, name).map_err(status);
    let space = info(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.to_uint();
    let constant =
        info(CL_KERNEL_ARG_TYPE_QUALIFIER)?.to_ulong() & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0;
    Ok(char::from(match (info(CL_KERNEL_ARG_ACCESS_QUALIFIER)?.to_uint(), space) {
        (CL_KERNEL_ARG_ACCESS_READ_ONLY, _) => kind::READ_IMAGE,
        (CL_KERNEL_ARG_ACCESS_WRITE_ONLY | CL_KERNEL_ARG_ACCESS_READ_WRITE, _) => kind::WRITE_IMAGE,
        (_, CL_KERNEL_ARG_ADDRESS_LOCAL) => kind::LOCAL,
        (_, CL_KERNEL_ARG_ADDRESS_PRIVATE) => kind::VALUE,
        _ if constant || space == CL_KERNEL_ARG_ADDRESS_CONSTANT => kind::READ_POINTER,
        _ => kind::WRITE_POINTER,
    }))
}

fn query_parameters(program: &Program) -> Result<BTreeMap<String, String>> {
    let kernels = cl3::kernel::create_kernels_in_program(program.raw()).map_err(status)?;
    let kernels: Result<Vec<_>> = kernels.into_iter().map(|k| cl::Kernel::new(Ok(k))).collect();
    let describe = |kernel: &cl::Kernel| {
        let info = |name| cl3::kernel::get_kernel_info(kernel.raw(), name).map_err(status);
        let kinds = (0..info(CL_KERNEL_NUM_ARGS)?.to_uint()).map(|at| parameter_kind(kernel, at));
        Ok((info(CL_KERNEL_FUNCTION_NAME)?.into(), kinds.collect::<Result<String>>()?))
    };
    kernels?.iter().map(describe).collect()
}

fn split_native(input: &[u8]) -> Option<(BTreeMap<String, String>, &[u8])> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    let entry =
        |entry: &str| entry.split_once(':').map(|(name, kinds)| (name.into(), kinds.into()));
    let line = std::str::from_utf8(&input[..end]).ok()?;
    Some((line.split_whitespace().map(entry).collect::<Option<_>>()?, &input[end + 1..]))
}

pub fn build(
    device: &'static Device,
    format: u32,
    input: &[u8],
    flags: &str,
    log: &mut String,
) -> Result<Module> {
    if device.is_pocl {
        exit::check_compiler()?;
    }
    let context = device.context()?.raw();
    let (mut parameters, mut stand_in) = (None, None);
    let from_source = |source| {
        let source = String::from_utf8_lossy(source);
        cl3::program::create_program_with_source(context, &[source.trim_end_matches('\0')])
    };
    // SAFETY: the context is live and was made for this device.
    let from_binary = |binary: &[u8]| unsafe {
        cl3::program::create_program_with_binary(context, &[device.id()], &[binary])
    };
    let mut program = Program::new(match format {
        ZE_MODULE_FORMAT_OCLC if device.traits.takes_source => {
            let stands_in = device.is_pocl && device.traits.source_stands_in;
            stand_in = stands_in.then(|| [SOURCE_MARK, input].concat());
            from_source(input)
        }
        ZE_MODULE_FORMAT_IL_SPIRV => {
            parameters = Some(spirv::parameters(input).ok_or(Status::ERROR_INVALID_ARGUMENT)?);
            cl3::program::create_program_with_il(context, input)
        }
        ZE_MODULE_FORMAT_NATIVE => {
            let (listed, binary) =
                split_native(input).ok_or(Status::ERROR_INVALID_NATIVE_BINARY)?;
            parameters = Some(listed);
            match binary.strip_prefix(SOURCE_MARK) {
                Some(source) => from_source(source),
                None => from_binary(binary),
            }
        }
        _ => return Err(Status::ERROR_INVALID_ENUMERATION),
    })?;
    compile(device, &program, flags, log)?;
    let parameters = parameters.map_or_else(|| query_parameters(&program), Ok)?;
    if device.is_nvidia
        && let Some(mended) = ptx::hide_negations(&String::from_utf8_lossy(&binary_of(&program)?))
    {
        program = Program::new(from_binary(mended.as_bytes()))?;
        compile(device, &program, flags, log)?;
    }
    Ok(Module { device, program, parameters, stand_in, is_used: false.into() })
}

fn compile(device: &Device, program: &Program, flags: &str, log: &mut String) -> Result {
    let ids = [device.id()];
    let mut options = format!("{} -cl-kernel-arg-info", flags.replace(LARGE_BUFFER_FLAG, ""));
    if device.is_nvidia {
        // Its compiler lacks the scope of a fence for images, and this wider one includes it.
        options += " -Dmemory_scope_work_item=memory_scope_work_group";
    }
    let options = CString::new(options).map_err(|_| Status::ERROR_INVALID_ARGUMENT)?;
    let built =
        cl3::program::build_program(program.raw(), &ids, &options, None, std::ptr::null_mut());
    exit::register();
    let text = cl3::program::get_program_build_info(program.raw(), ids[0], CL_PROGRAM_BUILD_LOG);
    *log = text.map(String::from).unwrap_or_default();
    built.map_err(status)
}
