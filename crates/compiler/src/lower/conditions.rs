//! Conditions. The text holds a vector of them as a mask, in which true is -1, where Halide means 1.

use super::Lowering;
use super::masks::names_of_masks;
use super::term::Term;
use crate::ir::{Binary, Comparison, Op, Value};
use crate::repair_kind::RepairKind;
use crate::syntax::Expr;
use crate::types::{Numeric, Scalar};
use crate::unsupported::Result;

/// How to turn a value back into a term, after an operation that only moves lanes.
#[derive(Clone, Copy)]
pub(super) enum Wrap {
    Number,
    Mask(Scalar),
}

impl Wrap {
    pub fn term(self, value: Value) -> Term {
        match self {
            Wrap::Number => Term::Number(value),
            Wrap::Mask(scalar) => Term::Mask(value, scalar),
        }
    }
}

impl Term {
    pub(super) fn parts(self) -> (Value, Wrap) {
        match self {
            Term::Number(value) => (value, Wrap::Number),
            Term::Mask(conditions, scalar) => (conditions, Wrap::Mask(scalar)),
        }
    }

    pub(super) fn mask_type(self) -> Option<Scalar> {
        match self {
            Term::Mask(_, scalar) => Some(scalar),
            Term::Number(_) => None,
        }
    }
}

impl<'a> Lowering<'a> {
    /// The type that the text gives it.
    pub(super) fn type_of(&self, term: Term) -> Numeric {
        let ty = self.ty(term.parts().0);
        term.mask_type().unwrap_or(ty.scalar).times(ty.lanes)
    }

    /// The term as an operand of arithmetic, where Halide means a condition to be 1.
    pub(super) fn number(&mut self, term: Term) -> Result<Value> {
        let Term::Mask(conditions, scalar) = term else { return Ok(term.parts().0) };
        if !self.is_halides() {
            return Ok(self.bits(term));
        }
        self.repair(RepairKind::ConditionArithmetic)?;
        Ok(self.builder.convert(conditions, scalar))
    }

    /// The term as the text holds it.
    pub(super) fn bits(&mut self, term: Term) -> Value {
        let Term::Mask(conditions, _) = term else { return term.parts().0 };
        let ty = self.type_of(term);
        let [all, none] = [-1, 0].map(|number| self.builder.number(ty, number));
        self.builder.select(conditions, all, none)
    }

    /// Whether each lane is not zero.
    pub(super) fn truth(&mut self, term: Term) -> Value {
        self.builder.convert(term.parts().0, Scalar::Bool)
    }

    /// To Halide a `bool` is an integer of one bit.
    pub(super) fn lowest_bit(&mut self, value: Value) -> Value {
        let bit = self.builder.by_constant(Binary::And, value, 1);
        self.builder.convert(bit, Scalar::Bool)
    }

    /// The conditions in a term that is used as a mask. OpenCL tests each lane's highest bit. This
    /// tests the lowest, which agrees with it in Halide's masks and stays correct after a sum of
    /// `bool`s.
    fn conditions_in(&mut self, term: Term) -> Value {
        let ty = self.type_of(term);
        match term {
            Term::Number(mask) if self.is_halides() && ty.scalar == ty.scalar.signed() => {
                self.lowest_bit(mask)
            }
            Term::Number(mask) if ty.is_vector() => {
                let signed = self.builder.convert(mask, ty.scalar.signed());
                let zero = self.builder.number(self.ty(signed), 0);
                self.builder.compare(Comparison::Less, signed, zero)
            }
            _ => self.truth(term),
        }
    }

    /// Brings the operands of one operation to a common kind. Halide combines conditions only with
    /// each other, so a number next to a mask is a condition too, such as a scalar one that has
    /// been broadcast.
    pub(super) fn alike(&mut self, terms: &[Term]) -> Result<(Vec<Value>, Wrap)> {
        let mut masks = terms.iter().map(|term| term.mask_type());
        let are_conditions = self.is_halides() || masks.clone().all(|mask| mask.is_some());
        Ok(match masks.find_map(|mask| mask).filter(|_| are_conditions) {
            Some(scalar) => {
                (terms.iter().map(|&term| self.conditions_in(term)).collect(), Wrap::Mask(scalar))
            }
            None => (terms.iter().map(|&term| self.bits(term)).collect(), Wrap::Number),
        })
    }

    /// The mask that a temporary holds, if it is `0 - (T)condition` and Halide means a mask by that.
    pub(super) fn as_mask(&self, name: &str, term: Term) -> Option<Term> {
        let &Op::Binary(Binary::Sub, [zero, number]) = self.op(term.parts().0) else { return None };
        let &Op::Convert(condition) = self.op(number) else { return None };
        let is_mask = self.is_halides()
            && self.builder.kernel.constant(zero) == Some(0)
            && self.ty(condition) == Scalar::Bool.into()
            && self.names_of_masks.get_or_init(|| names_of_masks(self.body)).contains(name);
        is_mask.then(|| Term::Mask(condition, self.ty(number).scalar))
    }

    /// An operation on two conditions that the text holds as masks of this type.
    pub(super) fn combine_masks(
        &mut self,
        op: Binary,
        [a, b]: [Value; 2],
        scalar: Scalar,
    ) -> Result<Term> {
        let logical = match op {
            _ if op.is_logical() => op,
            // As masks, true is -1 and so is less than false.
            Binary::Min | Binary::Max => {
                self.repair(RepairKind::ConditionOrder)?;
                if op == Binary::Min { Binary::And } else { Binary::Or }
            }
            _ => {
                self.repair(RepairKind::ConditionArithmetic)?;
                let [a, b] = [a, b].map(|each| self.builder.convert(each, scalar));
                return Ok(Term::Number(self.builder.binary(op, a, b)));
            }
        };
        Ok(Term::Mask(self.builder.binary(logical, a, b), scalar))
    }

    /// `condition ? then : otherwise`, which OpenCL also writes as `select`.
    pub(super) fn choice(
        &mut self,
        operands: [&Expr<'a>; 3],
        wanted: Option<Numeric>,
    ) -> Result<Term> {
        let [condition, then, otherwise] = operands.map(|each| self.expression(each, wanted));
        let condition = self.conditions_in(condition?);
        let (sides, wrap) = self.alike(&[then?, otherwise?])?;
        let wanted = wanted
            .filter(|ty| ty.is_vector())
            .or(Some(self.ty(condition)).filter(|ty| ty.is_vector()));
        let [then, otherwise] = self.unify([sides[0], sides[1]], wanted)?;
        let condition = match self.ty(condition).is_vector() {
            true => self.widened(condition, self.ty(then).lanes)?,
            false => condition,
        };
        Ok(wrap.term(self.builder.select(condition, then, otherwise)))
    }
}
