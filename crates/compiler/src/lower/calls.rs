//! Calls of OpenCL's functions, of the helpers that Halide defines, and of those that it forgets to.

use super::conditions::Wrap;
use super::term::Term;
use super::{Dialect, Lowering};
use crate::ir::{Binary, Comparison, Fence, Id, Op, Statement, Value};
use crate::repair_kind::RepairKind;
use crate::syntax::{Expr, ExprKind};
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};

/// The functions whose operands and result all have one type.
const UNIFORMLY_TYPED: &str = "sqrt rsqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh \
    atanh exp exp2 log log2 pow fabs floor ceil trunc rint round sign fmod fmin fmax fma mad clamp \
    native_recip native_rsqrt popcount clz";

/// Whether the result of this built-in function depends on how the items are grouped.
fn sees_the_group(name: &str) -> bool {
    let families = ["get_local_", "get_global_", "get_group_", "get_num_", "get_enqueued_"];
    name == "barrier"
        || name.contains("work_group")
        || name.contains("sub_group")
        || families.iter().any(|family| name.starts_with(family))
}

/// OpenCL's name for a function that Halide 14 and 19 call through a macro such as `sqrt_f32`.
fn builtin_name(function: &str) -> &str {
    let stem = ["_f16", "_f32", "_f64"].iter().find_map(|ending| function.strip_suffix(ending));
    match stem {
        Some("abs") => "fabs",
        Some("is_nan") => "isnan",
        Some("is_inf") => "isinf",
        Some("is_finite") => "isfinite",
        Some("fast_inverse") => "native_recip",
        Some("fast_inverse_sqrt") => "native_rsqrt",
        Some(stem @ ("nan" | "inf" | "neg_inf")) => stem,
        Some(stem) if UNIFORMLY_TYPED.split(' ').any(|name| name == stem) => stem,
        _ => function,
    }
}

/// Whether C gives a constant another type than Halide means: any infinity or NaN is a `float`, and
/// the least `int` is a `long`.
fn is_mistyped(argument: &Expr, intended: Scalar) -> bool {
    match &*argument.kind {
        ExprKind::Call { function: "inf_f32" | "neg_inf_f32" | "nan_f32", .. } => {
            intended != Scalar::Float
        }
        ExprKind::Unary { operator: "-", operand } => {
            matches!(*operand.kind, ExprKind::Literal("2147483648"))
        }
        _ => false,
    }
}

