//! What only the printer writes. Tests read its text back, to show that the text is well formed.

use super::names::Binding;
use super::term::Term;
use super::{Dialect, Lowering, lower};
use crate::ir::{Id, Kernel, Op, Statement, Value};
use crate::syntax::{self, Block, Expr, ExprKind};
use crate::types::Scalar;
use crate::unsupported::{Result, Unsupported};

/// The kernels of a module that this compiler has printed.
pub fn read_back(text: &str) -> Result<Vec<Kernel>> {
    syntax::parse(text).kernels().map(|kernel| Ok(lower(kernel, Dialect::Printed)?.0)).collect()
}

fn assignment<'t, 'a>(statement: &'t syntax::Statement<'a>) -> Option<(&'a str, &'t Expr<'a>)> {
    match &*statement.expressions().next()?.kind {
        ExprKind::Assign { target, value, .. } => Some((target.as_name()?, value)),
        _ => None,
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn printed_call(
        &mut self,
        function: &str,
        arguments: &[Expr<'a>],
    ) -> Result<Option<Value>> {
        Ok(Some(match (self.dialect, function, arguments) {
            (Dialect::Printed, "get_local_size", [axis]) => self.id(Id::LocalSize, axis)?,
            (Dialect::Printed, "get_num_groups", [axis]) => self.id(Id::GroupCount, axis)?,
            (Dialect::Printed, "any", [mask]) => {
                let mask = self.expression(mask, None)?;
                let conditions = self.truth(mask);
                self.builder.emit(Scalar::Bool.into(), Op::Any(conditions))
            }
            _ => return Ok(None),
        }))
    }

    /// The body of `do { expected = seen; ...; seen = atomic_cmpxchg(address, expected, new); }`.
    #[inline(never)]
    pub(super) fn printed_exchange(&mut self, body: &Block<'a>) -> Result<()> {
        let (Dialect::Printed, [first, steps @ .., last]) = (self.dialect, &body.statements[..])
        else {
            return Err(Unsupported::NotUnderstood);
        };
        let call = assignment(last).and_then(|(_, value)| value.as_call());
        let (Some((expected, _)), Some((_, [address, _, new]))) = (assignment(first), call) else {
            return Err(Unsupported::NotUnderstood);
        };
        let (place, ty) = self.atomic_place(address)?;
        let (mark, old) = (self.names.enter(), self.builder.bound(ty.scalar));
        self.declare(expected, Binding::Term(Term::Number(old)))?;
        self.builder.open();
        steps.iter().try_for_each(|statement| self.statement(statement))?;
        let new = self.typed(new, ty)?;
        let body = self.builder.close();
        self.names.leave(mark);
        self.builder.push(Statement::AtomicUpdate { place, old, body, new });
        Ok(())
    }
}
