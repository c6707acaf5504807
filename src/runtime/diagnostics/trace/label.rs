//! What the trace says of a command.

use crate::plan::copy::route::Direction;
use halide_ze_compiler::Tuning;
use serde_json::{Value, json};
use std::ffi::CStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Tells pipelines apart, since two may name a kernel alike.
#[derive(Clone, Copy)]
pub struct ProgramLabel {
    pub(super) fingerprint: u32,
    /// Where the application had the source. It is never read: the profile finds the pipeline's
    /// name from the code that refers to it.
    source_address: usize,
}

impl ProgramLabel {
    pub fn of(source: &[u8]) -> ProgramLabel {
        let fingerprint = BuildHasherDefault::<DefaultHasher>::default().hash_one(source) as u32;
        ProgramLabel { fingerprint, source_address: source.as_ptr() as usize }
    }

    pub fn id(self) -> String {
        format!("{:08x}", self.fingerprint)
    }

    /// An event that locates the source in its file, or `None` if it is in no file, as under the
    /// JIT.
    pub(super) fn origin(self) -> Option<Value> {
        let maps = std::fs::read("/proc/self/maps").ok()?;
        let hex = |digits: &str| usize::from_str_radix(digits, 16).ok();
        String::from_utf8_lossy(&maps).lines().find_map(|line| {
            let mut columns = line.split(' ');
            let (start, end) = columns.next()?.split_once('-')?;
            let (start, end) = (hex(start)?, hex(end)?);
            if !(start..end).contains(&self.source_address) {
                return None;
            }
            let offset = hex(columns.nth(1)?)? + (self.source_address - start);
            let args =
                json!({"pipeline": self.id(), "file": line[line.find('/')?..], "offset": offset});
            Some(json!({"ph": "M", "name": "pipeline", "args": args}))
        })
    }
}

pub struct KernelLabel<'a> {
    pub name: &'a CStr,
    pub program: ProgramLabel,
    /// The grid as the pipeline requested it, before any split, fold or tuning.
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub local_bytes: u32,
    /// A digest of its scalars.
    pub arguments: u32,
    /// Absent unless the form is a tuned one.
    pub tuning: Option<&'a Tuning>,
    /// As the driver reports them. A width of 0 means that it reports neither.
    pub simd_width: u32,
    pub spill_bytes: u32,
}

#[derive(Clone, Copy)]
pub struct CopyLabel {
    pub name: &'static str,
    /// A copy within the device has none.
    pub direction: Option<Direction>,
    pub route: &'static str,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub enum Label<'a> {
    Kernel(&'a KernelLabel<'a>),
    Copy(CopyLabel),
    /// A command that only orders others. The trace does not show it.
    Ordering,
}

pub(super) fn name_of(direction: Direction) -> &'static str {
    match direction {
        Direction::Upload => "upload",
        Direction::Download => "download",
    }
}

impl Label<'_> {
    /// The event, without its times.
    pub(super) fn event(self) -> Value {
        match self {
            Label::Kernel(kernel) => {
                let if_known = |value: u32| (kernel.simd_width > 0).then_some(value);
                // Halide asks for one byte where a kernel uses none.
                let local_bytes = if kernel.local_bytes > 1 { kernel.local_bytes } else { 0 };
                let args = json!({
                    "pipeline": kernel.program.id(),
                    "grid": kernel.groups,
                    "group": kernel.group,
                    "local_memory_bytes": local_bytes,
                    "form": kernel.tuning.map(Tuning::to_string),
                    "arguments": kernel.arguments,
                    "simd_width": if_known(kernel.simd_width),
                    "spill_bytes": if_known(kernel.spill_bytes),
                });
                json!({"ph": "X", "cat": "kernel", "name": kernel.name.to_string_lossy(), "args": args})
            }
            Label::Copy(CopyLabel { name, direction, route, bytes }) => {
                let direction = direction.map_or("on device", name_of);
                let args = json!({"bytes": bytes, "direction": direction, "route": route});
                json!({"ph": "X", "cat": "copy", "name": name, "args": args})
            }
            Label::Ordering => json!({}),
        }
    }
}