impl<'a> Lowering<'a> {
    /// A call that stands as a statement.
    pub(super) fn procedure(&mut self, function: &str, arguments: &[Expr<'a>]) -> Result<()> {
        match (function, arguments) {
            ("halide_maybe_unused" | "halide_unused", _) => Ok(()),
            ("barrier", [flags]) => {
                let mut fence = Fence::default();
                let mut is_understood = true;
                flags.walk(&mut |expr| match *expr.kind {
                    ExprKind::Name("CLK_LOCAL_MEM_FENCE") => fence.shared = true,
                    ExprKind::Name("CLK_GLOBAL_MEM_FENCE") => fence.global = true,
                    ExprKind::Literal("0") | ExprKind::Binary { operator: "|", .. } => {}
                    _ => is_understood = false,
                });
                self.builder.push(Statement::Barrier(fence));
                is_understood.then_some(()).ok_or(Unsupported::NotUnderstood)
            }
            ("atomic_work_item_fence", _) if self.dialect == Dialect::Printed => Ok(()),
            ("halide_ze_prefetch", [address]) if self.dialect == Dialect::Printed => {
                let (place, ty) = self.pointed_to(address)?;
                self.builder.push(Statement::Prefetch { place, ty: ty.scalar });
                Ok(())
            }
            ("atomic_add" | "atom_add", [address, amount]) => self.atomic_add(address, amount),
            (_, [value, step, address]) if function.starts_with("vstore") => {
                let (place, ty) = self.vector_at(&function["vstore".len()..], step, address)?;
                let value = self.typed(value, ty)?;
                self.store(place, value);
                Ok(())
            }
            (_, [texture, coordinates, colour]) if function.starts_with("write_image") => {
                self.write_texel(texture, coordinates, colour)
            }
            _ => Err(Unsupported::ForeignCall(function.into())),
        }
    }

    pub(super) fn call(
        &mut self,
        written: &str,
        arguments: &[Expr<'a>],
        wanted: Option<Numeric>,
    ) -> Result<Term> {
        let function = builtin_name(written);
        let type_after = |prefix| function.strip_prefix(prefix).and_then(Numeric::named);
        if let (Some(ty), [operand]) = (type_after("convert_"), arguments) {
            return self.conversion(operand, ty);
        }
        if let (Some(ty), [operand]) = (type_after("as_"), arguments) {
            let value = self.untyped(operand, Some(ty))?;
            return self.same_bytes(value, ty).map(Term::Number);
        }
        if let Some((ty, helper)) = function.split_once("_ops::") {
            let ty = Numeric::named(ty).ok_or(Unsupported::NotUnderstood)?;
            return self.vector_helper(ty, helper, arguments);
        }
        if let Some(value) = self.printed_call(function, arguments)? {
            return Ok(Term::Number(value));
        }
        let value = match (function, arguments) {
            ("get_local_id" | "get_group_id", [axis]) => {
                let id = if function == "get_local_id" { Id::Local } else { Id::Group };
                let id = self.id(id, axis)?;
                // The id is a `size_t`, which matters unless it is assigned directly to an `int`.
                let is_int = wanted == Some(Scalar::Int.into());
                self.builder.convert(id, if is_int { Scalar::Int } else { Scalar::ULong })
            }
            _ if sees_the_group(function) => return Err(Unsupported::ForeignCall(function.into())),
            ("nan" | "inf" | "neg_inf", []) => self.special_float(function, written),
            ("float_from_bits", [bits]) => self.reinterpret(bits, Scalar::UInt, Scalar::Float)?,
            ("half_from_bits", [bits]) => self.reinterpret(bits, Scalar::UShort, Scalar::Half)?,
            ("select", [otherwise, then, condition]) => {
                return self.choice([condition, then, otherwise], wanted);
            }
            ("min" | "max", [_, _]) => return self.extreme(function, arguments, wanted),
            ("isnan" | "isinf" | "isfinite", [operand]) => {
                return self.classify(function, operand, wanted);
            }
            ("abs", [_]) | ("abs_diff", [_, _]) => {
                let operands = self.operands(arguments, wanted)?;
                let ty = self.ty(operands[0]);
                self.builder.call(ty.scalar.unsigned().times(ty.lanes), function, &operands)
            }
            (_, [operand]) if function.starts_with("halide_") => {
                self.bit_count(function, operand)?
            }
            (_, [step, address]) if function.starts_with("vload") => {
                let (place, ty) = self.vector_at(&function["vload".len()..], step, address)?;
                self.load(place, ty)
            }
            (_, [_, ..]) if UNIFORMLY_TYPED.split(' ').any(|name| name == function) => {
                self.uniformly_typed(written, arguments, wanted)?
            }
            _ => self.foreign(function, arguments, wanted)?,
        };
        Ok(Term::Number(value))
    }

    pub(super) fn id(&mut self, id: Id, axis: &Expr<'a>) -> Result<Value> {
        match self.constant(axis) {
            Ok(axis @ 0..3) => Ok(self.builder.id(id, axis as usize)),
            _ => Err(Unsupported::ForeignCall(id.function().into())),
        }
    }

    fn special_float(&mut self, function: &str, written: &str) -> Value {
        let value = match function {
            "inf" => self.builder.float(f32::INFINITY),
            "neg_inf" => self.builder.float(f32::NEG_INFINITY),
            // The bits of a NaN differ between compilers, so this stays a call.
            _ => self.builder.call(Scalar::Float.into(), "nan_f32", &[]),
        };
        let ty = if written.ends_with("f16") { Scalar::Half } else { Scalar::Float };
        self.builder.convert(value, ty)
    }

    fn reinterpret(&mut self, bits: &Expr<'a>, from: Scalar, to: Scalar) -> Result<Value> {
        let bits = self.typed(bits, from.into())?;
        match self.builder.kernel.constant(bits) {
            Some(bits) if to == Scalar::Float => {
                Ok(self.builder.float(f32::from_bits(bits as u32)))
            }
            _ => self.same_bytes(bits, to.into()),
        }
    }

    fn same_bytes(&mut self, mut value: Value, ty: Numeric) -> Result<Value> {
        let from = self.ty(value);
        if from.size() != ty.size() && from.scalar.size() == ty.scalar.size() {
            self.repair(RepairKind::ReusedConstants)?;
            value = self.widened(value, ty.lanes)?;
        }
        let from = self.ty(value);
        if from.size() != ty.size() || [from.scalar, ty.scalar].contains(&Scalar::Bool) {
            return Err(Unsupported::NotUnderstood);
        }
        Ok(self.builder.emit(ty, Op::Reinterpret(value)))
    }

    fn conversion(&mut self, operand: &Expr<'a>, ty: Numeric) -> Result<Term> {
        let term = self.expression(operand, Some(ty))?;
        if self.type_of(term).lanes != ty.lanes {
            self.repair(RepairKind::ReusedConstants)?;
        }
        match term {
            Term::Mask(..) => self.coerce(term, ty),
            Term::Number(value) => {
                // OpenCL has no such function. Halide calls it on a texel.
                if ty.scalar == Scalar::Bool {
                    self.repair(RepairKind::OneBit)?;
                }
                let value = self.widened(value, ty.lanes)?;
                Ok(Term::Number(self.builder.convert(value, ty.scalar)))
            }
        }
    }

    /// Converts the arguments to one type, since a mix of scalar types would make OpenCL's
    /// overloads ambiguous.
    fn operands(&mut self, arguments: &[Expr<'a>], wanted: Option<Numeric>) -> Result<Vec<Value>> {
        let values = arguments.iter().map(|argument| self.untyped(argument, wanted));
        let values = values.collect::<Result<Vec<_>>>()?;
        self.in_one_type(arguments, values, wanted)
    }

    fn in_one_type(
        &mut self,
        arguments: &[Expr<'a>],
        values: Vec<Value>,
        wanted: Option<Numeric>,
    ) -> Result<Vec<Value>> {
        // A float constant takes its type from the operand beside it, or else from the result.
        let variable = values.iter().find(|&&value| !self.is_float_constant(value));
        let result = wanted.filter(|ty| ty.scalar.is_float());
        let model = variable.map(|&value| self.ty(value)).or(result).unwrap_or(self.ty(values[0]));
        let widest = values.iter().map(|&value| self.ty(value).lanes).max().unwrap_or(1);
        let ty =
            model.scalar.times(wanted.filter(|ty| ty.is_vector()).map_or(widest, |ty| ty.lanes));
        let mut operands = Vec::new();
        for (argument, value) in arguments.iter().zip(values) {
            if self.is_halides() && is_mistyped(argument, ty.scalar) {
                self.repair(RepairKind::ConstantTypes)?;
            } else if self.ty(value).scalar != ty.scalar {
                self.repair(RepairKind::ReusedConstants)?;
            }
            operands.push(self.coerce(Term::Number(value), ty)?.parts().0);
        }
        Ok(operands)
    }

    fn extreme(
        &mut self,
        function: &str,
        arguments: &[Expr<'a>],
        wanted: Option<Numeric>,
    ) -> Result<Term> {
        let op = if function == "min" { Binary::Min } else { Binary::Max };
        let terms =
            [self.expression(&arguments[0], wanted)?, self.expression(&arguments[1], wanted)?];
        let (values, wrap) = self.alike(&terms)?;
        let operands = self.in_one_type(arguments, values, wanted)?;
        let pair = [operands[0], operands[1]];
        match wrap {
            Wrap::Mask(scalar) => self.combine_masks(op, pair, scalar),
            Wrap::Number => self.arithmetic(op, pair, wanted).map(Term::Number),
        }
    }

    fn classify(
        &mut self,
        function: &str,
        operand: &Expr<'a>,
        wanted: Option<Numeric>,
    ) -> Result<Term> {
        let value = self.untyped(operand, wanted)?;
        let ty = self.ty(value);
        let result = if function == "isnan" {
            self.builder.compare(Comparison::NotEqual, value, value)
        } else {
            let infinity = Term::Number(self.builder.float(f32::INFINITY));
            let infinity = self.coerce(infinity, ty)?.parts().0;
            let size = self.builder.call(ty, "fabs", &[value]);
            let comparison = if function == "isinf" { Comparison::Equal } else { Comparison::Less };
            self.builder.compare(comparison, size, infinity)
        };
        Ok(self.condition(result, ty.scalar))
    }

    fn uniformly_typed(
        &mut self,
        written: &str,
        arguments: &[Expr<'a>],
        wanted: Option<Numeric>,
    ) -> Result<Value> {
        let mut function = builtin_name(written);
        // Halide 14 defines `round_f32` as OpenCL's `round`, which takes ties away from zero, not to even.
        if function == "round" && written != function && self.is_halides() {
            self.repair(RepairKind::Rounding)?;
            function = "rint";
        }
        let operands = self.operands(arguments, wanted)?;
        let result = self.builder.call(self.ty(operands[0]), function, &operands);
        match operands[..] {
            [_, divisor] if function == "fmod" && self.is_halides() => {
                self.float_remainder(result, divisor)
            }
            _ => Ok(result),
        }
    }

    /// Halide calls helpers that only its C++ back end has. OpenCL 1.2 has no `ctz` either.
    fn bit_count(&mut self, function: &str, operand: &Expr<'a>) -> Result<Value> {
        self.repair(RepairKind::BitCounts)?;
        let value = self.untyped(operand, None)?;
        let builder = &mut self.builder;
        let bits = builder.convert(value, builder.ty(value).scalar.unsigned());
        let ty = builder.ty(bits);
        match function {
            "halide_popcount" => Ok(builder.call(ty, "popcount", &[bits])),
            "halide_count_leading_zeros" => Ok(builder.call(ty, "clz", &[bits])),
            "halide_count_trailing_zeros" => {
                let (flipped, less) =
                    (builder.not(bits), builder.by_constant(Binary::Sub, bits, 1));
                let trailing = builder.binary(Binary::And, flipped, less);
                Ok(builder.call(ty, "popcount", &[trailing]))
            }
            _ => Err(Unsupported::ForeignCall(function.into())),
        }
    }

    /// To do an operation lane by lane, Halide calls helpers that only its C++ back end has.
    fn vector_helper(&mut self, ty: Numeric, helper: &str, arguments: &[Expr<'a>]) -> Result<Term> {
        self.repair(RepairKind::VectorHelpers)?;
        match (helper, arguments) {
            ("broadcast", [scalar]) => {
                let term = self.expression(scalar, None)?;
                self.coerce(term, ty)
            }
            ("replace", [vector, lane, scalar]) => {
                let lane = self.constant(lane)? as usize;
                let (vector, scalar) =
                    (self.expression(vector, Some(ty))?, self.expression(scalar, None)?);
                let (vector, scalar) =
                    (self.coerce(vector, ty)?, self.coerce(scalar, ty.scalar.into())?);
                self.insert(vector, &[lane], scalar)
            }
            _ => Err(Unsupported::NotUnderstood),
        }
    }

    /// Lowers a call of an extern function that the pipeline declares, such as one of OpenCL's. In
    /// hand-written text, its result type may be unknown.
    fn foreign(
        &mut self,
        function: &str,
        arguments: &[Expr<'a>],
        wanted: Option<Numeric>,
    ) -> Result<Value> {
        let ty = wanted.filter(|ty| self.dialect != Dialect::Plain && ty.scalar != Scalar::Bool);
        let ty = ty.ok_or_else(|| Unsupported::ForeignCall(function.into()))?;
        let operands = arguments.iter().map(|argument| self.untyped(argument, wanted));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        Ok(self.builder.call(ty, function, &operands))
    }
}
