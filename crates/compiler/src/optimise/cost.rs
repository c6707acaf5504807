//! A rough model of a form's time, which ranks the forms so that only a few need to be compiled.
//!
//! It follows the kernel's integers for some items of the sample launch, with one round of each loop
//! standing for all, and adds up a weight for each operation on the way. It knows nothing of caches.

use super::launch::{DeviceGrid, Launch, Processor};
use crate::ir::{Binary, Extra, Id, Kernel, Op, Parameter, Statement, Value, walk};
use crate::types::{Numeric, Scalar};
use rustc_hash::FxHashMap;
use std::slice;

const ITEMS_FOLLOWED: u32 = 48;
/// What is assumed of a loop whose length depends on data.
const UNKNOWN_ROUNDS: i64 = 8;
/// A GPU's message to memory, in operations.
const MESSAGE: f64 = 6.0;
/// The values that one of its items can hold.
const GPU_REGISTERS: f64 = 56.0;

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
    let spills = vec![0.0; kernel.values().len()];
    let mut walk =
        Walk { kernel, grid, processor, known, spills, dice: fastrand::Rng::with_seed(1) };
    walk.find_spills(&kernel.body);
    let total: f64 = (0..ITEMS_FOLLOWED).map(|_| walk.block(&kernel.body)).sum();
    let items: f64 = grid.groups.into_iter().chain(grid.group).map(f64::from).product();
    total / f64::from(ITEMS_FOLLOWED) * items
}

struct Walk<'a> {
    kernel: &'a Kernel,
    grid: DeviceGrid,
    processor: Processor,
    known: Vec<Option<i64>>,
    /// For each value, what it costs to keep it in memory for want of registers.
    spills: Vec<f64>,
    dice: fastrand::Rng,
}

