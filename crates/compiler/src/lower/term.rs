//! The value of a lowered expression.

use crate::ir::Value;
use crate::types::Scalar;

/// What an expression gives.
#[derive(Clone, Copy, Debug)]
pub(super) enum Term {
    Number(Value),
    /// Conditions that the text holds as integers of this type, with -1 for true.
    Mask(Value, Scalar),
}
