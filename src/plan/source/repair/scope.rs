//! What is known of the names that a statement can see.
//!
//! Halide assigns each temporary once, and reuses a name only after its block has ended. So the
//! latest declaration of a name is the one in force, and its value still holds.

use crate::plan::source::syntax::{
    Declaration, Expr, ExprKind, Function, Statement, StatementKind,
};
use crate::plan::source::types::Numeric;
use std::collections::{HashMap, HashSet};

/// `ty name = value;`, where `ty` is built in.
pub struct Temporary<'t, 'a> {
    pub name: &'a str,
    pub ty: Numeric,
    pub value: &'t Expr<'a>,
}

impl<'t, 'a> Temporary<'t, 'a> {
    pub fn of(statement: &'t Statement<'a>) -> Option<Self> {
        let StatementKind::Declaration(declared) = &statement.kind else { return None };
        let ty = declared.ty.numeric().filter(|_| !declared.ty.is_pointer)?;
        Some(Temporary { name: declared.name, ty, value: declared.value.as_ref()? })
    }
}

pub struct Scope<'t, 'a> {
    pub source: &'a str,
    declarations: HashMap<&'a str, &'t Declaration<'a>>,
    /// The unsigned temporaries in which no lane can be zero.
    nonzero: HashSet<&'a str>,
}

impl<'t, 'a> Scope<'t, 'a> {
    pub fn new(source: &'a str, kernel: &'t Function<'a>) -> Self {
        let declarations = kernel.parameters.iter().map(|each| (each.name, each)).collect();
        Scope { source, declarations, nonzero: HashSet::new() }
    }

    /// Takes in what a statement declares.
    pub fn learn(&mut self, statement: &'t Statement<'a>) {
        if let Some(temporary) = Temporary::of(statement)
            && temporary.ty.scalar.is_unsigned()
            && self.is_nonzero(temporary.value)
        {
            self.nonzero.insert(temporary.name);
        }
        if let StatementKind::Declaration(declared) | StatementKind::For { counter: declared, .. } =
            &statement.kind
        {
            self.declarations.insert(declared.name, declared);
        }
    }

    pub fn text(&self, expr: &Expr) -> &'a str {
        expr.span.text(self.source)
    }

    pub fn declaration(&self, name: &str) -> Option<&'t Declaration<'a>> {
        self.declarations.get(name).copied()
    }

    /// Whether an unsigned value is a constant above zero, or is kept from zero in a usual way.
    pub fn is_nonzero(&self, value: &Expr) -> bool {
        match &*value.kind {
            ExprKind::Name(name) => self.nonzero.contains(name),
            ExprKind::Cast { operand, .. } => matches!(
                *operand.without_parentheses().kind,
                ExprKind::Literal(digits) if digits.ends_with("ul") && digits != "0ul"
            ),
            ExprKind::Call { function: "max", .. } | ExprKind::Binary { operator: "|", .. } => {
                value.kind.children().any(|operand| self.is_nonzero(operand))
            }
            _ => false,
        }
    }
}
