//! Declarations, assignments, branches and loops.

use super::names::{Binding, Use};
use super::term::Term;
use super::{Lowering, memory};
use crate::ir::{self, Binary, Memory, MemoryId, Place, Space, Statement, Value};
use crate::repair_kind::RepairKind;
use crate::syntax::{self, Block, Declaration, Expr, ExprKind, StatementKind};
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};

/// Halide refuses a private array of more bytes than this.
const MAX_ARRAY_LENGTH: i64 = i32::MAX as i64;

/// Whether an operation on `bool`s can set a higher bit and leave the lowest clear.
fn may_carry(expr: &Expr) -> bool {
    matches!(
        *expr.kind,
        ExprKind::Binary { operator: "+", .. } | ExprKind::Unary { operator: "~", .. }
    )
}

impl<'a> Lowering<'a> {
    /// Appends to the block that is open. Braces only end the scope of names.
    pub(super) fn statements(&mut self, block: &Block<'a>) -> Result<()> {
        if let Some(exchange) = self.exchange_in(block) {
            return self.exchange(&exchange);
        }
        let mark = self.names.enter();
        block.statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.names.leave(mark);
        Ok(())
    }

    fn block(&mut self, block: Option<&Block<'a>>) -> Result<ir::Block> {
        self.builder.open();
        block.map_or(Ok(()), |block| self.statements(block))?;
        Ok(self.builder.close())
    }

    pub(super) fn statement(&mut self, statement: &syntax::Statement<'a>) -> Result<()> {
        match &statement.kind {
            StatementKind::Directive => Ok(()),
            StatementKind::Declaration(declared) => self.declaration(declared),
            StatementKind::Expr(expr) => self.effect(expr),
            StatementKind::Block(block) => self.statements(block),
            StatementKind::If { condition, then, otherwise } => {
                let condition = self.typed(condition, Scalar::Bool.into())?;
                let then = self.block(Some(then))?;
                let otherwise = self.block(otherwise.as_ref())?;
                self.builder.push(Statement::If { condition, then, otherwise });
                Ok(())
            }
            StatementKind::For { counter, condition, step, body } => {
                let mark = self.names.enter();
                let [counter, start, end] = self.loop_head(counter, condition, step)?;
                let body = self.block(Some(body))?;
                self.builder.push(Statement::For { counter, start, end, body });
                self.names.leave(mark);
                Ok(())
            }
            StatementKind::DoWhile { body, .. } => self.printed_exchange(body),
        }
    }

    /// The counter, start and end of `for (int i = start; i < end; i++)`, where nothing else changes.
    /// After version 21 Halide writes `i <= last`.
    #[inline(never)]
    fn loop_head(
        &mut self,
        counter: &Declaration<'a>,
        condition: &Expr<'a>,
        step: &Expr<'a>,
    ) -> Result<[Value; 3]> {
        let int = Scalar::Int.into();
        let (
            ExprKind::Binary { left, operator: operator @ ("<" | "<="), right },
            ExprKind::Unary { operator: "++", operand },
            Some(start),
        ) = (&*condition.kind, &*step.kind, &counter.value)
        else {
            return Err(Unsupported::NotUnderstood);
        };
        let name = Some(counter.name);
        if left.as_name() != name || operand.as_name() != name || counter.ty.numeric() != Some(int)
        {
            return Err(Unsupported::NotUnderstood);
        }
        let mut changing = name.filter(|_| self.names.is_variable(counter));
        right.walk(&mut |expr| {
            let Some(used) = expr.as_name() else { return };
            let binding = self.names.find(used, Use::Scalar);
            let is_fixed = matches!(binding, Ok(Binding::Term(_))) && Some(used) != name;
            if !is_fixed {
                changing = Some(used);
            }
        });
        if let Some(name) = changing {
            return Err(Unsupported::Variable(name.into()));
        }
        let (start, mut end) = (self.typed(start, int)?, self.typed(right, int)?);
        if *operator == "<=" {
            end = self.builder.by_constant(Binary::Add, end, 1);
        }
        let value = self.builder.bound(Scalar::Int);
        self.declare(counter.name, Binding::Term(Term::Number(value)))?;
        Ok([value, start, end])
    }

    fn allocate(&mut self, name: &str, ty: Numeric, length: u32) -> MemoryId {
        let memory = Memory::new(name, Space::Private(length), memory::stored(ty.scalar));
        let memory = self.builder.kernel.add_memory(memory);
        self.builder.push(Statement::Allocate(memory));
        memory
    }

