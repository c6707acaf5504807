//! A rough model of a form's time, which ranks the forms so that only a few need to be compiled.
//!
//! It follows the kernel's integers for some threads of the sample launch, with one round of each loop
//! standing for all, and adds up a weight for each operation on the way. It knows nothing of caches.
//! A GPU's thread runs several items in step, and so goes every way that any of them does.

use super::launch::{DeviceGrid, Launch, Processor};
use super::weights::Weights;
use crate::ir::{Extra, Id, Kernel, Op, Parameter, Statement, Value};
use crate::types::Scalar;

const THREADS_FOLLOWED: u32 = 48;
const GPU_THREAD_ITEMS: u32 = 16;
/// A GPU of middling size runs about so many threads at once, so fewer take no less time.
const THREADS_THAT_FILL_A_GPU: f64 = 1024.0;
/// What is assumed of a loop whose length depends on data.
const UNKNOWN_ROUNDS: i64 = 8;

/// Of the whole launch, in simple operations.
pub(super) fn cost(
    kernel: &Kernel,
    launch: &Launch,
    grid: DeviceGrid,
    processor: Processor,
) -> f64 {
    let mut known = vec![None; kernel.values().len()];
    let halides = kernel.parameters.len() - kernel.extras.len();
    let mut ints = launch.ints.iter().map(|&int| i64::from(int));
    for (at, parameter) in kernel.parameters.iter().enumerate() {
        let Parameter::Scalar(value) = *parameter else { continue };
        known[value.index()] = match at.checked_sub(halides).map(|extra| kernel.extras[extra]) {
            Some(Extra::GroupCount(axis)) => Some(launch.groups[axis].into()),
            None if kernel[value].ty == Scalar::Int.into() => ints.next(),
            _ => None,
        };
    }
    let mut weights = Weights::new(kernel, processor);
    weights.find_spills(&kernel.body, 0.0);
    let [width, height, depth] = grid.group;
    let threads = (width * height * depth).div_ceil(GPU_THREAD_ITEMS);
    let mut walk = CostEstimator { kernel, weights, dice: fastrand::Rng::with_seed(1) };
    let mut items = Vec::from_iter(
        (0..GPU_THREAD_ITEMS.min(width * height * depth))
            .map(|_| Item { known: known.clone(), ..Item::default() }),
    );
    let mut total = 0.0;
    for _ in 0..THREADS_FOLLOWED {
        let (group, first) = (
            grid.groups.map(|count| walk.dice.u32(..count)),
            walk.dice.u32(..threads) * GPU_THREAD_ITEMS,
        );
        for (item, number) in items.iter_mut().zip(first..) {
            (item.group, item.local) =
                (group, [number % width, number / width % height, number / width / height % depth]);
        }
        total += walk.block(&kernel.body, &mut Vec::from_iter(&mut items));
    }
    let launched: f64 = grid.groups.into_iter().chain([threads]).map(f64::from).product();
    let paid_for = match processor {
        Processor::Cpu { .. } => launched,
        Processor::Gpu { .. } => launched.max(THREADS_THAT_FILL_A_GPU),
    };
    total / f64::from(THREADS_FOLLOWED) * paid_for
}

#[derive(Default)]
struct Item {
    group: [u32; 3],
    local: [u32; 3],
    /// The integers and conditions that do not depend on data.
    known: Vec<Option<i64>>,
}

impl Item {
    fn number(&self, kernel: &Kernel, value: Value) -> Option<i64> {
        kernel.constant(value).or(self.known[value.index()])
    }

    fn compute(&mut self, kernel: &Kernel, value: Value) {
        self.known[value.index()] = match kernel[value].op {
            Op::Id(Id::Group, axis) => Some(self.group[axis].into()),
            Op::Id(_, axis) => Some(self.local[axis].into()),
            ref op => op.fold(kernel[value].ty, |operand| self.number(kernel, operand)),
        };
    }
}

struct CostEstimator<'a> {
    kernel: &'a Kernel,
    weights: Weights<'a>,
    dice: fastrand::Rng,
}

impl CostEstimator<'_> {
    fn block(&mut self, block: &[Statement], items: &mut [&mut Item]) -> f64 {
        if items.is_empty() {
            0.0
        } else {
            block.iter().map(|statement| self.statement(statement, items)).sum()
        }
    }

    fn statement(&mut self, statement: &Statement, items: &mut [&mut Item]) -> f64 {
        let kernel = self.kernel;
        match statement {
            Statement::Let(value) => {
                items.iter_mut().for_each(|item| item.compute(kernel, *value));
                self.weights.value(*value)
            }
            Statement::If { condition, then, otherwise }
                if items[0].number(kernel, *condition).is_none() =>
            {
                2.0 + 0.75 * (self.block(then, items) + self.block(otherwise, items))
            }
            Statement::If { condition, then, otherwise } => {
                let holds = |item: &&mut Item| item.number(kernel, *condition) != Some(0);
                let (mut taking, mut others): (Vec<_>, Vec<_>) =
                    items.iter_mut().map(|item| &mut **item).partition(holds);
                1.0 + self.block(then, &mut taking) + self.block(otherwise, &mut others)
            }
            Statement::For { counter, start, end, body } => {
                let start_of = |item: &Item| item.number(kernel, *start).unwrap_or(0);
                let rounds_of = |item: &&mut Item| {
                    item.number(kernel, *end).map_or(UNKNOWN_ROUNDS, |end| end - start_of(item))
                };
                let Some(rounds) = items.iter().map(rounds_of).max().filter(|&rounds| rounds > 0)
                else {
                    return 1.0;
                };
                let round = self.dice.i64(0..rounds);
                items
                    .iter_mut()
                    .for_each(|item| item.known[counter.index()] = Some(start_of(item) + round));
                rounds as f64 * (1.0 + self.block(body, items))
            }
            Statement::Store { place, value } => self.weights.access(place, kernel[*value].ty),
            Statement::Allocate(_) | Statement::Prefetch { .. } => 0.0,
            other => 20.0 + other.blocks().map(|inner| self.block(inner, items)).sum::<f64>(),
        }
    }
}
