//! From OpenCL C to a module: the cache, else the driver, else libocloc.

use super::cache::{self, CacheKey, CachedBinary};
use super::program::Author;
use crate::error::{Error, KernelFault, Result, failure};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::diagnostics::trace;
use crate::ze::{Context, Gpu, Module, igc, ocloc};
use halide_ze_abi::halide_ze_cause_t::*;
use serde::{Deserialize, Serialize};
use std::ffi::{CStr, CString};
use std::io;
use std::sync::{Arc, Once};
use ze_sys::{
    LARGE_BUFFER_FLAG, Status, ZE_MODULE_FORMAT_IL_SPIRV, ZE_MODULE_FORMAT_NATIVE,
    ZE_MODULE_FORMAT_OCLC,
};

/// Intel's driver gives its compiler this flag when `NEO_FP64_EMULATION` is set.
const EMULATE_DOUBLES_FLAG: &str = "-ze-fp64-gen-emu";
const NO_WARNINGS_FLAG: &str = "-w";

pub struct Job {
    pub source: CString,
    pub options: CString,
    pub large_buffers: bool,
    pub emulates_doubles: bool,
    pub author: Author,
    /// The tuner tries the module, and stores it only if it wins.
    pub is_trial: bool,
}

/// The key of a module in the cache, and the flags with which to load it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CachedModule {
    pub key: CacheKey,
    flags: String,
}

impl Job {
    pub fn entry(&self, gpu: &Gpu) -> CachedModule {
        let flags = self.flags();
        let key = CacheKey::new(gpu, self.source.to_bytes(), flags.to_bytes());
        CachedModule { key, flags: flags.to_string_lossy().into() }
    }

    /// The compiler's options, followed by the flags that only the driver understands.
    fn flags(&self) -> CString {
        let mut flags = vec![self.options.to_bytes()];
        flags.extend(self.large_buffers.then_some(LARGE_BUFFER_FLAG.as_bytes()));
        flags.extend(self.emulates_doubles.then_some(EMULATE_DOUBLES_FLAG.as_bytes()));
        // PoCL counts its warnings on standard error, and the program did not ask for this compile.
        flags.extend(self.is_trial.then_some(NO_WARNINGS_FLAG.as_bytes()));
        CString::new(flags.join(&b' ')).unwrap_or_default()
    }
}

pub struct Compiled {
    pub module: Arc<Module>,
    pub entry: CachedModule,
    /// Whether the cache now holds it.
    pub cached: io::Result<()>,
}

pub fn module(context: &Arc<Context>, job: &Job) -> Result<Compiled> {
    static SLOW_DOUBLES: Once = Once::new();
    let wanted = job.entry(context.gpu);
    let entry = cache::load(&wanted.key);
    let load = |entry: Option<&CachedBinary>| {
        let module = entry.map_or(Ok(None), |it| from_cache(context, it, &wanted, job.author))?;
        Ok::<_, Error>(module.map(|module| Compiled {
            module,
            entry: wanted.clone(),
            cached: Ok(()),
        }))
    };
    let compiled = match load(entry.as_ref().filter(|entry| !entry.is_outdated))? {
        Some(compiled) => compiled,
        None => match trace::on_host("compile", || into_cache(context, job, wanted.clone())) {
            // With no compiler, use an outdated entry, so that a shipped cache still works after a
            // hotfix of the driver.
            Err(error)
                if matches!(
                    error.public_cause(),
                    HALIDE_ZE_CAUSE_NO_COMPILER | HALIDE_ZE_CAUSE_EXITING
                ) =>
            {
                load(entry.as_ref().filter(|entry| entry.is_outdated))?.ok_or(error)?
            }
            compiled => compiled?,
        },
    };
    if job.emulates_doubles {
        SLOW_DOUBLES.call_once(|| {
            let name = &context.gpu.name;
            log::warn!("{name} has no fp64, so doubles are emulated, which is slow; use float");
        });
    }
    Ok(compiled)
}

