//! Finds reads of elements that hold something else than Halide meant, and follows their values.
//!
//! Halide also reads elements that it never uses, such as those between the lanes of a strided vector. So
//! a read counts only if its value reaches a buffer. A first run finds the reads that look wrong, and
//! only if there are any does a second one follow them.

mod fused;
mod heap;
mod private;
mod tables;

pub use heap::ShortHeap;

use super::machine::{self, Access, Doubt, Observer};
use super::survey::Survey;
use super::{Script, Stages};
use crate::ir::{Kernel, MemoryId, Space, Statement};
use fused::FusedMemories;
use heap::HeapWrites;
use private::PrivateArrays;
use rustc_hash::FxHashMap;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::mem;

/// For each place in a fused memory, Halide's size loses less than one element of the widest type.
const MOST_MISSING_BYTES: u32 = 8;

/// The text says what goes wrong, and what to change.
#[derive(Clone, Debug, PartialEq)]
pub enum Hazard {
    /// A wrong value reaches a buffer.
    Proved(String),
    /// That depends on the data.
    Possible(String),
}

pub(super) struct Findings {
    /// The private arrays that would be right in shared memory.
    pub arrays_of_the_group: Vec<MemoryId>,
    /// How much the shared memory is too short.
    pub missing_bytes: u32,
    /// How much it may be too short in another group than the one that was rehearsed.
    pub spare_bytes: u32,
    pub short_heap: Option<ShortHeap>,
    pub hazard: Option<Hazard>,
}

fn is_shared_or_heap(kernel: &Kernel, memory: MemoryId) -> bool {
    kernel[memory].space == Space::Shared || kernel[memory].is_fused_heap()
}

/// Only a group of several stages can have a slice that is too short.
fn may_be_short(kernel: &Kernel, survey: &Survey, memory: MemoryId) -> bool {
    survey.has_barrier && kernel[memory].may_be_heap() && survey.usages[memory.index()].is_read
}

/// Halide's layout is right for a private array that knows nothing of the group, and where stages of one
/// size of element follow each other once.
fn is_suspect(kernel: &Kernel, survey: &Survey, memory: MemoryId) -> bool {
    let usage = &survey.usages[memory.index()];
    match kernel[memory].is_private() {
        true => usage.outlives_a_barrier || usage.is_indexed_by_item,
        false => {
            // Halide 14 does not mark a fused heap in its name.
            (is_shared_or_heap(kernel, memory) || may_be_short(kernel, survey, memory))
                && (usage.sizes.count_ones() > 1 || usage.is_written_in_a_loop_with_barriers)
        }
    }
}

/// If not, no launch of the kernel needs a rehearsal.
pub(crate) fn may_have_hazards(kernel: &Kernel) -> bool {
    let survey = LazyCell::new(|| Survey::of(kernel));
    let has_arrays = kernel.memories().any(|memory| kernel[memory].is_private());
    (has_arrays || kernel.body.iter().any(Statement::has_barrier))
        && kernel
            .memories()
            .any(|id| is_suspect(kernel, &survey, id) || may_be_short(kernel, &survey, id))
}

fn watch_group<'a>(
    kernel: &'a Kernel,
    survey: &'a Survey,
    stages: &'a Stages,
    script: &Script,
    group: [u32; 3],
) -> HazardWatch<'a> {
    let mut watch = HazardWatch {
        kernel,
        survey,
        is_suspect: kernel.memories().map(|memory| is_suspect(kernel, survey, memory)).collect(),
        fused: FusedMemories::new(kernel, stages),
        private: PrivateArrays::default(),
        may_be_short: kernel
            .memories()
            .map(|memory| may_be_short(kernel, survey, memory))
            .collect(),
        heap_writes: HeapWrites::default(),
        stored_doubts: None,
        overwritten: FxHashMap::default(),
        escaped: BTreeSet::new(),
    };
    machine::run(kernel, survey, script, group, &mut watch);
    if watch.fused.has_strange_reads() || watch.private.has_strange_reads {
        watch.fused.start_again();
        watch.private.start_again();
        watch.stored_doubts = Some(FxHashMap::default());
        machine::run(kernel, survey, script, group, &mut watch);
    }
    watch
}

