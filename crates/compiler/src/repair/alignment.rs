//! Halide fuses a kernel's shared allocations into one, and likewise those on the heap. It adds each
//! one's offset to the index, and keeps the alignment that it had worked out without that offset.

use crate::ir::{Binary, Kernel, Memory, Op, Space, walk};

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
            memory.space == Space::Shared || is_read[place.memory.index()] && may_be_heap(memory);
        let known = ty.scalar.size() << zeros[place.index.index()].min(4);
        if is_fused && known < place.alignment {
            place.alignment = known;
            changed += 1;
        }
    });
    changed
}

/// Halide numbers what it allocates for a kernel, as in `_blur_0`. So it does a tuple's elements.
fn may_be_heap(memory: &Memory) -> bool {
    let is_numbered =
        memory.name.rsplit_once('_').is_some_and(|(_, end)| end.parse::<u32>().is_ok());
    memory.space == Space::Global && !memory.is_read_only && is_numbered
}

/// For each value, how many of its lowest bits are sure to be zero.
fn trailing_zeros(kernel: &Kernel) -> Vec<u32> {
    let mut zeros: Vec<u32> = vec![0; kernel.values().len()];
    for value in kernel.values() {
        zeros[value.index()] = match kernel[value].op {
            Op::Constant(number) => number.trailing_zeros(),
            Op::Select([_, a, b]) => zeros[a.index()].min(zeros[b.index()]),
            Op::Convert(a) if kernel[a].ty.scalar.is_integer() => zeros[a.index()],
            Op::Binary(op, [a, b]) => {
                let (of_a, of_b) = (zeros[a.index()], zeros[b.index()]);
                match op {
                    Binary::Mul => (of_a + of_b).min(64),
                    Binary::And => of_a.max(of_b),
                    Binary::Shl => of_a
                        .saturating_add(kernel.constant(b).unwrap_or(0).clamp(0, 64) as u32)
                        .min(64),
                    Binary::Div | Binary::Shr => 0,
                    _ => of_a.min(of_b),
                }
            }
            _ => 0,
        };
    }
    zeros
}
