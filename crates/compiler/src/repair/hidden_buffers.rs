//! Halide numbers a kernel's private arrays and its heap allocations separately. A `Func` that has
//! one of each can get the same name for both, and the private array then hides the heap buffer.

use crate::ir::{Binary, Kernel, MemoryId, Op, Space};
use rustc_hash::FxHashMap;

/// Redirects to the heap buffer each access whose index depends on the work-item, as the index of
/// its slice there does.
pub(super) fn reach_hidden_buffers(kernel: &mut Kernel) -> usize {
    let buffers = kernel.memories().filter(|&memory| kernel[memory].space == Space::Global);
    let buffers: FxHashMap<String, MemoryId> =
        buffers.map(|memory| (kernel[memory].name.clone(), memory)).collect();
    let hidden: Vec<Option<MemoryId>> = (kernel.memories())
        .map(|id| buffers.get(&kernel[id].name).copied().filter(|_| kernel[id].is_private()))
        .collect();
    if hidden.iter().all(Option::is_none) {
        return 0;
    }
    let dependence = dependence_on_ids(kernel);
    let mut changed = 0;
    kernel.change_places(|place, _, _| {
        if let Some(buffer) = hidden[place.memory.index()]
            && dependence[place.index.index()] == Dependence::Moves
        {
            place.memory = buffer;
            changed += 1;
        }
    });
    changed
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    None,
    /// The index depends on an id in some other way, such as a remainder, or an offset within the
    /// item's own region.
    Other,
    /// It has a multiple of an id as a term.
    Moves,
}

fn dependence_on_ids(kernel: &Kernel) -> Vec<Dependence> {
    let mut all = vec![Dependence::None; kernel.values().len()];
    for value in kernel.values() {
        let op = &kernel[value].op;
        let most = op.operands().map(|operand| all[operand.index()]).max();
        let most = most.unwrap_or(Dependence::None);
        all[value.index()] = match *op {
            Op::Id(..) => Dependence::Moves,
            Op::Binary(Binary::Sub, [_, b]) if all[b.index()] == Dependence::None => most,
            Op::Binary(Binary::Add | Binary::Mul, _) | Op::Convert(_) | Op::Lanes(_) => most,
            _ => most.min(Dependence::Other),
        };
    }
    all
}
