//! Finds the loops whose accesses can all be tested before the first round.
//!
//! A test at each access keeps the device's compiler from holding sums in registers, which makes an inner
//! loop many times slower. So such a loop first runs its index arithmetic alone. Where every index is in
//! bounds, it then runs as Halide wrote it.

use crate::ir::{Kernel, Op, Statement, walk};
use rustc_hash::FxHashSet;

/// Whether it is an innermost loop in which no index and no branch depends on what the loop reads.
pub fn is_predictable_loop(kernel: &Kernel, statement: &Statement) -> bool {
    let Statement::For { body, .. } = statement else { return false };
    let mut from_reads = FxHashSet::default();
    let mut is_predictable = true;
    walk(body, &mut |statement| match statement {
        Statement::Let(value) => {
            let op = &kernel[*value].op;
            let follows_a_read = op.operands().any(|operand| from_reads.contains(&operand));
            let is_a_read = matches!(op, Op::Load(_) | Op::Texel(..));
            is_predictable &= !(is_a_read && follows_a_read);
            if is_a_read || follows_a_read {
                from_reads.insert(*value);
            }
        }
        Statement::Store { place, .. } | Statement::AtomicAdd { place, .. } => {
            is_predictable &= !from_reads.contains(&place.index);
        }
        Statement::If { condition, .. } => is_predictable &= !from_reads.contains(condition),
        Statement::Allocate(_) | Statement::Prefetch { .. } => {}
        _ => is_predictable = false,
    });
    is_predictable
}
