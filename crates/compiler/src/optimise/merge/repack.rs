//! Where each item computes a few neighbouring pixels, a vector of items holds every second or third
//! pixel, and has to be shuffled apart at each load and together at each store. If those pixels are
//! computed alike, this moves the store's shuffle back through the operations until it meets the loads'
//! and cancels them. Each pixel still goes through the same operations.

use super::writes::{Moment, Writes};
use super::{Merger, Row};
use crate::ir::{Binary, Block, Builder, Definition, Lane, Op, Place, Statement, Value};
use crate::optimise::evaluate::is_exact;
use rustc_hash::FxHashMap;

/// How many operations back a shuffle is moved.
const DEEPEST: usize = 200;

struct Repacker<'a> {
    builder: &'a mut Builder,
    writes: Writes,
    /// The values that this block defines, and for a load when it was made.
    defined: FxHashMap<Value, Option<Moment>>,
    /// For each value, the lowest offset that it loads from, which tells like operands apart.
    origins: FxHashMap<Value, i32>,
    repacked: FxHashMap<Vec<Lane>, Value>,
}

impl Merger {
    pub(super) fn repack(&mut self, block: Block) -> Block {
        self.builder.open();
        let (writes, defined, origins, repacked) = Default::default();
        let mut repacker =
            Repacker { builder: &mut self.builder, writes, defined, origins, repacked };
        block.into_iter().for_each(|statement| repacker.statement(statement));
        self.builder.close()
    }
}

impl Repacker<'_> {
    fn statement(&mut self, mut statement: Statement) {
        match &mut statement {
            Statement::Let(value) => {
                let op = &self.builder.kernel[*value].op;
                self.defined.insert(*value, op.memory().map(|memory| self.writes.now(memory)));
                let origin = match op {
                    Op::Load(place) => place.offsets.iter().flatten().min().copied(),
                    _ => op
                        .operands()
                        .filter_map(|operand| self.origins.get(&operand).copied())
                        .min(),
                };
                self.origins.extend(origin.map(|origin| (*value, origin)));
            }
            Statement::Store { value, .. } => {
                let lanes = self.builder.lanes_of(*value);
                if lanes.iter().any(|lane| lane.of != lanes[0].of) {
                    *value = self.vector_of(lanes, DEEPEST);
                }
            }
            _ => {}
        }
        self.writes.note(&self.builder.kernel, &statement);
        self.builder.push(statement);
    }

    fn vector_of(&mut self, lanes: Vec<Lane>, depth: usize) -> Value {
        if let Some(value) = self.builder.whole(&lanes).or(self.repacked.get(&lanes).copied()) {
            return value;
        }
        let is_open = |lane: &Lane| {
            self.builder.ty(lane.of).is_vector() && self.defined.contains_key(&lane.of)
        };
        let moved = match self.builder.kernel[lanes[0].of].op {
            _ if depth == 0 || !lanes.iter().all(is_open) => None,
            Op::Load(_) => self.load(&lanes),
            Op::Binary(..)
            | Op::Compare(..)
            | Op::Not(_)
            | Op::Select(_)
            | Op::Convert(_)
            | Op::Reinterpret(_)
            | Op::Call(..) => self.operation(&lanes, depth - 1),
            _ => None,
        };
        let value = moved.unwrap_or_else(|| self.builder.pack(lanes.clone()));
        self.repacked.insert(lanes, value);
        value
    }

    /// One load of lanes that several loads from one row have, if they lie side by side.
    fn load(&mut self, lanes: &[Lane]) -> Option<Value> {
        let kernel = &self.builder.kernel;
        let ty = kernel[lanes[0].of].ty.scalar;
        let mut joint: Option<Place> = None;
        for lane in lanes {
            let Op::Load(place) = &kernel[lane.of].op else { return None };
            let joint = joint.get_or_insert_with(|| Place { offsets: Vec::new(), ..place.clone() });
            if Row::of(place, ty) != Row::of(joint, ty) {
                return None;
            }
            joint.offsets.push(place.offsets[lane.at]);
            joint.reach = joint.reach.union(place.reach);
        }
        let joint = joint.filter(Place::uses_every_lane)?;
        let since = lanes.iter().filter_map(|lane| self.defined[&lane.of]).min()?;
        self.writes
            .spare(&joint, ty, since)
            .then(|| self.builder.load(ty.times(lanes.len()), joint))
    }

    /// One operation on repacked operands, if every lane comes from the same kind of operation.
    fn operation(&mut self, lanes: &[Lane], depth: usize) -> Option<Value> {
        let kernel = &self.builder.kernel;
        let Definition { ty, op: model } = kernel[lanes[0].of].clone();
        let works_lane_by_lane = |value: Value| {
            let Definition { ty, op } = &kernel[value];
            op.operands().all(|operand| kernel[operand].ty.lanes == ty.lanes)
                && !matches!(op, Op::Call(function, _) if !is_exact(function))
        };
        let mut operands: Vec<Vec<Lane>> = model.operands().map(|_| Vec::new()).collect();
        for lane in lanes {
            if !self.are_alike(lanes[0].of, lane.of) || !works_lane_by_lane(lane.of) {
                return None;
            }
            let mut own: Vec<Value> = kernel[lane.of].op.operands().collect();
            if let Op::Binary(
                Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor,
                first,
            ) = model
                && self.likeness(first, [own[1], own[0]]) > self.likeness(first, [own[0], own[1]])
            {
                own.reverse();
            }
            operands
                .iter_mut()
                .zip(own)
                .for_each(|(all, operand)| all.push(self.builder.lane(operand, lane.at)));
        }
        let mut op = model;
        let values: Vec<Value> =
            operands.into_iter().map(|lanes| self.vector_of(lanes, depth)).collect();
        op.operands_mut().zip(values).for_each(|(operand, value)| *operand = value);
        Some(self.builder.emit(ty.scalar.times(lanes.len()), op))
    }

    /// Whether two values come from the same operation on the same types.
    fn are_alike(&self, a: Value, b: Value) -> bool {
        let kernel = &self.builder.kernel;
        let (a, b) = (&kernel[a], &kernel[b]);
        let types =
            |op: &Op| Vec::from_iter(op.operands().map(|operand| kernel[operand].ty.scalar));
        a.ty.scalar == b.ty.scalar
            && match (&a.op, &b.op) {
                (Op::Binary(a, _), Op::Binary(b, _)) => a == b,
                (Op::Compare(first, _), Op::Compare(second, _)) => {
                    first == second && types(&a.op) == types(&b.op)
                }
                (Op::Call(first, _), Op::Call(second, _)) => {
                    first == second && types(&a.op) == types(&b.op)
                }
                (Op::Load(a), Op::Load(b)) => a.memory == b.memory,
                (Op::Lanes(_), Op::Lanes(_)) => true,
                (a, b) => {
                    std::mem::discriminant(a) == std::mem::discriminant(b) && types(a) == types(b)
                }
            }
    }

    /// How well two pairs of operands match in this order. Halide sorts each pixel's operands anew.
    fn likeness(&self, model: [Value; 2], other: [Value; 2]) -> (usize, bool) {
        let alike = (0..2).filter(|&at| self.are_alike(model[at], other[at])).count();
        let order = |pair: [Value; 2]| self.origins.get(&pair[0]).cmp(&self.origins.get(&pair[1]));
        (alike, order(model) == order(other))
    }
}
