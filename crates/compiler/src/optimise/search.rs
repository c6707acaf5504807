//! Chooses the few plans that are worth a trial, from the device's traits and a model of their cost.

use super::cost::cost;
use super::launch::{Launch, Processor};
use super::passes::optimise;
use super::plan::{Edges, Layout, Packing, Plan};
use super::tuning::{Buffers, Knowledge, Tuning};
use crate::ir::{Kernel, Space, Statement, walk};

const MOST_OFFERED: usize = 4;
/// In statements. A larger form takes seconds to compile.
const LARGEST_FORM: usize = 7000;
/// A large form compiles slowly and fills the cache of instructions, so it has to gain more.
const SIZE_THAT_DOUBLES_THE_COST: f64 = 8000.0;
/// A CPU runs an item on a thread's stack.
const MOST_PRIVATE_BYTES: usize = 256 << 10;
/// A CPU's launch is cut into at least so many items where it can be, so that all cores finish together.
const FEWEST_TILES: u64 = 96;
/// The size of a GPU's new groups, and the most that they take along x.
const GPU_GROUP: u32 = 128;
const GPU_GROUP_WIDTH: u32 = 32;
/// A group stays on one core, so a small launch gets groups as small as that width to have so many.
const FEWEST_GPU_GROUPS: u64 = 128;
/// The boxes of items that one item of a GPU may run, smallest first.
const GPU_SHAPES: [[usize; 3]; 9] = [
    [1, 1, 1],
    [2, 1, 1],
    [1, 2, 1],
    [4, 1, 1],
    [1, 4, 1],
    [2, 2, 1],
    [4, 2, 1],
    [8, 1, 1],
    [4, 4, 1],
];

struct Search<'a> {
    kernel: &'a Kernel,
    sample: &'a Launch,
    processor: Processor,
    knowledge: Knowledge,
    keeps_groups: bool,
}

/// A plan that can be carried out.
struct Candidate {
    tuning: Tuning,
    cost: f64,
    size: usize,
}

/// Best first.
pub fn best_tunings(
    kernel: &Kernel,
    sample: &Launch,
    processor: Processor,
    knowledge: Knowledge,
) -> Vec<Tuning> {
    let search =
        Search { kernel, sample, processor, knowledge, keeps_groups: kernel.items_cooperate() };
    let by_cost = |a: &Candidate, b: &Candidate| a.cost.total_cmp(&b.cost);
    let mut simplest =
        Vec::from_iter(search.first_plans().into_iter().filter_map(|plan| search.assess(plan)));
    simplest.sort_by(by_cost);
    let refined = simplest.into_iter().take(2).map(|candidate| search.refine(candidate));
    let Some(best) = refined.min_by(by_cost) else { return Vec::new() };
    let mut all: Vec<_> =
        search.variants(&best).into_iter().filter_map(|plan| search.assess(plan)).collect();
    all.push(best);
    all.sort_by(by_cost);
    all.into_iter().map(|candidate| candidate.tuning).take(MOST_OFFERED).collect()
}

/// One of all the kinds of plan, whatever its cost. It is for tests.
pub fn any_tuning(
    kernel: &Kernel,
    sample: &Launch,
    processor: Processor,
    variety: u64,
) -> Option<Tuning> {
    let mut dice = fastrand::Rng::with_seed(variety);
    let knowledge = if dice.bool() { Knowledge::Sizes } else { Knowledge::Group };
    let search =
        Search { kernel, sample, processor, knowledge, keeps_groups: kernel.items_cooperate() };
    let lanes = if search.is_a_cpu() { [2, 4, 8, 8, 16, 16][dice.usize(..6)] } else { 1 };
    let lane_axis = dice
        .choice((0..3).filter(|&axis| search.room(axis) > 1).chain([0; 2]).collect::<Vec<_>>())?;
    let together = [[1, 1, 1], [1, 1, 1], [2, 1, 1], [4, 1, 1], [1, 2, 1], [2, 2, 1], [1, 1, 3]]
        [dice.usize(..7)];
    let edges = if dice.bool() { Edges::Lanes } else { Edges::OneByOne };
    let packing = if search.is_a_cpu() && dice.bool() { Packing::ByPixel } else { Packing::ByItem };
    let plans = [(lanes, together), (lanes, [1; 3]), (1, [1; 3])].map(|(lanes, together)| Plan {
        edges,
        packing,
        ..search.plan(lanes, lane_axis, together)
    });
    plans.into_iter().find_map(|plan| search.assess(plan)).map(|candidate| candidate.tuning)
}

