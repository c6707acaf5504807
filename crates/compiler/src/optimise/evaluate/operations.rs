//! Evaluates the operations that give a value.

use super::emitter::Origin;
use super::samples::{SAMPLES, Spread};
use super::{Evaluator, Frame, Symbol};
use crate::interval::Interval;
use crate::ir::{Binary, Definition, Extra, Id, Lane, Op, Value};
use crate::optimise::linear::Linear;
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};
use std::rc::Rc;

/// The functions whose result OpenCL or IEEE 754 fixes to the bit. A device may compute any other
/// differently for each width of vector, so those keep the width that they have in the source.
const EXACT_FUNCTIONS: [&str; 15] = [
    "sqrt", "fabs", "floor", "ceil", "trunc", "rint", "round", "sign", "fmin", "fmax", "fma",
    "abs", "abs_diff", "popcount", "clz",
];

pub fn is_exact(function: &str) -> bool {
    EXACT_FUNCTIONS.contains(&function)
}

impl Evaluator<'_> {
    pub(super) fn operation(&mut self, frame: &Frame, value: Value) -> Result<Rc<[Symbol]>> {
        let Definition { ty, op } = &self.source[value];
        let may_be_approximate = match op {
            Op::Call(function, _) => !is_exact(function) || **function == *"sqrt",
            _ => matches!(op, Op::Binary(Binary::Div, _)) && ty.scalar.is_float(),
        };
        let read = |operand| {
            if may_be_approximate {
                self.read_no_better_known(frame, operand)
            } else {
                self.read(frame, operand)
            }
        };
        let operands: Vec<_> = op.operands().map(read).collect();
        Ok(match op {
            Op::Id(id, axis) => [Symbol::Int(self.id(*id, *axis))].into(),
            Op::Lanes(lanes) => {
                lanes.iter().zip(&operands).map(|(lane, of)| of[lane.at].clone()).collect()
            }
            Op::Load(place) => self.load(frame, place, ty.scalar),
            Op::Texel(memory, _) => [self.texel(*memory, &operands, ty.scalar)].into(),
            Op::Call(function, _) if !is_exact(function) => {
                self.item_by_item(*ty, &operands, |values| Op::Call(function.clone(), values))
            }
            Op::Reinterpret(_) if operands[0].len() != ty.lanes => {
                self.item_by_item(*ty, &operands, |values| Op::Reinterpret(values[0]))
            }
            Op::Any(_) => return Err(Unsupported::NotUnderstood),
            _ => {
                let in_lane =
                    |lane: usize| operands.iter().map(move |each| &each[lane % each.len()]);
                (0..ty.lanes)
                    .map(|lane| self.scalar(op, ty.scalar, &Vec::from_iter(in_lane(lane))))
                    .collect()
            }
        })
    }

    /// A compiler divides by a constant, or takes its power, otherwise than it does a variable's. So a float
    /// that has become a constant only here is hidden behind a zero that the compiler cannot know.
    fn read_no_better_known(&mut self, frame: &Frame, operand: Value) -> Rc<[Symbol]> {
        let symbols = self.read(frame, operand);
        let source = self.source;
        let was_constant =
            matches!(source[source.splat_of(operand).unwrap_or(operand)].op, Op::Constant(_));
        let hide = |symbol: &Symbol| match *symbol {
            Symbol::Other(value) if !was_constant && self.out.facts(value).is_constant => {
                let (ty, count) = (
                    self.out.ty(value),
                    self.out.builder.kernel.extra(Extra::GroupCount(0), Scalar::Int),
                );
                let bits = ty.scalar.signed();
                let sign = self.out.by_constant(Binary::Shr, count, 31);
                let zero = self.out.pure(bits.into(), Op::Convert(sign));
                let plain = self.out.pure(bits.times(ty.lanes), Op::Reinterpret(value));
                let hidden = self.out.binary(Binary::Xor, plain, zero);
                Symbol::Other(self.out.pure(ty, Op::Reinterpret(hidden)))
            }
            _ => symbol.clone(),
        };
        symbols.iter().map(hide).collect()
    }

    fn id(&mut self, id: Id, axis: usize) -> Linear {
        let value = self.out.pure(Scalar::Int.into(), Op::Id(id, axis));
        let grid = self.tuning.device_grid(&self.tuning.sample);
        let (usual, most) = match id {
            Id::Group => (grid.groups[axis], self.tuning.most_device_groups(axis)),
            _ => (grid.group[axis], grid.group[axis]),
        };
        let samples = match id {
            Id::Group => self.spread(Spread::Interior(axis), [usual.into(); SAMPLES], 2 * axis),
            _ => self.spread(Spread::Whole, [usual.into(); SAMPLES], 2 * axis + 1),
        };
        self.out.input(value, Interval::new(0, i64::from(most) - 1), samples)
    }

    /// One of the source's lanes of an operation that works lane by lane.
    fn scalar(&mut self, op: &Op, ty: Scalar, operands: &[&Symbol]) -> Symbol {
        use Symbol::{Condition, Int};
        match (op, operands) {
            (Op::Binary(op, _), [Int(a), Int(b)]) => Int(self.integer(*op, a, b)),
            (Op::Binary(op, _), [Condition(a), Condition(b)]) => Condition(self.logical(*op, a, b)),
            (Op::Compare(comparison, _), [Int(a), Int(b)]) => {
                Condition(self.compare_integers(*comparison, a, b))
            }
            (Op::Not(_), [Int(a)]) => Int(self.integer(Binary::Xor, a, &Linear::constant(-1))),
            (Op::Not(_), [Condition(a)]) => Condition(self.negation(a)),
            (Op::Select(_), [Condition(condition), then, otherwise]) => {
                self.choose(condition, then, otherwise)
            }
            (Op::Convert(_), [operand]) => self.convert(operand, ty),
            // A device's own function may be slow, since it also has to serve signed integers.
            (Op::Call(function, values), [a, b])
                if **function == *"abs_diff" && self.source[values[0]].ty.scalar == ty =>
            {
                let [a, b] = self.values([a, b]);
                let [larger, smaller] =
                    [Binary::Max, Binary::Min].map(|op| self.out.binary(op, a, b));
                Symbol::Other(self.out.binary(Binary::Sub, larger, smaller))
            }
            _ => self.as_it_stands(op, ty, operands),
        }
    }

    fn as_it_stands(&mut self, op: &Op, ty: Scalar, operands: &[&Symbol]) -> Symbol {
        let mut values: Vec<Value> = operands.iter().map(|operand| self.value(operand)).collect();
        self.out.widen_alike(&mut values);
        if matches!(op, Op::Binary(Binary::Div | Binary::Rem, _)) && ty.is_integer() {
            values[1] = self.safe_divisor(values[1]);
        }
        let ty = ty.times(values.first().map_or(1, |&value| self.out.ty(value).lanes));
        let mut op = op.clone();
        op.operands_mut().zip(values).for_each(|(operand, value)| *operand = value);
        let value = self.out.pure(ty, op);
        self.symbol(value)
    }

    pub(super) fn convert(&mut self, symbol: &Symbol, to: Scalar) -> Symbol {
        match symbol {
            Symbol::Int(_) if to == Scalar::Int => return symbol.clone(),
            Symbol::Condition(condition) if to == Scalar::Int => {
                let [one, zero] = [1, 0].map(|number| Symbol::Int(Linear::constant(number)));
                return self.choose(condition, &one, &zero);
            }
            _ => {}
        }
        let value = self.value(symbol);
        let from = self.out.ty(value);
        if from.is_vector() && from.scalar.is_float() && to.is_integer() && to != Scalar::Int {
            // Out of range, a CPU's vector instructions give other integers than its scalar ones. Those
            // go through an `int` to the narrow types, and have no vector twin for the others.
            if to.size() >= 4 {
                let operand = [[symbol.clone()].into()];
                return self.item_by_item(to.into(), &operand, |values| Op::Convert(values[0]))[0]
                    .clone();
            }
            let int = self.convert(symbol, Scalar::Int);
            return self.convert(&int, to);
        }
        let converted = match self.out.kernel().constant(value) {
            Some(number) if to.is_integer() => self.out.constant(to, number),
            _ => self.out.pure(to.times(from.lanes), Op::Convert(value)),
        };
        match to {
            Scalar::Int => {
                Symbol::Int(self.out.atom(converted, Interval::of(from.scalar), Origin::Unknown))
            }
            _ => Symbol::Other(converted),
        }
    }

    /// Makes an operation once for each item, with the types that it has in the source.
    fn item_by_item(
        &mut self,
        ty: Numeric,
        operands: &[Rc<[Symbol]>],
        op: impl Fn(Vec<Value>) -> Op,
    ) -> Rc<[Symbol]> {
        let mut values_of = |symbols: &Rc<[Symbol]>| {
            Vec::from_iter(symbols.iter().map(|symbol| self.value(symbol)))
        };
        let operands: Vec<Vec<Value>> = operands.iter().map(&mut values_of).collect();
        let results = self.in_each_lane(|this, item| {
            let pack = |parts: &Vec<Value>| {
                let lanes = parts.iter().map(|&part| this.out.lane(part, item)).collect();
                this.out.pack(lanes)
            };
            let op = op(operands.iter().map(pack).collect());
            this.out.pure(ty, op)
        });
        (0..ty.lanes).map(|at| self.gathered(&results, at)).collect()
    }

    /// A value for each lane. An idle lane gets that of one which is at work.
    pub(super) fn in_each_lane(
        &mut self,
        mut make: impl FnMut(&mut Self, usize) -> Value,
    ) -> Vec<Value> {
        let active = self.active;
        let stand_in = active.known.trailing_zeros() as usize;
        (0..self.lanes)
            .map(|lane| make(self, if active.has(lane) { lane } else { stand_in }))
            .collect()
    }

    /// The symbol whose lanes are lane `at` of each of `values`.
    pub(super) fn gathered(&mut self, values: &[Value], at: usize) -> Symbol {
        let mut lanes: Vec<Lane> = values.iter().map(|&value| self.out.lane(value, at)).collect();
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            lanes.truncate(1);
        }
        let value = self.out.pack(lanes);
        self.symbol(value)
    }
}
