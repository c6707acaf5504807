//! The pool's free lists, one for each shape and lifespan, with the order in which blocks were
//! freed.

use super::block::{Block, Lifespan, Shape};
use crate::runtime::diagnostics::stats::STATS;
use std::collections::BTreeMap;

/// A search looks at this many blocks at each end of a list, and only this many at its tail are
/// kept sorted.
const SEARCH_DEPTH: usize = 64;

/// A block's position in the order in which blocks were freed.
pub type Arrival = u64;

/// A shape and a lifespan, as one number that is quick to compare.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FreeListKey(u128);

impl FreeListKey {
    pub fn new(shape: Shape, lifespan: Lifespan) -> FreeListKey {
        let (kind, size) = match shape {
            Shape::Device(bytes) => (0, u128::from(bytes)),
            Shape::Pinned(bytes) => (1, u128::from(bytes)),
            Shape::Image(image) => {
                let pixel = u128::from(image.format as u8) << 8 | u128::from(image.pixel_bytes);
                let append = |size: u128, &extent: &u32| size << 32 | u128::from(extent);
                (1 + image.rank, image.extent.iter().fold(pixel, append))
            }
        };
        FreeListKey(size << 16 | u128::from(kind) << 8 | lifespan as u128)
    }
}

impl Block {
    pub(super) fn key(&self) -> FreeListKey {
        FreeListKey::new(self.shape, self.lifespan)
    }
}

struct FreeBlock {
    arrival: Arrival,
    block: Box<Block>,
}

#[derive(Default)]
pub struct FreeLists {
    /// Each list is sorted by serial, and blocks are taken from its tail. The order of the frees
    /// then does not affect which block is reused, so a pipeline gets the same addresses in every
    /// call and can be replayed.
    by_shape: BTreeMap<FreeListKey, Vec<FreeBlock>>,
    bytes: u64,
    arrivals: Arrival,
}

impl FreeLists {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The arrival number of the next block to be freed.
    pub fn next_arrival(&self) -> Arrival {
        self.arrivals
    }

    #[inline(always)]
    pub fn put(&mut self, block: Box<Block>) {
        let bytes = block.shape.bytes();
        self.bytes += bytes;
        STATS.pooled_bytes.add(bytes);
        let list = self.by_shape.entry(block.key()).or_default();
        let mut at = list.len();
        let deepest = at.saturating_sub(SEARCH_DEPTH);
        list.push(FreeBlock { arrival: self.arrivals, block });
        while at > deepest && list[at - 1].block.serial > list[at].block.serial {
            list.swap(at - 1, at);
            at -= 1;
        }
        self.arrivals += 1;
    }

    fn candidates(list: &[FreeBlock]) -> impl Iterator<Item = usize> + use<> {
        let deepest = list.len().saturating_sub(SEARCH_DEPTH);
        (deepest..list.len()).rev().chain(0..deepest.min(SEARCH_DEPTH))
    }

    /// The block that [`FreeLists::take`] would look at first, if it `suits`.
    pub fn take_first(
        &mut self,
        key: FreeListKey,
        suits: impl Fn(&Block) -> bool,
    ) -> Option<Box<Block>> {
        let taken = self.by_shape.get_mut(&key)?.pop_if(|last| suits(&last.block))?;
        Some(self.unlist(taken))
    }

    /// The first block that `suits`.
    #[inline(never)]
    pub fn take(&mut self, key: FreeListKey, suits: impl Fn(&Block) -> bool) -> Option<Box<Block>> {
        let list = self.by_shape.get_mut(&key)?;
        let at = Self::candidates(list).find(|&at| suits(&list[at].block))?;
        let taken = list.remove(at);
        Some(self.unlist(taken))
    }

    /// Takes the oldest block that `suits`, provided that at least `among` blocks do.
    pub fn take_oldest(
        &mut self,
        key: FreeListKey,
        among: usize,
        suits: impl Fn(&Block) -> bool,
    ) -> Option<Box<Block>> {
        let list = self.by_shape.get_mut(&key)?;
        let suited: Vec<_> = Self::candidates(list).filter(|&at| suits(&list[at].block)).collect();
        let oldest = suited.iter().min_by_key(|&&at| list[at].arrival)?;
        let taken = (suited.len() >= among).then(|| list.remove(*oldest))?;
        Some(self.unlist(taken))
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.by_shape.values().flatten().map(|entry| &*entry.block)
    }

    /// Takes the oldest block of any shape that `suits`.
    pub fn take_oldest_of_all(&mut self, suits: impl Fn(&Block) -> bool) -> Option<Box<Block>> {
        let all = self.by_shape.values().flatten();
        let oldest = all.filter(|one| suits(&one.block)).min_by_key(|one| one.arrival)?;
        let (key, arrival) = (oldest.block.key(), oldest.arrival);
        let list = self.by_shape.get_mut(&key)?;
        let taken = list.remove(list.iter().position(|one| one.arrival == arrival)?);
        Some(self.unlist(taken))
    }

    fn unlist(&mut self, entry: FreeBlock) -> Box<Block> {
        let bytes = entry.block.shape.bytes();
        self.bytes -= bytes;
        STATS.pooled_bytes.subtract(bytes);
        entry.block
    }

    /// Returns the arrival number before which all blocks must be removed to leave at most `bytes`.
    pub fn arrival_to_leave(&self, bytes: u64) -> Arrival {
        let all = self.by_shape.values().flatten();
        let mut sizes: Vec<_> = all.map(|one| (one.arrival, one.block.shape.bytes())).collect();
        sizes.sort_unstable();
        let mut left = 0;
        let too_much = sizes.iter().rev().find(|(_, size)| {
            left += size;
            left > bytes
        });
        too_much.map_or(0, |(arrival, _)| arrival + 1)
    }

    /// All blocks that came before `arrival` and that `may_go`.
    #[expect(clippy::vec_box, reason = "a block keeps its box wherever it goes")]
    pub fn take_before(
        &mut self,
        arrival: Arrival,
        may_go: impl Fn(&Block) -> bool,
    ) -> Vec<Box<Block>> {
        let mut taken = Vec::new();
        self.by_shape.retain(|_, list| {
            let goes = |entry: &mut FreeBlock| entry.arrival < arrival && may_go(&entry.block);
            taken.extend(list.extract_if(.., goes));
            !list.is_empty()
        });
        taken.into_iter().map(|entry| self.unlist(entry)).collect()
    }
}
