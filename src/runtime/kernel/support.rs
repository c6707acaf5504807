//! What a device makes of the types that a kernel uses.

use crate::plan::source::repair::Abilities;
use crate::plan::source::signature::Signature;
use crate::settings::SETTINGS;
use crate::ze::Gpu;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Support {
    Native,
    /// Its doubles run in software, in a module of its own.
    Emulated,
    NoDouble,
    NoHalf,
}

impl Support {
    pub fn of(kernel: &Signature, gpu: &Gpu) -> Support {
        if kernel.uses_half && !gpu.fp16 {
            Support::NoHalf
        } else if !kernel.uses_double || gpu.fp64 {
            Support::Native
        } else if gpu.emulates_doubles() && SETTINGS.repair {
            Support::Emulated
        } else {
            Support::NoDouble
        }
    }

    /// Why the kernel cannot run, if it cannot.
    pub fn lack(self, gpu: &Gpu) -> Option<String> {
        let (name, feature) = match self {
            Support::Native | Support::Emulated => return None,
            Support::NoDouble => ("double", "fp64"),
            Support::NoHalf => ("half", "fp16"),
        };
        Some(format!("it uses {name}, but {} has no {feature}; use float", gpu.name))
    }

    /// What to repair a module of such kernels for, unless repairs are off.
    pub fn abilities(self, gpu: &Gpu) -> Option<Abilities> {
        SETTINGS.repair.then_some(Abilities {
            fp16: gpu.fp16,
            fp64: gpu.fp64 || self == Support::Emulated,
            correct_rounding: gpu.correct_rounding,
        })
    }
}
