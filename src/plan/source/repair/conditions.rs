//! Faults in conditions. A vector of them is a mask, in which true is -1, where Halide means 1.

use super::scope::{Scope, Temporary};
use crate::plan::source::edit::{Edits, Span};
use crate::plan::source::syntax::{ExprKind, Statement};
use crate::plan::source::types::Scalar;

/// For `u8(a < b) + u8(c < d)` and the like, Halide does the arithmetic on widened masks, and then
/// assigns the result to a vector of another type, which does not compile.
pub fn arithmetic(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let Temporary { ty, value, .. } = Temporary::of(statement)?;
    let result = value.as_name()?;
    scope.type_of(value).filter(|&actual| actual.is_vector() && actual != ty)?;
    let operation = scope.origin(value);
    operation.kind.children().find(|operand| scope.is_mask(operand))?;
    let number = match &*operation.kind {
        ExprKind::Binary { operator: "+" | "-", .. } => format!("-{result}"),
        ExprKind::Binary { operator: "*", .. } => result.to_owned(),
        // A shift left by a mask. Halide has both directions at hand, and -1 makes it choose wrongly.
        ExprKind::Call { function: "select", arguments } => {
            let shifted = arguments.get(1)?;
            let ExprKind::Binary { operator: "<<", .. } = *scope.origin(shifted).kind else {
                return None;
            };
            format!("-{}", scope.text(shifted))
        }
        _ => return None,
    };
    edits.replace(value.span, format!("convert_{ty}({number})"));
    Some(())
}

/// As masks, true is less than false.
pub fn order(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let Temporary { value, .. } = Temporary::of(statement)?;
    let (opposite, operand) = match &*value.kind {
        ExprKind::Call { function: "max", arguments } => ("min(", arguments.first()?),
        ExprKind::Call { function: "min", arguments } => ("max(", arguments.first()?),
        _ => return None,
    };
    value.kind.children().find(|operand| scope.is_mask(operand))?;
    edits.replace(Span { start: value.span.start, end: operand.span.start }, opposite);
    Some(())
}

/// To Halide a `bool` is an integer of one bit: a cast keeps the lowest, and `~` flips it.
pub fn one_bit(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let Temporary { ty, value, .. } = Temporary::of(statement)?;
    if ty.scalar != Scalar::Bool {
        return None;
    }
    let text = match &*value.kind {
        ExprKind::Unary { operator: "~", operand } => format!("!{}", scope.text(operand)),
        ExprKind::Cast { operand, .. } => {
            // Halide reads a buffer of `bool` with this same cast of a `uchar`, which is right.
            let from = scope.type_of(operand)?.scalar;
            let is_wider = !from.is_float() && !matches!(from, Scalar::Bool | Scalar::UChar);
            is_wider.then(|| format!("{} & 1", scope.text(operand)))?
        }
        _ => return None,
    };
    edits.replace(value.span, text);
    Some(())
}
