//! Which of a kernel's temporaries Halide means as conditions.
//!
//! Halide turns a scalar condition into a mask with `0 - (T)condition`, to broadcast it or to build
//! a vector lane by lane. A pipeline may compute the same expression as a number, so only its uses
//! can tell the two apart. A mask is used as the condition of OpenCL's `select`, or in arithmetic
//! whose result is narrowed without a cast. Halide writes neither for anything else.

use crate::syntax::{Block, Declaration, Expr, ExprKind, StatementKind};
use crate::types::Scalar;
use rustc_hash::{FxHashMap, FxHashSet};

struct Temporaries<'a>(FxHashMap<&'a str, &'a Declaration<'a>>);

/// The names that feed such a use, traced back to the comparisons.
pub(super) fn names_of_masks<'a>(body: &'a Block<'a>) -> FxHashSet<&'a str> {
    let mut temporaries = Temporaries(FxHashMap::default());
    let mut pending = Vec::new();
    body.walk(&mut |statement| {
        if let StatementKind::Declaration(declared) = &statement.kind {
            pending.extend(temporaries.mask_that_ends_in(declared));
            temporaries.0.insert(declared.name, declared);
        }
    });
    let mut found = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if found.insert(name)
            && let Some(value) = temporaries.value_made_of_masks(name)
        {
            value.walk(&mut |expr| pending.extend(expr.as_name()));
        }
    }
    found
}

impl<'a> Temporaries<'a> {
    fn mask_that_ends_in(&self, declared: &Declaration<'a>) -> Option<&'a str> {
        let value = declared.value.as_ref()?;
        if let Some(("select", [_, _, condition])) = value.as_call() {
            return condition.as_name();
        }
        let copied = self.0.get(value.as_name()?)?;
        let (from, to) = (copied.ty.numeric()?.scalar, declared.ty.numeric()?.scalar);
        (from.size() > 1 && to.size() == 1).then_some(copied.name)
    }

    fn value_made_of_masks(&self, name: &str) -> Option<&'a Expr<'a>> {
        let declared = self.0.get(name)?;
        let value = declared.value.as_ref()?;
        let holds_masks = match &*value.kind {
            ExprKind::Binary { left, operator: "<" | "<=" | ">" | ">=" | "==" | "!=", right } => {
                self.is_negated(left) && self.is_negated(right)
            }
            _ => declared.ty.numeric()?.scalar != Scalar::Bool,
        };
        holds_masks.then_some(value)
    }

    fn value(&self, name: &Expr) -> Option<&'a Expr<'a>> {
        self.0.get(name.as_name()?)?.value.as_ref()
    }

    /// Whether a name is a difference, as a mask is, or a cast of one.
    fn is_negated(&self, name: &Expr) -> bool {
        let value = self.value(name).and_then(|value| match &*value.kind {
            ExprKind::Cast { operand, .. } => self.value(operand),
            _ => Some(value),
        });
        value.is_some_and(|value| matches!(*value.kind, ExprKind::Binary { operator: "-", .. }))
    }
}
