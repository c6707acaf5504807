//! The events that only the profile's advice reads.

use super::host::track;
use super::label::ProgramLabel;
use super::session::{Introduction, emit, introduce, is_on, microseconds};
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use halide_ze_compiler::Habits;
use serde_json::json;
use std::ffi::CStr;
use std::sync::Mutex;

/// A launch, as its pipeline asks for it.
pub struct RequestedLaunch<'a> {
    pub name: &'a CStr,
    pub program: ProgramLabel,
    pub groups: [u32; 3],
    pub group: [u32; 3],
}

/// Emits a kernel's access patterns. `rehearse` is called once per trace for each kernel and each
/// power of two of its item count.
pub fn habits(launch: &RequestedLaunch, kernel: usize, rehearse: impl FnOnce() -> Option<Habits>) {
    let RequestedLaunch { name, program, groups, group } = *launch;
    let items = groups.iter().chain(&group).fold(1u64, |all, &n| all.saturating_mul(n.into()));
    let subject =
        Introduction::Habits { program: program.fingerprint, kernel, size: items.max(1).ilog2() };
    introduce(subject, track(), || {
        let Habits { accesses_in_turn, serial_accesses, serial_stage, column_share } = rehearse()?;
        let args = json!({
            "pipeline": program.id(),
            "kernel": name.to_string_lossy(),
            "grid": groups,
            "group": group,
            "accesses_in_turn": accesses_in_turn,
            "serial_accesses": serial_accesses,
            "serial_stage": serial_stage,
            "column_share": column_share,
        });
        Some(json!({"ph": "M", "name": "habits", "args": args}))
    });
}

/// A kernel's use of a buffer that it does not write.
pub struct BufferRead {
    pub buffer: String,
    pub kernel: String,
    pub bytes: u64,
    /// Whether the thread is inside a pipeline's call, where the front can see that.
    pub is_inside_call: fn() -> bool,
}

#[derive(Default)]
enum AllocationUse {
    #[default]
    None,
    Written,
    Read {
        reading: BufferRead,
        was_inside_call: bool,
        progress: [u64; 3],
    },
}

/// How kernels have used one allocation. On drop, it tells the trace if the allocation held a stage
/// that was computed on the host: no kernel wrote it, and Halide freed it within the call that read
/// it.
#[derive(Default)]
pub struct History(Mutex<AllocationUse>);

/// Counters that show whether anything has happened since a read. Halide frees a stage right after
/// its last use, whereas an application launches, waits or downloads before it frees a buffer.
fn progress() -> [u64; 3] {
    [&STATS.launches, &STATS.host_waits, &STATS.bytes_to_host].map(|counter| counter.get())
}

impl History {
    pub fn note_write(&self) {
        *lock(&self.0) = AllocationUse::Written;
    }

    pub fn note_read(&self, reading: BufferRead) {
        let mut last = lock(&self.0);
        if !matches!(*last, AllocationUse::Written) {
            let was_inside_call = (reading.is_inside_call)();
            *last = AllocationUse::Read { reading, was_inside_call, progress: progress() };
        }
    }
}

impl Drop for History {
    fn drop(&mut self) {
        let AllocationUse::Read { reading, was_inside_call, progress: then } = &*lock(&self.0)
        else {
            return;
        };
        let is_same_call =
            if *was_inside_call { (reading.is_inside_call)() } else { progress() == *then };
        if is_same_call && is_on() {
            let args =
                json!({"buffer": reading.buffer, "kernel": reading.kernel, "bytes": reading.bytes});
            emit(track(), microseconds(), json!({"ph": "M", "name": "host stage", "args": args}));
        }
    }
}
