//! From OpenCL C to a module: the cache, else the driver, else libocloc.

use super::cache::{self, Key};
use crate::error::{Error, Result, failure};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::diagnostics::trace;
use crate::ze::loader::NO_COMPILER;
use crate::ze::{Context, Module, ocloc};
use std::ffi::CStr;
use std::io;
use std::sync::Arc;
use ze_sys::{Status, ZE_MODULE_FORMAT_IL_SPIRV, ZE_MODULE_FORMAT_NATIVE, ZE_MODULE_FORMAT_OCLC};

pub struct Job<'a> {
    pub source: &'a CStr,
    pub options: &'a CStr,
    /// The options, and those that only the driver knows.
    pub flags: &'a CStr,
    pub helper: bool,
}

/// The module, and whether the cache now holds it.
pub fn module(context: &Arc<Context>, job: &Job) -> Result<(Arc<Module>, io::Result<()>)> {
    let key = Key::new(context.gpu, job.source.to_bytes(), job.flags.to_bytes());
    if let Some(binary) = cache::load(&key) {
        let load = || {
            Module::create(context, ZE_MODULE_FORMAT_NATIVE, &binary, job.flags, &mut String::new())
        };
        match trace::on_host("load module", load) {
            Ok(module) => {
                STATS.modules_from_cache.add((!job.helper).into());
                return Ok((module, Ok(())));
            }
            Err(error) if error.is_device_lost() || error.is_out_of_memory() => return Err(error),
            Err(error) => log::info!("a cached module is rebuilt: {error}"),
        }
    }
    trace::on_host("compile", || {
        let module = from_source(context, job)?;
        if job.helper { &STATS.helper_modules_compiled } else { &STATS.modules_compiled }.add(1);
        let stored = cache::store(&key, || module.native_binary().map_err(io::Error::other));
        Ok((module, stored.inspect_err(|why| log::info!("a module is not cached: {why}"))))
    })
}

fn from_source(context: &Arc<Context>, job: &Job) -> Result<Arc<Module>> {
    use Status as S;
    let mut log = String::new();
    let mut create =
        |format, input: &[u8]| Module::create(context, format, input, job.flags, &mut log);
    // The source format has no extension string. A driver without it refuses it at once.
    let refusals = [
        S::ERROR_INVALID_ENUMERATION,
        S::ERROR_UNSUPPORTED_ENUMERATION,
        S::ERROR_UNSUPPORTED_FEATURE,
    ];
    let created = match create(ZE_MODULE_FORMAT_OCLC, job.source.to_bytes_with_nul()) {
        Err(error) if error.status().is_some_and(|status| refusals.contains(&status)) => {
            log::info!("the driver takes no OpenCL C; compiling to SPIR-V with libocloc");
            let spirv = ocloc::compile(job.source, job.options, context.gpu)?;
            create(ZE_MODULE_FORMAT_IL_SPIRV, &spirv.map_err(|log| rejected(&log))?)
        }
        created => created,
    };
    created.map_err(|error| match error.status() {
        Some(S::ERROR_MODULE_BUILD_FAILURE) => rejected(&format!("{error}:\n{log}")),
        Some(S::ERROR_DEPENDENCY_UNAVAILABLE) => failure!("no compiler: {error}; {NO_COMPILER}"),
        _ => error,
    })
}

fn rejected(log: &str) -> Error {
    failure!("the pipeline's kernels do not compile: {}", log.trim_end())
}