/// A stage's place has the size that the neediest group needs, which is often one at an edge. So a size
/// that was rounded down may be too small for that group alone.
fn overlap_at_an_edge(
    kernel: &Kernel,
    survey: &Survey,
    stages: &Stages,
    script: &Script,
) -> Option<Doubt> {
    let is_mixed = |memory: MemoryId| {
        !kernel[memory].is_private()
            && is_suspect(kernel, survey, memory)
            && survey.usages[memory.index()].sizes.count_ones() > 1
    };
    kernel.memories().find(|&memory| is_mixed(memory))?;
    let [x, y, z] = script.groups.map(|count| count.saturating_sub(1));
    let corners = BTreeSet::from([[0, 0, 0], [x, 0, 0], [0, y, 0], [x, y, z]]);
    let mut others = corners.into_iter().filter(|&group| group != machine::middle_group(script));
    others.find_map(|group| {
        let escaped = watch_group(kernel, survey, stages, script, group).escaped;
        escaped.into_iter().rfind(|doubt| is_mixed(doubt.memory))
    })
}

pub(super) fn find(kernel: &Kernel, stages: &Stages, script: &Script) -> Findings {
    let (survey, group) = (&Survey::of(kernel), machine::middle_group(script));
    let mut watch = watch_group(kernel, survey, stages, script, group);
    let excess = watch.fused.end_of_shared - i64::from(script.shared_bytes);
    let most_missing = most_missing_bytes(kernel, survey);
    let is_short = (1..=most_missing.into()).contains(&excess);
    let arrays: BTreeSet<_> = watch.escaped.iter().map(|doubt| doubt.memory).collect();
    let is_of_the_group = |&memory: &MemoryId| {
        kernel[memory].is_private() && survey.usages[memory.index()].outlives_a_barrier
    };
    let doubt = watch.escaped.last().copied();
    let doubt = doubt.or_else(|| overlap_at_an_edge(kernel, survey, stages, script));
    let hazard = doubt.map(|doubt| describe(kernel, doubt));
    Findings {
        arrays_of_the_group: arrays.into_iter().filter(is_of_the_group).collect(),
        missing_bytes: if is_short { most_missing } else { 0 },
        spare_bytes: if is_short { 0 } else { most_missing },
        short_heap: short_heap(&mut watch, script, group),
        hazard,
    }
}

/// Only stages of several sizes of element need padding between them, or share a place unevenly.
fn most_missing_bytes(kernel: &Kernel, survey: &Survey) -> u32 {
    let is_mixed = |&memory: &MemoryId| {
        kernel[memory].space == Space::Shared
            && survey.usages[memory.index()].sizes.count_ones() > 1
    };
    let places = kernel.memories().filter(is_mixed).map(|memory| kernel[memory].fused_places());
    places.sum::<usize>() as u32 * MOST_MISSING_BYTES
}

/// For a watch that has seen `group`. The repair would lose what a real output holds, and the first
/// group's writes start that too, so the last group has to keep to its own slice as well.
fn short_heap(watch: &mut HazardWatch, script: &Script, group: [u32; 3]) -> Option<ShortHeap> {
    let HazardWatch { kernel, survey, .. } = *watch;
    let heaps = mem::take(&mut watch.heap_writes).heaps(kernel, script, group);
    let short = heaps.into_iter().find(|heap| heap.factor > 1)?;
    let last = script.groups.map(|count| count - 1);
    machine::run(kernel, survey, script, last, watch);
    let heaps = watch.heap_writes.heaps(kernel, script, last);
    let again = heaps.into_iter().find(|heap| heap.position == short.position)?;
    // Another group may need more than these two.
    Some(ShortHeap { factor: short.factor.max(again.factor).saturating_mul(2), ..short })
}

fn describe(kernel: &Kernel, Doubt { is_certain, memory, .. }: Doubt) -> Hazard {
    let name = kernel[memory].user_name();
    let text = match kernel[memory].is_private() {
        true => format!(
            "each thread has its own copy of {name}, and reads elements that only other threads \
             write. Use store_in(MemoryType::GPUShared) for that Func"
        ),
        false => format!(
            "Halide has let two live stages overlap in {name}, where it reuses the place of a stage \
             that it takes for dead. Compute one of those Funcs at root, or store it in another of \
             MemoryType::GPUShared and MemoryType::Heap"
        ),
    };
    if is_certain { Hazard::Proved(text) } else { Hazard::Possible(text) }
}

