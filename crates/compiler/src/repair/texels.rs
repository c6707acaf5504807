//! Halide reuses a temporary until the next store, but does not count a write to a texture as one.
//! So an unrolled update reads a texel once, and computes with that value after each write too.
//!
//! A *round* is one update of one point: first its values, and then its writes, one for each lane and
//! each element of a tuple. All of a round's values must come from the texels as they are at its start.

use crate::ir::{Block, Builder, Copier, Kernel, Lane, MemoryId, Op, Space, Statement, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::mem;

/// Computes again whatever a later round uses of a texture that an earlier one has written.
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

/// What is known within a run of statements with no block between them, as Halide's reuse is.
#[derive(Default)]
struct Run {
    /// The values that depend on an updated texture, each with the round that computed it.
    rounds: FxHashMap<Value, usize>,
    round: usize,
    /// What stands in this round for the values of earlier ones.
    fresh: Copier,
    /// This round's writes, which wait until its values are computed.
    writes: Vec<Statement>,
    written: FxHashSet<(MemoryId, Lane)>,
}

impl Texels {
    fn block(&mut self, block: Block) {
        let mut run = Run::default();
        for mut statement in block {
            match &mut statement {
                Statement::Let(value) => {
                    self.value(*value, &mut run);
                    self.builder.push(statement);
                }
                Statement::WriteTexel { memory, value, .. } => {
                    // Halide has reused the whole of the last round's value.
                    let write = (*memory, self.builder.lane(*value, 0));
                    if run.written.contains(&write) {
                        self.end_round(&mut run);
                    }
                    run.written.insert(write);
                    statement
                        .operands_mut()
                        .for_each(|operand| *operand = self.fresh(*operand, &mut run));
                    run.writes.push(statement);
                }
                _ => {
                    self.end_round(&mut run);
                    statement
                        .operands_mut()
                        .for_each(|operand| *operand = self.fresh(*operand, &mut run));
                    for inner in statement.blocks_mut() {
                        self.builder.open();
                        self.block(mem::take(inner));
                        *inner = self.builder.close();
                    }
                    self.builder.push(statement);
                    run = Run::default();
                }
            }
        }
        self.end_round(&mut run);
    }

    fn value(&mut self, value: Value, run: &mut Run) {
        let mut op = self.builder.kernel[value].op.clone();
        // A write's own operands pick lanes. They stay as they are, and are made afresh by the write.
        let only_picks = matches!(op, Op::Lanes(_));
        if !only_picks {
            self.end_round(run);
            op.operands_mut().for_each(|operand| *operand = self.fresh(*operand, run));
        }
        let reads_updated = op.memory().is_some_and(|memory| self.updated.contains(&memory));
        let oldest = op.operands().filter_map(|operand| run.rounds.get(&operand).copied()).min();
        run.rounds
            .extend(oldest.or(reads_updated.then_some(run.round)).map(|round| (value, round)));
        self.builder.kernel[value].op = op;
    }

    fn end_round(&mut self, run: &mut Run) {
        if !run.writes.is_empty() {
            run.writes.drain(..).for_each(|write| self.builder.push(write));
            run.round += 1;
            run.fresh = Copier::default();
            run.written.clear();
        }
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
