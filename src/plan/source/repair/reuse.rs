//! Halide reuses a temporary whose right side has the same text, whatever its type. A broadcast's
//! text is only its scalar, so after `int _1 = 0;` or `int4 _1 = 0;` it takes `_1` for an `int8` of
//! zeros. A half constant and a float one are confused in the same way.
//!
//! Only the uses that do not compile are repaired. Every lane of such a temporary is the same.

use super::scope::{Scope, Temporary};
use crate::plan::source::edit::Edits;
use crate::plan::source::syntax::{Expr, ExprKind, Statement};
use crate::plan::source::types::Numeric;

/// A lane that its temporary does not have.
pub fn missing_lanes(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let mut repaired = None;
    for outermost in statement.expressions() {
        outermost.walk(&mut |expr| {
            let ExprKind::Member { object, member } = &*expr.kind else { return };
            let Some(ty) = scope.type_of(object) else { return };
            let Some(number) = member.strip_prefix('s') else { return };
            let lane = number.parse().or_else(|_| usize::from_str_radix(number, 16));
            if !ty.is_vector() || lane.is_ok_and(|lane| lane >= ty.lanes) {
                edits.replace(expr.span, first_lane(scope.text(object), ty));
                repaired = Some(());
            }
        });
    }
    repaired
}

fn first_lane(name: &str, ty: Numeric) -> String {
    if ty.is_vector() { format!("{name}.s0") } else { name.to_owned() }
}

/// Whether each lane of the result comes from the same lane of each operand.
fn is_lane_by_lane(value: &Expr) -> bool {
    match *value.kind {
        ExprKind::Call { function, .. } => {
            !function.contains("::")
                && !["as_", "vload", "read_image"].iter().any(|start| function.starts_with(start))
        }
        ExprKind::Binary { .. } | ExprKind::Unary { .. } => true,
        _ => false,
    }
}

/// The value that a statement stores or assigns, and the type of its destination.
fn stored<'t, 'a>(scope: &Scope, statement: &'t Statement<'a>) -> Option<(&'t Expr<'a>, Numeric)> {
    match &*statement.expressions().next()?.kind {
        ExprKind::Assign { target, value, .. } => {
            let ty = scope.type_of(target).or_else(|| target.as_element()?.cast?.numeric())?;
            Some((value, ty))
        }
        ExprKind::Call { function, arguments } => {
            let lanes = function.strip_prefix("vstore")?.parse().ok()?;
            let [value, _, address] = &arguments[..] else { return None };
            let ExprKind::Cast { ty, .. } = &*address.kind.children().next()?.kind else {
                return None;
            };
            Some((value, Numeric { scalar: ty.numeric()?.scalar, lanes }))
        }
        _ => None,
    }
}

/// The operands of a temporary, each with the type that it should have.
fn operands<'t, 'a>(
    scope: &Scope<'t, 'a>,
    temporary: &Temporary<'t, 'a>,
) -> Vec<(&'t Expr<'a>, Numeric)> {
    let is_constant = |operand: &'t Expr<'a>| {
        let function = scope.origin(operand).as_call().map(|(function, _)| function);
        matches!(function, Some("float_from_bits" | "inf_f32" | "neg_inf_f32" | "nan_f32"))
    };
    let Temporary { ty, value, .. } = *temporary;
    // A float constant takes its type from the operand beside it, or else from the result.
    let variable = value.kind.children().take(2).filter(|&each| !is_constant(each));
    let float =
        variable.filter_map(|each| scope.type_of(each)).chain([ty]).find(|ty| ty.scalar.is_float());
    let intended = |operand: &'t Expr<'a>| {
        let actual = scope.type_of(operand)?;
        let scalar = float.filter(|_| is_constant(operand)).unwrap_or(actual).scalar;
        Some((operand, Numeric { scalar, lanes: ty.lanes }))
    };
    value.kind.children().take(3).filter_map(intended).collect()
}

/// An operand or a stored value of the wrong width, or a constant of the wrong float type.
pub fn wrong_types<'t, 'a>(
    scope: &Scope<'t, 'a>,
    statement: &'t Statement<'a>,
    edits: &mut Edits,
) -> Option<()> {
    let temporary = Temporary::of(statement).filter(|temporary| is_lane_by_lane(temporary.value));
    let uses = match &temporary {
        Some(temporary) => operands(scope, temporary),
        None => Vec::from_iter(stored(scope, statement)),
    };
    let is_call = temporary.is_some_and(|temporary| temporary.value.as_call().is_some());
    let mut repaired = None;
    for (operand, intended) in uses {
        let Some(actual) = scope.type_of(operand) else { continue };
        // OpenCL converts and widens a scalar, unless it has to choose among overloads.
        let is_rejected = match actual.is_vector() {
            true => {
                actual.lanes != intended.lanes || actual.scalar.is_float() && actual != intended
            }
            false => is_call && actual.scalar != intended.scalar,
        };
        if is_rejected {
            let scalar = first_lane(scope.text(operand), actual);
            edits.replace(operand.span, format!("({intended})(({}){scalar})", intended.scalar));
            repaired = Some(());
        }
    }
    repaired
}
