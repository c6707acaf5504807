//! Loads and stores of buffers, arrays and textures.

use super::names::{Binding, Use};
use super::term::Term;
use super::{Dialect, Lowering};
use crate::ir::{Binary, MemoryId, Op, Place, Space, Statement, Value};
use crate::repair_kind::RepairKind;
use crate::syntax::{Element, Expr, ExprKind};
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};

/// The type in which memory holds a scalar.
pub(super) fn stored(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Bool { Scalar::UChar } else { scalar }
}

/// Where a pointer points.
struct Pointer {
    memory: MemoryId,
    pointee: Numeric,
    alignment: usize,
    /// The offset, counted in the pointee's scalars. `None` is the start of the memory.
    index: Option<Value>,
}

impl<'a> Lowering<'a> {
    pub(super) fn load(&mut self, place: Place, ty: Numeric) -> Value {
        let value = self.builder.load(stored(ty.scalar).times(ty.lanes), place);
        self.builder.convert(value, ty.scalar)
    }

    pub(super) fn store(&mut self, place: Place, value: Value) {
        let value = self.builder.convert(value, stored(self.ty(value).scalar));
        // A cast can remove `const`.
        self.builder.kernel[place.memory].is_read_only = false;
        self.builder.store(place, value);
    }

    /// A memory, and the type that it is declared to hold.
    pub(super) fn memory(&mut self, name: Option<&str>) -> Result<(MemoryId, Numeric)> {
        match *self.names.find(name.ok_or(Unsupported::NotUnderstood)?, Use::Memory)? {
            Binding::Memory(memory, declared) => Ok((memory, declared)),
            _ => Err(Unsupported::NotUnderstood),
        }
    }

    fn array(&mut self, name: Option<&str>) -> Result<(MemoryId, Numeric)> {
        let (memory, declared) = self.memory(name)?;
        match self.builder.kernel[memory].space {
            Space::Texture(_) => Err(Unsupported::NotUnderstood),
            _ => Ok((memory, declared)),
        }
    }

    fn index(&mut self, expr: &Expr<'a>) -> Result<Value> {
        let index = self.untyped(expr, None)?;
        match self.ty(index) {
            ty if ty.is_vector() || ty.scalar.is_float() => Err(Unsupported::NotUnderstood),
            ty if ty.size() < 4 => Ok(self.builder.convert(index, Scalar::Int)),
            _ => Ok(index),
        }
    }

    /// An array's name, with any casts and sums round it.
    fn pointer(&mut self, expr: &Expr<'a>) -> Result<Pointer> {
        match &*expr.without_parentheses().kind {
            ExprKind::Cast { ty, operand } if ty.is_pointer => {
                let before = self.pointer(operand)?;
                let keeps_its_index = |to: &Numeric| {
                    before.index.is_none() || to.scalar.size() == before.pointee.scalar.size()
                };
                let pointee = ty.numeric().filter(keeps_its_index);
                let pointee = pointee.ok_or(Unsupported::NotUnderstood)?;
                Ok(Pointer { pointee, alignment: ty.alignment.unwrap_or(pointee.size()), ..before })
            }
            ExprKind::Binary { left, operator: "+", right } => {
                let (before, steps) = (self.pointer(left)?, self.index(right)?);
                Ok(self.advanced(before, steps))
            }
            _ => {
                let (memory, pointee) = self.array(expr.as_array_name())?;
                Ok(Pointer { memory, pointee, alignment: pointee.size(), index: None })
            }
        }
    }

    fn advanced(&mut self, pointer: Pointer, steps: Value) -> Pointer {
        let mut index = match pointer.pointee.slots() {
            1 => steps,
            slots => self.builder.by_constant(Binary::Mul, steps, slots as i64),
        };
        if let Some(before) = pointer.index {
            let is_alike = self.ty(before) == self.ty(index);
            let ty = if is_alike { self.ty(index).scalar } else { Scalar::Long };
            let [a, b] = [before, index].map(|each| self.builder.convert(each, ty));
            index = self.builder.binary(Binary::Add, a, b);
        }
        Pointer { index: Some(index), ..pointer }
    }

    fn place_at(&mut self, pointer: &Pointer, ty: Numeric) -> Place {
        let index = pointer.index.unwrap_or_else(|| self.builder.int(0));
        Place::dense(pointer.memory, index, ty)
    }

    /// The place that an address points to, and the type that it moves.
    pub(super) fn pointed_to(&mut self, address: &Expr<'a>) -> Result<(Place, Numeric)> {
        if let ExprKind::Unary { operator: "&", operand } = &*address.kind {
            return self.place(operand);
        }
        let pointer = self.pointer(address)?;
        let place = self.place_at(&pointer, pointer.pointee);
        Ok((Place { alignment: pointer.alignment, ..place }, pointer.pointee))
    }

    /// The place of an element or of `*address`, and the type that it moves.
    pub(super) fn place(&mut self, expr: &Expr<'a>) -> Result<(Place, Numeric)> {
        let expr = expr.without_parentheses();
        match &*expr.kind {
            ExprKind::Unary { operator: "*", operand } => self.pointed_to(operand),
            _ => self.element(&expr.as_element().ok_or(Unsupported::NotUnderstood)?),
        }
    }

