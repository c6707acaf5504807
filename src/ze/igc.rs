//! Checks for the two libraries of Intel's graphics compiler (IGC). The driver and libocloc both
//! need them, but neither's package depends on them.

use super::Gpu;
use super::gpu::Generation;
use super::loader::{NO_COMPILER, NO_LEGACY_COMPILER, open};
use crate::error::{Result, failure};
use crate::loaded;

const BACK_END: &str = "libigc.so";
const FRONT_END: &str = "libigdfcl.so";

/// What to install so that this GPU has a compiler.
pub fn cure(gpu: &Gpu) -> &'static str {
    if gpu.generation() == Some(Generation::Legacy) { NO_LEGACY_COMPILER } else { NO_COMPILER }
}

/// Fails if this GPU runs on Intel's driver, and `library` is not loaded and cannot be loaded.
fn require(gpu: &Gpu, library: &str) -> Result {
    let is_loaded = |start| !loaded::libraries(&[start]).is_empty();
    let has_intels_driver =
        gpu.is_intel_gpu() && gpu.driver.through_loader && is_loaded("libze_intel_gpu");
    if !has_intels_driver || is_loaded(library) {
        return Ok(());
    }
    let opened = open(format!("{library}.{}", gpu.compiler_soname_version()).as_ref());
    opened
        .map(drop)
        .map_err(|why| failure!(HALIDE_ZE_CAUSE_NO_COMPILER: "no compiler: {why}; {}", cure(gpu)))
}

/// From Xe2 on, the driver takes its preemption routine from the compiler. Without that it aborts at
/// the first submission, even one that only copies.
pub fn check_can_submit(gpu: &Gpu) -> Result {
    if gpu.generation() == Some(Generation::Xe2) { require(gpu, BACK_END) } else { Ok(()) }
}

/// Checks that both libraries are present. This may load them, so call it only after a compile has
/// failed.
pub fn check_can_compile(gpu: &Gpu) -> Result {
    require(gpu, BACK_END).and_then(|()| require(gpu, FRONT_END))
}
