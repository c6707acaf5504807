//! Which devices there are, best first, and the fallback to the bridge.

use super::process;
use crate::error::{Result, fail, failure};
use crate::lock;
use crate::settings::SETTINGS;
use crate::ze::Gpu;
use crate::ze::loader::{self, Drivers};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use ze_sys::{ZE_DEVICE_TYPE_CPU, ZE_DEVICE_TYPE_GPU};

/// What Intel's OpenCL drivers call the platform of the same GPUs, so that settings carry over.
const INTEL_PLATFORMS: &str = "Intel(R) OpenCL Graphics, Intel(R) OpenCL HD Graphics";

/// Halide's own settings.
#[derive(Default)]
pub struct Preferences {
    pub platform: String,
    pub device_type: String,
    pub index: Option<usize>,
}

/// The text in which a platform name is looked for.
pub fn platform_of(gpu: &Gpu) -> String {
    let known_as = if gpu.is_intel_gpu() { INTEL_PLATFORMS } else { "" };
    format!("halide-ze Level Zero: {} {known_as}", gpu.name)
}

pub fn type_of(gpu: &Gpu) -> &'static str {
    match gpu.kind {
        ZE_DEVICE_TYPE_GPU => "gpu",
        ZE_DEVICE_TYPE_CPU => "cpu",
        _ => "acc",
    }
}

impl Preferences {
    fn filter(&self, gpus: &'static [Gpu]) -> Vec<&'static Gpu> {
        let (platform, types) =
            (self.platform.trim().to_lowercase(), self.device_type.to_lowercase());
        // As in Halide, a setting that names no type allows all.
        let any_type = !["gpu", "cpu", "acc"].iter().any(|name| types.contains(name));
        let wanted = |gpu: &&Gpu| {
            (any_type || types.contains(type_of(gpu)))
                && platform_of(gpu).to_lowercase().contains(&platform)
        };
        gpus.iter().filter(wanted).collect()
    }

    fn mismatch(&self, gpus: &[Gpu]) -> String {
        let found: Vec<_> =
            gpus.iter().map(|gpu| format!("{} [{}]", gpu.name, type_of(gpu))).collect();
        format!(
            "HL_OCL_PLATFORM_NAME={:?} and HL_OCL_DEVICE_TYPE={:?} match none of: {}",
            self.platform,
            self.device_type,
            found.join("; ")
        )
    }
}

type Found = std::result::Result<&'static [Gpu], &'static str>;

struct Source(&'static LazyLock<Drivers>, Mutex<Option<Found>>);

static LEVEL_ZERO: Source = Source(&loader::LOADER, Mutex::new(None));
static BRIDGE: Source = Source(&loader::DIRECT_BRIDGE, Mutex::new(None));

impl Source {
    /// An error is one that may pass, so it is not remembered.
    fn gpus(&self) -> Result<Found> {
        let mut known = lock(&self.1);
        if let Some(found) = *known {
            return Ok(found);
        }
        let drivers = match process::load_driver(|| &**self.0) {
            Ok(drivers) => drivers,
            Err(why) => return Ok(*known.insert(Err(why))),
        };
        let mut gpus = Vec::new();
        for &driver in drivers {
            match Gpu::enumerate(driver) {
                Ok(found) => gpus.extend(found),
                Err(error) if error.is_out_of_memory() || error.is_device_lost() => {
                    return Err(error);
                }
                Err(error) => log::warn!("a Level Zero driver is passed over: {error}"),
            }
        }
        gpus.sort_by_key(|gpu| (gpu.kind != ZE_DEVICE_TYPE_GPU, gpu.integrated));
        Ok(*known.insert(match gpus.is_empty() {
            true => Err(loader::why_no_gpu(None, Path::new("/dev/dri")).leak()),
            false => Ok(gpus.leak()),
        }))
    }

    /// The devices that suit, or why there are none.
    fn matching(
        &self,
        preferences: &Preferences,
    ) -> Result<std::result::Result<Vec<&'static Gpu>, String>> {
        Ok(self.gpus()?.map_err(String::from).and_then(|gpus| {
            Some(preferences.filter(gpus))
                .filter(|suit| !suit.is_empty())
                .ok_or_else(|| preferences.mismatch(gpus))
        }))
    }
}

/// The devices that the application's own Level Zero calls can see.
pub fn through_loader() -> Result<&'static [Gpu]> {
    LEVEL_ZERO.gpus()?.map_err(|why| failure!("{why}"))
}

/// Never empty. Discrete GPUs come first, so index 0 is also the default.
pub fn candidates(preferences: &Preferences) -> Result<Vec<&'static Gpu>> {
    static WARNED: AtomicBool = AtomicBool::new(false);
    process::check_running()?;
    LazyLock::force(&SETTINGS);
    let why = match LEVEL_ZERO.matching(preferences)? {
        Ok(gpus) => return Ok(gpus),
        Err(why) if SETTINGS.fallback => why,
        Err(why) => fail!("{why} (HL_ZE_FALLBACK=0 rules out the OpenCL bridge)"),
    };
    let gpus = BRIDGE.matching(preferences)?.map_err(|nor| failure!("{why}; and {nor}"))?;
    if !WARNED.swap(true, Relaxed) {
        log::warn!("falling back to the OpenCL bridge: {why}");
    }
    Ok(gpus)
}

pub fn choose(preferences: &Preferences) -> Result<&'static Gpu> {
    let (gpus, index) = (candidates(preferences)?, preferences.index.unwrap_or(0));
    gpus.get(index).copied().ok_or_else(|| {
        failure!(
            "there is no device {index}: HL_GPU_DEVICE and device indices go from 0 to {}; \
             `halide-ze devices` lists them",
            gpus.len() - 1
        )
    })
}