/// Loads a module from the cache. Returns `None` if it has to be compiled.
pub fn cached(
    context: &Arc<Context>,
    wanted: &CachedModule,
    author: Author,
) -> Result<Option<Arc<Module>>> {
    let entry = cache::load(&wanted.key).filter(|entry| !entry.is_outdated);
    entry.map_or(Ok(None), |entry| from_cache(context, &entry, wanted, author))
}

fn from_cache(
    context: &Arc<Context>,
    entry: &CachedBinary,
    wanted: &CachedModule,
    author: Author,
) -> Result<Option<Arc<Module>>> {
    let flags = CString::new(&*wanted.flags).unwrap_or_default();
    let load = || {
        Module::create(context, ZE_MODULE_FORMAT_NATIVE, &entry.binary, &flags, &mut String::new())
    };
    match trace::on_host("load module", load) {
        Ok(module) => {
            STATS.modules_from_cache.add((author == Author::Application).into());
            Ok(Some(module))
        }
        Err(error) if error.may_pass() => Err(error),
        Err(error) => {
            log::info!("a cached module is rebuilt: {error}");
            Ok(None)
        }
    }
}

fn into_cache(context: &Arc<Context>, job: &Job, entry: CachedModule) -> Result<Compiled> {
    let module = from_source(context, job, &job.flags())?;
    match job.author {
        Author::Application => STATS.modules_compiled.add(1),
        Author::Library => STATS.helper_modules_compiled.add(1),
    };
    if job.is_trial {
        return Ok(Compiled { module, entry, cached: Ok(()) });
    }
    let cached = cache::store(&entry.key, || module.native_binary().map_err(io::Error::other));
    let cached = cached.inspect_err(|why| log::info!("a module is not cached: {why}"));
    Ok(Compiled { module, entry, cached })
}

fn from_source(context: &Arc<Context>, job: &Job, flags: &CStr) -> Result<Arc<Module>> {
    use Status as S;
    let gpu = context.gpu;
    let mut log = String::new();
    let mut create = |format, input: &[u8]| Module::create(context, format, input, flags, &mut log);
    // No extension announces support for OpenCL C. A driver that lacks it fails at once with one of
    // these.
    let refusals = [
        S::ERROR_INVALID_ENUMERATION,
        S::ERROR_UNSUPPORTED_ENUMERATION,
        S::ERROR_UNSUPPORTED_FEATURE,
    ];
    let spirv_of = |compiled: ocloc::Spirv| {
        STATS.modules_through_ocloc.add(1);
        compiled.map_err(|log| rejected(gpu, job, &log))
    };
    let created = if job.emulates_doubles {
        // The driver's own front end refuses a double before the emulation could see it.
        let spirv = spirv_of(ocloc::compile_with_doubles(&job.source, &job.options, gpu)?)?;
        create(ZE_MODULE_FORMAT_IL_SPIRV, &spirv)
    } else {
        match create(ZE_MODULE_FORMAT_OCLC, job.source.to_bytes_with_nul()) {
            Err(error) if error.status().is_some_and(|status| refusals.contains(&status)) => {
                log::info!("the driver takes no OpenCL C; compiling to SPIR-V with libocloc");
                let spirv = spirv_of(ocloc::compile(&job.source, &job.options, gpu)?)?;
                create(ZE_MODULE_FORMAT_IL_SPIRV, &spirv)
            }
            created => created,
        }
    };
    created.map_err(|error| match error.status() {
        Some(S::ERROR_MODULE_BUILD_FAILURE) => rejected(gpu, job, &format!("{error}:\n{log}")),
        Some(S::ERROR_DEPENDENCY_UNAVAILABLE) => {
            failure!(HALIDE_ZE_CAUSE_NO_COMPILER: "no compiler: {error}; {}", igc::cure(gpu))
        }
        _ => error,
    })
}

fn rejected(gpu: &Gpu, job: &Job, log: &str) -> Error {
    // A compiler with a missing library reports a build failure, just as it does for bad source.
    if let Err(missing) = igc::check_can_compile(gpu) {
        return missing;
    }
    let what = if job.emulates_doubles {
        "it uses double, but the device has no fp64, and the emulation does not compile"
    } else {
        "the pipeline's kernels do not compile"
    };
    KernelFault::NotBuilt.error(format!("{what}: {}", log.trim_end()))
}
