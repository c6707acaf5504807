//! Removes what has no effect: unused values, private memories that nothing reads, and empty blocks.

use super::{Block, Kernel, Statement, walk};
use std::mem;

pub fn remove_dead_code(kernel: &mut Kernel) {
    let mut body = mem::take(&mut kernel.body);
    // The second sweep takes the stores whose loads the first has removed.
    for _ in 0..2 {
        let mut is_read = vec![false; kernel.memories().len()];
        walk(&body, &mut |statement| {
            kernel.read_by(statement).inspect(|memory| is_read[memory.index()] = true);
        });
        let is_used = vec![false; kernel.values().len()];
        Sweep { kernel, is_read, is_used }.block(&mut body);
    }
    kernel.body = body;
}

struct Sweep<'a> {
    kernel: &'a Kernel,
    is_read: Vec<bool>,
    is_used: Vec<bool>,
}

impl Sweep<'_> {
    /// Goes backwards, so that it has met every use of a value before its definition.
    fn block(&mut self, block: &mut Block) {
        block.reverse();
        block.retain_mut(|statement| self.keeps(statement));
        block.reverse();
    }

    fn keeps(&mut self, statement: &mut Statement) -> bool {
        if let Statement::AtomicUpdate { new, .. } = statement {
            self.is_used[new.index()] = true;
        }
        statement.blocks_mut().for_each(|inner| self.block(inner));
        let is_kept = match statement {
            Statement::Let(value) => self.is_used[value.index()],
            Statement::Allocate(memory) => self.is_read[memory.index()],
            Statement::Store { place, .. } => {
                self.is_read[place.memory.index()] || !self.kernel[place.memory].is_private()
            }
            Statement::If { .. } | Statement::For { .. } | Statement::Roles { .. } => {
                statement.blocks().any(|inner| !inner.is_empty())
            }
            _ => true,
        };
        if is_kept {
            self.kernel.uses_of(statement, |value| self.is_used[value.index()] = true);
        }
        is_kept
    }
}
