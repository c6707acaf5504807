//! Halide's atomic updates. It writes an integer sum as `atomic_add(&f[i],n);`, and any other update
//! as a block of its own:
//!
//! ```text
//! { ...the index...
//!   int old_val; int new_val;
//!   do { old_val = ((space T *)f)[i]; ...; new_val = ...; }
//!   while(atomic_cmpxchg((volatile space int*)&f[i], old_val, new_val) != old_val);
//! }
//! ```

use super::Lowering;
use crate::ir::{self, Binary, Op, Place, Value};
use crate::repair_kind::RepairKind;
use crate::syntax::{Block, Element, Expr, ExprKind, Statement, StatementKind};
use crate::types::Numeric;
use crate::unsupported::{Result, Unsupported};

/// The parts of such a block.
pub(super) struct Exchange<'t, 'a> {
    before: &'t [Statement<'a>],
    element: Element<'t, 'a>,
    steps: &'t [Statement<'a>],
    new: &'t Expr<'a>,
}

fn assigned_value<'t, 'a>(statement: &'t Statement<'a>) -> Option<&'t Expr<'a>> {
    match &*statement.expressions().next()?.kind {
        ExprKind::Assign { value, .. } => Some(value),
        _ => None,
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn exchange_in<'t>(&self, block: &'t Block<'a>) -> Option<Box<Exchange<'t, 'a>>> {
        let [before @ .., _old, _new, last] = &block.statements[..] else { return None };
        let StatementKind::DoWhile { body, condition } = &last.kind else { return None };
        let (function, _) = condition.kind.children().next()?.as_call()?;
        let [first, steps @ .., last] = &body.statements[..] else { return None };
        let (element, new) = (assigned_value(first)?.as_element()?, assigned_value(last)?);
        (function == "atomic_cmpxchg" && self.is_halides())
            .then(|| Box::new(Exchange { before, element, steps, new }))
    }

    pub(super) fn atomic_place(&mut self, address: &Expr<'a>) -> Result<(Place, Numeric)> {
        let (place, ty) = self.pointed_to(address)?;
        self.make_writable_by_atomics(&place, ty)?;
        Ok((place, ty))
    }

    fn make_writable_by_atomics(&mut self, place: &Place, ty: Numeric) -> Result<()> {
        self.builder.kernel[place.memory].is_read_only = false;
        if ty.is_vector() || ty.size() < 4 { Err(Unsupported::NotUnderstood) } else { Ok(()) }
    }

    /// OpenCL has no atomics on private memory, where no other work-item could interfere.
    fn needs_no_atomic(&mut self, place: &Place) -> Result<bool> {
        let is_private = self.builder.kernel[place.memory].is_private();
        if is_private {
            self.repair(RepairKind::PrivateAtomics)?;
        }
        Ok(is_private)
    }

    #[inline(never)]
    pub(super) fn exchange(&mut self, exchange: &Exchange<'_, 'a>) -> Result<()> {
        let mark = self.names.enter();
        exchange.before.iter().try_for_each(|statement| self.statement(statement))?;
        let (place, ty) = self.element(&exchange.element)?;
        self.make_writable_by_atomics(&place, ty)?;
        self.builder.open();
        exchange.steps.iter().try_for_each(|statement| self.statement(statement))?;
        let new = self.typed(exchange.new, ty)?;
        let mut body = self.builder.close();
        self.names.leave(mark);
        if self.needs_no_atomic(&place)? {
            body.into_iter().for_each(|statement| self.builder.push(statement));
            self.builder.store(place, new);
            return Ok(());
        }
        // `atomic_cmpxchg` takes 32 bits; the function for 64 is `atom_cmpxchg`.
        if ty.size() == 8 {
            self.repair(RepairKind::WideAtomics)?;
        }
        // Halide casts the pointer for the read but not for the exchange. Shared memory is declared
        // as `int16`, so the exchange would hit another element, or lie outside the allocation.
        if self.memory(Some(exchange.element.array))?.1.size() != ty.size() {
            self.repair(RepairKind::SharedAtomics)?;
        }
        let old = self.builder.bound(ty.scalar);
        self.read_once(&mut body, &place, old);
        self.builder.push(ir::Statement::AtomicUpdate { place, old, body, new });
        Ok(())
    }

    /// Halide loads the element again to compute the new value, but compares only the first load.
    /// This makes both use the first.
    fn read_once(&mut self, body: &mut [ir::Statement], place: &Place, old: Value) {
        let kernel = &mut self.builder.kernel;
        let constant = kernel.constant(place.index);
        ir::walk(body, &mut |statement| {
            if let ir::Statement::Let(value) = *statement
                && let Op::Load(loaded) = &kernel[value].op
                && loaded.memory == place.memory
                && (loaded.index == place.index
                    || constant.is_some() && kernel.constant(loaded.index) == constant)
                && kernel[value].ty == kernel[old].ty
            {
                kernel[value].op = Op::Reinterpret(old);
            }
        });
    }

    pub(super) fn atomic_add(&mut self, address: &Expr<'a>, amount: &Expr<'a>) -> Result<()> {
        let (place, ty) = self.atomic_place(address)?;
        let value = self.typed(amount, ty)?;
        if self.needs_no_atomic(&place)? {
            let old = self.builder.load(ty, place.clone());
            let sum = self.builder.binary(Binary::Add, old, value);
            self.builder.store(place, sum);
        } else if ty.scalar.is_integer() {
            self.builder.push(ir::Statement::AtomicAdd { place, value });
        } else {
            return Err(Unsupported::NotUnderstood);
        }
        Ok(())
    }
}
