//! Private arrays that stand for a whole group's stage.
//!
//! A read is wrong if the item has not written that element but another item has, or if another has
//! written it later and a barrier has followed.

use super::super::machine::{Access, Doubt};
use crate::ir::MemoryId;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// How many barriers the group has passed.
type Time = u32;
/// With no index, it is whichever element a store that depends on data has written.
type ArrayElement = (MemoryId, Option<i64>);

/// The last two times at which any item wrote an element.
#[derive(Clone, Copy, Default)]
struct LastWrites([Option<Time>; 2]);

/// What one item has written of one array.
#[derive(Clone, Copy, Default)]
struct Share {
    elements: usize,
    last: Time,
}

#[derive(Default)]
pub(super) struct PrivateArrays {
    now: Time,
    by_item: FxHashMap<(ArrayElement, usize), Time>,
    by_any: FxHashMap<ArrayElement, LastWrites>,
    shares: FxHashMap<(MemoryId, usize), Share>,
    /// How many elements of each array any item has written.
    lengths: FxHashMap<MemoryId, usize>,
    /// All that the first run has written, also after the reads that are in question.
    ever_written: FxHashSet<ArrayElement>,
    pub has_strange_reads: bool,
}

impl PrivateArrays {
    pub fn start_again(&mut self) {
        let ever_written = self.by_any.keys().copied().collect();
        *self = PrivateArrays { ever_written, ..PrivateArrays::default() };
    }

    pub fn barrier(&mut self) {
        self.now += 1;
    }

    pub fn write(&mut self, access: &Access) {
        let element = (access.memory, access.index);
        let is_new = self.by_item.insert((element, access.item), self.now).is_none();
        let share = self.shares.entry((access.memory, access.item)).or_default();
        *share = Share { elements: share.elements + usize::from(is_new), last: self.now };
        let LastWrites(times) = self.by_any.entry(element).or_default();
        *self.lengths.entry(access.memory).or_default() += usize::from(times[0].is_none());
        if times[0] != Some(self.now) {
            *times = [Some(self.now), times[0]];
        }
    }

    pub fn read(&mut self, access: &Access, outlives_a_barrier: bool) -> Option<Doubt> {
        let Access { memory, item, .. } = *access;
        let (exact, scattered) = ((memory, access.index), (memory, None));
        let own = [exact, scattered].map(|element| self.by_item.get(&(element, item)).copied());
        let own = own[0].max(own[1]);
        let is_newer = |element| {
            let mut times = self.by_any.get(&element).into_iter().flat_map(|writes| writes.0);
            times.any(|time| time > own && time < Some(self.now))
        };
        let is_certain = if access.index.is_none() {
            // An item that fills an array for itself alone does so just before it reads.
            let share = self.shares.get(&(memory, item)).copied().unwrap_or_default();
            let lacks_some = share.elements < self.lengths.get(&memory).copied().unwrap_or(0);
            (outlives_a_barrier && lacks_some && share.last < self.now).then_some(false)
        } else if is_newer(exact) || own.is_none() && self.ever_written.contains(&exact) {
            Some(true)
        } else {
            is_newer(scattered).then_some(false)
        };
        self.has_strange_reads |= is_certain.is_some() || own.is_none() && access.index.is_some();
        is_certain.map(|is_certain| Doubt {
            is_certain,
            was_overwritten: false,
            memory,
            right_bytes: Reverse(0),
        })
    }
}
