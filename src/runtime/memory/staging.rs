//! Pinned memory through which small and strided transfers pass.
//!
//! It is a fixed number of slots in three sizes. All slots of one size are allocated at once, so a
//! pipeline that runs again, however far ahead of the device, allocates nothing more.

use super::slab::Slab;
use crate::error::Result;
use crate::host_memory::{HostMemory, try_vec};
use crate::lock;
use crate::runtime::submit::{AddressRange, Point, Scheduler, StreamId};
use crate::settings::SETTINGS;
use crate::ze::{Memory, log_cleanup_error};
use halide_ze_abi::thresholds::STAGED_PIECE;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

struct SlotSize {
    bytes: u64,
    /// This size's share of the staging budget, in 128ths.
    share: u64,
}

const SIZES: [SlotSize; 3] = [
    SlotSize { bytes: 4 << 10, share: 1 },
    SlotSize { bytes: 256 << 10, share: 15 },
    SlotSize { bytes: STAGED_PIECE, share: 112 },
];

struct StagingSlot {
    offset: u64,
    last_use: Option<Point>,
    /// How many slots had been returned before it.
    returned: u64,
}

struct Stock {
    /// The memory of all slots of one size.
    slab: Arc<Slab>,
    /// The slots that are not leased, by offset.
    free: VecDeque<StagingSlot>,
    returns: u64,
}

struct SlotClass {
    slot_bytes: u64,
    slots: u64,
    stock: Mutex<Option<Stock>>,
}

pub struct Staging {
    scheduler: Arc<Scheduler>,
    classes: [SlotClass; 3],
}

enum Space<'a> {
    Slot {
        class: &'a SlotClass,
        slab: Arc<Slab>,
        offset: u64,
    },
    /// Ordinary memory, used when taking a slot would mean waiting for another stream.
    Heap(Vec<u8>),
}

pub struct Stage<'a> {
    scheduler: &'a Scheduler,
    space: Space<'a>,
    /// The last command that uses the stage.
    busy_until: Option<Point>,
}

impl SlotClass {
    fn stock_up(&self, scheduler: &Arc<Scheduler>) -> Option<Stock> {
        let memory = Memory::pinned(scheduler.context(), self.slots * self.slot_bytes).ok()?;
        let slab = Slab::allocated(memory, scheduler);
        let slot =
            |index| StagingSlot { offset: index * self.slot_bytes, last_use: None, returned: 0 };
        Some(Stock { slab, free: (0..self.slots).map(slot).collect(), returns: 0 })
    }

    /// Takes an idle slot, or else the oldest that is busy only on the caller's stream. Slots that
    /// the caller used last are preferred, in a fixed order, so that each frame gets the same
    /// addresses and can be replayed.
    fn lease(
        &self,
        scheduler: &Arc<Scheduler>,
        main: StreamId,
    ) -> Option<(Arc<Slab>, StagingSlot)> {
        let mut stock = lock(&self.stock);
        if stock.is_none() && self.slots > 0 {
            *stock = self.stock_up(scheduler);
        }
        let Stock { slab, free, .. } = stock.as_mut()?;
        let is_own =
            |slot: &StagingSlot| slot.last_use.is_some_and(|last| last.stream.main() == main);
        let is_idle =
            |slot: &StagingSlot| slot.last_use.is_none_or(|last| scheduler.has_completed(last));
        let has_ended = |slot: &StagingSlot| slot.last_use.is_some_and(|last| scheduler.poll(last));
        let at = (free.iter().position(|slot| is_own(slot) && is_idle(slot)))
            .or_else(|| free.iter().position(is_idle))
            .or_else(|| {
                (0..free.len()).filter(|&at| is_own(&free[at])).min_by_key(|&at| free[at].returned)
            })
            .or_else(|| free.iter().position(has_ended))?;
        Some((slab.clone(), free.remove(at)?))
    }
}

impl Staging {
    pub fn new(scheduler: &Arc<Scheduler>) -> Staging {
        let class = |size: SlotSize| SlotClass {
            slot_bytes: size.bytes,
            slots: SETTINGS.staging_bytes / 128 * size.share / size.bytes,
            stock: Mutex::new(None),
        };
        Staging { scheduler: scheduler.clone(), classes: SIZES.map(class) }
    }

    /// Returns idle staging memory of at least `bytes`, which may not exceed [`STAGED_PIECE`].
    /// `main` is the caller's stream.
    pub fn take(&self, main: StreamId, bytes: u64) -> Result<Stage<'_>> {
        let scheduler = &*self.scheduler;
        if let Some(class) = self.classes.iter().find(|class| class.slot_bytes >= bytes)
            && let Some((slab, slot)) = class.lease(&self.scheduler, main)
        {
            let space = Space::Slot { class, slab, offset: slot.offset };
            let stage = Stage { scheduler, space, busy_until: slot.last_use };
            return stage.wait().map(|()| stage);
        }
        Ok(Stage { scheduler, space: Space::Heap(try_vec(bytes)?), busy_until: None })
    }

    /// Frees the slabs that are not in use.
    pub fn clear(&self) {
        let scheduler = &self.scheduler;
        let is_idle = |slot: &StagingSlot| {
            scheduler.context().is_lost()
                || slot.last_use.is_none_or(|last| scheduler.has_completed(last))
        };
        for class in &self.classes {
            let is_unused = |stock: &mut Stock| {
                stock.free.len() as u64 == class.slots && stock.free.iter().all(is_idle)
            };
            let unused = lock(&class.stock).take_if(is_unused);
            drop(unused);
        }
    }
}

impl Stage<'_> {
    pub fn host(&mut self) -> HostMemory<'_> {
        match &mut self.space {
            Space::Slot { class, slab, offset } => {
                slab.memory.host().expect("it is pinned").part(*offset, class.slot_bytes)
            }
            Space::Heap(bytes) => HostMemory::of(bytes),
        }
    }

    /// The bytes for a command to use, and the place in which to record that command.
    pub fn for_command(&mut self) -> (AddressRange<'_>, &mut Option<Point>) {
        let range = match &mut self.space {
            Space::Slot { class, slab, offset } => {
                AddressRange::of_memory(&slab.memory, slab.serial).part(*offset, class.slot_bytes)
            }
            Space::Heap(bytes) => AddressRange::of_host(HostMemory::of(bytes)),
        };
        (range, &mut self.busy_until)
    }

    pub fn wait(&self) -> Result {
        self.busy_until.map_or(Ok(()), |last| self.scheduler.wait(last))
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        match (&self.space, self.busy_until) {
            (Space::Slot { class, offset, .. }, last_use) => {
                if let Some(stock) = &mut *lock(&class.stock) {
                    let at = stock.free.partition_point(|slot| slot.offset < *offset);
                    stock.free.insert(
                        at,
                        StagingSlot { offset: *offset, last_use, returned: stock.returns },
                    );
                    stock.returns += 1;
                }
            }
            (Space::Heap(_), Some(last)) => log_cleanup_error(self.scheduler.wait_or_lose(last)),
            (Space::Heap(_), None) => {}
        }
    }
}
