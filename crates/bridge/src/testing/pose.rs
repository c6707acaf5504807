//! `HL_ZE_BRIDGE_POSE`: devices separated by commas, each a set of words joined by `+`.

use crate::checks;
use crate::objects::device::Traits;
use ze_sys::{ZE_DEVICE_TYPE_GPU, ZE_DEVICE_TYPE_VPU};

const INTEL: u32 = 0x8086;

/// The devices that one OpenCL device appears as.
pub fn apply(real: Traits) -> Vec<Traits> {
    let real = Traits { shares_host_pages: checks::is_strict(), ..real };
    let poses = std::env::var("HL_ZE_BRIDGE_POSE").unwrap_or_default();
    if poses.is_empty() {
        return vec![real];
    }
    let posed = |pose: &str| {
        let mut traits = real.clone();
        traits.name = format!("{pose}: {}", real.name);
        pose.split('+').for_each(|word| change(&mut traits, word.trim()));
        traits
    };
    poses.split(',').map(posed).collect()
}

fn change(traits: &mut Traits, word: &str) {
    let number = |digits, radix| u32::from_str_radix(digits, radix).expect("a number in the pose");
    match word.split_once('=').unwrap_or((word, "")) {
        ("integrated" | "discrete", _) => {
            let discrete = word == "discrete";
            traits.kind = ZE_DEVICE_TYPE_GPU;
            traits.vendor = INTEL;
            // Arc A770, or Lunar Lake.
            traits.pci_id = if discrete { 0x56a0 } else { 0x64a0 };
            traits.integrated = !discrete;
            traits.copy_engine = true;
            traits.max_group = 1024;
            traits.local_memory = 64 << 10;
            traits.max_allocation = (4 << 30) - (8 << 10);
            traits.driver_build = traits.driver_build.max(if discrete { 38000 } else { 39500 });
        }
        ("coarse", _) => {
            traits.fine_grained = false;
            traits.reaches_host = false;
            traits.integrated = false;
        }
        ("npu", _) => traits.kind = ZE_DEVICE_TYPE_VPU,
        ("old", _) => {
            traits.api_minor = 3;
            traits.driver_build = 24595;
        }
        ("nosource", _) => traits.takes_source = false,
        ("binaries", _) => traits.source_stands_in = false,
        ("endsearly", _) => traits.ends_early = true,
        ("lossy", _) => traits.lossy = true,
        ("build", digits) => traits.driver_build = number(digits, 10),
        ("nofp16", _) => traits.fp16 = false,
        ("nofp64", _) => traits.fp64 = false,
        ("group", items) => traits.max_group = number(items, 10),
        ("kernelgroup", items) => traits.max_kernel_group = number(items, 10),
        ("spill", bytes) => traits.extra_spill = number(bytes, 10),
        ("pci", id) => traits.pci_id = number(id, 16),
        ("mib", size) => traits.memory = u64::from(number(size, 10)) << 20,
        _ => panic!("HL_ZE_BRIDGE_POSE: unknown word {word:?}"),
    }
}
