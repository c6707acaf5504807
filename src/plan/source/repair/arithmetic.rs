//! Operations whose meaning in OpenCL is not Halide's, or which OpenCL lacks.
//!
//! Halide's operands are names and constants, so a replacement may repeat them.

use super::scope::{Scope, Temporary};
use crate::plan::source::edit::Edits;
use crate::plan::source::syntax::{Expr, ExprKind, Statement};
use crate::plan::source::types::Scalar;

/// `fmod` has the dividend's sign, and Halide's `%` the divisor's. Correcting `fmod` stays exact,
/// where the CPU's `a - b * floor(a / b)` would be a whole `b` out when a GPU's quotient falls short.
pub fn float_remainder(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let Temporary { name, ty, value } = Temporary::of(statement)?;
    let ("fmod", [_, divisor]) = value.as_call()? else { return None };
    let divisor = format!("({ty})({})", scope.text(divisor));
    let correction = format!("{name} * sign({divisor}) < ({ty})(0) ? {divisor} : ({ty})(0)");
    edits.insert(statement.span.end, format!(" {name} += {correction};"));
    Some(())
}

/// In Halide `x / 0` and `x % 0` are 0. It guards signed division, but not unsigned.
pub fn division_by_zero(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let Temporary { ty, value, .. } = Temporary::of(statement)?;
    let ExprKind::Binary { operator: operator @ ("/" | "%"), right, .. } = &*value.kind else {
        return None;
    };
    if !ty.scalar.is_unsigned() || scope.is_nonzero(right) {
        return None;
    }
    let with_one = format!("(({ty})({}), ({ty})(1))", scope.text(right));
    let divisor = match *operator {
        "/" => format!("max{with_one} * min{with_one}"),
        _ => format!("max{with_one}"),
    };
    edits.replace(right.span, divisor);
    Some(())
}

/// Halide calls helpers that only its C++ back end has. OpenCL 1.2 has no `ctz` either.
pub fn bit_count(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let Temporary { ty, value, .. } = Temporary::of(statement)?;
    let (function, [operand]) = value.as_call()? else { return None };
    let unsigned = ty.scalar.unsigned();
    let bits = || format!("({unsigned})({})", scope.text(operand));
    let text = match function {
        "halide_popcount" => format!("popcount({})", bits()),
        "halide_count_leading_zeros" => format!("clz({})", bits()),
        "halide_count_trailing_zeros" => {
            format!("popcount(({unsigned})(~{0} & ({0} - 1)))", bits())
        }
        _ => return None,
    };
    edits.replace(value.span, text);
    Some(())
}

/// Halide 14 defines these as OpenCL's `round`, which takes ties away from zero, not to even.
pub fn rounding(_: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let Temporary { value, .. } = Temporary::of(statement)?;
    let ("round_f16" | "round_f32" | "round_f64", [operand]) = value.as_call()? else {
        return None;
    };
    edits.surround(value.span, operand.span, "rint(", ")");
    Some(())
}

/// Halide writes every infinity and NaN as a float, and C takes the least `int` for a `long`. Beside
/// an argument of the intended type, either makes a call such as `max` ambiguous.
pub fn constant_types(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let Temporary { ty, value, .. } = Temporary::of(statement)?;
    let (_, arguments @ [_, _]) = value.as_call()? else { return None };
    let intended = |argument: &Expr| match scope.text(argument) {
        "-2147483648" => Some(Scalar::Int),
        "inf_f32()" | "neg_inf_f32()" | "nan_f32()" if ty.scalar != Scalar::Float => {
            Some(ty.scalar)
        }
        _ => None,
    };
    let mut repaired = None;
    for argument in arguments {
        if let Some(scalar) = intended(argument) {
            edits.insert(argument.span.start, format!("({scalar})"));
            repaired = Some(());
        }
    }
    repaired
}
