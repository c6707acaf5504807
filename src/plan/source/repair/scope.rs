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
    /// The vectors that hold conditions.
    masks: HashSet<&'a str>,
    /// The operation that gave each temporary its value, through any copies.
    origins: HashMap<&'a str, &'t Expr<'a>>,
}

impl<'t, 'a> Scope<'t, 'a> {
    pub fn new(source: &'a str, kernel: &'t Function<'a>) -> Self {
        let declarations = kernel.parameters.iter().map(|each| (each.name, each)).collect();
        Scope {
            source,
            declarations,
            nonzero: HashSet::new(),
            masks: HashSet::new(),
            origins: HashMap::new(),
        }
    }

    /// Takes in what a statement declares.
    pub fn learn(&mut self, statement: &'t Statement<'a>) {
        if let Some(Temporary { name, ty, value }) = Temporary::of(statement) {
            if ty.scalar.is_unsigned() && self.is_nonzero(value) {
                self.nonzero.insert(name);
            }
            if ty.is_vector() && self.is_mask(value) {
                self.masks.insert(name);
            }
            self.origins.insert(name, self.origin(value));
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

    /// The type of a name that is neither an array nor a pointer.
    pub fn type_of(&self, value: &Expr) -> Option<Numeric> {
        let declared = self.declaration(value.as_name()?)?;
        declared.ty.numeric().filter(|_| !declared.ty.is_pointer && declared.length.is_none())
    }

    /// The operation behind a temporary's name, or else `value` itself.
    pub fn origin(&self, value: &'t Expr<'a>) -> &'t Expr<'a> {
        value.as_name().and_then(|name| self.origins.get(name).copied()).unwrap_or(value)
    }

    /// Whether a vector holds conditions. Halide combines those only with each other, and makes
    /// numbers of them with `select`.
    pub fn is_mask(&self, value: &Expr) -> bool {
        let mut operands = value.kind.children();
        match &*value.kind {
            ExprKind::Name(name) => self.masks.contains(name),
            ExprKind::Binary { operator: "<" | "<=" | ">" | ">=" | "==" | "!=", .. } => true,
            ExprKind::Binary { operator: "&" | "|" | "^", .. }
            | ExprKind::Unary { operator: "~", .. }
            | ExprKind::Call { function: "min" | "max", .. } => {
                operands.any(|each| self.is_mask(each))
            }
            ExprKind::Call { function: "select", .. } => {
                operands.take(2).any(|each| self.is_mask(each))
            }
            ExprKind::Call { function, .. } if function.starts_with("convert_") => {
                operands.any(|each| self.is_mask(each))
            }
            _ => false,
        }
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
