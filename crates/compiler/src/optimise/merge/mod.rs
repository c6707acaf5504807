//! Makes wide loads and stores of accesses that share an index and differ only in their offsets.
//!
//! On a CPU those are the lanes of a strided access, which become whole vectors and shuffles. On a GPU
//! they are an item's neighbouring elements, which become one message to memory.

mod loads;
mod pairs;
mod repack;
mod stores;
mod transpose;
mod writes;

use super::plan::{Packing, Plan};
use super::tuning::{Buffers, Tuning};
use crate::ir::{
    Block, Builder, Kernel, Lane, MemoryId, Op, Place, Space, Statement, Value, remove_dead_code,
    trailing_zeros,
};
use crate::types::Scalar;
use std::mem;

/// A GPU moves at most this many bytes for an item in one message.
const MESSAGE_BYTES: usize = 16;
/// It moves narrower elements as whole words only where they are aligned as words.
const WORD_BYTES: usize = 4;

/// Accesses with the same one of these lie at constant distances from each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Row {
    memory: MemoryId,
    index: Value,
    ty: Scalar,
}

impl Row {
    fn of(place: &Place, ty: Scalar) -> Row {
        Row { memory: place.memory, index: place.index, ty }
    }
}

struct Merger {
    builder: Builder,
    is_for_a_cpu: bool,
    packing: Packing,
    buffers: Buffers,
    /// For each index, how many of its lowest bits are zero.
    zeros: Vec<u32>,
}

pub(super) fn merge_accesses(kernel: Kernel, plan: &Plan, buffers: Buffers) -> Kernel {
    let (is_for_a_cpu, packing) = (plan.is_for_a_cpu(), plan.packing);
    // The loads come last, since repacking replaces many.
    let steps: [fn(&mut Merger, Block) -> Block; 2] = [Merger::stores_of, Merger::loads_of];
    steps.into_iter().fold(kernel, |kernel, step| {
        let zeros = trailing_zeros(&kernel);
        let (builder, body) = Builder::rebuild(kernel);
        let mut merger = Merger { builder, is_for_a_cpu, packing, buffers, zeros };
        let body = merger.each_block(body, step);
        let mut kernel = merger.builder.finish();
        kernel.body = body;
        remove_dead_code(&mut kernel);
        kernel
    })
}

impl Merger {
    fn each_block(&mut self, mut block: Block, step: fn(&mut Merger, Block) -> Block) -> Block {
        for inner in block.iter_mut().flat_map(Statement::blocks_mut) {
            *inner = self.each_block(mem::take(inner), step);
        }
        step(self, block)
    }

    fn stores_of(&mut self, mut block: Block) -> Block {
        block = self.merge_stores(block);
        if self.packing == Packing::ByPixel {
            block = self.repack(block);
        }
        block
    }

    fn loads_of(&mut self, block: Block) -> Block {
        let block = self.merge_loads(block);
        if !self.is_for_a_cpu {
            return block;
        }
        let block = self.gather_pairs(block);
        self.transpose_in_stages(block)
    }

    /// Whether an access gains from being merged with others.
    fn is_a_part(&self, place: &Place) -> bool {
        let kernel = &self.builder.kernel;
        if !self.is_for_a_cpu {
            return !kernel[place.memory].is_private();
        }
        // A CPU loads any whole vector at once, and any scalar that it broadcasts. What is left is a
        // strided vector, or one lane of a gather.
        let is_a_lane = |value: Value| matches!(kernel[value].op, Op::Lanes(_));
        match place.offsets.len() {
            1 => is_a_lane(place.index) || kernel[place.index].op.operands().any(is_a_lane),
            _ => place.start().is_none() || !place.uses_every_lane(),
        }
    }

    /// The most elements in one access.
    fn widest(&self, row: Row) -> i32 {
        if self.is_for_a_cpu { 16 } else { (MESSAGE_BYTES / row.ty.size()) as i32 }
    }

    /// In bytes, of the element at an offset.
    fn alignment(&self, row: Row, offset: i32) -> usize {
        let base = match self.builder.kernel[row.memory].space {
            Space::Global if self.buffers == Buffers::Aligned => Tuning::ALIGNMENT as usize,
            Space::Shared => MESSAGE_BYTES,
            _ => row.ty.size(),
        };
        let zeros = self.zeros[row.index.index()].min(offset.trailing_zeros()).min(4);
        base.min(row.ty.size() << zeros)
    }

    /// How many elements a wide access must start at a multiple of. It is none if they cannot be merged.
    fn granule(&self, row: Row) -> Option<i32> {
        match row.ty.size() {
            size if self.is_for_a_cpu || size >= WORD_BYTES => Some(1),
            size => (self.alignment(row, 0) >= WORD_BYTES).then_some((WORD_BYTES / size) as i32),
        }
    }

    fn place(&self, row: Row, offsets: Vec<Option<i32>>) -> Place {
        let place = Place { offsets, ..Place::dense(row.memory, row.index, row.ty.into()) };
        Place { alignment: self.alignment(row, place.start().unwrap_or(1)), ..place }
    }

    fn lane(&self, of: Value, at: usize) -> Lane {
        self.builder.lane(of, at)
    }
}
