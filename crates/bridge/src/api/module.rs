//! Modules and their build logs.

use crate::argument::{In, Out};
use crate::cl::*;
use crate::objects::device::Context;
use crate::objects::handles;
use crate::objects::module::{BuildLog, Module, build};
use crate::result::Result;
use std::ffi::{CString, c_char};
use ze_sys::*;

pub fn zeModuleCreate(
    context: Handle,
    _device: Handle,
    desc: In<ze_module_desc_t>,
    out: Out<Handle>,
    log: Out<Handle>,
) -> Result {
    let device = handles::get::<Context>(context)?.device;
    let input = desc.member(|desc| desc.pInputModule)?;
    let input = input.slice(desc.get()?.inputSize)?;
    let flags = desc.member(|desc| desc.pBuildFlags)?;
    let mut text = String::new();
    let module =
        build(device, desc.get()?.format, input, &flags.text().to_string_lossy(), &mut text);
    if !log.is_null() {
        log.set(handles::insert(BuildLog(
            CString::new(text.replace('\0', "")).unwrap_or_default(),
        )))?;
    }
    out.set(handles::insert(module?))
}

pub fn zeModuleDestroy(module: Handle) -> Result {
    handles::destroy::<Module>(module)
}

pub fn zeModuleGetNativeBinary(module: Handle, size: Out<usize>, out: Out<u8>) -> Result {
    let module = handles::get::<Module>(module)?;
    let binaries = cl3::program::get_program_info(module.program.raw(), CL_PROGRAM_BINARIES);
    let entries = module.parameters.iter().map(|(name, kinds)| format!("{name}:{kinds} "));
    let mut native = (entries.collect::<String>() + "\n").into_bytes();
    native.extend(binaries.map_err(status)?.to_vec_vec_uchar().concat());
    out.list(size, &native)
}

pub fn zeModuleBuildLogDestroy(log: Handle) -> Result {
    handles::destroy::<BuildLog>(log)
}

pub fn zeModuleBuildLogGetString(log: Handle, size: Out<usize>, out: Out<c_char>) -> Result {
    out.cast().list(size, handles::get::<BuildLog>(log)?.0.as_bytes_with_nul())
}
