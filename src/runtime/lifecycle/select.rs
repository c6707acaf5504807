//! Which devices there are, best first, and the fallback to the bridge.

use super::startup;
use crate::error::{Error, Result, failure};
use crate::lock;
use crate::runtime::state;
use crate::settings::{DriverChoice, SETTINGS};
use crate::ze::loader::{self, Drivers};
use crate::ze::{Gpu, ocloc};
use halide_ze_abi::halide_ze_cause_t::HALIDE_ZE_CAUSE_NO_SUCH_DEVICE;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use ze_sys::{ZE_DEVICE_TYPE_CPU, ZE_DEVICE_TYPE_GPU};

/// What Intel's OpenCL drivers call the platform of the same GPUs, so that settings carry over.
const INTEL_PLATFORMS: &str = "Intel(R) OpenCL Graphics, Intel(R) OpenCL HD Graphics";

const FALLING_BACK: &str = "falling back to the OpenCL bridge";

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

    fn mismatch(&self, gpus: &[Gpu]) -> Error {
        let found: Vec<_> =
            gpus.iter().map(|gpu| format!("{} [{}]", gpu.name, type_of(gpu))).collect();
        failure!(HALIDE_ZE_CAUSE_NO_SUCH_DEVICE:
            "HL_OCL_PLATFORM_NAME={:?} and HL_OCL_DEVICE_TYPE={:?} match none of: {}",
            self.platform,
            self.device_type,
            found.join("; ")
        )
    }
}

/// A source's devices, or why it will never have any.
type Discovery = Result<&'static [Gpu]>;

struct DriverSource(&'static LazyLock<Drivers>, Mutex<Option<Discovery>>);

static LEVEL_ZERO: DriverSource = DriverSource(&loader::LOADER, Mutex::new(None));
static BRIDGE: DriverSource = DriverSource(&loader::DIRECT_BRIDGE, Mutex::new(None));

impl DriverSource {
    /// An error is one that may pass, so it is not remembered.
    fn gpus(&self) -> Result<Discovery> {
        let mut known = lock(&self.1);
        if let Some(found) = &*known {
            return Ok(found.clone());
        }
        let drivers = match startup::load_driver(|| &**self.0) {
            Ok(drivers) => drivers,
            Err(why) => return Ok(known.insert(Err(why.clone())).clone()),
        };
        let mut gpus = Vec::new();
        let mut failures = Vec::new();
        for &driver in drivers {
            match Gpu::enumerate(driver) {
                Ok(found) => gpus.extend(found),
                Err(error) if error.may_pass() => return Err(error),
                Err(error) => failures.push(error.during("a Level Zero driver is passed over")),
            }
        }
        gpus.sort_by_key(|gpu| (gpu.kind != ZE_DEVICE_TYPE_GPU, gpu.integrated));
        let found = match gpus.is_empty() {
            true => Err(failures
                .pop()
                .unwrap_or_else(|| loader::why_no_gpu(None, Path::new("/dev/dri")))),
            false => Ok(&*gpus.leak()),
        };
        failures.iter().for_each(|failure| log::warn!("{failure}"));
        Ok(known.insert(found).clone())
    }

    /// The devices that suit, or why there are none.
    fn matching(&self, preferences: &Preferences) -> Result<Result<Vec<&'static Gpu>>> {
        Ok(self.gpus()?.and_then(|gpus| {
            Some(preferences.filter(gpus))
                .filter(|suit| !suit.is_empty())
                .ok_or_else(|| preferences.mismatch(gpus))
        }))
    }
}

/// The devices that the application's own Level Zero calls can see.
pub fn through_loader() -> Result<&'static [Gpu]> {
    LEVEL_ZERO.gpus()?
}

/// Fails unless Level Zero itself offers a device, and a compiler for each that it offers.
pub fn check_level_zero() -> Result {
    state::check_running()?;
    through_loader()?.iter().try_for_each(ocloc::check_compiler)
}

/// The devices that suit, best first, and what the user should know about them.
struct Candidates {
    gpus: Vec<&'static Gpu>,
    warning: Option<String>,
}

