//! Whether a kernel can run on a device.

use super::program::Program;
use crate::settings::SETTINGS;
use crate::ze::Gpu;
use halide_ze_compiler::{Abilities, Unsupported};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Support {
    Native,
    /// Its doubles run in software, in a module of its own.
    Emulated,
    NoDouble,
    NoHalf,
    /// Its text could give wrong values on any device.
    Faulty(Unsupported),
}

impl Support {
    pub fn of(program: &Program, at: usize, gpu: &Gpu) -> Support {
        let kernel = &program.kernels[at];
        if let Some(fault) = program.source.fault(at) {
            Support::Faulty(fault.clone())
        } else if kernel.uses_half && !gpu.fp16 {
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
    pub fn lack(&self, gpu: &Gpu) -> Option<String> {
        let (name, feature) = match self {
            Support::Native | Support::Emulated => return None,
            Support::Faulty(fault) => return Some(fault.to_string()),
            Support::NoDouble => ("double", "fp64"),
            Support::NoHalf => ("half", "fp16"),
        };
        Some(format!("it uses {name}, but {} has no {feature}; use float", gpu.name))
    }

    /// The device features that a module of such kernels may use.
    pub fn abilities(&self, gpu: &Gpu) -> Abilities {
        Abilities {
            fp16: gpu.fp16,
            fp64: gpu.fp64 || *self == Support::Emulated,
            correct_rounding: gpu.correct_rounding,
        }
    }
}
