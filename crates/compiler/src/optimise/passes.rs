//! The optimiser's passes, in their order.

use super::tuning::{Buffers, Tuning};
use super::{arrange, compact, evaluate, histogram, merge, prefetch};
use crate::ir::{Kernel, remove_dead_code, verified};
use crate::unsupported::Result;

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
