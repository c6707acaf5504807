//! Roughly what each operation takes on a kind of processor, in simple operations.

use super::launch::Processor;
use crate::ir::{Binary, Kernel, Op, Place, Statement, Value, walk};
use crate::types::{Numeric, Scalar};
use rustc_hash::FxHashMap;
use std::slice;

/// A GPU's message to memory, in operations.
const MESSAGE: f64 = 6.0;
/// The values that one of its items can hold.
const GPU_REGISTERS: f64 = 56.0;

pub(super) struct Weights<'a> {
    kernel: &'a Kernel,
    processor: Processor,
    /// For each value, what it costs to keep it in memory for want of registers.
    spills: Vec<f64>,
}

impl<'a> Weights<'a> {
    pub fn new(kernel: &'a Kernel, processor: Processor) -> Weights<'a> {
        Weights { kernel, processor, spills: vec![0.0; kernel.values().len()] }
    }

    pub fn value(&self, value: Value) -> f64 {
        self.operation(&self.kernel[value].op, self.kernel[value].ty) + self.spills[value.index()]
    }

    /// A value that is made while all registers are taken sends another to memory and back.
    pub fn find_spills(&mut self, block: &[Statement], mut taken: f64) {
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
        }
        let mut freed = vec![0.0; block.len()];
        for (at, statement) in block.iter().enumerate() {
            statement.blocks().for_each(|inner| self.find_spills(inner, taken));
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

    pub fn access(&self, place: &Place, ty: Numeric) -> f64 {
        match self.processor {
            _ if self.kernel[place.memory].is_private() => 0.5 * self.registers(ty),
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
            Op::Load(place) => self.access(place, ty),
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
                        0.9 * sources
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
