//! Halide reuses a temporary until the next store, but does not count a write to a texture as one.
//! So an unrolled update reads a texel once, and computes with that value after each write too.
//!
//! A *round* is one update of one point or vector. It stores once to each texture of a tuple, with one
//! write for each lane. All of its values must come from the texels as they are at its start.

use crate::ir::{Block, Builder, Copier, Kernel, MemoryId, Op, Space, Statement, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::mem;

/// Recomputes the values that a round takes from a texture which an earlier round has written.
pub(super) fn read_again_after_stores(kernel: &mut Kernel) -> usize {
    let is_updated = |memory: MemoryId| {
        let memory = &kernel[memory];
        matches!(memory.space, Space::Texture(_)) && !memory.is_read_only && !memory.is_write_only
    };
    let updated: FxHashSet<MemoryId> =
        kernel.memories().filter(|&memory| is_updated(memory)).collect();
    if updated.is_empty() {
        return 0;
    }
    let (builder, body) = Builder::rebuild(mem::take(kernel));
    let mut pass = Texels { builder, updated, repeated_reads: 0 };
    pass.block(body);
    *kernel = pass.builder.finish();
    pass.repeated_reads
}

struct Texels {
    builder: Builder,
    updated: FxHashSet<MemoryId>,
    repeated_reads: usize,
}

/// The state within a run of statements with no nested block, which is the scope of Halide's reuse.
#[derive(Default)]
struct Run {
    /// The values that depend on an updated texture, each with the round that computed it.
    rounds: FxHashMap<Value, usize>,
    round: usize,
    /// This round's replacements for the values of earlier rounds.
    fresh: Copier,
    /// This round's writes, which wait until its values are computed.
    writes: Vec<Statement>,
}

impl Texels {
    fn block(&mut self, block: Block) {
        let last_writes = self.last_writes_of_rounds(&block);
        let mut run = Run::default();
        for (at, mut statement) in block.into_iter().enumerate() {
            match &mut statement {
                Statement::Let(value) => {
                    self.value(*value, &mut run);
                    self.builder.push(statement);
                }
                Statement::WriteTexel { .. } => {
                    statement
                        .operands_mut()
                        .for_each(|operand| *operand = self.fresh(*operand, &mut run));
                    run.writes.push(statement);
                    if last_writes.contains(&at) {
                        self.end_round(&mut run);
                    }
                }
                _ => {
                    self.end_round(&mut mem::take(&mut run));
                    for inner in statement.blocks_mut() {
                        self.builder.open();
                        self.block(mem::take(inner));
                        *inner = self.builder.close();
                    }
                    self.builder.push(statement);
                }
            }
        }
        self.end_round(&mut run);
    }

    /// The positions of the writes after which a texture is stored to again.
    fn last_writes_of_rounds(&self, block: &[Statement]) -> FxHashSet<usize> {
        let (mut last_writes, mut stored) = (FxHashSet::default(), FxHashSet::default());
        let mut last = 0;
        for (at, statement) in block.iter().enumerate() {
            match statement {
                Statement::Let(_) => {}
                Statement::WriteTexel { memory, coordinates, .. } => {
                    let is_a_later_lane =
                        coordinates.iter().any(|&each| self.builder.lane(each, 0).at > 0);
                    if !stored.insert(*memory) && !is_a_later_lane {
                        last_writes.insert(last);
                        stored = FxHashSet::from_iter([*memory]);
                    }
                    last = at;
                }
                _ => stored = FxHashSet::default(),
            }
        }
        last_writes
    }

    fn value(&mut self, value: Value, run: &mut Run) {
        let mut op = self.builder.kernel[value].op.clone();
        op.operands_mut().for_each(|operand| *operand = self.fresh(*operand, run));
        if op.memory().is_some_and(|memory| self.updated.contains(&memory))
            || op.operands().any(|operand| run.rounds.contains_key(&operand))
        {
            run.rounds.insert(value, run.round);
        }
        self.builder.kernel[value].op = op;
    }

    fn end_round(&mut self, run: &mut Run) {
        run.writes.drain(..).for_each(|write| self.builder.push(write));
        run.round += 1;
        run.fresh = Copier::default();
    }

    /// `value` as this round would compute it.
    fn fresh(&mut self, value: Value, run: &mut Run) -> Value {
        let mut pending = vec![value];
        while let Some(&next) = pending.last() {
            let is_stale = |value: &Value| {
                run.rounds.get(value).is_some_and(|&round| round < run.round)
                    && run.fresh.replacement(*value).is_none()
            };
            let op = &self.builder.kernel[next].op;
            if !is_stale(&next) {
                pending.pop();
            } else if let Some(operand) = op.operands().find(is_stale) {
                pending.push(operand);
            } else {
                self.repeated_reads += usize::from(matches!(op, Op::Texel(..)));
                let again = run.fresh.value(&mut self.builder, next);
                run.rounds.insert(again, run.round);
            }
        }
        run.fresh.resolve(value)
    }
}
