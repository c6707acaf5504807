//! Evaluates statements for several frames side by side, for as long as they take the same way.

use super::emitter::Origin;
use super::lanes::{Active, Condition};
use super::samples::Spread;
use super::{Evaluator, Frame, Symbol};
use crate::interval::Interval;
use crate::ir::{Binary, Block, Comparison, Op, Statement, Value, walk};
use crate::optimise::linear::Linear;
use crate::optimise::plan::Plan;
use crate::types::Scalar;
use crate::unsupported::{Result, Unsupported};
use std::{mem, slice};

/// Evaluation stops once it has made this many values, so that its time and a form's size are bounded.
const MOST_VALUES: usize = 60_000;
/// A longer loop is never unrolled.
const MOST_ROUNDS_UNROLLED: i64 = 32;

impl Evaluator<'_> {
    /// A block outside any loop over roles.
    pub(super) fn group_block(&mut self, block: &[Statement]) -> Result<()> {
        for statement in block {
            match statement {
                Statement::Roles { counters, counts, body } => {
                    self.roles(*counters, *counts, body)?
                }
                _ => {
                    let mut frame = Frame::default();
                    self.block(slice::from_mut(&mut frame), slice::from_ref(statement))?;
                    self.outer.values.extend(frame.values);
                    self.outer.arrays.extend(frame.arrays);
                }
            }
        }
        Ok(())
    }

    /// A block inside a branch or a loop.
    fn inner_block(&mut self, frames: &mut [Frame], block: &[Statement]) -> Result<()> {
        let mut holds_roles = false;
        if !self.is_in_roles {
            walk(block, &mut |statement| {
                holds_roles |= matches!(statement, Statement::Roles { .. })
            });
        }
        if !holds_roles {
            return self.block(frames, block);
        }
        self.outer.values.extend(mem::take(&mut frames[0].values));
        self.group_block(block)
    }

    pub(super) fn block(&mut self, frames: &mut [Frame], block: &[Statement]) -> Result<()> {
        // Each frame computes a whole run of values in turn, which keeps few of them in registers.
        for run in block.chunk_by(|a, b| matches!((a, b), (Statement::Let(_), Statement::Let(_)))) {
            if self.out.kernel().values().len() > self.source.values().len() + MOST_VALUES {
                return Err(Unsupported::Form("it is too large"));
            }
            match &run[0] {
                Statement::If { condition, then, otherwise } => {
                    self.branch(frames, *condition, [then, otherwise])?
                }
                Statement::For { counter, start, end, body } => {
                    self.repeat(frames, [*counter, *start, *end], body)?
                }
                _ => {
                    for frame in &mut *frames {
                        run.iter().try_for_each(|statement| self.simple(frame, statement))?;
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn simple(&mut self, frame: &mut Frame, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Let(value) => {
                let symbols = self.operation(frame, *value)?;
                frame.values.insert(*value, symbols);
            }
            Statement::Allocate(memory) => self.allocate(frame, *memory)?,
            Statement::Store { place, value } => self.store(frame, place, *value),
            Statement::WriteTexel { memory, coordinates, value } => {
                self.write_texel(frame, *memory, coordinates, *value)
            }
            Statement::AtomicAdd { place, value } => self.atomic_add(frame, place, *value),
            Statement::AtomicUpdate { .. } => self.atomic_update(frame, statement)?,
            Statement::Barrier(fence) => {
                self.forget_what_items_share();
                self.out.builder.push(Statement::Barrier(*fence));
            }
            _ => return Err(Unsupported::NotUnderstood),
        }
        Ok(())
    }

    /// The statements that `build` emits, in a block of their own.
    pub(super) fn nested(&mut self, build: impl FnOnce(&mut Self) -> Result<()>) -> Result<Block> {
        self.out.open();
        build(self)?;
        Ok(self.out.close())
    }

    fn branch(&mut self, frames: &mut [Frame], condition: Value, sides: [&Block; 2]) -> Result<()> {
        let conditions: Vec<Symbol> =
            frames.iter().map(|frame| self.read(frame, condition)[0].clone()).collect();
        if conditions.iter().any(|each| *each != conditions[0]) {
            return frames.chunks_mut(1).try_for_each(|frame| self.branch(frame, condition, sides));
        }
        let Symbol::Condition(condition) = &conditions[0] else {
            return Err(Unsupported::NotUnderstood);
        };
        if let Some(holds) = self.outcome(condition) {
            return self.inner_block(frames, sides[usize::from(!holds)]);
        }
        if self.is_uniform(condition) {
            let condition = self.condition_value(condition);
            let then = self.nested(|this| this.inner_block(frames, sides[0]))?;
            let otherwise = self.nested(|this| this.inner_block(frames, sides[1]))?;
            self.out.builder.push(Statement::If { condition, then, otherwise });
            return Ok(());
        }
        self.where_it_holds(condition, |this| this.block(frames, sides[0]))?;
        if sides[1].is_empty() {
            return Ok(());
        }
        let opposite = self.negation(condition);
        self.where_it_holds(&opposite, |this| this.block(frames, sides[1]))
    }

    /// Emits what `build` does for the lanes in which a condition holds, if there are any.
    fn where_it_holds(
        &mut self,
        condition: &Condition,
        build: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let before = self.active;
        let known = before.known & condition.lanes;
        if known == 0 {
            return Ok(());
        }
        let mut test = condition.uniform;
        let mut mask = before.mask;
        if condition.varying.is_some() || mask.is_some() && known != before.known {
            let lanes = (known != Active::all(self.lanes).known).then(|| self.lane_mask(known));
            let parts = [mask, condition.varying, lanes].into_iter().flatten();
            mask = parts.reduce(|a, b| self.out.binary(Binary::And, a, b));
            let any = mask.map(|mask| self.out.pure(Scalar::Bool.into(), Op::Any(mask)));
            test = test.into_iter().chain(any).reduce(|a, b| self.out.binary(Binary::And, a, b));
        }
        self.active = Active { known, mask, ..before };
        match test {
            Some(condition) => {
                let then = self.nested(build)?;
                self.out.builder.push(Statement::If { condition, then, otherwise: Block::new() });
            }
            None => build(self)?,
        }
        self.active = before;
        Ok(())
    }

    fn repeat(
        &mut self,
        frames: &mut [Frame],
        [counter, start, end]: [Value; 3],
        body: &Block,
    ) -> Result<()> {
        let starts: Vec<Linear> = frames.iter().map(|frame| self.read_int(frame, start)).collect();
        let ends: Vec<Linear> = frames.iter().map(|frame| self.read_int(frame, end)).collect();
        let counts: Vec<Linear> =
            ends.iter().zip(&starts).map(|(end, start)| end.minus(start)).collect();
        if counts.iter().any(|count| *count != counts[0]) {
            return frames
                .chunks_mut(1)
                .try_for_each(|frame| self.repeat(frame, [counter, start, end], body));
        }
        let count = &counts[0];
        if !count.is_modest() {
            return Err(Unsupported::Form("a loop is too long"));
        }
        let round = |this: &mut Self, frames: &mut [Frame], number: &Linear| {
            for (frame, start) in frames.iter_mut().zip(&starts) {
                frame.values.insert(counter, [Symbol::Int(start.plus(number))].into());
            }
            this.inner_block(frames, body)
        };
        if let Some(rounds) =
            count.as_constant().filter(|&rounds| self.unrolls(rounds, body, frames.len()))
        {
            let before = self.unrolling;
            self.unrolling /= rounds.max(1) as usize;
            (0..rounds).try_for_each(|number| round(self, frames, &Linear::constant(number)))?;
            self.unrolling = before;
            return Ok(());
        }
        let mut count = count.clone();
        let mut done = Linear::constant(0);
        self.forget_writes_of(body, frames);
        if let Some(rounds) = self.rounds_at_once(&count, body, frames.len()) {
            let whole = self.integer(Binary::Max, &count, &Linear::constant(0));
            let batches = self.floor_quotient(&whole, rounds);
            self.counted(&batches, Spread::Whole, |this, batch| {
                (0..rounds)
                    .try_for_each(|number| round(this, frames, &batch.times(rounds).offset(number)))
            })?;
            done = batches.times(rounds);
            count = count.minus(&done);
            self.forget_writes_of(body, frames);
        }
        let count = &count;
        let longest = self.longest(count);
        // The outermost loop, if it is outside the roles, is the one over Halide's groups.
        let is_over_groups =
            !self.is_in_roles && self.out.builder.depth() == 0 && self.tuning.plan.is_for_a_cpu();
        let spread = if is_over_groups { Spread::Interior(0) } else { Spread::Whole };
        self.counted(&longest, spread, |this, number| {
            if longest == *count {
                return round(this, frames, &number.plus(&done));
            }
            let goes_on = this.compare_integers(Comparison::Less, number, count);
            this.where_it_holds(&goes_on, |this| round(this, frames, number))
        })
    }

    /// Only a loop that is innermost once those inside it are unrolled too is worth it.
    fn unrolls(&self, rounds: i64, body: &Block, frames: usize) -> bool {
        let size = || self.unrolled_size(body).saturating_mul(rounds as usize * frames);
        rounds <= 1 || rounds <= MOST_ROUNDS_UNROLLED && size() <= self.unrolling
    }

    /// A long innermost loop is unrolled in part, so that neighbouring rounds can share their loads.
    fn rounds_at_once(&self, count: &Linear, body: &Block, frames: usize) -> Option<i64> {
        let is_long = |rounds: i64| {
            self.samples(count).is_some_and(|all| all.iter().all(|&each| each >= 4 * rounds))
        };
        let is_wanted = self.unrolling > Plan::USUAL_UNROLLING && !self.out.varies(count);
        [8, 4]
            .into_iter()
            .find(|&rounds| is_wanted && is_long(rounds) && self.unrolls(2 * rounds, body, frames))
    }

    /// Index arithmetic does not count, since little of it is left.
    fn unrolled_size(&self, block: &Block) -> usize {
        let size = |statement: &Statement| match statement {
            Statement::Let(value) => {
                let definition = &self.source[*value];
                let is_work =
                    definition.ty.scalar != Scalar::Int || definition.op.memory().is_some();
                usize::from(is_work) * definition.ty.lanes
            }
            Statement::For { start, end, body, .. } => {
                let rounds = self
                    .constant_rounds(*start, *end)
                    .filter(|&rounds| rounds <= MOST_ROUNDS_UNROLLED);
                rounds.map_or(usize::MAX, |rounds| {
                    self.unrolled_size(body).saturating_mul(rounds.max(0) as usize)
                })
            }
            other => {
                other.blocks().map(|inner| self.unrolled_size(inner)).fold(1, usize::saturating_add)
            }
        };
        block.iter().map(size).fold(0, usize::saturating_add)
    }

    /// Halide writes a loop's end as its start plus its extent.
    fn constant_rounds(&self, start: Value, end: Value) -> Option<i64> {
        let Op::Binary(Binary::Add, [first, extent]) = self.source[end].op else { return None };
        let known = |value| match self.outer.values.get(&value).map(|symbols| &symbols[0]) {
            Some(Symbol::Int(linear)) => linear.as_constant(),
            _ => self.source.constant(value),
        };
        known(extent).filter(|_| self.source[first] == self.source[start])
    }

    /// The greatest of a count's lanes that are at work.
    fn longest(&mut self, count: &Linear) -> Linear {
        if !self.out.varies(count) {
            return count.clone();
        }
        let mut all = self.out.compute(count);
        if let Some(mask) = self.active.mask {
            let zero = self.out.int(0);
            all = self.out.select(mask, all, zero);
        }
        let each = self.in_each_lane(|this, lane| this.out.extract(all, lane));
        let longest = each.into_iter().reduce(|a, b| self.out.binary(Binary::Max, a, b));
        self.out.linear(
            longest.expect("there is a lane"),
            self.out.range(count).union(Interval::point(0)),
        )
    }

    /// Intel's compiler for CPUs miscounts a loop that ends at `(n >> k) + c` where `n` is negative. So this
    /// adds the constant before the shift, as Halide does.
    fn loop_end(&mut self, count: &Linear) -> Value {
        let constant = count.constants[0];
        for &(atom, _) in count.terms.iter().filter(|&&(_, factor)| factor == 1 && constant > 0) {
            let Origin::Rising(Binary::Shr, operands) = self.out.facts(atom).origin.clone() else {
                continue;
            };
            let [dividend, bits] = &*operands;
            let raised = dividend.offset(constant << bits.constants[0]);
            if self.out.range(dividend).low < 0 && self.out.range(&raised).is_within(Interval::INT)
            {
                let quotient = self.opaque(Binary::Shr, &raised, bits);
                return self
                    .out
                    .compute(&count.minus(&Linear::atom(atom)).offset(-constant).plus(&quotient));
            }
        }
        self.out.compute(count)
    }

    /// Emits a loop from 0.
    pub(super) fn counted(
        &mut self,
        count: &Linear,
        spread: Spread,
        round: impl FnOnce(&mut Self, &Linear) -> Result<()>,
    ) -> Result<()> {
        let range = self.out.range(count).clamped(Interval::INT);
        if range.high <= 0 {
            return Ok(());
        }
        if range.single() == Some(1) {
            return round(self, &Linear::constant(0));
        }
        let (start, end, counts) = (self.out.int(0), self.loop_end(count), self.samples(count));
        // The loops over roles are left to the device's compiler, which knows how many registers there are.
        if self.assumptions.is_some() && self.decide(&count.times(-1).offset(1)) == Some(true) {
            self.out.open_sure_loop();
        } else {
            self.out.open();
        }
        let counter = self.out.bound(Scalar::Int);
        let number = self.out.atom(
            counter,
            Interval::new(0, range.high - 1),
            Origin::Below(count.clone().into()),
        );
        if let Some(counts) = counts {
            let samples = self.spread(spread, counts, 6 + self.out.builder.depth());
            self.out.input(counter, Interval::INT, samples);
        }
        round(self, &number)?;
        let body = self.out.close();
        self.out.builder.push(Statement::For { counter, start, end, body });
        Ok(())
    }
}