impl Candidates {
    fn find(preferences: &Preferences) -> Result<Candidates> {
        state::check_running()?;
        LazyLock::force(&SETTINGS);
        let native = LEVEL_ZERO.matching(preferences)?;
        let may_fall_back = SETTINGS.fallback && SETTINGS.driver == DriverChoice::Auto;
        match native {
            _ if SETTINGS.driver == DriverChoice::Bridge => {
                let bridged = BRIDGE.matching(preferences)?;
                let bridged = bridged
                    .map_err(|why| why.reworded(format!("HL_ZE_DRIVER=bridge, but {why}")))?;
                Ok(Candidates::in_order_of(&native.unwrap_or_default(), bridged))
            }
            Ok(gpus) if may_fall_back => Candidates::with_compilers(gpus),
            Ok(gpus) => Ok(Candidates::as_asked(gpus)),
            Err(why) if may_fall_back => {
                let gpus = BRIDGE.matching(preferences)?.map_err(|nor| {
                    // Where only the settings rule the bridge's devices out, they are the nearest cure.
                    let is_ruled_out = nor.public_cause() == HALIDE_ZE_CAUSE_NO_SUCH_DEVICE;
                    if is_ruled_out { &nor } else { &why }.reworded(format!("{why}; and {nor}"))
                })?;
                Ok(Candidates { gpus, warning: Some(format!("{FALLING_BACK}: {why}")) })
            }
            Err(why) => {
                let setting =
                    if SETTINGS.fallback { "HL_ZE_DRIVER=level-zero" } else { "HL_ZE_FALLBACK=0" };
                Err(why.reworded(format!("{why} ({setting} rules out the OpenCL bridge)")))
            }
        }
    }

    fn as_asked(gpus: Vec<&'static Gpu>) -> Candidates {
        Candidates { gpus, warning: None }
    }

    /// Orders the bridge's devices so that an index means the same GPU as it does under Level Zero.
    fn in_order_of(native: &[&Gpu], mut bridged: Vec<&'static Gpu>) -> Candidates {
        let mut gpus = Vec::new();
        let mut warning = None;
        for gpu in native {
            match take_twin(gpu, &mut bridged) {
                Some(twin) => gpus.push(twin),
                None if gpu.is_intel_gpu() => {
                    warning = Some(format!(
                        "HL_ZE_DRIVER=bridge runs on another device than {}, for which there is no \
                         OpenCL driver (Debian and Ubuntu: intel-opencl-icd)",
                        gpu.name
                    ));
                }
                None => {}
            }
        }
        gpus.extend(bridged);
        Candidates { gpus, warning }
    }

    /// Puts the bridge in the place of each GPU that has no compiler, if it can drive that GPU.
    /// Otherwise the GPU stays, since a filled kernel cache may need no compiler.
    fn with_compilers(mut gpus: Vec<&'static Gpu>) -> Result<Candidates> {
        let mut warning = None;
        let mut unused: Option<Vec<_>> = None;
        for gpu in &mut gpus {
            let Err(why) = ocloc::check_compiler(gpu) else { continue };
            let bridged = BRIDGE.gpus()?.unwrap_or_default();
            if let Some(twin) =
                take_twin(gpu, unused.get_or_insert_with(|| bridged.iter().collect()))
            {
                warning = Some(format!("{FALLING_BACK}: {} has {why}", gpu.name));
                *gpu = twin;
            }
        }
        Ok(Candidates { gpus, warning })
    }

    fn warn_once(self) -> Candidates {
        static WARNED: AtomicBool = AtomicBool::new(false);
        if let Some(warning) = &self.warning
            && !WARNED.swap(true, Relaxed)
        {
            log::warn!("{warning}");
        }
        self
    }

    fn pick(&self, preferences: &Preferences) -> Result<&'static Gpu> {
        let index = preferences.index.unwrap_or(0);
        self.gpus.get(index).copied().ok_or_else(|| {
            failure!(HALIDE_ZE_CAUSE_NO_SUCH_DEVICE:
                "there is no device {index}: HL_GPU_DEVICE and device indices go from 0 to {}; \
                 `halide-ze devices` lists them",
                self.gpus.len() - 1
            )
        })
    }
}

/// Removes from `bridged` the device that is the same card as `gpu`, or else the same model.
fn take_twin(gpu: &Gpu, bridged: &mut Vec<&'static Gpu>) -> Option<&'static Gpu> {
    let same_model =
        |other: &&Gpu| gpu.pci_id != 0 && gpu.pci_id == other.pci_id && gpu.vendor == other.vendor;
    let same_card = |other: &&Gpu| same_model(other) && gpu.uuid == other.uuid;
    let at = bridged.iter().position(same_card).or_else(|| bridged.iter().position(same_model))?;
    Some(bridged.remove(at))
}

/// Never empty. Discrete GPUs come first, so index 0 is also the default.
pub fn candidates(preferences: &Preferences) -> Result<Vec<&'static Gpu>> {
    Ok(Candidates::find(preferences)?.warn_once().gpus)
}

pub fn choose(preferences: &Preferences) -> Result<&'static Gpu> {
    Candidates::find(preferences)?.warn_once().pick(preferences)
}

/// [`choose`] for a caller that only asks, and so is not warned of a fallback.
pub fn choose_quietly(preferences: &Preferences) -> Result<&'static Gpu> {
    Candidates::find(preferences)?.pick(preferences)
}
