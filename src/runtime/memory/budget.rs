//! Keeps the memory that is held for intermediates close to the most that has been in use at once.

use super::block::{Block, Lifespan, Shape};
use super::free_lists::{FreeListKey, FreeLists};
use std::collections::BTreeMap;

/// After blocks of one size have been returned to the driver this often, they are kept. The program
/// keeps needing them in an order that no plan fits, and allocating them each time would cost more
/// than the memory saves.
const MAX_RELEASES: u32 = 16;

pub struct Budget {
    /// The smallest allowance above the peak in use, in bytes.
    least_slack: u64,
    /// The total size of the intermediates' blocks, whether in use or free.
    held: u64,
    /// The most that `held` should be: the peak in use, plus an allowance.
    ceiling: u64,
    /// How often blocks of each size have been returned to the driver.
    releases: BTreeMap<FreeListKey, u32>,
}

/// Whether the budget applies to such a block, which it does for intermediates in device memory.
pub fn counts(shape: Shape, lifespan: Lifespan) -> bool {
    matches!(shape, Shape::Device(_)) && lifespan != Lifespan::Longer
}

impl Budget {
    pub fn new(least_slack: u64) -> Budget {
        Budget { least_slack, held: 0, ceiling: 0, releases: BTreeMap::new() }
    }

    pub fn note_allocated(&mut self, block: &Block) {
        if counts(block.shape, block.lifespan) {
            self.held += block.shape.bytes();
        }
    }

    pub fn note_destroyed(&mut self, block: &Block) {
        if counts(block.shape, block.lifespan) {
            self.held -= block.shape.bytes();
        }
    }

    /// Removes the oldest free blocks that satisfy `may_go`, until `bytes` more can be allocated
    /// within the ceiling. The caller destroys them.
    #[expect(clippy::vec_box, reason = "a block keeps its box wherever it goes")]
    pub fn make_room(
        &mut self,
        free_lists: &mut FreeLists,
        bytes: u64,
        may_go: impl Fn(&Block) -> bool,
    ) -> Vec<Box<Block>> {
        let is_counted = |block: &Block| counts(block.shape, block.lifespan);
        let pooled: u64 = free_lists
            .blocks()
            .filter(|block| is_counted(block))
            .map(|block| block.shape.bytes())
            .sum();
        let in_use = self.held - pooled + bytes;
        self.ceiling = self.ceiling.max(in_use + (in_use / 20).max(self.least_slack));
        let mut excess = (self.held + bytes).saturating_sub(self.ceiling);
        let mut surplus = Vec::new();
        while excess > 0 {
            let is_often_needed = |block: &Block| {
                self.releases.get(&block.key()).is_some_and(|&times| times >= MAX_RELEASES)
            };
            let suits =
                |block: &Block| is_counted(block) && may_go(block) && !is_often_needed(block);
            let Some(block) = free_lists.take_oldest_of_all(suits) else { break };
            excess = excess.saturating_sub(block.shape.bytes());
            surplus.push(block);
        }
        let mut keys: Vec<_> = surplus.iter().map(|block| block.key()).collect();
        keys.sort_unstable();
        keys.dedup();
        keys.into_iter().for_each(|key| *self.releases.entry(key).or_default() += 1);
        surplus
    }

    /// Resets the counts of releases, since old ones say nothing about what the program does now.
    pub fn forget_releases(&mut self) {
        self.releases.clear();
    }
}
