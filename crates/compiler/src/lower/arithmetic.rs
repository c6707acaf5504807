//! C's operators, with its promotions made explicit, and those whose meaning is not Halide's.

use super::Lowering;
use super::conditions::Wrap;
use super::term::Term;
use crate::ir::{Binary, Comparison, Op, Value};
use crate::repair_kind::RepairKind;
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};

/// How many definitions to follow when proving that a divisor is not zero.
const NONZERO_DEPTH: usize = 4;

fn promoted(scalar: Scalar) -> Scalar {
    if scalar.is_float() || scalar.size() >= 4 { scalar } else { Scalar::Int }
}

impl Lowering<'_> {
    pub(super) fn unary(&mut self, operator: &str, operand: Term) -> Result<Term> {
        let ty = self.type_of(operand);
        if operator == "!" || operator == "~" && operand.mask_type().is_some() {
            let truth = self.truth(operand);
            let flipped = self.builder.not(truth);
            let is_mask = ty.is_vector() || operator == "~";
            return Ok(if is_mask {
                Term::Mask(flipped, ty.scalar.signed())
            } else {
                Term::Number(flipped)
            });
        }
        let mut value = self.number(operand)?;
        if !ty.is_vector() {
            value = self.builder.convert(value, promoted(ty.scalar));
        }
        let ty = self.ty(value);
        Ok(Term::Number(match (operator, self.builder.kernel.constant(value)) {
            ("+", _) => value,
            ("~", _) if !ty.scalar.is_float() => self.builder.not(value),
            // In C the literal `-2147483648` is a `long`, but Halide means an `int`.
            ("-", Some(0x8000_0000)) if self.is_halides() => self.builder.int(i32::MIN),
            ("-", Some(number)) => self.builder.number(ty, number.wrapping_neg()),
            ("-", None) => self.builder.by_constant(Binary::Mul, value, -1),
            _ => return Err(Unsupported::NotUnderstood),
        }))
    }

    /// Converts two operands to a common type. Scalars that share a type keep it, however narrow it
    /// is.
    pub(super) fn unify(
        &mut self,
        pair: [Value; 2],
        wanted: Option<Numeric>,
    ) -> Result<[Value; 2]> {
        let [a, b] = pair.map(|value| self.ty(value));
        let widest = a.lanes.max(b.lanes);
        let lanes = wanted.filter(|ty| ty.is_vector()).map_or(widest, |ty| ty.lanes);
        let scalar =
            match pair.map(|value| self.ty(value).is_vector() && !self.is_float_constant(value)) {
                _ if a.scalar == b.scalar => a.scalar,
                [true, _] => a.scalar,
                [_, true] => b.scalar,
                _ => promoted(a.scalar).max(promoted(b.scalar)),
            };
        let [a, b] = pair.map(|value| self.coerce(Term::Number(value), scalar.times(lanes)));
        Ok([a?.parts().0, b?.parts().0])
    }

    pub(super) fn binary(
        &mut self,
        operator: &str,
        left: Term,
        right: Term,
        wanted: Option<Numeric>,
    ) -> Result<Term> {
        let op = match operator {
            "<" => return self.comparison(Comparison::Less, [left, right], wanted),
            ">" => return self.comparison(Comparison::Less, [right, left], wanted),
            "<=" => return self.comparison(Comparison::LessOrEqual, [left, right], wanted),
            ">=" => return self.comparison(Comparison::LessOrEqual, [right, left], wanted),
            "==" => return self.comparison(Comparison::Equal, [left, right], wanted),
            "!=" => return self.comparison(Comparison::NotEqual, [left, right], wanted),
            "<<" => return self.shift(Binary::Shl, [left, right], wanted),
            ">>" => return self.shift(Binary::Shr, [left, right], wanted),
            "&&" | "||" => {
                let truths = [left, right].map(|term| self.truth(term));
                let [a, b] = self.unify(truths, wanted)?;
                let op = if operator == "&&" { Binary::And } else { Binary::Or };
                let result = self.builder.binary(op, a, b);
                return Ok(self.condition(result, self.type_of(left).scalar));
            }
            _ => Binary::with_symbol(operator).ok_or(Unsupported::NotUnderstood)?,
        };
        let (values, wrap) = self.alike(&[left, right])?;
        let pair = self.unify([values[0], values[1]], wanted)?;
        match wrap {
            Wrap::Mask(scalar) => self.combine_masks(op, pair, scalar),
            Wrap::Number => self.arithmetic(op, pair, wanted).map(Term::Number),
        }
    }

    /// The result of comparing operands of this type.
    pub(super) fn condition(&self, result: Value, operand: Scalar) -> Term {
        if self.ty(result).is_vector() {
            Term::Mask(result, operand.signed())
        } else {
            Term::Number(result)
        }
    }

    fn comparison(
        &mut self,
        comparison: Comparison,
        terms: [Term; 2],
        wanted: Option<Numeric>,
    ) -> Result<Term> {
        let (values, wrap) = self.alike(&terms)?;
        let mut pair = self.unify([values[0], values[1]], wanted)?;
        if self.ty(pair[0]).scalar == Scalar::Bool {
            let scalar = terms.iter().find_map(|term| term.mask_type()).unwrap_or(Scalar::Int);
            pair = pair.map(|value| self.builder.convert(value, scalar));
        }
        if let (Wrap::Mask(_), Comparison::Less | Comparison::LessOrEqual) = (wrap, comparison) {
            self.repair(RepairKind::ConditionOrder)?;
        }
        let result = self.builder.compare(comparison, pair[0], pair[1]);
        Ok(self.condition(result, self.ty(pair[0]).scalar))
    }

    fn shift(
        &mut self,
        op: Binary,
        [value, amount]: [Term; 2],
        wanted: Option<Numeric>,
    ) -> Result<Term> {
        let (value, amount) = (self.number(value)?, self.number(amount)?);
        let mut ty = self.ty(value);
        if ty.scalar.is_float() {
            return Err(Unsupported::NotUnderstood);
        }
        ty.lanes = wanted.filter(|ty| ty.is_vector()).unwrap_or(ty).lanes;
        let bits = i64::from(ty.scalar.bits());
        let is_in_range =
            self.builder.kernel.constant(amount).is_some_and(|by| (0..bits).contains(&by));
        let stays_narrow = is_in_range && self.is_kept_as(ty, wanted) && ty.scalar.is_integer();
        if !ty.is_vector() && !stays_narrow {
            ty.scalar = promoted(ty.scalar);
        }
        let [value, amount] = [value, amount].map(|each| {
            let converted = self.builder.convert(each, ty.scalar);
            self.widened(converted, ty.lanes)
        });
        Ok(Term::Number(self.builder.binary(op, value?, amount?)))
    }

    /// Whether the result is assigned directly to this type. That can be relied on only in Halide's
    /// text, where each operation has its own statement.
    fn is_kept_as(&self, ty: Numeric, wanted: Option<Numeric>) -> bool {
        self.is_halides() && wanted == Some(ty)
    }

    /// Lowers an arithmetic operation on operands of one type.
    pub(super) fn arithmetic(
        &mut self,
        op: Binary,
        mut pair: [Value; 2],
        wanted: Option<Numeric>,
    ) -> Result<Value> {
        let divides = matches!(op, Binary::Div | Binary::Rem);
        if divides && self.ty(pair[0]).scalar == Scalar::Bool {
            pair = pair.map(|value| self.builder.convert(value, Scalar::UChar));
        }
        let ty = self.ty(pair[0]);
        if ty.scalar.is_float() && (op.is_logical() || op == Binary::Rem) {
            return Err(Unsupported::NotUnderstood);
        }
        if divides
            && ty.scalar.is_unsigned()
            && self.is_halides()
            && !self.is_nonzero(pair[1], NONZERO_DEPTH)
        {
            return self.guarded_division(op, pair);
        }
        // C computes narrow scalars as `int`s, which shows only where the result is kept wider.
        let stays_narrow = match ty.scalar {
            Scalar::Bool => op.is_logical(),
            _ if op.is_logical() || matches!(op, Binary::Min | Binary::Max) => true,
            _ if divides => ty.scalar.is_unsigned(),
            _ => self.is_kept_as(ty, wanted),
        };
        if !stays_narrow && (!ty.is_vector() || ty.scalar == Scalar::Bool) {
            pair = pair.map(|value| self.builder.convert(value, promoted(ty.scalar)));
        }
        Ok(self.builder.binary(op, pair[0], pair[1]))
    }

    /// In Halide `x / 0` and `x % 0` are 0. It guards signed division, but not unsigned.
    fn guarded_division(&mut self, op: Binary, [dividend, divisor]: [Value; 2]) -> Result<Value> {
        self.repair(RepairKind::DivisionByZero)?;
        let safe = self.builder.by_constant(Binary::Max, divisor, 1);
        let result = self.builder.binary(op, dividend, safe);
        if op == Binary::Rem {
            return Ok(result);
        }
        let is_defined = self.builder.by_constant(Binary::Min, divisor, 1);
        Ok(self.builder.binary(Binary::Mul, result, is_defined))
    }

    /// Whether an unsigned value is a positive constant, or matches a common pattern that rules out
    /// zero.
    fn is_nonzero(&self, value: Value, depth: usize) -> bool {
        let value = self.builder.kernel.splat_of(value).unwrap_or(value);
        match self.op(value) {
            Op::Constant(number) => *number != 0,
            Op::Binary(Binary::Max | Binary::Or, pair) if depth > 0 => {
                pair.iter().any(|&operand| self.is_nonzero(operand, depth - 1))
            }
            _ => false,
        }
    }

    /// `fmod` has the dividend's sign, and Halide's `%` the divisor's. Correcting `fmod` stays exact,
    /// where the CPU's `a - b * floor(a / b)` would be a whole `b` out when a GPU's quotient falls short.
    pub(super) fn float_remainder(&mut self, remainder: Value, divisor: Value) -> Result<Value> {
        self.repair(RepairKind::FloatRemainder)?;
        let (ty, builder) = (self.ty(remainder), &mut self.builder);
        let sign = builder.call(ty, "sign", &[divisor]);
        let (product, zero) = (builder.binary(Binary::Mul, remainder, sign), builder.number(ty, 0));
        let signs_differ = builder.compare(Comparison::Less, product, zero);
        let correction = builder.select(signs_differ, divisor, zero);
        Ok(builder.binary(Binary::Add, remainder, correction))
    }
}
