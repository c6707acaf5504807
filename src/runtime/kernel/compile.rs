//! From OpenCL C to a module: the cache, else the driver, else libocloc.

use super::cache::{self, Key};
use super::program::Author;
use crate::error::{Error, KernelFault, Result, failure};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::diagnostics::trace;
use crate::ze::{Context, Module, ocloc};
use std::ffi::{CStr, CString};
use std::io;
use std::sync::{Arc, Once};
use ze_sys::{
    LARGE_BUFFER_FLAG, Status, ZE_MODULE_FORMAT_IL_SPIRV, ZE_MODULE_FORMAT_NATIVE,
    ZE_MODULE_FORMAT_OCLC,
};

/// Intel's driver gives its compiler this flag when `NEO_FP64_EMULATION` is set.
const EMULATE_DOUBLES_FLAG: &str = "-ze-fp64-gen-emu";

pub struct Job<'a> {
    pub source: &'a CStr,
    pub options: &'a CStr,
    pub large_buffers: bool,
    pub emulates_doubles: bool,
    pub author: Author,
}

impl Job<'_> {
    /// The options, and those that only the driver knows.
    fn flags(&self) -> CString {
        let mut flags = vec![self.options.to_bytes()];
        flags.extend(self.large_buffers.then_some(LARGE_BUFFER_FLAG.as_bytes()));
        flags.extend(self.emulates_doubles.then_some(EMULATE_DOUBLES_FLAG.as_bytes()));
        CString::new(flags.join(&b' ')).unwrap_or_default()
    }
}

pub struct Compiled {
    pub module: Arc<Module>,
    /// Whether the cache now holds it.
    pub cached: io::Result<()>,
}

pub fn module(context: &Arc<Context>, job: &Job) -> Result<Compiled> {
    static SLOW_DOUBLES: Once = Once::new();
    let flags = job.flags();
    let key = Key::new(context.gpu, job.source.to_bytes(), flags.to_bytes());
    let compiled = match from_cache(context, &key, &flags)? {
        Some(module) => {
            STATS.modules_from_cache.add((job.author == Author::Application).into());
            Compiled { module, cached: Ok(()) }
        }
        None => trace::on_host("compile", || into_cache(context, job, &key, &flags))?,
    };
    if job.emulates_doubles {
        SLOW_DOUBLES.call_once(|| {
            let name = &context.gpu.name;
            log::warn!("{name} has no fp64, so doubles are emulated, which is slow; use float");
        });
    }
    Ok(compiled)
}

fn from_cache(context: &Arc<Context>, key: &Key, flags: &CStr) -> Result<Option<Arc<Module>>> {
    let Some(binary) = cache::load(key) else { return Ok(None) };
    let load =
        || Module::create(context, ZE_MODULE_FORMAT_NATIVE, &binary, flags, &mut String::new());
    match trace::on_host("load module", load) {
        Ok(module) => Ok(Some(module)),
        Err(error) if error.is_device_lost() || error.is_out_of_memory() => Err(error),
        Err(error) => {
            log::info!("a cached module is rebuilt: {error}");
            Ok(None)
        }
    }
}

fn into_cache(context: &Arc<Context>, job: &Job, key: &Key, flags: &CStr) -> Result<Compiled> {
    let module = from_source(context, job, flags)?;
    match job.author {
        Author::Application => STATS.modules_compiled.add(1),
        Author::Library => STATS.helper_modules_compiled.add(1),
    };
    let cached = cache::store(key, || module.native_binary().map_err(io::Error::other));
    let cached = cached.inspect_err(|why| log::info!("a module is not cached: {why}"));
    Ok(Compiled { module, cached })
}

fn from_source(context: &Arc<Context>, job: &Job, flags: &CStr) -> Result<Arc<Module>> {
    use Status as S;
    let gpu = context.gpu;
    let mut log = String::new();
    let mut create = |format, input: &[u8]| Module::create(context, format, input, flags, &mut log);
    // The source format has no extension string. A driver without it refuses it at once.
    let refusals = [
        S::ERROR_INVALID_ENUMERATION,
        S::ERROR_UNSUPPORTED_ENUMERATION,
        S::ERROR_UNSUPPORTED_FEATURE,
    ];
    let spirv_of = |compiled: ocloc::Spirv| {
        STATS.modules_through_ocloc.add(1);
        compiled.map_err(|log| rejected(job, &log))
    };
    let created = if job.emulates_doubles {
        // The driver's own front end refuses a double before the emulation could see it.
        let spirv = spirv_of(ocloc::compile_with_doubles(job.source, job.options, gpu)?)?;
        create(ZE_MODULE_FORMAT_IL_SPIRV, &spirv)
    } else {
        match create(ZE_MODULE_FORMAT_OCLC, job.source.to_bytes_with_nul()) {
            Err(error) if error.status().is_some_and(|status| refusals.contains(&status)) => {
                log::info!("the driver takes no OpenCL C; compiling to SPIR-V with libocloc");
                let spirv = spirv_of(ocloc::compile(job.source, job.options, gpu)?)?;
                create(ZE_MODULE_FORMAT_IL_SPIRV, &spirv)
            }
            created => created,
        }
    };
    created.map_err(|error| match error.status() {
        Some(S::ERROR_MODULE_BUILD_FAILURE) => rejected(job, &format!("{error}:\n{log}")),
        Some(S::ERROR_DEPENDENCY_UNAVAILABLE) => {
            failure!(HALIDE_ZE_CAUSE_NO_COMPILER: "no compiler: {error}; {}", ocloc::cure(gpu))
        }
        _ => error,
    })
}

fn rejected(job: &Job, log: &str) -> Error {
    let what = if job.emulates_doubles {
        "it uses double, but the device has no fp64, and the emulation does not compile"
    } else {
        "the pipeline's kernels do not compile"
    };
    KernelFault::NotBuilt.error(format!("{what}: {}", log.trim_end()))
}
