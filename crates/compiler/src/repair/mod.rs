//! The repairs that need a view of the whole kernel. Lowering makes those of single operations.
//! `docs/kernels.md` lists the faults.

mod alignment;
mod each_statement;
mod fences;
mod hidden_buffers;
mod loop_ends;
mod narrowing;
mod texels;

use crate::ir::Kernel;
use crate::repair_kind::RepairKind;

/// A pass returns how many places it has changed.
type Pass = fn(&mut Kernel) -> usize;

pub const PASSES: [(RepairKind, Pass); 6] = [
    (RepairKind::NarrowedFloats, narrowing::wrap_as_the_cpu_does),
    (RepairKind::HiddenNames, hidden_buffers::reach_hidden_buffers),
    (RepairKind::StaleTexels, texels::read_again_after_stores),
    (RepairKind::MisalignedVectors, alignment::distrust_fused_allocations),
    (RepairKind::MissingFences, fences::add_missing),
    (RepairKind::ShiftedLoopEnds, loop_ends::add_before_shifting),
];
