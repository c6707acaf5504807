//! OpenCL C to SPIR-V through Intel's offline compiler, for drivers that take no source.

mod library;
mod muted_stdout;

use super::gpu::Generation;
use super::igc::{self, cure};
use super::{Gpu, compiler};
use crate::error::{Result, failure};
use library::{Library, Outputs};
use std::ffi::{CStr, CString, c_int};
use std::sync::LazyLock;

const INVALID_DEVICE: c_int = -33;
const WITH_DOUBLES: &CStr = c"pvc";
const WITHOUT_DOUBLES: &CStr = c"tgllp";

/// A library, or why it did not load.
type LoadResult = std::result::Result<Library, String>;

static CURRENT: LazyLock<LoadResult> = LazyLock::new(|| Library::load("libocloc.so"));
static LEGACY: LazyLock<LoadResult> = LazyLock::new(|| Library::load("libocloc_legacy1.so"));

fn is_legacy(gpu: &Gpu) -> bool {
    gpu.generation() == Some(Generation::Legacy)
}

/// Until 24.35 one library served every generation.
fn library_for(gpu: &Gpu) -> &'static LoadResult {
    compiler::may_run(|| if is_legacy(gpu) && LEGACY.is_ok() { &*LEGACY } else { &*CURRENT })
}

/// The library for this GPU, or an error that says what to install.
fn require(gpu: &Gpu) -> Result<&'static Library> {
    library_for(gpu).as_ref().map_err(|why| {
        let cure = cure(gpu);
        failure!(HALIDE_ZE_CAUSE_NO_COMPILER:
            "no compiler: the driver takes no OpenCL C, and libocloc did not load ({why}); {cure}"
        )
    })
}

/// Fails if it is known, without compiling anything, that the GPU has no compiler.
pub fn check_compiler(gpu: &Gpu) -> Result {
    igc::check_can_submit(gpu)?;
    if gpu.needs_offline_compiler() { require(gpu).map(drop) } else { Ok(()) }
}

/// The name and the release of the library that would compile for this GPU.
pub fn describe(gpu: &Gpu) -> Option<String> {
    let library = library_for(gpu).as_ref().ok()?;
    Some(format!("{} {}", library.name, library.release.as_deref().unwrap_or("(unknown release)")))
}

/// The SPIR-V, or else the compiler's log.
pub type Spirv = std::result::Result<Vec<u8>, String>;

pub fn compile(source: &CStr, options: &CStr, gpu: &Gpu) -> Result<Spirv> {
    let library = require(gpu)?;
    let own = CString::new(format!("{:#06x}", gpu.pci_id)).unwrap_or_default();
    let mut outputs = compile_for(library, source, options, &own)?;
    // The target device decides only whether half and double are allowed, so any other with the
    // same types will do.
    if lacks_the_device(&outputs) {
        let similar = if gpu.fp64 { WITH_DOUBLES } else { WITHOUT_DOUBLES };
        outputs = compile_for(library, source, options, similar)?;
    }
    Ok(spirv_of(&outputs))
}

/// Compiles as if the GPU had doubles.
pub fn compile_with_doubles(source: &CStr, options: &CStr, gpu: &Gpu) -> Result<Spirv> {
    let library = library_for(gpu).as_ref().map_err(|why| {
        let cure = cure(gpu);
        failure!(HALIDE_ZE_CAUSE_NO_COMPILER:
            "{} has no fp64, and emulating it needs libocloc ({why}); {cure}", gpu.name)
    })?;
    Ok(spirv_of(&compile_for(library, source, options, WITH_DOUBLES)?))
}

fn compile_for(library: &Library, source: &CStr, options: &CStr, device: &CStr) -> Result<Outputs> {
    let file = library::SOURCE_NAME;
    let command =
        [c"compile", c"-file", file, c"-spv_only", c"-device", device, c"-options", options];
    compiler::run(|| Ok(library.run(&command, source)))
}

fn spirv_of(outputs: &Outputs) -> Spirv {
    match outputs.file(".spv") {
        Some(spirv) if outputs.code == 0 => Ok(spirv.to_vec()),
        _ => Err(format!("ocloc returned {}:\n{}", outputs.code, outputs.log())),
    }
}

/// New libraries hand a legacy device to the legacy library, and report success if that is missing.
fn lacks_the_device(outputs: &Outputs) -> bool {
    outputs.code == INVALID_DEVICE || (outputs.code == 0 && outputs.file(".spv").is_none())
}
