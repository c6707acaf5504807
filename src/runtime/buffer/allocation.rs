//! The memory behind a buffer and its crops, wherever it is at the moment.
//!
//! It follows the pipelines that use it. Readers on several devices each get a copy, and a writer
//! keeps only its own. Whoever is about to queue a command holds a pin, and the contents move only
//! when nobody does.

use super::contents;
use super::host_side::{HostOrigin, HostSide};
use crate::error::{Cause, Result, fail};
use crate::host_memory::{HostMemory, try_vec};
use crate::plan::copy::Plan;
use crate::runtime::device::{ChosenBy, Device, OwnedBlock, Queue};
use crate::runtime::diagnostics::trace::History;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::memory::{Lifespan, Shape};
use crate::runtime::submit::Access;
use crate::{SpinLock, lock};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

/// Where the contents are needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// On the queue's device, for a kernel.
    Here,
    /// On any device, for a copy.
    Anywhere,
    /// The same, for a copy between the buffer's own two sides, which in place changes no byte.
    AsOnHost,
}

/// What the application sees of an allocation's first block.
#[derive(Clone, Copy, PartialEq)]
pub enum Visibility {
    Private,
    /// It knows the address and may have written there, so the contents cannot move.
    Exposed,
}

/// Counts the times that the contents were lost, with a device or with withdrawn work.
pub type Era = u32;

/// Each block holds the current contents.
#[derive(Default)]
struct Copies {
    newest: Option<Arc<OwnedBlock>>,
    older: Vec<Arc<OwnedBlock>>,
    era: Era,
    /// There is no block, because the host side holds the contents and is not imported just now.
    is_unbound: bool,
}

impl Copies {
    fn all(&self) -> impl Iterator<Item = &Arc<OwnedBlock>> {
        self.older.iter().chain(&self.newest)
    }

    fn retain(&mut self, keep: impl Fn(&Arc<OwnedBlock>) -> bool) {
        self.older.extend(self.newest.take());
        self.older.retain(keep);
        self.newest = self.older.pop();
    }

    fn pick(&self, queue: &Queue, need: Need) -> Option<&Arc<OwnedBlock>> {
        let newest = self.newest.as_ref()?;
        if newest.is_on(&queue.device) {
            return Some(newest);
        }
        let own = self.older.iter().find(|block| block.is_on(&queue.device));
        let newest = Some(newest).filter(|block| !block.device.is_lost());
        // `Buffer`'s own copies carry no `user_context`, and go where the buffer was last needed.
        match (need, queue.chosen_by) {
            (Need::Here, _) => own,
            (_, ChosenBy::Application) => own.or(newest),
            (_, ChosenBy::Settings) => newest,
        }
    }
}

/// The host's elements when both sides last agreed.
#[derive(Clone, PartialEq)]
pub struct Agreement {
    /// Its source's offsets are their addresses.
    pub elements: Plan,
    pub digest: u64,
}

/// What few allocations need.
#[derive(Default)]
pub struct Extras {
    /// The contents while they are on no device. It is locked while they move.
    parked: Mutex<Option<Vec<u8>>>,
    /// What `halide_opencl_get_cl_mem` has returned.
    pub(super) native: OnceLock<NativeId>,
    /// For the dirty-flag check.
    pub(super) agreement: Mutex<Option<Agreement>>,
    pub(super) has_been_warned_of: AtomicBool,
    pub history: History,
}

/// A stand-in for a `cl_mem`.
#[derive(Clone)]
pub(super) struct Native {
    pub allocation: Weak<Allocation>,
    /// Keeps the allocation alive between a detach and the next wrap.
    pub detached: Option<Arc<Allocation>>,
}

const NATIVE_TAG: u16 = 0x5a4e;
pub(super) type NativeId = Handle<NATIVE_TAG>;
pub(super) static NATIVES: Table<Native, NATIVE_TAG> = Table::new();

impl Drop for Extras {
    fn drop(&mut self) {
        if let Some(&native) = self.native.get() {
            NATIVES.remove(native);
        }
    }
}

