//! Names, literals, casts, lanes and C's implicit conversions.

use super::Lowering;
use super::names::{Binding, Use};
use super::term::Term;
use crate::ir::{Op, Value};
use crate::repair_kind::RepairKind;
use crate::syntax::{Expr, ExprKind};
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};

fn integer_literal(text: &str) -> Option<(Scalar, i64)> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let number = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None if digits.starts_with('0') => u64::from_str_radix(digits, 8),
        None => digits.parse(),
    };
    let (number, suffix) = (number.ok()?, &text[digits.len()..]);
    let (is_unsigned, is_long) = (suffix.contains(['u', 'U']), suffix.contains(['l', 'L']));
    let may_be_unsigned = is_unsigned || digits.starts_with('0');
    let ty = match number {
        ..=0x7fff_ffff if !is_long && !is_unsigned => Scalar::Int,
        ..=0xffff_ffff if !is_long && may_be_unsigned => Scalar::UInt,
        ..=0x7fff_ffff_ffff_ffff if !is_unsigned => Scalar::Long,
        _ => Scalar::ULong,
    };
    Some((ty, number as i64))
}

fn float_literal(text: &str) -> Option<f32> {
    text.strip_suffix(['f', 'F'])?.parse().ok()
}

pub(super) fn is_literal(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && (integer_literal(text).is_some() || float_literal(text).is_some())
}

/// Whether the expression can safely be evaluated even where C would short-circuit it.
fn is_harmless(expr: &Expr) -> bool {
    let is_risky = matches!(
        *expr.kind,
        ExprKind::Index { .. }
            | ExprKind::Unary { operator: "*", .. }
            | ExprKind::Binary { operator: "/" | "%", .. }
    ) || expr
        .as_call()
        .is_some_and(|(name, _)| name.starts_with("vload") || name.starts_with("read_"));
    !is_risky && expr.kind.children().all(is_harmless)
}

impl<'a> Lowering<'a> {
    /// `wanted` is the type that the result is about to be given, if that is known.
    pub(super) fn expression(&mut self, expr: &Expr<'a>, wanted: Option<Numeric>) -> Result<Term> {
        match &*expr.without_parentheses().kind {
            ExprKind::Name(truth @ ("true" | "false")) => {
                Ok(Term::Number(self.builder.number(Scalar::Bool, (*truth == "true").into())))
            }
            ExprKind::Name(name) => self.name(name, Use::as_value(wanted)),
            // A `Param` may be named `3e`, which only looks like a number.
            ExprKind::Literal(text) => {
                self.literal(text).map(Term::Number).or_else(|_| self.name(text, Use::Scalar))
            }
            ExprKind::Cast { ty, operand } => {
                let ty = ty.numeric().filter(|_| !ty.is_pointer);
                self.cast(ty.ok_or(Unsupported::NotUnderstood)?, operand)
            }
            ExprKind::Call { function, arguments } => self.call(function, arguments, wanted),
            ExprKind::Index { .. } | ExprKind::Unary { operator: "*", .. } => {
                let (place, ty) = self.place(expr)?;
                Ok(Term::Number(self.load(place, ty)))
            }
            ExprKind::Member { object, member } => self.member(object, member, wanted),
            ExprKind::Unary { operator, operand } => {
                let operand = self.expression(operand, wanted)?;
                self.unary(operator, operand)
            }
            ExprKind::Binary { left, operator, right } => {
                if matches!(*operator, "&&" | "||") && !is_harmless(right) {
                    return Err(Unsupported::NotUnderstood);
                }
                // In a ramp, `base + stride * (int4)(0, 1, 2, 3)`, the names are scalars.
                let is_ramp =
                    matches!(*right.kind, ExprKind::Binary { .. } | ExprKind::Cast { .. });
                let shape = wanted.filter(|ty| ty.is_vector() && !is_ramp);
                let (left, right) = (self.expression(left, shape)?, self.expression(right, shape)?);
                self.binary(operator, left, right, wanted)
            }
            ExprKind::Conditional { condition, then, otherwise }
                if is_harmless(then) && is_harmless(otherwise) =>
            {
                self.choice([condition, then, otherwise], wanted)
            }
            _ => Err(Unsupported::NotUnderstood),
        }
    }

