//! The stages on the heap, of which each group has one slice.
//!
//! Halide may round a slice's size down. It also interleaves a thread's array with those of all the
//! group's threads, but sizes it for those of its own stage. A group then writes the next one's slice.

use super::super::Script;
use super::super::machine::Access;
use crate::interval::Interval;
use crate::ir::{Kernel, MemoryId, Parameter};
use rustc_hash::FxHashMap;

/// A heap whose slices are too short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShortHeap {
    /// How many times as long a slice has to be.
    pub factor: u32,
    /// Among the kernel's parameters.
    pub position: usize,
}

/// The bytes that a group writes in each buffer, unless it has read that first, as an update does.
#[derive(Default)]
pub(super) struct HeapWrites(FxHashMap<MemoryId, Option<Interval>>);

impl HeapWrites {
    pub fn read(&mut self, access: &Access) {
        self.0.entry(access.memory).or_insert(None);
    }

    pub fn was_read_first(&self, memory: MemoryId) -> bool {
        self.0.get(&memory) == Some(&None)
    }

    pub fn write(&mut self, access: &Access) {
        let Some(index) = access.index else { return };
        let first = index.saturating_mul(access.size as i64);
        let bytes = Interval::new(first, first.saturating_add(access.size as i64 - 1));
        let known = self.0.entry(access.memory).or_insert(Some(bytes));
        *known = known.map(|known| known.union(bytes));
    }

    /// Each buffer that `group` uses as a heap, with the factor that this group needs.
    pub fn heaps(&self, kernel: &Kernel, script: &Script, group: [u32; 3]) -> Vec<ShortHeap> {
        let sides = script.groups.into_iter().zip(group).rev();
        let (groups, number) = sides.fold((1i128, 0), |(groups, number), (count, at)| {
            (groups * i128::from(count), number * i128::from(count) + i128::from(at))
        });
        let heap = |(position, parameter): (usize, &Parameter)| {
            let Parameter::Memory(memory) = parameter else { return None };
            let (written, size) =
                ((*self.0.get(memory)?)?, i128::from(*script.arguments.get(position)?));
            let slice = Some(size / groups).filter(|&slice| slice > 0 && slice * groups == size)?;
            let [first, last] =
                [written.low, written.high].map(|byte| i128::from(byte) - number * slice);
            let factor = u32::try_from(last / slice + 1).ok()?;
            (0..slice).contains(&first).then_some(ShortHeap { factor, position })
        };
        kernel.parameters.iter().enumerate().filter_map(heap).collect()
    }
}
