//! Evaluates a loop over roles in blocks: lanes along one axis, and several such vectors side by side.

use super::assumptions::Assumptions;
use super::lanes::Active;
use super::samples::Spread;
use super::{Evaluator, Frame, Symbol};
use crate::ir::{Binary, Block, Statement, Value};
use crate::optimise::linear::Linear;
use crate::optimise::plan::{Edges, Layout};
use crate::unsupported::Result;
use std::mem;

/// One way to run a block of roles. Where its assumptions fail, the next one runs that block.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    /// The roles in a vector. They take the next width of vector that there is.
    roles: usize,
    /// How many vectors run side by side along each axis.
    together: [usize; 3],
    is_interior: bool,
}

/// A box of roles.
#[derive(Clone)]
struct Region {
    first: [Linear; 3],
    counts: [Linear; 3],
}

/// The statements that each role runs, and their names for its position.
#[derive(Clone, Copy)]
struct Work<'a> {
    counters: [Value; 3],
    body: &'a Block,
}

impl Evaluator<'_> {
    pub(super) fn roles(
        &mut self,
        counters: [Value; 3],
        counts: [Value; 3],
        body: &Block,
    ) -> Result<()> {
        let plan = &self.tuning.plan;
        let counts = counts.map(|count| self.read_int(&Frame::default(), count));
        let most = counts.clone().map(|count| self.out.range(&count).high.max(1) as usize);
        let roles = plan.lanes.min(most[plan.lane_axis]);
        let mut version = Version { roles, together: [1; 3], is_interior: true };
        version.together =
            [0, 1, 2].map(|axis| plan.together[axis].min(most[axis] / self.step(version, axis)));
        let region = Region { first: [0; 3].map(Linear::constant), counts };
        self.is_in_roles = true;
        self.cover(Work { counters, body }, region, version, 3)?;
        self.is_in_roles = false;
        Ok(())
    }

    fn step(&self, version: Version, axis: usize) -> usize {
        version.together[axis] * if axis == self.tuning.plan.lane_axis { version.roles } else { 1 }
    }

    /// Runs a region, of which the axes from `axes` up have been cut to one block.
    fn cover(
        &mut self,
        work: Work,
        mut region: Region,
        version: Version,
        axes: usize,
    ) -> Result<()> {
        let Some(axis) = axes.checked_sub(1) else { return self.versions(work, region, version) };
        let step = self.step(version, axis) as i64;
        let count = region.counts[axis].clone();
        // Where the size of the last block is known, it gets a version of that size.
        if let Some(total) = count.as_constant().filter(|total| total % step != 0 && *total > 0) {
            let mut rest = region.clone();
            (region.counts[axis], rest.counts[axis]) =
                (Linear::constant(total - total % step), Linear::constant(total % step));
            rest.first[axis] = rest.first[axis].offset(total - total % step);
            self.cover(work, region, version, axes)?;
            let next = self.version_for_rest(version, axis, total as usize);
            return match next.together[axes..] == version.together[axes..] {
                true => self.cover(work, rest, next, axes),
                false => self.cover_again(work, rest, version, next, axes),
            };
        }
        let fills_its_blocks = count.common_factor() % step == 0 && count.constants[0] % step == 0;
        let positive = self.integer(Binary::Max, &count, &Linear::constant(0));
        let blocks = match fills_its_blocks {
            true => count.divided(step),
            false => self.floor_quotient(&positive.offset(step - 1), step),
        };
        self.forget_writes_of(work.body, &[Frame::default()]);
        let spread =
            if self.tuning.plan.keeps_groups() { Spread::Whole } else { Spread::Interior(axis) };
        self.counted(&blocks, spread, |this, block| {
            region.first[axis] = region.first[axis].plus_times(step, block);
            region.counts[axis] = if fills_its_blocks {
                Linear::constant(step)
            } else {
                count.plus_times(-step, block)
            };
            this.cover(work, region, version, axis)
        })
    }

    /// Runs a region with the smaller blocks of `next`, after the axes from `axes` up have been cut to
    /// one block of `version`.
    fn cover_again(
        &mut self,
        work: Work,
        mut region: Region,
        version: Version,
        next: Version,
        axes: usize,
    ) -> Result<()> {
        for axis in axes..3 {
            let step = Linear::constant(self.step(version, axis) as i64);
            region.counts[axis] = self.integer(Binary::Min, &step, &region.counts[axis]);
        }
        self.cover(work, region, next, 3)
    }

    /// For what is left of `total` roles along an axis after the whole blocks.
    fn version_for_rest(&self, mut version: Version, axis: usize, total: usize) -> Version {
        let is_a_small_part = total >= 16 * self.step(version, axis);
        if version.together[axis] > 1 {
            version.together[axis] = 1;
        } else {
            version.roles = if is_a_small_part { 1 } else { total % version.roles };
        }
        version.is_interior &= !is_a_small_part;
        if is_a_small_part {
            version.together = [1; 3];
        }
        version
    }

    /// Runs one block. Its counts say how many roles are left, which may be more or fewer than it takes.
    fn versions(&mut self, work: Work, region: Region, version: Version) -> Result<()> {
        let depth = self.out.builder.depth();
        let mut assumptions = Assumptions::at(depth, version.is_interior);
        let steps = [0, 1, 2].map(|axis| Linear::constant(self.step(version, axis) as i64));
        for (step, count) in steps.iter().zip(&region.counts) {
            let missing = step.minus(count);
            if self.out.range(&missing).high > 0 {
                assumptions.add(&missing);
            }
        }
        self.assumptions = Some(assumptions);
        self.out.outermost = Some(depth);
        let then = self.nested(|this| this.run_block(work, &region.first, version))?;
        self.out.outermost = None;
        let Some(condition) = self.assumptions.take().and_then(|all| self.test(all)) else {
            then.into_iter().for_each(|statement| self.out.builder.push(statement));
            return Ok(());
        };
        let keeps_lanes = version.is_interior && self.tuning.plan.edges == Edges::Lanes;
        // In a loop, a GPU's item could not hold in registers what its roles keep across barriers.
        let stays_together = version.is_interior && self.tuning.plan.layout == Layout::Coarsened;
        let next = Version {
            roles: if keeps_lanes { version.roles } else { 1 },
            together: if stays_together { version.together } else { [1; 3] },
            is_interior: false,
        };
        let otherwise = self.nested(|this| this.cover_again(work, region, version, next, 0))?;
        self.out.builder.push(Statement::If { condition, then, otherwise });
        Ok(())
    }

    fn run_block(&mut self, work: Work, first: &[Linear; 3], version: Version) -> Result<()> {
        let (lanes, lane_axis) = (version.roles.next_power_of_two(), self.tuning.plan.lane_axis);
        let [width, height, depth] = version.together;
        let frame_at = |number: usize| {
            let position = [number % width, number / width % height, number / (width * height)];
            let mut frame = Frame::default();
            for axis in 0..3 {
                let own = match axis == lane_axis {
                    true => {
                        Linear::lane_numbers(lanes).offset((position[axis] * version.roles) as i64)
                    }
                    false => Linear::constant(position[axis] as i64),
                };
                frame
                    .values
                    .insert(work.counters[axis], [Symbol::Int(first[axis].plus(&own))].into());
            }
            frame
        };
        let mut frames: Vec<Frame> = (0..width * height * depth).map(frame_at).collect();
        let before = (
            mem::replace(&mut self.lanes, lanes),
            mem::replace(&mut self.active, Active::all(version.roles)),
        );
        self.unrolling = if version.is_interior { self.tuning.plan.unrolling } else { 0 };
        self.block(&mut frames, work.body)?;
        (self.lanes, self.active) = before;
        self.unrolling = 0;
        Ok(())
    }
}
