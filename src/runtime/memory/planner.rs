//! Learns the order in which a stream allocates and frees its intermediates, and packs them.
//!
//! An *episode* is one call's allocations, or fewer if all of them have been freed before its end.
//! Each allocation is known by the history of its episode so far, so a call that comes again gets the
//! same offsets. Two calls that start alike share the offsets of that start.

use crate::plan::packing::{self, Item};
use std::collections::BTreeMap;

/// A longer episode is cut, since packing takes time that grows with the square of its length.
const MAX_ALLOCATIONS: usize = 256;
/// Sizes that never recur must not fill memory.
const MAX_PLACES: usize = 4096;
/// Of every offset. It is enough for any vector, and keeps buffers out of each other's cache lines.
const ALIGNMENT: u64 = 256;
const NOT_FREED: usize = usize::MAX;

/// A hash of an episode's allocations and frees so far.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct EpisodeHash(u64);

impl EpisodeHash {
    fn then(self, event: u64) -> EpisodeHash {
        EpisodeHash((self.0.rotate_left(26) ^ event).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

#[derive(Clone, Copy)]
pub struct ArenaRange {
    pub offset: u64,
    pub bytes: u64,
    /// The bytes that the episode, or the largest that starts as it does, needs in all.
    pub extent: u64,
}

/// Names an allocation to the planner when it is freed.
#[derive(Clone, Copy)]
pub struct Receipt {
    episode: u64,
    index: usize,
}

#[derive(Default)]
struct Episode {
    history: EpisodeHash,
    allocations: Vec<(EpisodeHash, Item)>,
    alive: usize,
    clock: usize,
    /// The next allocation belongs to another call.
    is_call_over: bool,
    /// Whole blocks have cost too much memory in it.
    needs_packing: bool,
}

#[derive(Default)]
pub struct Planner {
    places: BTreeMap<EpisodeHash, ArenaRange>,
    episode: Episode,
    episodes_ended: u64,
    /// The last episode left buffers alive.
    had_survivors: bool,
    /// Some episode has needed packing.
    is_needed: bool,
}

impl Planner {
    /// Whether it has seen an episode through, and none has needed packing.
    pub fn is_useless(&self) -> bool {
        let episode = &self.episode;
        let is_between_episodes = episode.is_call_over || episode.allocations.is_empty();
        is_between_episodes && !self.is_needed
    }

    pub fn allocate(&mut self, bytes: u64) -> (Receipt, Option<ArenaRange>) {
        if self.episode.is_call_over || self.episode.allocations.len() == MAX_ALLOCATIONS {
            self.end_episode();
        }
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        let episode = &mut self.episode;
        episode.history = episode.history.then(bytes << 1);
        let place = self.places.get(&episode.history).copied().filter(|place| place.bytes == bytes);
        let item =
            Item { bytes, life: episode.clock..NOT_FREED, fixed: place.map(|place| place.offset) };
        let receipt = Receipt { episode: self.episodes_ended, index: episode.allocations.len() };
        episode.allocations.push((episode.history, item));
        episode.alive += 1;
        episode.clock += 1;
        (receipt, place)
    }

    pub fn free(&mut self, receipt: Receipt) {
        let episode = &mut self.episode;
        let found = episode.allocations.get_mut(receipt.index);
        let is_alive = |(_, item): &&mut (EpisodeHash, Item)| item.life.end == NOT_FREED;
        let Some((_, item)) =
            found.filter(is_alive).filter(|_| receipt.episode == self.episodes_ended)
        else {
            return;
        };
        item.life.end = episode.clock;
        episode.history = episode.history.then((receipt.index as u64) << 1 | 1);
        episode.alive -= 1;
        if episode.alive == 0 {
            self.end_episode();
        }
    }

    pub fn end_call(&mut self) {
        self.episode.is_call_over = !self.episode.allocations.is_empty();
    }

    pub fn ask_for_packing(&mut self) {
        self.episode.needs_packing = true;
        self.is_needed = true;
    }

    fn end_episode(&mut self) {
        let has_survivors = self.episode.alive > 0;
        // Under the preload a first call also allocates the application's buffers, and is not typical.
        if self.episode.needs_packing && (!has_survivors || self.had_survivors) {
            self.pack();
        }
        self.had_survivors = has_survivors;
        self.episodes_ended += 1;
        let mut allocations = std::mem::take(&mut self.episode.allocations);
        allocations.clear();
        self.episode = Episode { allocations, ..Episode::default() };
    }

    #[cold]
    fn pack(&mut self) {
        let freed = self.episode.allocations.iter().filter(|(_, item)| item.life.end != NOT_FREED);
        let (histories, items): (Vec<_>, Vec<_>) = freed.cloned().unzip();
        let offsets = packing::pack(&items);
        let extent = packing::extent(&items, &offsets);
        if self.places.len() + items.len() > MAX_PLACES {
            self.places.clear();
        }
        for ((history, Item { bytes, .. }), offset) in histories.into_iter().zip(items).zip(offsets)
        {
            let place = self.places.entry(history).or_insert(ArenaRange { offset, bytes, extent });
            place.extent = place.extent.max(extent);
        }
    }
}
