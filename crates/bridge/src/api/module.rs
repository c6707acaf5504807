//! Modules and their build logs.

use crate::argument::{In, Out};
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
    out.list(size, &handles::get::<Module>(module)?.native_binary()?)
}

pub fn zeModuleBuildLogDestroy(log: Handle) -> Result {
    handles::destroy::<BuildLog>(log)
}

pub fn zeModuleBuildLogGetString(log: Handle, size: Out<usize>, out: Out<c_char>) -> Result {
    out.cast().list(size, handles::get::<BuildLog>(log)?.0.as_bytes_with_nul())
}