    #[inline(never)]
    fn declaration(&mut self, declared: &Declaration<'a>) -> Result<()> {
        let name = declared.name;
        let is_plain = !declared.ty.is_pointer && !declared.ty.is_local();
        let ty = declared.ty.numeric().filter(|_| is_plain);
        let ty = ty.ok_or_else(|| Unsupported::Variable(name.into()))?;
        if let Some(length) = &declared.length {
            let length = self.typed(length, Scalar::Long.into())?;
            let length = self.builder.kernel.constant(length).filter(|_| declared.value.is_none());
            let length = length.and_then(|length| length.checked_mul(ty.slots() as i64));
            let length = length.filter(|length| (1..=MAX_ARRAY_LENGTH).contains(length));
            let memory = self.allocate(name, ty, length.ok_or(Unsupported::NotUnderstood)? as u32);
            return self.declare(name, Binding::Memory(memory, ty));
        }
        let term = match &declared.value {
            // If a scalar and a vector have this name, a lone name means the scalar, broadcast.
            Some(value) if value.as_name().is_some() => self.expression(value, None)?,
            Some(value) if ty == Scalar::Bool.into() && self.is_halides() && may_carry(value) => {
                self.repair(RepairKind::OneBit)?;
                let number = self.typed(value, Scalar::Int.into())?;
                Term::Number(self.lowest_bit(number))
            }
            Some(value) => self.expression(value, Some(ty))?,
            None => Term::Number(self.builder.number(ty, 0)),
        };
        let term = self.coerce(self.as_mask(name, term).unwrap_or(term), ty)?;
        if !self.names.is_variable(declared) {
            return self.declare(name, Binding::Term(term));
        }
        let memory = self.allocate(name, ty, ty.lanes as u32);
        self.set_variable(memory, term);
        self.declare(name, Binding::Variable(memory, ty))
    }

    pub(super) fn whole_variable(&mut self, memory: MemoryId, ty: Numeric) -> Place {
        Place::dense(memory, self.builder.int(0), ty)
    }

    fn set_variable(&mut self, memory: MemoryId, term: Term) {
        let value = self.bits(term);
        let place = self.whole_variable(memory, self.ty(value));
        self.store(place, value);
    }

    /// An expression that stands as a statement.
    #[inline(never)]
    fn effect(&mut self, expr: &Expr<'a>) -> Result<()> {
        match &*expr.kind {
            ExprKind::Call { function, arguments } => self.procedure(function, arguments),
            ExprKind::Assign { target, operator, value } => {
                let operator = operator.strip_suffix('=').filter(|rest| !rest.is_empty());
                self.assign(target, operator, |this, ty| this.expression(value, Some(ty)))
            }
            ExprKind::Unary { operator: operator @ ("++" | "--"), operand } => {
                self.assign(operand, Some(&operator[1..]), |this, _| {
                    Ok(Term::Number(this.builder.int(1)))
                })
            }
            _ => Err(Unsupported::NotUnderstood),
        }
    }

    /// `target = operand`, or with an operator `target += operand` and the like.
    fn assign(
        &mut self,
        target: &Expr<'a>,
        operator: Option<&str>,
        operand: impl FnOnce(&mut Self, Numeric) -> Result<Term>,
    ) -> Result<()> {
        let new_value = |this: &mut Self, ty: Numeric| {
            let mut term = operand(this, ty)?;
            if let Some(operator) = operator {
                let old = this.expression(target, Some(ty))?;
                term = this.binary(operator, old, term, Some(ty))?;
            }
            this.coerce(term, ty)
        };
        if matches!(*target.kind, ExprKind::Index { .. } | ExprKind::Unary { operator: "*", .. }) {
            let (place, ty) = self.place(target)?;
            let term = new_value(self, ty)?;
            let value = self.number(term)?;
            self.store(place, value);
            return Ok(());
        }
        let (object, member) = match &*target.kind {
            ExprKind::Member { object, member } => (object, Some(*member)),
            _ => (target, None),
        };
        let name = object.as_name().ok_or(Unsupported::NotUnderstood)?;
        let used_as = if member.is_some() { Use::Vector } else { Use::Scalar };
        let old = self.name(name, used_as)?;
        let ty = self.type_of(old);
        let new = match member {
            Some(member) => {
                let positions = self.positions(member, ty.lanes)?;
                let part = new_value(self, ty.scalar.times(positions.len()))?;
                self.insert(old, &positions, part)?
            }
            None => new_value(self, ty)?,
        };
        match self.names.find(name, used_as)? {
            Binding::Term(term) => *term = new,
            &mut Binding::Variable(memory, _) => self.set_variable(memory, new),
            Binding::Memory(..) => return Err(Unsupported::NotUnderstood),
        }
        Ok(())
    }
}