pub struct Allocation {
    pub shape: Shape,
    /// The offset of the first buffer's minimum element, from which crop offsets are reported.
    pub origin: i64,
    copies: SpinLock<Copies>,
    pins: AtomicUsize,
    host_side: Option<Box<HostSide>>,
    /// The host side is the only copy. Once this is false it stays so.
    is_in_place: AtomicBool,
    exposed: AtomicBool,
    /// How many commands have been meant to write it.
    writes: AtomicU64,
    /// What `writes` was when it was last copied whole, from the host or to it.
    writes_on_host: AtomicU64,
    extras: OnceLock<Box<Extras>>,
}

impl Allocation {
    pub fn new(
        shape: Shape,
        origin: i64,
        block: Arc<OwnedBlock>,
        visibility: Visibility,
    ) -> Arc<Allocation> {
        Arc::new(Allocation::over(shape, origin, Some(block), visibility))
    }

    /// One that has nothing yet, and gets its memory when it is first written.
    pub(super) fn on_no_device(shape: Shape) -> Arc<Allocation> {
        let allocation = Allocation::over(shape, 0, None, Visibility::Private);
        allocation.copies.lock().is_unbound = false;
        Arc::new(allocation)
    }

    /// `block` holds the host side. Without one, the allocation is unbound.
    pub(super) fn in_place(host_side: HostSide, block: Option<Arc<OwnedBlock>>) -> Arc<Allocation> {
        let footprint = &host_side.footprint;
        let shape = Shape::Device(footprint.span.len() as u64);
        let origin = footprint.origin();
        Arc::new(Allocation {
            host_side: Some(Box::new(host_side)),
            is_in_place: true.into(),
            writes: 1.into(),
            ..Allocation::over(shape, origin, block, Visibility::Private)
        })
    }

    #[inline(always)]
    fn over(
        shape: Shape,
        origin: i64,
        block: Option<Arc<OwnedBlock>>,
        visibility: Visibility,
    ) -> Allocation {
        Allocation {
            shape,
            origin,
            copies: SpinLock::new(Copies {
                is_unbound: block.is_none(),
                newest: block,
                ..Copies::default()
            }),
            pins: AtomicUsize::new(0),
            host_side: None,
            is_in_place: false.into(),
            exposed: (visibility == Visibility::Exposed).into(),
            writes: u64::from(visibility == Visibility::Exposed).into(),
            writes_on_host: 0.into(),
            extras: OnceLock::new(),
        }
    }

    pub fn extras(&self) -> &Extras {
        self.extras.get_or_init(Box::default)
    }

    pub(super) fn era(&self) -> Era {
        self.copies.lock().era
    }

    /// Makes every view stale, so that nothing reads the contents before they are written again.
    pub(super) fn lose_contents(&self) {
        self.copies.lock().era += 1;
    }

    pub fn blocks(&self) -> Vec<Arc<OwnedBlock>> {
        self.copies.lock().all().cloned().collect()
    }

    pub fn is_on(&self, device: &Device) -> bool {
        self.copies.lock().all().any(|block| block.is_on(device))
    }

    pub fn is_blank(&self) -> bool {
        self.writes() == 0
    }

    pub(super) fn note_that_it_matches_host(&self) {
        self.writes_on_host.store(self.writes(), Relaxed);
    }

    /// The application can write exposed memory unseen.
    pub fn is_newer_than_host(&self) -> bool {
        self.is_exposed() || self.writes() != self.writes_on_host.load(Relaxed)
    }

    pub(super) fn writes(&self) -> u64 {
        self.writes.load(Relaxed)
    }

    /// The host memory that it uses in place, or once did.
    pub(super) fn host_side(&self) -> Option<&HostSide> {
        self.host_side.as_deref()
    }

    pub(super) fn is_in_place(&self) -> bool {
        self.is_in_place.load(Relaxed)
    }

