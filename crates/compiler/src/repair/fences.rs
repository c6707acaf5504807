//! Halide forgets the stores of an outer block when it places a barrier in an inner one, and then
//! writes `barrier(0)` or fences the wrong memory. A CPU does not mind, but on a GPU it is a race.

use crate::ir::{Kernel, MemoryId, Space, Statement, walk};
use std::collections::BTreeSet;
use std::mem;

/// Makes each barrier fence the memories that are written before it and read after it.
pub(super) fn add_missing(kernel: &mut Kernel) -> usize {
    let mut last_reads = vec![0; kernel.memories().len()];
    let mut position = 0;
    walk(&kernel.body, &mut |statement| {
        position += 1;
        kernel.read_by(statement).inspect(|memory| last_reads[memory.index()] = position);
    });
    let mut body = mem::take(&mut kernel.body);
    let mut pass = Fences { kernel, last_reads, position: 0, changed: 0 };
    pass.block(&mut body, &mut BTreeSet::new(), None);
    let changed = pass.changed;
    kernel.body = body;
    changed
}

struct Fences<'a> {
    kernel: &'a Kernel,
    /// For each memory, the position of the last statement that reads it.
    last_reads: Vec<usize>,
    position: usize,
    changed: usize,
}

impl Fences<'_> {
    /// `unfenced` holds what may have been written since the last barrier. `loop_start` is the
    /// position of the outermost loop round the block, from which on everything may come again.
    fn block(
        &mut self,
        block: &mut [Statement],
        unfenced: &mut BTreeSet<MemoryId>,
        loop_start: Option<usize>,
    ) {
        for statement in block {
            self.position += 1;
            unfenced.extend(self.visibly_written(statement));
            match statement {
                Statement::Barrier(fence) => {
                    let before = *fence;
                    for memory in mem::take(unfenced) {
                        if self.last_reads[memory.index()] > loop_start.unwrap_or(self.position) {
                            fence.shared |= self.kernel[memory].space == Space::Shared;
                            fence.global |= self.kernel[memory].space == Space::Global;
                        }
                    }
                    self.changed += usize::from(*fence != before);
                }
                Statement::For { body, .. } => {
                    // What follows the body's last barrier comes before its first one in the next round.
                    let tail = body.iter().rposition(|each| matches!(each, Statement::Barrier(_)));
                    walk(&body[tail.unwrap_or(0)..], &mut |each| {
                        unfenced.extend(self.visibly_written(each))
                    });
                    self.block(body, &mut unfenced.clone(), loop_start.or(Some(self.position)));
                }
                other => {
                    let before = unfenced.clone();
                    for (at, inner) in other.blocks_mut().enumerate() {
                        let mut after = before.clone();
                        self.block(inner, &mut after, loop_start);
                        if at == 0 { *unfenced = after } else { unfenced.extend(after) }
                    }
                }
            }
        }
    }

    /// The memory that a statement writes, if another item could read that.
    fn visibly_written(&self, statement: &Statement) -> Option<MemoryId> {
        statement.written().filter(|&memory| !self.kernel[memory].is_private())
    }
}