    /// The number that `expr` gives when it is assigned to something of this type.
    pub(super) fn typed(&mut self, expr: &Expr<'a>, ty: Numeric) -> Result<Value> {
        let term = self.expression(expr, Some(ty))?;
        let term = self.coerce(term, ty)?;
        self.number(term)
    }

    /// The number that `expr` gives, in its own type.
    pub(super) fn untyped(&mut self, expr: &Expr<'a>, wanted: Option<Numeric>) -> Result<Value> {
        let term = self.expression(expr, wanted)?;
        self.number(term)
    }

    /// The value of an integer constant expression.
    pub(super) fn constant(&mut self, expr: &Expr<'a>) -> Result<i64> {
        let value = self.untyped(expr, None)?;
        self.builder.kernel.constant(value).ok_or(Unsupported::NotUnderstood)
    }

    pub(super) fn name(&mut self, name: &str, used_as: Use) -> Result<Term> {
        match *self.names.find(name, used_as)? {
            Binding::Term(term) => Ok(term),
            Binding::Variable(memory, ty) => {
                let place = self.whole_variable(memory, ty);
                Ok(Term::Number(self.load(place, ty)))
            }
            Binding::Memory(..) => Err(Unsupported::NotUnderstood),
        }
    }

    fn literal(&mut self, text: &str) -> Result<Value> {
        let integer = integer_literal(text).map(|(ty, number)| self.builder.number(ty, number));
        let value = integer.or_else(|| Some(self.builder.float(float_literal(text)?)));
        value.ok_or(Unsupported::NotUnderstood)
    }

    fn cast(&mut self, ty: Numeric, operand: &Expr<'a>) -> Result<Term> {
        if let ExprKind::Group(parts) = &*operand.kind
            && parts.len() > 1
        {
            return self.vector_literal(ty, parts);
        }
        let mut term = self.expression(operand, Some(ty.scalar.into()))?;
        // Halide reads a buffer of `bool`s with this same cast of a `uchar`, which is right as it stands.
        if let Term::Number(value) = term
            && let from = self.ty(value).scalar
            && ty.scalar == Scalar::Bool
            && from.is_integer()
            && from != Scalar::UChar
            && self.is_halides()
        {
            self.repair(RepairKind::OneBit)?;
            term = Term::Number(self.lowest_bit(value));
        }
        self.coerce(term, ty)
    }

