//! Handles for C. One that is foreign, freed or of another kind finds nothing.
//!
//! A handle is a 16-bit tag, a 26-bit generation and a 22-bit index. A look-up takes only the lock of
//! its own slot, so threads with their own handles share nothing.

use crate::error::{Result, fail};
use spin::Mutex;
use std::sync::OnceLock;

const INDEX_BITS: u32 = 22;
const CHUNK: usize = 1 << 11;
const CAPACITY: usize = 1 << INDEX_BITS;
const GENERATION: u64 = ((1 << 26) - 1) << INDEX_BITS;

/// The slot's current or next handle, and its value.
type Slot<T> = Mutex<(u64, Option<T>)>;

/// No address starts with one of these tags, so no pointer is ever taken for a handle.
pub struct Table<T, const TAG: u16> {
    chunks: [OnceLock<Box<[Slot<T>; CHUNK]>>; CAPACITY / CHUNK],
    /// The freed indices, and how many have ever been used.
    free: Mutex<(Vec<u32>, usize)>,
}

impl<T, const TAG: u16> Table<T, TAG> {
    pub const fn new() -> Self {
        Table {
            chunks: [const { OnceLock::new() }; CAPACITY / CHUNK],
            free: Mutex::new((Vec::new(), 0)),
        }
    }

    /// Whether the handle looks like one of this table's, live or not.
    pub fn recognises(&self, handle: u64) -> bool {
        handle >> 48 == u64::from(TAG)
    }

    #[inline(always)]
    fn slot(&self, handle: u64) -> Option<&Slot<T>> {
        let index = handle as usize % CAPACITY;
        Some(&self.chunks[index / CHUNK].get()?[index % CHUNK])
    }

    pub fn insert(&self, value: T) -> Result<u64> {
        let index = {
            let (freed, used) = &mut *self.free.lock();
            freed.pop().map_or_else(|| std::mem::replace(used, *used + 1), |index| index as usize)
        };
        if index >= CAPACITY {
            fail!("more than {CAPACITY} handles are live");
        }
        let chunk = self.chunks[index / CHUNK].get_or_init(|| {
            let first = u64::from(TAG) << 48 | (index - index % CHUNK) as u64;
            let slots: Box<[_]> =
                (first..).take(CHUNK).map(|handle| Mutex::new((handle, None))).collect();
            slots.try_into().ok().expect("a whole chunk")
        });
        let mut slot = chunk[index % CHUNK].lock();
        slot.1 = Some(value);
        Ok(slot.0)
    }

    /// `visit` runs under a spin lock, so it takes a few instructions and drops nothing.
    #[inline(always)]
    pub fn with<R>(&self, handle: u64, visit: impl FnOnce(&mut T) -> R) -> Option<R> {
        match &mut *self.slot(handle)?.lock() {
            (current, Some(value)) if *current == handle => Some(visit(value)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn get(&self, handle: u64) -> Option<T>
    where
        T: Clone,
    {
        self.with(handle, |value| value.clone())
    }

    pub fn remove(&self, handle: u64) -> Option<T> {
        let value = {
            let (current, value) = &mut *self.slot(handle)?.lock();
            let value = value.take_if(|_| *current == handle)?;
            *current = handle & !GENERATION | (handle + (1 << INDEX_BITS)) & GENERATION;
            value
        };
        self.free.lock().0.push((handle as usize % CAPACITY) as u32);
        Some(value)
    }

    pub fn values(&self) -> Vec<T>
    where
        T: Clone,
    {
        let slots = self.chunks.iter().filter_map(OnceLock::get).flat_map(|chunk| chunk.iter());
        slots.filter_map(|slot| slot.lock().1.clone()).collect()
    }
}