    /// The place of `array[index]` or `((T *)array)[index]`, and the type that it moves.
    pub(super) fn element(&mut self, element: &Element<'_, 'a>) -> Result<(Place, Numeric)> {
        let (memory, declared) = self.array(Some(element.array))?;
        let ty = element.cast.map_or(Some(declared), |cast| cast.numeric());
        let ty = ty.ok_or(Unsupported::NotUnderstood)?;
        let index = self.index(element.index)?;
        if !ty.is_vector() {
            return Ok((Place::dense(memory, index, ty), ty));
        }
        // `((int3 *)p)[i]` steps by four elements, and a store may write the fourth. Halide means three.
        let means_three = ty.lanes == 3 && self.is_halides();
        let step = if means_three { 3 } else { ty.slots() as i64 };
        let first = match self.undivided(index, step) {
            Some(first) => first,
            None => self.builder.by_constant(Binary::Mul, index, step),
        };
        let mut place = Place::dense(memory, first, ty);
        match means_three {
            true => self.repair(RepairKind::ThreeLanes)?,
            false => place.alignment = ty.size(),
        }
        Ok((place, ty))
    }

    /// Recovers the index of the first element, which Halide has divided by the number of lanes on
    /// the assumption that there is no remainder.
    fn undivided(&mut self, index: Value, lanes: i64) -> Option<Value> {
        let kernel = &self.builder.kernel;
        let is = |value, number| kernel.constant(value) == Some(number);
        let third_of = |quotient| match *self.op(quotient) {
            Op::Binary(Binary::Div, [dividend, by]) if is(by, 3) => Some(dividend),
            _ => None,
        };
        match *self.op(index) {
            _ if !self.is_halides() => None,
            Op::Binary(Binary::Shr, [first, by]) if lanes != 3 && is(by, lanes.ilog2().into()) => {
                Some(first)
            }
            // Halide rounds down by `(first - sign) / 3 + sign`, where the sign is -1 or 0.
            Op::Binary(Binary::Add, [a, b]) if lanes == 3 => {
                let is_sign = |value| match *self.op(value) {
                    Op::Select([_, a, b]) => is(a, -1) && is(b, 0),
                    Op::Binary(Binary::Shr, [_, by]) => is(by, 31),
                    _ => false,
                };
                let (quotient, sign) = if is_sign(a) { (b, a) } else { (a, b) };
                let dividend = third_of(quotient).filter(|_| is_sign(sign))?;
                Some(self.builder.binary(Binary::Add, dividend, sign))
            }
            _ if lanes == 3 => third_of(index),
            _ => None,
        }
    }

    /// The place of `vloadn(step, (T *)array + index)`, where `lanes` is the text of n.
    pub(super) fn vector_at(
        &mut self,
        lanes: &str,
        step: &Expr<'a>,
        address: &Expr<'a>,
    ) -> Result<(Place, Numeric)> {
        let mut pointer = self.pointer(address)?;
        let lanes = lanes.parse().ok().filter(|lanes| Numeric::WIDTHS[1..].contains(lanes));
        let ty = pointer.pointee.scalar.times(lanes.ok_or(Unsupported::NotUnderstood)?);
        let step = self.index(step)?;
        if self.builder.kernel.constant(step) != Some(0) {
            let steps = self.builder.by_constant(Binary::Mul, step, ty.lanes as i64);
            pointer = self.advanced(pointer, steps);
        }
        Ok((self.place_at(&pointer, ty), ty))
    }

    fn texel_place(
        &mut self,
        texture: &Expr<'a>,
        coordinates: &Expr<'a>,
    ) -> Result<(MemoryId, Vec<Value>)> {
        let (memory, _) = self.memory(texture.as_array_name())?;
        let Space::Texture(rank) = self.builder.kernel[memory].space else {
            return Err(Unsupported::NotUnderstood);
        };
        let rank = usize::from(rank);
        let vector = self.typed(coordinates, Scalar::Int.times(rank.next_power_of_two()))?;
        Ok((memory, (0..rank).map(|axis| self.builder.extract(vector, axis)).collect()))
    }

    /// The first channel of `read_imagef`, `read_imagei` or `read_imageui`.
    pub(super) fn texel(&mut self, ending: &str, arguments: &[Expr<'a>]) -> Result<Value> {
        let ty = match ending {
            "f" => Scalar::Float,
            "i" => Scalar::Int,
            "ui" => Scalar::UInt,
            _ => return Err(Unsupported::NotUnderstood),
        };
        let [texture, coordinates] = arguments else { return Err(Unsupported::NotUnderstood) };
        let (memory, coordinates) = self.texel_place(texture, coordinates)?;
        Ok(self.builder.emit(ty.into(), Op::Texel(memory, coordinates)))
    }

    /// Halide writes the colour as `(int4)(value, 0, 0, 0)`. The value keeps its own type here.
    pub(super) fn write_texel(
        &mut self,
        texture: &Expr<'a>,
        coordinates: &Expr<'a>,
        colour: &Expr<'a>,
    ) -> Result<()> {
        let (memory, coordinates) = self.texel_place(texture, coordinates)?;
        let channels = match &*colour.kind {
            ExprKind::Cast { operand, .. } if self.dialect != Dialect::Plain => {
                operand.kind.children().next()
            }
            _ => None,
        };
        let term = self.expression(channels.ok_or(Unsupported::NotUnderstood)?, None)?;
        let value = match term {
            Term::Mask(conditions, _) => {
                self.repair(RepairKind::ConditionArithmetic)?;
                conditions
            }
            Term::Number(value) => value,
        };
        let value = self.widened(value, 1)?;
        // OpenCL C 1.2, the default, forbids a kernel to read and write one texture.
        if self.is_halides() && !self.builder.kernel[memory].is_write_only {
            self.repair(RepairKind::UpdatedTextures)?;
        }
        self.builder.push(Statement::WriteTexel { memory, coordinates, value });
        Ok(())
    }
}
