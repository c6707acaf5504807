//! The part of the Level Zero C API that halide-ze uses, under its C names.
//!
//! Nothing here validates. Every structure, constant and dispatch slot is also listed as data, from
//! which the `layout` example writes assertions against the real headers.

#![allow(non_camel_case_types, non_snake_case)]

mod constants;
mod functions;
mod structs;

pub use constants::*;
pub use functions::*;
pub use structs::*;

use std::fmt;

/// Any `ze_*_handle_t`. It is an integer because only the driver may dereference it.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Handle = Handle(0);
}

/// A `ze_result_t`. It displays as its C name.
#[repr(transparent)]
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match STATUS_NAMES.iter().find(|(_, value)| *value == self.0) {
            Some((name, _)) => write!(f, "ZE_RESULT_{name}"),
            None => write!(f, "result {:#x}", self.0),
        }
    }
}

/// `ZE_MAKE_VERSION(1, minor)`.
pub const fn api_version(minor: u32) -> u32 {
    1 << 16 | minor
}

/// Intel's private module format for OpenCL C source, which no public header declares.
pub const ZE_MODULE_FORMAT_OCLC: u32 = 3;
/// The compiler flag without which a kernel wraps its addresses at 4 GiB.
pub const LARGE_BUFFER_FLAG: &str = "-ze-opt-greater-than-4GB-buffer-required";
/// The two forms of relaxed allocation limits, each with its descriptor's `stype`: the experimental
/// one, and the standard one that replaces it in API 1.17. Layout and flag are the same in both.
pub const RELAXED_LIMITS: [(&str, u32); 2] = [
    ("ZE_experimental_relaxed_allocation_limits", ze_relaxed_allocation_limits_exp_desc_t::STYPE),
    ("ZE_extension_relaxed_allocation_limits", ze_relaxed_allocation_limits_ext_desc_t::STYPE),
];
pub const HOST_IMPORT_EXTENSION: &str = "ZE_extension_external_memmap_sysmem";
/// The bridge's own extension. It says that exit destroys the driver before the application's globals.
pub const ENDS_EARLY_EXTENSION: &str = "ZE_halide_ze_ends_early";
/// The bridge's own result, for a call that needs a compiler which exit has destroyed.
pub const COMPILER_HAS_ENDED: Status = Status(0x7fff_0001);
