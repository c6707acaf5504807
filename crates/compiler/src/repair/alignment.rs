//! Halide fuses a kernel's shared allocations into one, and likewise those on the heap. It adds each
//! one's offset to the index, and keeps the alignment that it had worked out without that offset.

use crate::ir::{Kernel, Space, trailing_zeros, walk};

/// Drops the alignment of each vector access there whose index is not sure to be a multiple of its lanes.
pub(super) fn distrust_fused_allocations(kernel: &mut Kernel) -> usize {
    let zeros = trailing_zeros(kernel);
    let mut is_read = vec![false; kernel.memories().len()];
    walk(&kernel.body, &mut |statement| {
        kernel.read_by(statement).inspect(|memory| is_read[memory.index()] = true);
    });
    let mut changed = 0;
    kernel.change_places(|place, ty, memory| {
        let is_fused =
            memory.space == Space::Shared || is_read[place.memory.index()] && memory.may_be_heap();
        let known = ty.scalar.size() << zeros[place.index.index()].min(4);
        if is_fused && known < place.alignment {
            place.alignment = known;
            changed += 1;
        }
    });
    changed
}
