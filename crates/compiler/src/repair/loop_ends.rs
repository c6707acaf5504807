//! Intel's compiler for CPUs runs a loop too long if it ends at `(n >> k) + c` and `n` is negative.
//! Halide writes such an end where a block's threads take turns at a stage.

use super::each_statement::mend_each;
use crate::ir::{Binary, Kernel, Op, Statement, Value};

/// With no more than this added, `n` overflows only where an index is about to.
const LARGEST_ADDEND: i64 = 1 << 16;

/// Makes each such loop end at `(n + (c << k)) >> k`.
pub(super) fn add_before_shifting(kernel: &mut Kernel) -> usize {
    mend_each(kernel, |builder, statement| {
        let Statement::For { end, .. } = statement else { return false };
        let Some(Quotient { dividend, addend, bits }) = quotient(&builder.kernel, *end) else {
            return false;
        };
        let raised = builder.by_constant(Binary::Add, dividend, addend);
        *end = builder.by_constant(Binary::Shr, raised, bits);
        true
    })
}

/// `(dividend + addend) >> bits`
struct Quotient {
    dividend: Value,
    addend: i64,
    bits: i64,
}

/// The same value as `end`, if that is a shift with positive constants added to it.
#[inline(never)]
fn quotient(kernel: &Kernel, end: Value) -> Option<Quotient> {
    let (mut rest, mut added) = (end, 0);
    // Halide adds the loop's start to its extent, and later versions end at the last round instead.
    for _ in 0..3 {
        let Op::Binary(Binary::Add, [a, b]) = kernel[rest].op else { break };
        let constant_and_other = |constant, other| Some((kernel.constant(constant)?, other));
        let (constant, other) = constant_and_other(b, a).or(constant_and_other(a, b))?;
        (rest, added) = (other, added + constant);
    }
    let Op::Binary(Binary::Shr, [dividend, bits]) = kernel[rest].op else { return None };
    let bits = kernel.constant(bits).filter(|bits| (1..16).contains(bits))?;
    let addend = added << bits;
    (1..=LARGEST_ADDEND).contains(&addend).then_some(Quotient { dividend, addend, bits })
}
