//! Halide forgets the stores of an outer block when it places a barrier in an inner one, and then
//! writes `barrier(0)` or fences the wrong memory. Nor does it fence a load against a later store, as
//! in the next round of a loop. A CPU does not mind, but on a GPU either is a race.

use crate::ir::{Kernel, MemoryId, Space, Statement, walk};
use std::mem;

/// Makes each barrier fence the memories that are written before it and read after it, or the reverse.
pub(super) fn add_missing(kernel: &mut Kernel) -> usize {
    let mut last_reads = vec![0; kernel.memories().len()];
    let mut last_writes = last_reads.clone();
    let mut count = 0;
    walk(&kernel.body, &mut |statement| {
        count += 1;
        kernel.read_by(statement).inspect(|memory| last_reads[memory.index()] = count);
        statement.written().inspect(|memory| last_writes[memory.index()] = count);
    });
    let mut body = mem::take(&mut kernel.body);
    let mut pass = Fences {
        kernel,
        last_reads,
        last_writes,
        position: 0,
        left_by_loop: vec![Unfenced::default(); count + 1],
        is_changed: vec![false; count + 1],
    };
    // The first sweep finds the accesses that each loop's body leaves unfenced for its next
    // iteration.
    for _ in 0..2 {
        pass.position = 0;
        pass.block(&mut body, Unfenced::default(), None);
    }
    let changed = pass.is_changed.iter().filter(|&&is_changed| is_changed).count();
    kernel.body = body;
    changed
}

/// For each space, the position of the last access that conflicts with one which may have been made
/// there since the last barrier.
#[derive(Clone, Copy, Default)]
struct Unfenced {
    shared: usize,
    global: usize,
}

impl Unfenced {
    fn or(self, other: Unfenced) -> Unfenced {
        Unfenced { shared: self.shared.max(other.shared), global: self.global.max(other.global) }
    }
}

/// A statement's position counts from 1, in the order of the text.
struct Fences<'a> {
    kernel: &'a Kernel,
    /// For each memory, the position of the last statement that reads it.
    last_reads: Vec<usize>,
    last_writes: Vec<usize>,
    position: usize,
    /// By position.
    left_by_loop: Vec<Unfenced>,
    is_changed: Vec<bool>,
}

impl Fences<'_> {
    /// Returns the accesses that are still unfenced at the block's end. `loop_start` is the position
    /// of the outermost enclosing loop, since every statement from there on may run again.
    fn block(
        &mut self,
        block: &mut [Statement],
        mut unfenced: Unfenced,
        loop_start: Option<usize>,
    ) -> Unfenced {
        for statement in block {
            self.position += 1;
            let here = self.position;
            unfenced = unfenced.or(self.accesses_of(statement));
            match statement {
                Statement::Barrier(fence) => {
                    let (before, conflicts) = (*fence, mem::take(&mut unfenced));
                    fence.shared |= conflicts.shared > loop_start.unwrap_or(here);
                    fence.global |= conflicts.global > loop_start.unwrap_or(here);
                    self.is_changed[here] |= *fence != before;
                }
                Statement::For { body, .. } => {
                    let at_start = unfenced.or(self.left_by_loop[here]);
                    self.left_by_loop[here] = self.block(body, at_start, loop_start.or(Some(here)));
                    unfenced = unfenced.or(self.left_by_loop[here]);
                }
                other => {
                    let ends =
                        other.blocks_mut().map(|inner| self.block(inner, unfenced, loop_start));
                    unfenced = ends.reduce(Unfenced::or).unwrap_or(unfenced);
                }
            }
        }
        unfenced
    }

    fn accesses_of(&self, statement: &Statement) -> Unfenced {
        let access = |memory: Option<MemoryId>, last_conflicts: &[usize]| {
            let Some(memory) = memory else { return Unfenced::default() };
            let last = last_conflicts[memory.index()];
            match self.kernel[memory].space {
                Space::Shared => Unfenced { shared: last, global: 0 },
                Space::Global => Unfenced { shared: 0, global: last },
                Space::Private(_) | Space::Texture(_) => Unfenced::default(),
            }
        };
        let read = access(self.kernel.read_by(statement), &self.last_writes);
        read.or(access(statement.written(), &self.last_reads))
    }
}
