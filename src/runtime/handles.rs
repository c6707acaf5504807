//! Handles for C. One that is foreign, freed or of another kind finds nothing.
//!
//! A handle is a 16-bit tag, a 26-bit generation and a 22-bit index. A look-up takes only the lock of
//! its own slot, so threads with their own handles share nothing.

use crate::SpinLock;
use crate::error::{Result, fail};
use std::sync::OnceLock;

const INDEX_BITS: u32 = 22;
const TAG_SHIFT: u32 = 48;
const CHUNK: usize = 1 << 11;
const CAPACITY: usize = 1 << INDEX_BITS;
const GENERATION: u64 = ((1 << 26) - 1) << INDEX_BITS;

/// What C holds for an entry of the table with this tag. Any bits are safe to look up.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle<const TAG: u16>(pub u64);

impl<const TAG: u16> Handle<TAG> {
    /// Whether the bits look like a handle of this kind, live or not.
    pub fn has_tag(self) -> bool {
        self.0 >> TAG_SHIFT == u64::from(TAG)
    }

    fn index(self) -> usize {
        self.0 as usize % CAPACITY
    }

    fn next_generation(self) -> Self {
        Handle(self.0 & !GENERATION | (self.0 + (1 << INDEX_BITS)) & GENERATION)
    }
}

impl<const TAG: u16> std::fmt::Display for Handle<TAG> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

struct Slot<T, const TAG: u16> {
    /// The value's handle or, while there is no value, the next one's.
    handle: Handle<TAG>,
    value: Option<T>,
}

type Chunk<T, const TAG: u16> = Box<[SpinLock<Slot<T, TAG>>]>;

struct Indices {
    freed: Vec<u32>,
    ever_used: usize,
}

/// No address starts with one of the tags, so no pointer is ever taken for a handle.
pub struct Table<T, const TAG: u16> {
    chunks: [OnceLock<Chunk<T, TAG>>; CAPACITY / CHUNK],
    indices: SpinLock<Indices>,
}

impl<T, const TAG: u16> Table<T, TAG> {
    pub const fn new() -> Self {
        Table {
            chunks: [const { OnceLock::new() }; CAPACITY / CHUNK],
            indices: SpinLock::new(Indices { freed: Vec::new(), ever_used: 0 }),
        }
    }

    fn slot(&self, handle: Handle<TAG>) -> Option<&SpinLock<Slot<T, TAG>>> {
        self.chunks[handle.index() / CHUNK].get()?.get(handle.index() % CHUNK)
    }

    fn take_index(&self) -> Result<usize> {
        let mut indices = self.indices.lock();
        if let Some(index) = indices.freed.pop() {
            return Ok(index as usize);
        }
        if indices.ever_used == CAPACITY {
            fail!("more than {CAPACITY} handles are live");
        }
        indices.ever_used += 1;
        Ok(indices.ever_used - 1)
    }

    #[inline(always)]
    pub fn insert(&self, value: T) -> Result<Handle<TAG>> {
        let index = self.take_index()?;
        let chunk = self.chunks[index / CHUNK].get_or_init(|| {
            let first = u64::from(TAG) << TAG_SHIFT | (index - index % CHUNK) as u64;
            let empty = |bits| SpinLock::new(Slot { handle: Handle(bits), value: None });
            (first..).take(CHUNK).map(empty).collect()
        });
        let mut slot = chunk[index % CHUNK].lock();
        slot.value = Some(value);
        Ok(slot.handle)
    }

    /// `visit` runs under a spin lock, so it takes a few instructions and drops nothing.
    #[inline(always)]
    pub fn with<R>(&self, handle: Handle<TAG>, visit: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut slot = self.slot(handle)?.lock();
        if slot.handle == handle { slot.value.as_mut().map(visit) } else { None }
    }

    pub fn get(&self, handle: Handle<TAG>) -> Option<T>
    where
        T: Clone,
    {
        self.with(handle, |value| value.clone())
    }

    #[inline(always)]
    pub fn remove(&self, handle: Handle<TAG>) -> Option<T> {
        let value = {
            let mut slot = self.slot(handle)?.lock();
            let is_current = slot.handle == handle;
            let value = slot.value.take_if(|_| is_current)?;
            slot.handle = handle.next_generation();
            value
        };
        self.indices.lock().freed.push(handle.index() as u32);
        Some(value)
    }

    pub fn values(&self) -> Vec<T>
    where
        T: Clone,
    {
        let slots = self.chunks.iter().filter_map(OnceLock::get).flat_map(|chunk| chunk.iter());
        slots.filter_map(|slot| slot.lock().value.clone()).collect()
    }
}
