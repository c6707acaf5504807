//! Rehearses a launch: runs the index arithmetic of one group on the host, with the launch's own
//! scalars and no data. That shows faults in Halide's layout of memory, and what makes a kernel slow.

mod habits;
mod hazards;
mod machine;
mod script;
mod stages;
mod survey;

pub use habits::Habits;
pub(crate) use habits::habits;
pub(crate) use hazards::may_have_hazards;
pub use hazards::{Hazard, ShortHeap};
pub use script::Script;
pub(crate) use stages::Stages;

use crate::ir::{Kernel, MemoryId};
use crate::storage::{bytes_to_share, share_arrays};

/// What a launch needs in order to give the right values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// For [`Storage::shared_arrays`](crate::Storage::shared_arrays).
    pub shared_arrays: Vec<MemoryId>,
    /// What to add to the shared memory that Halide asks for.
    pub more_shared_bytes: u32,
    /// What to add beyond that if the device has room, since groups that were not rehearsed may need it.
    pub spare_shared_bytes: u32,
    /// For [`Storage::spread_heap`](crate::Storage::spread_heap).
    pub short_heap: Option<ShortHeap>,
    /// What is left after those repairs.
    pub hazard: Option<Hazard>,
}

/// Unless `may_share`, a private array stays private.
pub(crate) fn verdict(
    kernel: &Kernel,
    stages: &Stages,
    script: &Script,
    may_share: bool,
) -> Verdict {
    let mut findings = hazards::find(kernel, stages, script);
    let mut verdict = Verdict {
        more_shared_bytes: findings.missing_bytes,
        spare_shared_bytes: findings.spare_bytes,
        ..Verdict::default()
    };
    // A wrong value may come from several arrays, of which a rehearsal names one.
    while may_share && !findings.arrays_of_the_group.is_empty() {
        let arrays = [verdict.shared_arrays.clone(), findings.arrays_of_the_group].concat();
        let bytes = u32::try_from(bytes_to_share(kernel, &arrays)).ok();
        let bytes = bytes.filter(|&bytes| bytes < 1 << 30);
        let (Ok(repaired), Some(bytes)) = (share_arrays(kernel.clone(), &arrays), bytes) else {
            verdict.hazard = findings.hazard;
            return verdict;
        };
        let shared_bytes = script.shared_bytes.saturating_add(bytes);
        findings = hazards::find(&repaired, stages, &Script { shared_bytes, ..script.clone() });
        verdict.shared_arrays = arrays;
        verdict.more_shared_bytes = bytes + findings.missing_bytes;
    }
    Verdict { hazard: findings.hazard, short_heap: findings.short_heap, ..verdict }
}
