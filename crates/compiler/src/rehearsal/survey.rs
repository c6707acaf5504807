//! What a rehearsal knows of a kernel before it starts.

use crate::ir::{Id, Kernel, MemoryId, Op, Statement, Value};
use rustc_hash::FxHashMap;

/// What a value follows from without a load: a bit for the loop at each depth, and one for the item.
type Sources = u64;
const ITEM: Sources = 1 << 63;

/// How the kernel uses one memory.
#[derive(Clone, Default)]
pub(super) struct MemoryUsage {
    /// Whether it is used on both sides of a barrier.
    pub outlives_a_barrier: bool,
    pub is_indexed_by_item: bool,
    pub is_read: bool,
    /// The sizes of the scalars that are stored, each as its own bit.
    pub sizes: usize,
    pub is_written_in_a_loop_with_barriers: bool,
    stretch: Option<usize>,
}

pub(super) struct Survey {
    pub has_barrier: bool,
    /// By memory.
    pub usages: Vec<MemoryUsage>,
    /// By value: whether it is used after a barrier that follows its definition.
    pub is_lasting: Vec<bool>,
    /// For each loop's counter, the memories in which the elements that are written depend on it.
    pub swept: FxHashMap<Value, Vec<MemoryId>>,
    /// For each statement that reads or writes, by its address, how many barriers come before it in the text.
    barriers_before: FxHashMap<usize, usize>,
}

impl Survey {
    pub fn of(kernel: &Kernel) -> Survey {
        let values = kernel.values().len();
        let survey = Survey {
            has_barrier: kernel.body.iter().any(Statement::has_barrier),
            usages: vec![MemoryUsage::default(); kernel.memories().len()],
            is_lasting: vec![false; values],
            swept: FxHashMap::default(),
            barriers_before: FxHashMap::default(),
        };
        let (sources, homes) = (vec![0; values], vec![None; values]);
        let mut surveyor =
            Surveyor { kernel, survey, sources, homes, loops: Vec::new(), stretch: 0, barriers: 0 };
        surveyor.block(&kernel.body, 0, false);
        surveyor.survey
    }

    pub fn barriers_before(&self, access: &Statement) -> usize {
        self.barriers_before[&std::ptr::from_ref(access).addr()]
    }
}

struct Surveyor<'a> {
    kernel: &'a Kernel,
    survey: Survey,
    sources: Vec<Sources>,
    /// The stretch that defines each value.
    homes: Vec<Option<usize>>,
    /// The counters of the loops that are open.
    loops: Vec<Value>,
    /// Counts up at each statement that is or holds a barrier, and at the end of each block in one.
    stretch: usize,
    barriers: usize,
}

fn loop_at(depth: usize) -> Sources {
    1 << depth.min(62)
}

impl Surveyor<'_> {
    /// `guards` is what decides whether the block runs.
    fn block(&mut self, block: &[Statement], guards: Sources, is_in_barrier_loop: bool) {
        for statement in block {
            let has_barrier = statement.has_barrier();
            self.stretch += usize::from(has_barrier);
            self.barriers += usize::from(matches!(statement, Statement::Barrier(_)));
            let sources = self.statement(statement, guards, is_in_barrier_loop);
            let (depth, mut is_inside) = (self.loops.len(), is_in_barrier_loop);
            if let Statement::For { counter, .. } = *statement {
                self.sources[counter.index()] = sources | loop_at(depth);
                self.survey.is_lasting[counter.index()] = has_barrier;
                self.loops.push(counter);
                is_inside |= has_barrier;
            }
            for inner in statement.blocks() {
                self.block(inner, guards | sources, is_inside);
                self.stretch += usize::from(has_barrier);
            }
            self.loops.truncate(depth);
        }
    }

    /// Gives the sources of its operands.
    #[inline(never)]
    fn statement(
        &mut self,
        statement: &Statement,
        guards: Sources,
        is_in_barrier_loop: bool,
    ) -> Sources {
        let (kernel, mut sources) = (self.kernel, 0);
        kernel.uses_of(statement, |value| {
            sources |= self.sources[value.index()];
            let is_later = self.homes[value.index()].is_some_and(|home| home != self.stretch);
            self.survey.is_lasting[value.index()] |= is_later;
        });
        if let Statement::Let(value) = *statement {
            self.homes[value.index()] = Some(self.stretch);
            self.sources[value.index()] = match kernel[value].op {
                Op::Id(Id::Local, _) => ITEM,
                Op::Load(_) | Op::Texel(..) => 0,
                _ => sources,
            };
        }
        if statement.written().or(kernel.read_by(statement)).is_some() {
            self.survey.barriers_before.insert(std::ptr::from_ref(statement).addr(), self.barriers);
        }
        let Some((place, ty)) = kernel.access(statement) else { return sources };
        let of_index = self.sources[place.index.index()];
        let usage = &mut self.survey.usages[place.memory.index()];
        usage.outlives_a_barrier |= *usage.stretch.get_or_insert(self.stretch) != self.stretch;
        usage.is_indexed_by_item |= of_index & ITEM != 0;
        usage.is_read |= statement.written().is_none();
        if statement.written().is_some() {
            usage.sizes |= ty.scalar.size();
            usage.is_written_in_a_loop_with_barriers |= is_in_barrier_loop;
            for (depth, &counter) in self.loops.iter().enumerate() {
                if (of_index | guards) & loop_at(depth) != 0 {
                    self.survey.swept.entry(counter).or_default().push(place.memory);
                }
            }
        }
        sources
    }
}
