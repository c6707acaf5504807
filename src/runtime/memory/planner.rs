//! Learns the order in which a stream allocates and frees its intermediates, and packs them.
//!
//! An *episode* is a run of allocations that ends with the pipeline call, or earlier if all of them
//! have been freed. An allocation is identified by a hash of the allocations and frees before it in
//! its episode. A repeated call therefore gets the same offsets, and two calls that start alike
//! share the offsets of their common start.

use crate::plan::packing::{self, Item};
use std::collections::BTreeMap;

/// A longer episode is cut, since packing takes time that grows with the square of its length.
const MAX_ALLOCATIONS: usize = 256;
/// The limit on remembered ranges, which keeps sizes that never recur from filling memory.
const MAX_PLACES: usize = 4096;
/// The alignment of every offset. It suits any vector, and keeps buffers out of each other's cache
/// lines.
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
    /// The arena size that the episode needs. Where several episodes start alike, it is the largest
    /// of theirs.
    pub extent: u64,
}

/// Identifies an allocation, so that the planner can record its free.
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
    /// Giving each allocation a separate block exceeded the budget in this episode.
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
    /// Whether the planner can be dropped: it is between episodes, and none has needed packing.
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
        // Under the preload, the first call also allocates the application's buffers, which outlive
        // it. So an episode with survivors is packed only if the one before had some too.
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
