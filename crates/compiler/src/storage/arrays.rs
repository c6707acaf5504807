//! Moves private arrays to the start of shared memory.
//!
//! Halide indexes a stage that is computed for a whole block in the same way wherever it is stored,
//! and puts barriers round it. But in `Register` or `Stack` each item has its own copy, which lacks
//! what the other items have written.

use super::{WIDEST_ALIGNMENT, shared_memory};
use crate::ir::{Builder, Kernel, MemoryId, Op, Space, Statement};
use crate::unsupported::Result;

/// How much more shared memory the kernel needs to hold `arrays`.
pub(crate) fn bytes_to_share(kernel: &Kernel, arrays: &[MemoryId]) -> u64 {
    let bytes = |&array: &MemoryId| match kernel[array].space {
        Space::Private(length) => u64::from(length) * kernel[array].element.size() as u64,
        _ => 0,
    };
    arrays.iter().map(|array| bytes(array).next_multiple_of(WIDEST_ALIGNMENT.into())).sum()
}

pub(crate) fn share_arrays(kernel: Kernel, arrays: &[MemoryId]) -> Result<Kernel> {
    let shared = shared_memory(&kernel)?;
    let starts: Vec<_> =
        (0..=arrays.len()).map(|at| bytes_to_share(&kernel, &arrays[..at])).collect();
    let (mut builder, body) = Builder::rebuild(kernel);
    builder.rewrite(body, &mut |builder, mut statement| {
        let accessed = builder.kernel.access(&statement).map(|(place, _)| place.memory);
        let position = arrays.iter().chain([&shared]).position(|&each| Some(each) == accessed);
        if let Some(start) = position.map(|at| starts[at]).filter(|&start| start > 0) {
            let start = builder.int(start as i64);
            builder.shift_access(&mut statement, start);
        }
        match &mut statement {
            Statement::Allocate(memory) if arrays.contains(memory) => return,
            Statement::Barrier(fence) => fence.shared = true,
            Statement::Store { place, .. } if position.is_some() => place.memory = shared,
            Statement::Let(value) if position.is_some() => {
                if let Op::Load(place) = &mut builder.kernel[*value].op {
                    place.memory = shared;
                }
            }
            _ => {}
        }
        builder.push(statement);
    });
    Ok(builder.finish())
}
