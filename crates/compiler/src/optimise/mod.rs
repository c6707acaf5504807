//! Makes forms of a kernel that give the same bytes sooner. Only a trial on the device can tell which
//! of them does, so this offers a few, and the runtime chooses. `docs/tuning.md` says what each does.

mod arrange;
mod compact;
mod cost;
mod evaluate;
mod histogram;
mod launch;
mod linear;
mod merge;
mod plan;
mod prefetch;
mod search;
mod tuning;
mod weights;

pub use launch::{DeviceGrid, Launch, Processor};
pub use search::{any_tuning, best_tunings};
pub use tuning::{Knowledge, Tuning};

use crate::ir::{Kernel, remove_dead_code, verified};
use crate::unsupported::Result;

/// What may be assumed of the addresses of a kernel's buffers.
#[derive(Clone, Copy, PartialEq)]
pub enum Buffers {
    /// They are multiples of [`Tuning::ALIGNMENT`].
    Aligned,
    Unaligned,
}

/// Runs the optimiser's passes, in their order.
pub fn optimise(kernel: Kernel, tuning: &Tuning, buffers: Buffers) -> Result<Kernel> {
    let kernel = verified(compact::compact_arrays(kernel));
    let mut kernel = verified(arrange::arrange(kernel, tuning)?);
    remove_dead_code(&mut kernel);
    let mut kernel = verified(evaluate::evaluate(&kernel, tuning)?);
    remove_dead_code(&mut kernel);
    if tuning.plan.is_for_a_cpu() {
        kernel = verified(histogram::count_privately(kernel));
    }
    kernel = verified(merge::merge_accesses(kernel, &tuning.plan, buffers));
    if tuning.plan.is_for_a_cpu() {
        kernel = verified(prefetch::prefetch_rows(kernel));
    }
    Ok(kernel)
}
