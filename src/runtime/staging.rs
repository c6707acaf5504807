//! Pinned memory through which small and strided transfers pass.
//!
//! It is a fixed number of slots in three sizes. All slots of one size are allocated at once, so a
//! pipeline that runs again, however far ahead of the device, allocates nothing more.

use super::block::{count_allocation, count_free};
use super::device::{Device, MAIN_STREAMS};
use super::stream::Point;
use crate::error::Result;
use crate::host_memory::{HostMemory, try_vec};
use crate::lock;
use crate::settings::SETTINGS;
use crate::ze::Memory;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// The largest slot, and so the most that one command of a staged transfer moves.
pub const CHUNK: u64 = 2 << 20;
/// Each slot size, with its share of the budget in 128ths.
const SIZES: [(u64, u64); 3] = [(4 << 10, 1), (256 << 10, 15), (CHUNK, 112)];

/// An offset, and the command that uses it last.
type Slot = (u64, Option<Point>);

struct Arena {
    slot_bytes: u64,
    slots: u64,
    /// The memory and its unleased slots, least recently used first.
    state: Mutex<Option<(Arc<Memory>, VecDeque<Slot>)>>,
}

pub struct Staging([Arena; 3]);

enum Place<'a> {
    Pinned(&'a Arena, Arc<Memory>, u64),
    /// When no slot is to be had without waiting for another stream's work.
    Heap(Vec<u8>),
}

pub struct Stage<'a> {
    device: &'a Device,
    place: Place<'a>,
    /// The last command that uses the stage.
    pub busy_until: Option<Point>,
}

impl Arena {
    fn lease(&self, device: &Device, main: usize) -> Option<(Arc<Memory>, Slot)> {
        let mut state = lock(&self.state);
        if state.is_none() && self.slots > 0 {
            let memory = Memory::pinned(&device.context, self.slots * self.slot_bytes).ok()?;
            count_allocation(memory.size);
            *state = Some((
                Arc::new(memory),
                (0..self.slots).map(|at| (at * self.slot_bytes, None)).collect(),
            ));
        }
        let (memory, free) = state.as_mut()?;
        let at = (free
            .iter()
            .rposition(|slot| slot.1.is_none_or(|last| device.has_completed(last))))
        .or_else(|| {
            free.iter().position(|slot| slot.1.is_some_and(|p| p.stream % MAIN_STREAMS == main))
        })
        .or_else(|| free.iter().position(|slot| slot.1.is_some_and(|last| device.poll(last))))?;
        Some((memory.clone(), free.remove(at)?))
    }
}

impl Staging {
    pub fn new() -> Staging {
        Staging(SIZES.map(|(slot_bytes, share)| {
            let slots = SETTINGS.staging_bytes / 128 * share / slot_bytes;
            Arena { slot_bytes, slots, state: Mutex::new(None) }
        }))
    }

    /// At least `bytes`, up to a [`CHUNK`], that no command uses. `main` is the caller's stream.
    pub fn take<'a>(&'a self, device: &'a Device, main: usize, bytes: u64) -> Result<Stage<'a>> {
        let arena = self.0.iter().find(|arena| arena.slot_bytes >= bytes);
        let Some((arena, (memory, slot))) = arena.and_then(|a| Some((a, a.lease(device, main)?)))
        else {
            return Ok(Stage { device, place: Place::Heap(try_vec(bytes)?), busy_until: None });
        };
        let stage =
            Stage { device, place: Place::Pinned(arena, memory, slot.0), busy_until: slot.1 };
        stage.wait()?;
        Ok(stage)
    }

    /// Frees the arenas that are not in use.
    pub fn clear(&self, device: &Device) {
        let idle = |slot: &Slot| {
            device.context.is_lost() || slot.1.is_none_or(|p| device.has_completed(p))
        };
        for arena in &self.0 {
            let unused = |(_, free): &mut (_, VecDeque<Slot>)| {
                free.len() as u64 == arena.slots && free.iter().all(idle)
            };
            if let Some((memory, _)) = lock(&arena.state).take_if(unused) {
                count_free(memory.size);
            }
        }
    }
}

impl Stage<'_> {
    pub fn host(&mut self) -> HostMemory<'_> {
        match &mut self.place {
            Place::Pinned(arena, memory, offset) => memory.host().part(*offset, arena.slot_bytes),
            Place::Heap(bytes) => HostMemory::of(bytes),
        }
    }

    pub fn wait(&self) -> Result {
        self.busy_until.map_or(Ok(()), |last| self.device.wait(last))
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        match (&self.place, self.busy_until) {
            (Place::Pinned(arena, _, offset), last) => {
                if let Some((_, free)) = &mut *lock(&arena.state) {
                    free.push_back((*offset, last));
                }
            }
            (Place::Heap(_), Some(last)) => drop(self.device.wait_or_lose(last)),
            (Place::Heap(_), None) => {}
        }
    }
}
