//! Builds the output. It computes nothing twice, and remembers what is known of each `int`.

use super::samples::{SAMPLES, Samples};
use crate::interval::Interval;
use crate::ir::{
    Binary, Block, Builder, Comparison, Definition, Kernel, Lane, Op, Statement, Value,
};
use crate::optimise::linear::Linear;
use crate::types::{Numeric, Scalar};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// How an atom follows from other integers, which bounds it.
#[derive(Clone, Default)]
pub enum Origin {
    #[default]
    Unknown,
    /// A counter from 0 to below this.
    Below(Rc<Linear>),
    /// A division or shift by a positive constant, or a minimum or maximum. It never falls as an operand rises.
    Rising(Binary, Rc<[Linear; 2]>),
}

#[derive(Clone, Default)]
pub struct Facts {
    /// Of the block that defines it.
    pub depth: usize,
    /// Whether it depends on what a memory holds.
    pub is_data: bool,
    /// Whether it follows from constants alone, so that the device's compiler knows it too.
    pub is_constant: bool,
    /// Absent until it is an atom.
    pub range: Option<Interval>,
    pub origin: Origin,
    /// A scalar integer's values at the sampled places, where they follow from the launch alone.
    pub samples: Option<Rc<Samples>>,
    /// What it was computed from, if it is no atom.
    sum: Option<Rc<Linear>>,
}

/// An operation, and for a load how many writes came before that could change it.
type Key = (Definition, usize);

/// A block that is open.
#[derive(Default)]
struct Scope {
    /// What to forget at its end.
    keys: Vec<Key>,
    /// Whether it is the body of a loop that has at least one round.
    surely_runs: bool,
}

pub struct Emitter {
    pub builder: Builder,
    facts: Vec<Facts>,
    known: FxHashMap<Key, Value>,
    scopes: Vec<Scope>,
    /// Scalar integers are computed as far out as their operands allow, up to this depth.
    pub outermost: Option<usize>,
}

impl Emitter {
    pub fn new(kernel: Kernel) -> Emitter {
        let facts = vec![Facts::default(); kernel.values().len()];
        let builder = Builder::rebuild(kernel).0;
        Emitter {
            builder,
            facts,
            known: FxHashMap::default(),
            scopes: vec![Scope::default()],
            outermost: None,
        }
    }

    pub fn finish(self) -> Kernel {
        self.builder.finish()
    }

    pub fn kernel(&self) -> &Kernel {
        &self.builder.kernel
    }

    pub fn ty(&self, value: Value) -> Numeric {
        self.builder.ty(value)
    }

    pub fn facts(&self, value: Value) -> &Facts {
        &self.facts[value.index()]
    }

    pub fn open(&mut self) {
        self.builder.open();
        self.scopes.push(Scope::default());
    }

    /// Opens the body of a loop that has at least one round. What no round changes is computed before it.
    pub fn open_sure_loop(&mut self) {
        self.builder.open();
        self.scopes.push(Scope { keys: Vec::new(), surely_runs: true });
    }

    pub fn close(&mut self) -> Block {
        for key in self.scopes.pop().unwrap_or_default().keys {
            self.known.remove(&key);
        }
        self.builder.close()
    }

    /// A value that the innermost block's statement defines.
    pub fn bound(&mut self, ty: Scalar) -> Value {
        self.facts.push(Facts { depth: self.builder.depth(), ..Facts::default() });
        self.builder.bound(ty)
    }

    pub fn pure(&mut self, ty: Numeric, op: Op) -> Value {
        self.emit(Definition { ty, op }, 0)
    }

    /// Says what an operation gives, to the end of the innermost block.
    pub fn remember(&mut self, key: Key, value: Value) {
        self.scopes[self.builder.depth()].keys.push(key.clone());
        self.known.insert(key, value);
    }

    pub fn emit(&mut self, definition: Definition, writes_before: usize) -> Value {
        let key = (definition, writes_before);
        if let Some(&value) = self.known.get(&key) {
            return value;
        }
        let Definition { ty, op } = key.0.clone();
        let is_data = op.memory().is_some() || op.operands().any(|each| self.facts(each).is_data);
        let is_constant = !is_data
            && !matches!(op, Op::Id(..))
            && op.operands().all(|each| self.facts(each).is_constant);
        let samples = self.sampled(ty, &op);
        let of_operands = op.operands().map(|each| self.facts(each).depth).max().unwrap_or(0);
        let depth = match self.outermost {
            _ if !op.is_placed() => 0,
            _ if op.memory().is_some_and(|memory| !self.kernel()[memory].is_read_only) => {
                self.builder.depth()
            }
            Some(outermost) if samples.is_some() && self.cannot_trap(&op) => {
                of_operands.max(outermost)
            }
            _ => of_operands
                .max(self.scopes.iter().rposition(|scope| !scope.surely_runs).unwrap_or(0)),
        };
        self.facts.push(Facts { depth, is_data, is_constant, samples, ..Facts::default() });
        let value = self.builder.kernel.define(ty, op);
        if key.0.op.is_placed() {
            self.builder.push_at(depth, Statement::Let(value));
        }
        self.scopes[depth].keys.push(key.clone());
        self.known.insert(key, value);
        value
    }

    fn cannot_trap(&self, op: &Op) -> bool {
        match *op {
            Op::Binary(Binary::Div | Binary::Rem, [_, divisor]) => {
                self.kernel().constant(divisor) > Some(0)
            }
            _ => true,
        }
    }

