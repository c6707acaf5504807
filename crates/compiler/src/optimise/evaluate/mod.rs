//! A partial evaluator: it runs a kernel on symbols, and emits what it cannot decide.
//!
//! - Each `int` is a [`Linear`] form with a range, so that clamps and branches are dropped where the
//!   ranges decide them, and equal addresses are seen to be equal.
//! - Neighbouring roles become the lanes of vectors, and others run side by side and share their loads.
//! - Each block of roles has a version for the interior of the image, which *assumes* whatever holds
//!   there in a sample launch, and a general one for where a test of those assumptions fails.
//!
//! Every float operation of an item stays as it was, in its order, so the bytes do too.

mod assume;
mod assumptions;
mod conditions;
mod control;
mod emitter;
mod integers;
mod lanes;
mod memory;
mod operations;
mod roles;
mod samples;

pub use operations::is_exact;

use super::linear::Linear;
use super::tuning::Tuning;
use crate::interval::Interval;
use crate::ir::{Extra, Kernel, MemoryId, Op, Parameter, Place, Value};
use crate::types::Scalar;
use crate::unsupported::Result;
use assumptions::Assumptions;
use emitter::Emitter;
use lanes::{Active, Condition};
use rustc_hash::FxHashMap;
use samples::SAMPLES;
use std::rc::Rc;

/// One scalar of the source, for all the lanes that are being evaluated.
#[derive(Clone, Debug, PartialEq)]
enum Symbol {
    Int(Linear),
    Condition(Condition),
    /// A scalar if it is the same in every lane, and else a vector.
    Other(Value),
}

/// What the source's names stand for in one role, or in one vector of them.
#[derive(Clone, Default)]
struct Frame {
    /// One symbol for each of the value's own lanes.
    values: FxHashMap<Value, Rc<[Symbol]>>,
    /// Its own private memories, in which each element has a copy for every lane.
    arrays: FxHashMap<MemoryId, MemoryId>,
}

/// Where a write goes and the type that it moves, unless it may go anywhere in its memory.
type Write = Option<(Place, Scalar)>;

struct Evaluator<'a> {
    source: &'a Kernel,
    tuning: &'a Tuning,
    out: Emitter,
    /// What holds outside any loop over roles.
    outer: Frame,
    is_in_roles: bool,
    lanes: usize,
    active: Active,
    /// Present within a version for the interior.
    assumptions: Option<Assumptions>,
    /// How many more operations loops may be unrolled to.
    unrolling: usize,
    /// For each memory, the writes so far in the order of the text.
    writes: FxHashMap<MemoryId, Vec<Write>>,
}

pub fn evaluate(source: &Kernel, tuning: &Tuning) -> Result<Kernel> {
    let mut evaluator = Evaluator {
        source,
        tuning,
        out: Emitter::new(source.clone()),
        outer: Frame::default(),
        is_in_roles: false,
        lanes: 1,
        active: Active::all(1),
        assumptions: None,
        unrolling: 0,
        writes: FxHashMap::default(),
    };
    evaluator.bind_parameters();
    evaluator.group_block(&source.body)?;
    Ok(evaluator.out.finish())
}

impl Evaluator<'_> {
    fn bind_parameters(&mut self) {
        let (source, sample) = (self.source, &self.tuning.sample);
        let halides = source.parameters.len() - source.extras.len();
        let mut ints = sample.ints.iter();
        for (at, &parameter) in source.parameters.iter().enumerate() {
            let Parameter::Scalar(value) = parameter else { continue };
            let known = match at.checked_sub(halides).map(|extra| source.extras[extra]) {
                Some(Extra::GroupCount(axis)) => {
                    Some((self.tuning.group_counts(axis), sample.groups[axis].into()))
                }
                None if source[value].ty == Scalar::Int.into() => {
                    ints.next().map(|&int| (self.tuning.values_like(int), int.into()))
                }
                _ => None,
            };
            let symbols = match known {
                Some((range, usual)) => {
                    [Symbol::Int(self.out.input(value, range, [usual; SAMPLES]))].into()
                }
                None => self.split(value),
            };
            self.outer.values.insert(value, symbols);
        }
    }

    /// One symbol for each lane of a value that is the same in every role.
    fn split(&mut self, value: Value) -> Rc<[Symbol]> {
        let lanes = self.out.ty(value).lanes;
        let scalars: Vec<Value> = (0..lanes).map(|at| self.out.extract(value, at)).collect();
        scalars.into_iter().map(|scalar| self.symbol(scalar)).collect()
    }

    /// What a value of the output stands for.
    fn symbol(&mut self, value: Value) -> Symbol {
        let value = self.out.kernel().splat_of(value).unwrap_or(value);
        match self.out.ty(value).scalar {
            Scalar::Int => Symbol::Int(self.out.linear(value, Interval::INT)),
            Scalar::Bool => Symbol::Condition(self.condition_of(value)),
            _ => Symbol::Other(value),
        }
    }

    /// The symbol as a value of the output: a scalar if it is the same in every lane.
    fn value(&mut self, symbol: &Symbol) -> Value {
        match symbol {
            Symbol::Int(linear) => self.out.compute(linear),
            Symbol::Condition(condition) => self.condition_value(condition),
            Symbol::Other(value) => *value,
        }
    }

    /// The symbols as values with the same number of lanes.
    fn values<const N: usize>(&mut self, symbols: [&Symbol; N]) -> [Value; N] {
        let mut values = symbols.map(|symbol| self.value(symbol));
        self.out.widen_alike(&mut values);
        values
    }

    fn read(&mut self, frame: &Frame, value: Value) -> Rc<[Symbol]> {
        if let Op::Constant(held) = self.source[value].op {
            let constant = self.out.pure(self.source[value].ty, Op::Constant(held));
            return [self.symbol(constant)].into();
        }
        frame.values.get(&value).unwrap_or_else(|| &self.outer.values[&value]).clone()
    }

    /// A scalar integer of the source. Buffers are small enough for any index to fit an `int`.
    fn read_int(&mut self, frame: &Frame, value: Value) -> Linear {
        let symbol = self.read(frame, value)[0].clone();
        match self.convert(&symbol, Scalar::Int) {
            Symbol::Int(linear) => linear,
            other => unreachable!("{other:?} is no int"),
        }
    }
}
