//! Small allocations as slots in larger ones, since NVIDIA's driver takes 2 MiB for SVM of any size.

use crate::cl::POISONED;
use crate::result::Result;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

pub const CHUNK_BYTES: usize = 2 << 20;
/// This keeps every slot aligned for the widest vector type.
const SMALLEST_SLOT: usize = 256;

/// It lasts as long as any of its slots is taken.
struct Chunk<Memory> {
    memory: Memory,
    free_offsets: Mutex<Vec<usize>>,
}

pub struct Slot<Memory> {
    chunk: Arc<Chunk<Memory>>,
    pub offset: usize,
}

impl<Memory> Slot<Memory> {
    fn take(chunk: Arc<Chunk<Memory>>) -> Option<Slot<Memory>> {
        let offset = chunk.free_offsets.lock().expect(POISONED).pop()?;
        Some(Slot { chunk, offset })
    }

    pub fn chunk(&self) -> &Memory {
        &self.chunk.memory
    }
}

impl<Memory> Drop for Slot<Memory> {
    fn drop(&mut self) {
        self.chunk.free_offsets.lock().expect(POISONED).push(self.offset);
    }
}

/// The chunks of one device, by the size of their slots.
pub struct Chunks<Memory>(Mutex<BTreeMap<usize, Vec<Weak<Chunk<Memory>>>>>);

impl<Memory> Chunks<Memory> {
    pub const fn new() -> Chunks<Memory> {
        Chunks(Mutex::new(BTreeMap::new()))
    }

    /// `size` is at most [`CHUNK_BYTES`], which is how much `allocate` gets if no chunk has room.
    pub fn slot(
        &self,
        size: usize,
        allocate: impl FnOnce() -> Result<Memory>,
    ) -> Result<Slot<Memory>> {
        let size = size.next_power_of_two().max(SMALLEST_SLOT);
        let mut by_size = self.0.lock().expect(POISONED);
        let chunks = by_size.entry(size).or_default();
        if let Some(slot) = chunks.iter().rev().filter_map(Weak::upgrade).find_map(Slot::take) {
            return Ok(slot);
        }
        let free_offsets = Mutex::new((size..CHUNK_BYTES).step_by(size).collect());
        let chunk = Arc::new(Chunk { memory: allocate()?, free_offsets });
        chunks.retain(|earlier| earlier.strong_count() > 0);
        chunks.push(Arc::downgrade(&chunk));
        Ok(Slot { chunk, offset: 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;
    use std::ops::RangeFrom;

    #[test]
    fn slots_share_chunks_without_overlap_and_give_them_back() {
        let (chunks, alive) = (Chunks::new(), Arc::new(()));
        let mut numbers: RangeFrom<usize> = 0..;
        let mut take = || chunks.slot(1000, || Ok((numbers.next(), alive.clone()))).unwrap();
        let mut slots: Vec<_> = (0..3 * CHUNK_BYTES / 1024).map(|_| take()).collect();
        slots.swap_remove(7);
        slots.push(take());

        let places: BTreeSet<_> = slots.iter().map(|slot| (slot.chunk().0, slot.offset)).collect();
        assert_eq!(places.len(), slots.len());
        assert!(places.iter().all(|&(_, offset)| offset % 1024 == 0 && offset < CHUNK_BYTES));
        assert_eq!(Arc::strong_count(&alive) - 1, 3);
        slots.truncate(1);
        assert_eq!(Arc::strong_count(&alive) - 1, 1);
    }
}
