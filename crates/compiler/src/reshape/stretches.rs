//! Finds the values and arrays that are live across a *stretch*, which is a run of statements with
//! no barrier in it. A stretch ends at a barrier, or at a loop or a branch that contains one.

use crate::ir::{Id, Kernel, MemoryId, Op, Statement, Value, walk};
use rustc_hash::FxHashMap;

/// A value that takes more operations than this to compute again is kept instead.
const MOST_RECOMPUTED: u32 = 64;

/// How a value reaches later stretches. It applies to values defined outside any per-item branch or
/// loop.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// It is the same for the whole group, and stays outside the loops over roles.
    Uniform,
    /// It can be computed from the ids in this many operations, so each stretch recomputes it.
    Recomputed(u32),
    /// Only its own stretch uses it.
    Passing,
    /// It is stored in an array with one element for each role.
    Kept,
}

/// Where a private memory that is allocated there is used.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lifetime {
    Unused,
    Within(usize),
    /// It is live across stretches, so each role needs its own elements.
    Kept,
}

#[derive(Default)]
pub(super) struct Stretches {
    pub fates: FxHashMap<Value, Fate>,
    pub lifetimes: FxHashMap<MemoryId, Lifetime>,
    homes: FxHashMap<Value, usize>,
    /// How many loops with barriers were round each allocation.
    loops_around: FxHashMap<MemoryId, usize>,
    /// Counts up at each statement that is or holds a barrier, and at the end of each block in one.
    stretch: usize,
    loops: usize,
}

impl Stretches {
    pub fn of(kernel: &Kernel, body: &[Statement]) -> Stretches {
        let mut stretches = Stretches::default();
        stretches.block(kernel, body);
        stretches
    }

    fn block(&mut self, kernel: &Kernel, block: &[Statement]) {
        for statement in block {
            if statement.has_barrier() {
                self.stretch += 1;
                statement.operands().for_each(|value| self.note_use(value));
                self.fates
                    .extend(statement.bound().iter().map(|&counter| (counter, Fate::Uniform)));
                let is_loop = usize::from(matches!(statement, Statement::For { .. }));
                self.loops += is_loop;
                statement.blocks().for_each(|inner| self.block(kernel, inner));
                self.loops -= is_loop;
                continue;
            }
            walk(std::slice::from_ref(statement), &mut |each| {
                kernel.uses_of(each, |value| self.note_use(value));
                kernel
                    .read_by(each)
                    .into_iter()
                    .chain(each.written())
                    .for_each(|memory| self.note_access(memory));
            });
            match *statement {
                Statement::Let(value) => {
                    self.fates.insert(value, self.first_fate(kernel, value));
                    self.homes.insert(value, self.stretch);
                }
                Statement::Allocate(memory) => {
                    self.lifetimes.insert(memory, Lifetime::Unused);
                    self.loops_around.insert(memory, self.loops);
                }
                _ => {}
            }
        }
        self.stretch += 1;
    }

    fn first_fate(&self, kernel: &Kernel, value: Value) -> Fate {
        let op = &kernel[value].op;
        let mut size = match op {
            _ if op.memory().is_some() => return Fate::Passing,
            Op::Id(Id::Local, _) => 1,
            _ => 0,
        };
        for operand in op.operands() {
            match self.fates.get(&operand) {
                Some(Fate::Passing | Fate::Kept) => return Fate::Passing,
                Some(Fate::Recomputed(operations)) => size += operations + 1,
                Some(Fate::Uniform) | None => {}
            }
        }
        match size {
            0 => Fate::Uniform,
            1..=MOST_RECOMPUTED => Fate::Recomputed(size),
            _ => Fate::Passing,
        }
    }

    fn note_use(&mut self, value: Value) {
        if let Some(fate @ Fate::Passing) = self.fates.get_mut(&value)
            && self.homes[&value] != self.stretch
        {
            *fate = Fate::Kept;
        }
    }

    fn note_access(&mut self, memory: MemoryId) {
        let Some(lifetime) = self.lifetimes.get_mut(&memory) else { return };
        let here = Lifetime::Within(self.stretch);
        let is_only_here =
            [Lifetime::Unused, here].contains(lifetime) && self.loops_around[&memory] == self.loops;
        *lifetime = if is_only_here { here } else { Lifetime::Kept };
    }
}