    /// The host side, while that holds the contents.
    #[inline(always)]
    pub(super) fn host_side_in_use(&self) -> Option<&HostSide> {
        self.host_side().filter(|_| self.is_in_place())
    }

    /// Whether it uses the allocator's memory in place. See [`HostOrigin::Allocator`].
    pub fn is_host_memory(&self) -> bool {
        self.host_side_in_use().is_some_and(|host| matches!(host.source, HostOrigin::Allocator(_)))
    }

    pub(super) fn is_unbound(&self) -> bool {
        self.copies.lock().is_unbound
    }

    pub fn is_exposed(&self) -> bool {
        self.exposed.load(Relaxed)
    }

    /// For one who holds a pin, and is about to tell the application the block's address.
    pub fn expose(&self) {
        self.exposed.store(true, Relaxed);
    }

    /// The block to use and the era, unless [`Allocation::settle`] has to come first. The block stays
    /// current until [`Allocation::unpin`].
    pub(super) fn pin(
        &self,
        queue: &Queue,
        need: Need,
        access: Access,
    ) -> Option<(Arc<OwnedBlock>, Era)> {
        let copies = self.copies.lock();
        let block = copies.pick(queue, need)?;
        if access == Access::Write {
            if !copies.older.is_empty() {
                return None;
            }
            self.writes.store(self.writes() + 1, Relaxed);
        }
        self.pins.fetch_add(1, Relaxed);
        Some((block.clone(), copies.era))
    }

    pub(super) fn unpin(&self) {
        self.pins.fetch_sub(1, Release);
    }

    /// Lets `change` rearrange the copies, once no other thread is between choosing and using one.
    fn rearrange(
        &self,
        change: impl FnOnce(&mut Copies, &mut Option<Vec<u8>>) -> Result,
    ) -> Result {
        let mut parked = lock(&self.extras().parked);
        let mut copies = {
            let mut shared = self.copies.lock();
            let empty = Copies { era: shared.era, ..Copies::default() };
            std::mem::replace(&mut *shared, empty)
        };
        while self.pins.load(Acquire) > 0 {
            std::thread::sleep(Duration::from_micros(50));
        }
        copies.retain(|block| !block.device.is_lost());
        let outcome = change(&mut copies, &mut parked);
        *self.copies.lock() = copies;
        outcome
    }

    /// Makes [`Allocation::pin`] succeed, unless another thread gets in between. The caller must
    /// hold no pin.
    #[cold]
    pub(super) fn settle(&self, queue: &Queue, need: Need, access: Access) -> Result {
        if self.is_exposed() {
            // Another thread may have taken the copies out just before the address was given away.
            drop(lock(&self.extras().parked));
            if self.copies.lock().pick(queue, need).is_some() {
                return Ok(());
            }
            fail!(
                "the buffer's memory belongs to another context or to one that is gone, and cannot \
                 move because the application holds its address"
            );
        }
        self.rearrange(|copies, parked| {
            if self.is_exposed() {
                return Ok(());
            }
            if copies.is_unbound {
                return Ok(());
            }
            if copies.pick(queue, need).is_none() {
                self.bring(queue, copies, parked)?;
            }
            if let (Access::Write, Some(chosen)) = (access, copies.pick(queue, need).cloned()) {
                copies.retain(|block| Arc::ptr_eq(block, &chosen));
            }
            Ok(())
        })
    }

    /// Ends an unbound state. `block` holds the host side.
    pub(super) fn bind(&self, block: Arc<OwnedBlock>) {
        let _ = self.rearrange(|copies, _| {
            if std::mem::take(&mut copies.is_unbound) {
                copies.newest = Some(block);
            }
            Ok(())
        });
    }

    /// Lets go of the block over the host side, if that is in use.
    pub(super) fn unbind(&self) {
        let _ = self.rearrange(|copies, _| {
            copies.is_unbound |= copies.newest.take_if(|_| self.is_in_place()).is_some();
            Ok(())
        });
    }