impl Walk<'_> {
    fn number(&self, value: Value) -> Option<i64> {
        self.kernel.constant(value).or(self.known[value.index()])
    }

    fn block(&mut self, block: &[Statement]) -> f64 {
        block.iter().map(|statement| self.statement(statement)).sum()
    }

    fn statement(&mut self, statement: &Statement) -> f64 {
        let kernel = self.kernel;
        match statement {
            Statement::Let(value) => {
                self.known[value.index()] = match kernel[*value].op {
                    Op::Id(Id::Group, axis) => Some(self.dice.u32(..self.grid.groups[axis]).into()),
                    Op::Id(_, axis) => Some(self.dice.u32(..self.grid.group[axis]).into()),
                    ref op => op.fold(kernel[*value].ty, |operand| self.number(operand)),
                };
                self.operation(&kernel[*value].op, kernel[*value].ty) + self.spills[value.index()]
            }
            Statement::If { condition, then, otherwise } => match self.number(*condition) {
                Some(holds) => 1.0 + self.block(if holds != 0 { then } else { otherwise }),
                None => 2.0 + 0.75 * (self.block(then) + self.block(otherwise)),
            },
            Statement::For { counter, start, end, body } => {
                let start = self.number(*start).unwrap_or(0);
                let rounds = self.number(*end).map_or(UNKNOWN_ROUNDS, |end| end - start);
                if rounds <= 0 {
                    return 1.0;
                }
                self.known[counter.index()] = Some(start + self.dice.i64(0..rounds));
                rounds as f64 * (1.0 + self.block(body))
            }
            Statement::Store { place, value } => {
                self.access(kernel[place.memory].is_private(), kernel[*value].ty)
            }
            Statement::Allocate(_) | Statement::Prefetch { .. } => 0.0,
            other => 20.0 + other.blocks().map(|inner| self.block(inner)).sum::<f64>(),
        }
    }

    /// A value that is made while all registers are taken sends another to memory and back.
    fn find_spills(&mut self, block: &[Statement]) {
        let kernel = self.kernel;
        let (available, spill) = match self.processor {
            Processor::Cpu { vector_bytes } => (if vector_bytes >= 64 { 30.0 } else { 15.0 }, 1.0),
            Processor::Gpu { .. } => (GPU_REGISTERS, MESSAGE),
        };
        let mut last_uses = FxHashMap::default();
        for (at, statement) in block.iter().enumerate() {
            walk(slice::from_ref(statement), &mut |each| {
                kernel.uses_of(each, |value| last_uses.extend([(value, at)]))
            });
            statement.blocks().for_each(|inner| self.find_spills(inner));
        }
        let (mut taken, mut freed) = (0.0, vec![0.0; block.len()]);
        for (at, statement) in block.iter().enumerate() {
            taken -= freed[at];
            let Statement::Let(value) = *statement else { continue };
            let (ty, last_use) = (kernel[value].ty, last_uses.get(&value).copied().unwrap_or(at));
            // An instruction can take a constant, and on a CPU a load, as its operand.
            let is_free = match self.processor {
                Processor::Cpu { .. } => {
                    !ty.is_vector()
                        || kernel[value].op.memory().is_some()
                        || kernel.splat_of(value).is_some()
                }
                Processor::Gpu { .. } => matches!(kernel[value].op, Op::Lanes(_)),
            };
            if !is_free && last_use > at + 4 {
                taken += self.registers(ty);
                freed[last_use] += self.registers(ty);
                self.spills[value.index()] =
                    if taken > available { spill * self.registers(ty) } else { 0.0 };
            }
        }
    }

    /// How many instructions one operation on such a value takes.
    fn registers(&self, ty: Numeric) -> f64 {
        let bytes = if ty.scalar == Scalar::Bool { 2 * ty.lanes } else { ty.size() };
        match self.processor {
            Processor::Cpu { vector_bytes } => bytes.div_ceil(vector_bytes as usize) as f64,
            Processor::Gpu { .. } => ty.lanes as f64,
        }
    }

    fn access(&self, is_private: bool, ty: Numeric) -> f64 {
        match self.processor {
            _ if is_private => 0.5 * self.registers(ty),
            Processor::Cpu { .. } => 1.2 * self.registers(ty),
            Processor::Gpu { .. } => MESSAGE,
        }
    }

    fn operation(&self, op: &Op, ty: Numeric) -> f64 {
        let is_a_cpu = matches!(self.processor, Processor::Cpu { .. });
        let widest = op
            .operands()
            .map(|operand| self.registers(self.kernel[operand].ty))
            .fold(self.registers(ty), f64::max);
        match op {
            Op::Load(place) => self.access(self.kernel[place.memory].is_private(), ty),
            Op::Lanes(_) if !is_a_cpu => 0.0,
            Op::Lanes(lanes) => {
                let mut sources: Vec<Value> = lanes.iter().map(|lane| lane.of).collect();
                sources.retain(|&source| !matches!(self.kernel[source].op, Op::Constant(_)));
                sources.sort_unstable();
                sources.dedup();
                match sources[..] {
                    [] => 0.0,
                    [only] if !self.kernel[only].ty.is_vector() => 0.5,
                    _ if !ty.is_vector() => 1.0,
                    _ => {
                        1.2 * sources
                            .iter()
                            .map(|&source| self.registers(self.kernel[source].ty))
                            .sum::<f64>()
                    }
                }
            }
            Op::Binary(Binary::Div | Binary::Rem, [_, divisor]) => {
                match self.kernel.constant(*divisor) {
                    None if ty.scalar.is_integer() => 12.0 * ty.lanes as f64,
                    _ => 5.0 * widest,
                }
            }
            Op::Call(function, _) if matches!(&**function, "fabs" | "floor" | "abs" | "rint") => {
                widest
            }
            Op::Call(function, _)
                if matches!(&**function, "sqrt" | "abs_diff" | "native_recip") =>
            {
                4.0 * widest
            }
            Op::Call(..) | Op::Texel(..) => 25.0 * widest,
            _ if is_a_cpu && !ty.is_vector() && !ty.scalar.is_float() => 0.5,
            _ => widest,
        }
    }
}
