//! Appends statements to a kernel, and works out their types.

use super::{Binary, Block, Comparison, Id, Kernel, Lane, Op, Place, Statement, Value};
use crate::types::{Numeric, Scalar};
use std::mem;

pub struct Builder {
    pub kernel: Kernel,
    /// The blocks that are open, the kernel's body first.
    open: Vec<Block>,
}

impl Builder {
    /// Keeps the kernel's parameters, values and memories, and gives back its body to be built again.
    pub fn rebuild(mut kernel: Kernel) -> (Builder, Block) {
        let body = mem::take(&mut kernel.body);
        (Builder { kernel, open: vec![Block::new()] }, body)
    }

    pub fn finish(mut self) -> Kernel {
        self.kernel.body = self.close();
        self.kernel
    }

    /// How many blocks are open inside the body.
    pub fn depth(&self) -> usize {
        self.open.len() - 1
    }

    pub fn open(&mut self) {
        self.open.push(Block::new());
    }

    pub fn close(&mut self) -> Block {
        self.open.pop().expect("a block is open")
    }

    /// The statements that `build` appends.
    pub fn block(&mut self, build: impl FnOnce(&mut Builder)) -> Block {
        self.open();
        build(self);
        self.close()
    }

    pub fn push(&mut self, statement: Statement) {
        self.push_at(self.depth(), statement);
    }

    /// Appends to an outer block, which puts the statement before those that are being built.
    pub fn push_at(&mut self, depth: usize, statement: Statement) {
        self.open[depth].push(statement);
    }

    pub fn ty(&self, value: Value) -> Numeric {
        self.kernel[value].ty
    }

    pub fn emit(&mut self, ty: Numeric, op: Op) -> Value {
        let is_placed = op.is_placed();
        let value = self.kernel.define(ty, op);
        if is_placed {
            self.push(Statement::Let(value));
        }
        value
    }

    /// A whole number in every lane, of any type.
    pub fn number(&mut self, ty: impl Into<Numeric>, number: i64) -> Value {
        let Numeric { scalar, lanes } = ty.into();
        let held = match scalar.is_float() {
            true => (number as f32).to_bits().into(),
            false => scalar.wrap(number),
        };
        let constant = self.emit(scalar.into(), Op::Constant(held));
        self.splat(constant, lanes)
    }

    pub fn int(&mut self, number: impl Into<i64>) -> Value {
        self.number(Scalar::Int, number.into())
    }

    pub fn float(&mut self, number: f32) -> Value {
        self.emit(Scalar::Float.into(), Op::Constant(number.to_bits().into()))
    }

    pub fn id(&mut self, id: Id, axis: usize) -> Value {
        self.emit(Scalar::Int.into(), Op::Id(id, axis))
    }

    /// Makes a value that a loop or an atomic statement will define.
    pub fn bound(&mut self, ty: Scalar) -> Value {
        self.emit(ty.into(), Op::Bound)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(self.ty(a), Op::Binary(op, [a, b]))
    }

    /// The operation with a constant on its right.
    pub fn by_constant(&mut self, op: Binary, a: Value, b: impl Into<i64>) -> Value {
        let b = self.number(self.ty(a), b.into());
        self.binary(op, a, b)
    }

    /// `a * b + c`, of integers.
    pub fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        let product = self.binary(Binary::Mul, a, b);
        self.binary(Binary::Add, product, c)
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        self.emit(Scalar::Bool.times(self.ty(a).lanes), Op::Compare(comparison, [a, b]))
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.emit(self.ty(value), Op::Not(value))
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.emit(self.ty(then), Op::Select([condition, then, otherwise]))
    }

    /// As C converts: to `bool`, anything but zero is true.
    pub fn convert(&mut self, value: Value, to: Scalar) -> Value {
        let from = self.ty(value);
        match self.kernel[value].op {
            _ if from.scalar == to => value,
            _ if to == Scalar::Bool => {
                let zero = self.number(from, 0);
                self.compare(Comparison::NotEqual, value, zero)
            }
            Op::Constant(number) if from.scalar.is_integer() && to.is_integer() => {
                self.number(to, number)
            }
            Op::Constant(bits) if from.scalar == Scalar::Float && to.is_float() => {
                self.emit(to.into(), Op::Constant(bits))
            }
            _ => self.emit(to.times(from.lanes), Op::Convert(value)),
        }
    }

    pub fn call(&mut self, ty: Numeric, function: &str, arguments: &[Value]) -> Value {
        self.emit(ty, Op::Call(function.into(), arguments.into()))
    }

    /// Where one lane of a value comes from.
    pub fn lane(&self, of: Value, at: usize) -> Lane {
        match &self.kernel[of].op {
            Op::Lanes(lanes) => lanes[at],
            _ => Lane { of, at },
        }
    }

    pub fn lanes_of(&self, value: Value) -> Vec<Lane> {
        (0..self.ty(value).lanes).map(|at| self.lane(value, at)).collect()
    }

    /// The value whose lanes these are, in order, if there is one.
    pub fn whole(&self, lanes: &[Lane]) -> Option<Value> {
        let of = lanes[0].of;
        let all = (0..self.ty(of).lanes).map(|at| Lane { of, at });
        lanes.iter().copied().eq(all).then_some(of)
    }

    pub fn pack(&mut self, lanes: Vec<Lane>) -> Value {
        let ty = self.ty(lanes[0].of).scalar.times(lanes.len());
        self.whole(&lanes).unwrap_or_else(|| self.emit(ty, Op::Lanes(lanes)))
    }

    pub fn extract(&mut self, vector: Value, at: usize) -> Value {
        self.pack(vec![self.lane(vector, at)])
    }

    /// Broadcasts the first lane of `value` to `lanes` lanes.
    pub fn splat(&mut self, value: Value, lanes: usize) -> Value {
        self.pack(vec![self.lane(value, 0); lanes])
    }

    pub fn load(&mut self, ty: Numeric, place: Place) -> Value {
        self.emit(ty, Op::Load(place))
    }

    pub fn store(&mut self, place: Place, value: Value) {
        self.push(Statement::Store { place, value });
    }

    /// Appends what `build` makes under a condition, if there is one.
    pub fn when(&mut self, condition: Option<Value>, build: impl FnOnce(&mut Builder)) {
        let Some(condition) = condition else { return build(self) };
        let then = self.block(build);
        self.push(Statement::If { condition, then, otherwise: Block::new() });
    }

    /// Appends a loop from 0, whose body `build` makes from the counter.
    pub fn repeat(&mut self, end: Value, build: impl FnOnce(&mut Builder, Value)) {
        let (counter, start) = (self.bound(Scalar::Int), self.int(0));
        let body = self.block(|builder| build(builder, counter));
        self.push(Statement::For { counter, start, end, body });
    }

    /// The conjunction of the conditions, or `None` if there are none.
    pub fn all(&mut self, conditions: impl IntoIterator<Item = Value>) -> Option<Value> {
        conditions.into_iter().reduce(|a, b| self.binary(Binary::And, a, b))
    }
}