    fn vector_literal(&mut self, ty: Numeric, parts: &[Expr<'a>]) -> Result<Term> {
        let mut terms = Vec::new();
        for part in parts {
            let term = self.expression(part, None)?;
            terms.push(self.coerce(term, ty.scalar.times(self.type_of(term).lanes))?);
        }
        let (values, wrap) = self.alike(&terms)?;
        let lanes: Vec<_> = values.iter().flat_map(|&value| self.builder.lanes_of(value)).collect();
        if lanes.len() != ty.lanes {
            return Err(Unsupported::NotUnderstood);
        }
        Ok(wrap.term(self.builder.pack(lanes)))
    }

    /// The lanes that a member such as `s3`, `xy` or `even` names in a vector of `lanes`.
    pub(super) fn positions(&mut self, member: &str, lanes: usize) -> Result<Vec<usize>> {
        let positions: Option<Vec<usize>> = match (member, member.strip_prefix('s')) {
            ("even", _) => Some((0..lanes).step_by(2).collect()),
            ("odd", _) => Some((1..lanes).step_by(2).collect()),
            ("lo", _) => Some((0..lanes / 2).collect()),
            ("hi", _) => Some((lanes / 2..lanes).collect()),
            // Halide numbers lanes in decimal, but OpenCL reads `.s10` as lanes 1 and 0.
            (_, Some(digits)) if self.is_halides() && digits.len() == 2 => {
                self.repair(RepairKind::HighLanes)?;
                digits.parse().ok().map(|lane| vec![lane])
            }
            (_, Some(digits)) => digits.chars().map(|c| Some(c.to_digit(16)? as usize)).collect(),
            _ => member.chars().map(|c| "xyzw".find(c)).collect(),
        };
        let positions = positions.filter(|all| Numeric::WIDTHS.contains(&all.len()));
        positions.ok_or(Unsupported::NotUnderstood)
    }

    fn member(&mut self, object: &Expr<'a>, member: &str, wanted: Option<Numeric>) -> Result<Term> {
        if let Some((function, arguments)) = object.as_call()
            && let Some(ending) = function.strip_prefix("read_image")
            && matches!(member, "s0" | "x")
        {
            return self.texel(ending, arguments).map(Term::Number);
        }
        let scalar = wanted.map_or(Scalar::Int, |ty| ty.scalar);
        let term = self.expression(object, Some(scalar.times(2)))?;
        let (value, wrap) = term.parts();
        let lanes = self.ty(value).lanes;
        let mut positions = self.positions(member, lanes)?;
        if lanes == 1 || positions.iter().any(|&at| at >= lanes) {
            self.reused_broadcast(value, RepairKind::MissingLanes)?;
            positions.fill(0);
        }
        let picked = positions.iter().map(|&at| self.builder.lane(value, at)).collect();
        Ok(wrap.term(self.builder.pack(picked)))
    }

    /// `vector` with `part` in the lanes at `positions`.
    pub(super) fn insert(&mut self, vector: Term, positions: &[usize], part: Term) -> Result<Term> {
        let (values, wrap) = self.alike(&[vector, part])?;
        let mut lanes = self.builder.lanes_of(values[0]);
        for (&at, lane) in positions.iter().zip(self.builder.lanes_of(values[1])) {
            *lanes.get_mut(at).ok_or(Unsupported::NotUnderstood)? = lane;
        }
        Ok(wrap.term(self.builder.pack(lanes)))
    }

    /// Halide reuses a temporary whose right side has the same text, whatever its type. A broadcast's
    /// text is only its scalar, so after `int4 _1 = 0;` it takes `_1` for an `int8` of zeros too.
    fn reused_broadcast(&mut self, value: Value, kind: RepairKind) -> Result<()> {
        let lanes = self.builder.lanes_of(value);
        if lanes.iter().any(|&lane| lane != lanes[0]) {
            return Err(Unsupported::NotUnderstood);
        }
        self.repair(kind)
    }

    /// Gives `value` this many lanes, by broadcasting it if it is a scalar.
    pub(super) fn widened(&mut self, value: Value, lanes: usize) -> Result<Value> {
        match self.ty(value).lanes {
            same if same == lanes => return Ok(value),
            1 => {}
            _ => self.reused_broadcast(value, RepairKind::ReusedConstants)?,
        }
        Ok(self.builder.splat(value, lanes))
    }

    /// Whether every lane is one constant that the text gives as a float.
    pub(super) fn is_float_constant(&self, value: Value) -> bool {
        let scalar = self.builder.kernel.splat_of(value).unwrap_or(value);
        match self.op(scalar) {
            Op::Call(function, _) => **function == *"nan_f32",
            op => matches!(op, Op::Constant(_)) && self.ty(scalar).scalar.is_float(),
        }
    }

    /// What an assignment to something of this type stores.
    pub(super) fn coerce(&mut self, term: Term, ty: Numeric) -> Result<Term> {
        let value = match term {
            Term::Mask(conditions, _) if ty.scalar == Scalar::Bool => conditions,
            Term::Mask(conditions, _) if ty.scalar.is_integer() => {
                return Ok(Term::Mask(self.widened(conditions, ty.lanes)?, ty.scalar));
            }
            _ => self.number(term)?,
        };
        let from = self.ty(value);
        if from.scalar == ty.scalar {
            return self.widened(value, ty.lanes).map(Term::Number);
        }
        if !from.is_vector() {
            let scalar = self.builder.convert(value, ty.scalar);
            return Ok(Term::Number(self.builder.splat(scalar, ty.lanes)));
        }
        // OpenCL never converts vectors implicitly, but Halide's text needs that after arithmetic
        // on conditions.
        let is_reused = self.is_float_constant(value);
        self.repair(if is_reused {
            RepairKind::ReusedConstants
        } else {
            RepairKind::ConditionArithmetic
        })?;
        let value = self.widened(value, ty.lanes)?;
        Ok(Term::Number(self.builder.convert(value, ty.scalar)))
    }
}