impl Search<'_> {
    fn is_a_cpu(&self) -> bool {
        matches!(self.processor, Processor::Cpu { .. })
    }

    /// How many items along an axis one item of the device could run.
    fn room(&self, axis: usize) -> u64 {
        if self.keeps_groups { self.sample.group[axis].into() } else { self.sample.extent(axis) }
    }

    fn plan(&self, lanes: usize, lane_axis: usize, together: [usize; 3]) -> Plan {
        let (unrolling, edges, packing) = (Plan::USUAL_UNROLLING, Edges::Lanes, Packing::ByItem);
        let plan = Plan {
            layout: Layout::Coarsened,
            lanes,
            lane_axis,
            together,
            unrolling,
            edges,
            packing,
        };
        Plan { layout: self.layout(&plan), ..plan }
    }

    fn layout(&self, plan: &Plan) -> Layout {
        let blocks =
            [0, 1, 2].map(|axis| self.sample.extent(axis).div_ceil(plan.step(axis).into()));
        match self.processor {
            Processor::Cpu { .. } if self.keeps_groups => {
                let all: u64 = self.sample.groups.into_iter().map(u64::from).product();
                Layout::Groups((all / FEWEST_TILES).clamp(1, self.sample.groups[0].into()) as u32)
            }
            Processor::Cpu { .. } => {
                // A tile grows along x first, where memory is usually dense.
                let mut most =
                    (blocks.into_iter().fold(1, u64::saturating_mul) / FEWEST_TILES).max(1);
                Layout::Tile([0, 1, 2].map(|axis| {
                    let parts = blocks[axis].div_ceil(most);
                    let share = blocks[axis].div_ceil(parts);
                    most = (most / blocks[axis]).max(1);
                    share as u32 * plan.step(axis)
                }))
            }
            Processor::Gpu { .. } if self.keeps_groups => Layout::Coarsened,
            Processor::Gpu { largest_group } => {
                let share = blocks.into_iter().fold(1, u64::saturating_mul) / FEWEST_GPU_GROUPS;
                let wanted = share.clamp(GPU_GROUP_WIDTH.into(), GPU_GROUP.into()) as u32;
                let mut most: u32 = 1 << wanted.min(largest_group).ilog2();
                let is_a_line = blocks[1] * blocks[2] < 4;
                Layout::Regrouped([0, 1, 2].map(|axis| {
                    let limit =
                        if axis == 0 && !is_a_line { most.min(GPU_GROUP_WIDTH) } else { most };
                    let side = blocks[axis].next_power_of_two().min(limit.into()) as u32;
                    most /= side;
                    side
                }))
            }
        }
    }

    /// The plans with the least side by side. A CPU's have no lanes, or lanes along an axis that has room.
    fn first_plans(&self) -> Vec<Plan> {
        if !self.is_a_cpu() {
            let plans = GPU_SHAPES.into_iter().map(|together| self.plan(1, 0, together));
            return plans.filter(|&plan| self.fits(&self.tuning(plan))).take(1).collect();
        }
        let axes = (0..3).filter(|&axis| self.room(axis) > 1);
        let with_lanes = axes.map(|axis| {
            self.plan(self.room(axis).next_power_of_two().min(16) as usize, axis, [1; 3])
        });
        with_lanes.chain([self.plan(1, 0, [1; 3])]).collect()
    }

    /// Takes each of a few changes if it pays, with the ones before it.
    fn refine(&self, mut best: Candidate) -> Candidate {
        let changes: [fn(&mut Plan); 3] = [
            |plan| plan.unrolling = Plan::DEEP_UNROLLING,
            |plan| plan.packing = Packing::ByPixel,
            |plan| plan.edges = Edges::OneByOne,
        ];
        for change in changes {
            let mut plan = best.tuning.plan;
            change(&mut plan);
            // The edges may be a larger part of another frame, or all of it.
            let suits_the_edges = plan.edges == Edges::Lanes || self.knowledge == Knowledge::Sizes;
            let is_allowed =
                suits_the_edges && (plan.lanes > 1 || plan.unrolling != best.tuning.plan.unrolling);
            let changed = is_allowed.then(|| self.assess(plan)).flatten();
            best = changed.filter(|changed| changed.cost < 0.99 * best.cost).unwrap_or(best);
        }
        best
    }

    /// The plans that differ from the best of those in their lanes, or in what runs side by side.
    fn variants(&self, best: &Candidate) -> Vec<Plan> {
        let base = best.tuning.plan;
        let channels = self.room(2).min(4) as usize;
        let (widths, mut shapes) = match self.processor {
            Processor::Cpu { vector_bytes } => (
                vec![base.lanes, base.lanes.min(vector_bytes as usize / 4)],
                vec![[1, 1, 1], [2, 1, 1], [4, 1, 1], [1, 2, 1], [1, 4, 1]],
            ),
            Processor::Gpu { .. } => (vec![base.lanes], GPU_SHAPES.to_vec()),
        };
        shapes.push([1, 1, channels]);
        let mut plans = Vec::new();
        for (lanes, together) in
            widths.into_iter().flat_map(|lanes| shapes.iter().map(move |&shape| (lanes, shape)))
        {
            let mut plan = Plan { lanes, together, ..base };
            plan.layout = self.layout(&plan);
            let has_room = (0..3)
                .all(|axis| together[axis] == 1 || u64::from(plan.step(axis)) <= self.room(axis));
            let items = |together: [usize; 3]| together.iter().product::<usize>();
            let is_small = best.size * items(together) <= 4 * LARGEST_FORM * items(base.together);
            if has_room && is_small && plan != base && !plans.contains(&plan) {
                plans.push(plan);
            }
        }
        plans
    }

    fn tuning(&self, plan: Plan) -> Tuning {
        Tuning { plan, sample: self.sample.clone(), knowledge: self.knowledge }
    }

    /// Whether the device can run the sample launch in this form.
    fn fits(&self, tuning: &Tuning) -> bool {
        let items =
            || tuning.device_grid(self.sample).group.into_iter().map(u64::from).product::<u64>();
        tuning.admits(self.sample)
            && match self.processor {
                Processor::Cpu { .. } => true,
                Processor::Gpu { largest_group } => items() <= largest_group.into(),
            }
    }

    fn assess(&self, plan: Plan) -> Option<Candidate> {
        let tuning = self.tuning(plan);
        let grid = self.fits(&tuning).then(|| tuning.device_grid(self.sample))?;
        let kernel = optimise(self.kernel.clone(), &tuning, Buffers::Aligned).ok()?;
        let (mut size, mut private_bytes) = (0, 0);
        walk(&kernel.body, &mut |statement| {
            size += 1;
            if let Statement::Allocate(memory) = *statement
                && let Space::Private(length) = kernel[memory].space
            {
                private_bytes += length as usize * kernel[memory].element.size();
            }
        });
        let cost = cost(&kernel, self.sample, grid, self.processor)
            * (1.0 + size as f64 / SIZE_THAT_DOUBLES_THE_COST);
        (size <= LARGEST_FORM && private_bytes <= MOST_PRIVATE_BYTES).then_some(Candidate {
            tuning,
            cost,
            size,
        })
    }
}