    /// Moves contents that are in place to memory of their own, unless the application holds their
    /// address. The caller must hold no pin.
    #[cold]
    pub(super) fn leave_host_side(&self, queue: &Queue) -> Result {
        let may_leave = || self.is_in_place() && !self.is_exposed();
        if !may_leave() {
            return Ok(());
        }
        self.rearrange(
            |copies, parked| if may_leave() { self.bring(queue, copies, parked) } else { Ok(()) },
        )
    }

    /// Adds a copy on the queue's device. A host side that is in use gives way to it.
    fn bring(&self, queue: &Queue, copies: &mut Copies, parked: &mut Option<Vec<u8>>) -> Result {
        let fresh = queue.device.allocate(self.shape, Lifespan::Longer, queue.stream)?;
        let host = self.host_side_in_use().filter(|_| copies.newest.is_some() || copies.is_unbound);
        if let Some(host) = host {
            contents::upload_host_side(queue, host, copies.newest.as_deref(), &fresh)?;
            copies.newest = None;
            copies.is_unbound = false;
        }
        self.is_in_place.store(false, Relaxed);
        match (&copies.newest, parked.as_mut()) {
            _ if self.is_blank() || host.is_some() => {}
            (Some(old), _) => {
                contents::write(queue, &fresh, &mut contents::read(queue, old, self.shape)?)?
            }
            (None, Some(bytes)) => contents::write(queue, &fresh, bytes)?,
            (None, None) => copies.era += 1,
        }
        *parked = None;
        copies.older.extend(copies.newest.replace(Arc::new(fresh)));
        Ok(())
    }

    /// Leaves the queue's device, whose context is about to go. The last copy moves to the host.
    pub fn evacuate(&self, queue: &Queue) -> Result {
        if self.is_in_place() {
            return Ok(());
        }
        self.rearrange(|copies, parked| {
            if let Some(only) = copies.newest.as_ref().filter(|_| copies.older.is_empty())
                && only.is_on(&queue.device)
                && !self.is_blank()
            {
                *parked = Some(contents::read(queue, only, self.shape)?);
            }
            copies.retain(|block| !block.is_on(&queue.device));
            Ok(())
        })
    }

    /// Like [`Allocation::evacuate`], for contents that nobody needs.
    pub fn discard_from(&self, device: &Device) -> Result {
        self.rearrange(|copies, _| {
            copies.retain(|block| !block.is_on(device));
            Ok(())
        })
    }

    pub(super) fn is_parked(&self) -> bool {
        self.extras().parked.try_lock().is_ok_and(|parked| parked.is_some())
    }

    /// Lets `write` change the parked contents, which start as zeros if there are none.
    pub(super) fn write_on_host(&self, write: impl FnOnce(HostMemory) -> Result) -> Result {
        let mut parked = self.extras().parked.try_lock().map_err(|_| Cause::Exiting)?;
        let bytes = match &mut *parked {
            Some(bytes) => bytes,
            none => none.insert(try_vec(self.shape.bytes())?),
        };
        self.writes.fetch_add(1, Relaxed);
        write(HostMemory::of(bytes))
    }

    /// Lets `read` see the contents without the driver, if they are in host memory and final.
    pub(super) fn read_on_host(&self, read: impl FnOnce(HostMemory) -> Result) -> Result {
        // Whoever holds the lock may be stuck for good, by now.
        let mut parked = self.extras().parked.try_lock().map_err(|_| Cause::Exiting)?;
        if let Some(bytes) = parked.as_mut() {
            return read(HostMemory::of(bytes));
        }
        let block = self.copies.lock().newest.clone();
        let is_final = |block: &Arc<OwnedBlock>| {
            block.uses.all(|point| block.device.scheduler.has_completed(point))
        };
        let host = match self.host_side_in_use() {
            Some(host) => host.memory(block.as_deref()),
            None => block.as_ref().and_then(|block| block.host()),
        };
        read(host.filter(|_| block.iter().all(is_final)).ok_or(Cause::Exiting)?)
    }
}