struct HazardWatch<'a> {
    kernel: &'a Kernel,
    survey: &'a Survey,
    /// By memory.
    is_suspect: Vec<bool>,
    may_be_short: Vec<bool>,
    heap_writes: HeapWrites,
    fused: FusedMemories<'a>,
    private: PrivateArrays,
    /// In the second run: what the kernel's own memories hold that is in doubt.
    stored_doubts: Option<FxHashMap<MemoryByte, Doubt>>,
    /// In the second run: the memories that hold something computed from an overwritten element.
    overwritten: FxHashMap<MemoryId, Taint>,
    /// What has reached a buffer.
    escaped: BTreeSet<Doubt>,
}

/// A doubt that an index which depends on data may lead to.
#[derive(Clone, Copy)]
struct Taint {
    doubt: Doubt,
    /// It was stored at such an index, so any read may find it.
    is_anywhere: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct MemoryByte {
    memory: MemoryId,
    /// The item, for a private memory.
    owner: Option<usize>,
    byte: i64,
}

impl HazardWatch<'_> {
    /// A heap of one stage is named like a tuple's element, but is written before it is read.
    fn is_internal(&self, memory: MemoryId) -> bool {
        self.kernel[memory].is_private()
            || is_shared_or_heap(self.kernel, memory)
            || self.may_be_short[memory.index()] && !self.heap_writes.was_read_first(memory)
    }

    fn element(&self, access: &Access) -> Option<MemoryByte> {
        let owner = self.kernel[access.memory].is_private().then_some(access.item);
        let byte = access.index?.checked_mul(access.size as i64)?;
        Some(MemoryByte { memory: access.memory, owner, byte })
    }
}

impl Observer for HazardWatch<'_> {
    fn follows(&self, memory: MemoryId) -> bool {
        self.is_suspect[memory.index()]
            || self.may_be_short[memory.index()]
            || self.stored_doubts.is_some() && self.is_internal(memory)
    }

    fn read(&mut self, access: &Access) -> Option<Doubt> {
        let memory = access.memory;
        if self.may_be_short[memory.index()] {
            self.heap_writes.read(access);
        }
        let fresh = match self.kernel[memory].is_private() {
            _ if !self.is_suspect[memory.index()] => None,
            true => {
                self.private.read(access, self.survey.usages[memory.index()].outlives_a_barrier)
            }
            false => self.fused.read(access, self.survey.barriers_before(access.statement)),
        };
        let stored = self.stored_doubts.as_ref()?;
        let taint = self.overwritten.get(&memory);
        let taint = taint.filter(|taint| taint.is_anywhere || access.index.is_none());
        let known = self.element(access).and_then(|element| stored.get(&element).copied());
        fresh.max(known).max(taint.map(|taint| taint.doubt.unless(true)))
    }

    fn write(&mut self, access: &Access, doubt: Option<Doubt>) {
        if self.may_be_short[access.memory.index()] {
            self.heap_writes.write(access);
        }
        if !self.is_internal(access.memory) {
            return self.escaped.extend(doubt);
        }
        let memory = &self.kernel[access.memory];
        match memory.is_private() {
            _ if !self.is_suspect[access.memory.index()] => {}
            true => self.private.write(access),
            false => self.fused.write(
                access,
                memory.space,
                self.survey.barriers_before(access.statement),
            ),
        }
        if let Some(doubt) = doubt.filter(|doubt| doubt.was_overwritten) {
            let untouched = Taint { doubt, is_anywhere: false };
            self.overwritten.entry(access.memory).or_insert(untouched).is_anywhere |=
                access.index.is_none();
        }
        if let (Some(element), Some(stored)) = (self.element(access), &mut self.stored_doubts) {
            match doubt {
                Some(doubt) => stored.insert(element, doubt),
                None => stored.remove(&element),
            };
        }
    }

    fn barrier(&mut self) {
        self.private.barrier();
    }
}