    fn sampled(&self, ty: Numeric, op: &Op) -> Option<Rc<Samples>> {
        let mut samples = [0; SAMPLES];
        for (at, sample) in samples.iter_mut().enumerate() {
            *sample = op.fold(ty, |operand| Some(self.facts(operand).samples.as_ref()?[at]))?;
        }
        Some(Rc::new(samples))
    }

    /// Makes an atom of an `int` that comes from outside, with its value at each sampled place.
    pub fn input(&mut self, value: Value, range: Interval, samples: Samples) -> Linear {
        self.facts[value.index()].samples = Some(Rc::new(samples));
        self.linear(value, range)
    }

    /// An `int` as a linear form. `range` must hold wherever the value is defined, in every lane.
    pub fn linear(&mut self, value: Value, range: Interval) -> Linear {
        if let Some(number) = self.kernel().constant(value).or(range.single()) {
            return Linear::constant(number);
        }
        let facts = &mut self.facts[value.index()];
        if let Some(sum) = &facts.sum {
            return (**sum).clone();
        }
        facts.range.get_or_insert(if range.is_within(Interval::INT) {
            range
        } else {
            Interval::INT
        });
        Linear::atom(value)
    }

    /// Like [`Self::linear`], but the value stays an atom even if it is a sum that has been computed.
    pub fn atom(&mut self, value: Value, range: Interval, origin: Origin) -> Linear {
        let facts = &mut self.facts[value.index()];
        if facts.range.is_none() {
            (facts.origin, facts.sum) = (origin, None);
        }
        self.linear(value, range)
    }

    /// The range of a linear form's terms, without its constants.
    pub fn range_of_terms(&self, linear: &Linear) -> Interval {
        let range = |&(atom, factor): &(Value, i64)| {
            self.facts(atom).range.unwrap_or(Interval::INT) * Interval::point(factor)
        };
        linear.terms.iter().map(range).fold(Interval::point(0), |sum, term| sum + term)
    }

    /// Over all lanes, the idle ones too.
    pub fn range(&self, linear: &Linear) -> Interval {
        self.range_of_terms(linear)
            + Interval::around(linear.constants.iter().copied()).unwrap_or(Interval::ALL)
    }

    pub fn varies(&self, linear: &Linear) -> bool {
        linear.constants.len() > 1 || linear.terms.iter().any(|term| self.ty(term.0).is_vector())
    }

    /// Computes a linear form. The outermost scalars are added first, so that forms share their sums.
    pub fn compute(&mut self, linear: &Linear) -> Value {
        let mut terms = linear.terms.clone();
        terms.sort_by_key(|&(atom, _)| (self.ty(atom).lanes, self.facts(atom).depth));
        let mut sum: Option<Value> = None;
        for (atom, factor) in terms {
            let subtracts = factor < 0 && sum.is_some() && factor != i32::MIN.into();
            let term = match if subtracts { -factor } else { factor } {
                1 => atom,
                factor => self.by_constant(Binary::Mul, atom, factor),
            };
            let op = if subtracts { Binary::Sub } else { Binary::Add };
            sum = Some(sum.map_or(term, |sum| self.binary(op, sum, term)));
        }
        let constants =
            linear.constants.iter().map(|&each| Lane { of: self.int(each), at: 0 }).collect();
        let constants = self.pack(constants);
        let value = match sum {
            Some(sum) if linear.constants == [0] => sum,
            Some(sum) => self.binary(Binary::Add, sum, constants),
            None => constants,
        };
        let facts = &mut self.facts[value.index()];
        if facts.range.is_none() && facts.sum.is_none() {
            facts.sum = Some(Rc::new(linear.clone()));
        }
        value
    }

    /// An integer or a condition.
    pub fn constant(&mut self, ty: Scalar, number: i64) -> Value {
        self.pure(ty.into(), Op::Constant(ty.wrap(number)))
    }

    pub fn int(&mut self, number: i64) -> Value {
        self.constant(Scalar::Int, number)
    }

    /// Broadcasts the scalars among `values` if there is a vector.
    pub fn widen_alike(&mut self, values: &mut [Value]) {
        let lanes = values.iter().map(|&value| self.ty(value).lanes).max().unwrap_or(1);
        values.iter_mut().for_each(|value| *value = self.widen(*value, lanes));
    }

    pub fn widen(&mut self, value: Value, lanes: usize) -> Value {
        if self.ty(value).is_vector() { value } else { self.pack(vec![self.lane(value, 0); lanes]) }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let mut pair = [a, b];
        self.widen_alike(&mut pair);
        self.pure(self.ty(pair[0]), Op::Binary(op, pair))
    }

    pub fn by_constant(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let b = self.constant(self.ty(a).scalar, b);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        let mut pair = [a, b];
        self.widen_alike(&mut pair);
        self.pure(Scalar::Bool.times(self.ty(pair[0]).lanes), Op::Compare(comparison, pair))
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let mut all = [condition, then, otherwise];
        self.widen_alike(&mut all);
        self.pure(self.ty(all[1]), Op::Select([condition, all[1], all[2]]))
    }

    /// Where a lane of a value comes from. A scalar stands in every lane.
    pub fn lane(&self, value: Value, at: usize) -> Lane {
        self.builder.lane(value, at % self.ty(value).lanes)
    }

    pub fn pack(&mut self, lanes: Vec<Lane>) -> Value {
        let ty = self.ty(lanes[0].of).scalar.times(lanes.len());
        self.builder.whole(&lanes).unwrap_or_else(|| self.pure(ty, Op::Lanes(lanes)))
    }

    pub fn extract(&mut self, value: Value, at: usize) -> Value {
        self.pack(vec![self.lane(value, at)])
    }
}
