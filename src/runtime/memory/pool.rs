//! Allocates blocks, and keeps freed ones for as long as they are being reused.
//!
//! A block keeps its record of uses in the pool, so whoever takes it next is ordered after the work
//! that is still in flight, with no wait on the host.
//!
//! Intermediates of many sizes would each keep a block. So the [`budget`] gives some back first, and
//! a call that comes again then finds its intermediates packed in an [`Arena`].

use super::arena::Arena;
use super::block::{Backing, Block, Lifespan, Shape, Sharing};
use super::budget::{self, Budget};
use super::planner::{ArenaRange, Receipt};
use super::shelves::{Arrival, ShelfKey, Shelves};
use crate::error::{Result, fail};
use crate::plan::size_class::{self, Grain};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::submit::{Access, Command, Point, Scheduler, StreamId, Work};
use crate::settings::SETTINGS;
use crate::ze::{Gpu, Image, Memory, ended_imports, log_cleanup_error};
use crate::{lock, memory_limit};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use ze_sys::ZE_DEVICE_TYPE_CPU;

/// A stream takes back a block that it passed on, and that is still busy, once this many are.
const MAX_PASSED_ON: usize = 4;
/// A block goes back to the driver when it has lain through this many periods that saw work.
const MAX_IDLE_PERIODS: usize = 3;
const PERIOD: Duration = Duration::from_secs(1);
/// A program that only allocates and copies has its pool tended after this many frees.
const TEND_INTERVAL: Arrival = 64;
/// Intermediates may always hold this much more than they need. Saving it is not worth a wait.
const SMALL_EXCESS: u64 = 512 << 10;

struct PoolState {
    shelves: Shelves,
    budget: Budget,
    /// A stream has one from its first miss, and for as long as its intermediates need packing.
    arenas: Vec<Arena>,
    period_start: Instant,
    /// The first arrival of each recent period, oldest first.
    periods: VecDeque<Arrival>,
}

impl PoolState {
    fn arena(&mut self, stream: StreamId) -> Option<&mut Arena> {
        self.arenas.iter_mut().find(|arena| arena.stream == stream)
    }
}

pub struct Pool {
    scheduler: Arc<Scheduler>,
    cap: u64,
    state: Mutex<PoolState>,
}

fn default_cap(gpu: &Gpu) -> u64 {
    let is_host_memory = gpu.integrated || gpu.kind == ZE_DEVICE_TYPE_CPU;
    let of_process = is_host_memory.then(memory_limit::of_process).flatten().unwrap_or(u64::MAX);
    (gpu.memory / 4).min(2 << 30).min(of_process / 8)
}

#[inline(always)]
fn note_reuse(
    mut block: Box<Block>,
    shape: Shape,
    stream: StreamId,
    receipt: Option<Receipt>,
) -> Box<Block> {
    STATS.pool_hits.add(1);
    log::debug!("allocate {shape:?} at {:#x}, from the pool", block.address.value());
    block.home = stream;
    block.receipt = receipt;
    block
}

impl Pool {
    pub fn new(scheduler: &Arc<Scheduler>) -> Pool {
        let cap = SETTINGS.pool_bytes.unwrap_or_else(|| default_cap(scheduler.context().gpu));
        let state = PoolState {
            shelves: Shelves::default(),
            budget: Budget::new(SMALL_EXCESS.min(cap / 256)),
            arenas: Vec::new(),
            period_start: Instant::now(),
            periods: VecDeque::new(),
        };
        Pool { cap, scheduler: scheduler.clone(), state: state.into() }
    }

    /// A block of at least `shape`'s size for `stream`. Pinned memory comes idle, for the host's use.
    pub fn allocate(
        &self,
        shape: Shape,
        lifespan: Lifespan,
        stream: StreamId,
    ) -> Result<Box<Block>> {
        self.scheduler.context().check_alive()?;
        let rounded = self.size_class(shape)?;
        let is_intermediate = budget::counts(shape, lifespan);
        let mut state = lock(&self.state);
        let arena = state.arena(stream).filter(|_| is_intermediate);
        let planned = arena.map(|arena| arena.planner.allocate(rounded.bytes()));
        if let Some((receipt, Some(place))) = planned {
            drop(state);
            if let Some(piece) = self.allocate_in_arena(place, stream) {
                return Ok(note_reuse(piece, shape, stream, Some(receipt)));
            }
            state = lock(&self.state);
        }
        if let Some(block) = self.reuse(&mut state.shelves, rounded, lifespan, stream) {
            return Ok(note_reuse(block, shape, stream, planned.map(|(receipt, _)| receipt)));
        }
        let start_planning = || {
            let mut arena = Arena::new(stream);
            let planned = arena.planner.allocate(rounded.bytes());
            state.arenas.push(arena);
            planned
        };
        let planned = is_intermediate.then(|| planned.unwrap_or_else(start_planning));
        drop(state);
        // If there is a plan and it cannot be followed, making room would be needed in every call.
        if matches!(planned, Some((_, None))) {
            self.make_room(rounded.bytes(), stream);
        }
        let mut block = self.allocate_anew(shape, rounded, lifespan, stream)?;
        block.receipt = planned.map(|(receipt, _)| receipt);
        Ok(block)
    }

    /// Gives nothing if a whole block has to serve.
    #[inline(never)]
    fn allocate_in_arena(&self, place: ArenaRange, stream: StreamId) -> Option<Box<Block>> {
        let gpu = self.scheduler.context().gpu;
        if place.extent > self.cap.min(gpu.max_allocation).min(u32::MAX.into()) {
            return None;
        }
        let mut state = lock(&self.state);
        let Some(size) = state.arena(stream)?.bytes_needed_for(place) else {
            return state.arena(stream)?.carve(place);
        };
        let shape = Shape::Device(size);
        let reused = self.reuse(&mut state.shelves, shape, Lifespan::Call, stream);
        drop(state);
        let mut whole = reused.or_else(|| {
            self.make_room(size, stream);
            self.allocate_anew(shape, shape, Lifespan::Call, stream).ok()
        })?;
        whole.home = stream;
        let mut state = lock(&self.state);
        let (spare, piece) = match state.arena(stream) {
            Some(arena) => (arena.give(whole), arena.carve(place)),
            None => (Some(whole), None),
        };
        spare.into_iter().for_each(|block| state.shelves.put(block));
        piece
    }

    /// Gives back the freed blocks that would otherwise raise the peak. It waits for the stream's
    /// own work on them, but for nobody else's.
    fn make_room(&self, bytes: u64, stream: StreamId) {
        // A block above the cap is never kept, so it would empty the pool in every call.
        if bytes > self.cap || self.scheduler.is_gated() {
            return;
        }
        let is_behind = |point: Point| {
            point.stream.main() == stream.main() || self.scheduler.has_completed(point)
        };
        let may_go = |block: &Block| block.home == stream && block.uses.all(is_behind);
        let mut guard = lock(&self.state);
        let state = &mut *guard;
        let surplus = state.budget.make_room(&mut state.shelves, bytes, may_go);
        if let Some(arena) = state.arena(stream).filter(|_| !surplus.is_empty()) {
            arena.planner.ask_for_packing();
        }
        drop(guard);
        surplus.into_iter().for_each(|block| self.destroy(block));
    }

    #[cold]
    fn allocate_anew(
        &self,
        shape: Shape,
        rounded: Shape,
        lifespan: Lifespan,
        stream: StreamId,
    ) -> Result<Box<Block>> {
        let backing = match self.create(rounded) {
            Err(error) if error.is_out_of_memory() => {
                self.empty();
                self.create(rounded)
            }
            created => created,
        };
        let backing =
            backing.map_err(|e| e.during(format_args!("allocating {} bytes", shape.bytes())))?;
        let block = Block::allocated(backing, rounded, lifespan, stream);
        lock(&self.state).budget.note_allocated(&block);
        log::debug!("allocate {shape:?} at {:#x}, from the driver", block.address.value());
        Ok(block)
    }

    fn size_class(&self, shape: Shape) -> Result<Shape> {
        let gpu = self.scheduler.context().gpu;
        let round_up = |bytes, grain| {
            let small = gpu.max_allocation.min(u32::MAX.into());
            size_class::round_up(
                bytes,
                grain,
                if bytes <= small { small } else { gpu.max_allocation },
            )
        };
        Ok(match shape {
            _ if shape.bytes() > gpu.memory => {
                let bytes = shape.bytes();
                fail!(HALIDE_ZE_CAUSE_OUT_OF_MEMORY:
                    "out of memory: {bytes} bytes are more than the device's {}", gpu.memory)
            }
            Shape::Device(bytes) => Shape::Device(round_up(bytes, Grain::Fine)),
            Shape::Pinned(bytes) => Shape::Pinned(round_up(bytes, Grain::Coarse)),
            Shape::Image(_) => shape,
        })
    }

    /// Prefers the stream's own blocks, so that threads keep their addresses. A block that another
    /// stream is busy with would tie this one to that stream's work.
    #[inline(always)]
    fn reuse(
        &self,
        shelves: &mut Shelves,
        shape: Shape,
        lifespan: Lifespan,
        stream: StreamId,
    ) -> Option<Box<Block>> {
        let key = ShelfKey::new(shape, lifespan);
        // The host accesses pinned memory directly, so that is reused only when it is idle.
        let next_user = (!matches!(shape, Shape::Pinned(_))).then_some(stream);
        let is_behind =
            |point: Point| Some(point.stream) == next_user || self.scheduler.has_completed(point);
        let is_own_and_free = |block: &Block| block.home == stream && block.uses.all(is_behind);
        match shelves.take_first(key, is_own_and_free) {
            Some(block) => Some(block),
            None => shelves
                .take(key, is_own_and_free)
                .or_else(|| self.reuse_any(shelves, key, next_user)),
        }
    }

    /// The block may still be busy on `next_user`, since that stream runs its commands in order.
    #[cold]
    fn reuse_any(
        &self,
        shelves: &mut Shelves,
        key: ShelfKey,
        next_user: Option<StreamId>,
    ) -> Option<Box<Block>> {
        let is_behind =
            |point: Point| Some(point.stream) == next_user || self.scheduler.poll(point);
        let has_ended = |block: &Block| block.uses.before(Access::Write).into_iter().all(is_behind);
        shelves.take(key, has_ended).or_else(|| {
            // Otherwise a thread that fills frames faster than another runs them grows for ever.
            let stream = next_user.filter(|_| !self.scheduler.is_gated())?;
            shelves.take_oldest(key, MAX_PASSED_ON, |block| block.home == stream)
        })
    }

    fn create(&self, shape: Shape) -> Result<Backing> {
        let context = self.scheduler.context();
        Ok(match shape {
            Shape::Device(bytes) => Backing::Memory(Memory::on_device(context, bytes)?),
            Shape::Pinned(bytes) => Backing::Memory(Memory::pinned(context, bytes)?),
            Shape::Image(image) if !image.suits(context.gpu) => {
                Backing::Memory(Memory::on_device(context, image.bytes())?)
            }
            Shape::Image(image) => Backing::Image(Image::create(context, image)?),
        })
    }

    /// Counts what the application may have appended to a shared list as a write to `block`, unless
    /// the next use is on that same `stream`.
    pub fn catch_up(&self, block: &Block, stream: Option<StreamId>) -> Result {
        match block.shared_on() {
            Some(shared) if Some(shared) != stream && self.scheduler.is_shared(shared) => {
                let touches = std::iter::once(block.touch(Access::Write));
                self.scheduler.submit(shared, touches, Work::ordering(Command::Barrier)).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Takes back a block that queued commands may still use.
    pub fn free(&self, mut block: Box<Block>) {
        if block.is_foreign() {
            return self.return_to_application(&block);
        }
        if block.shared_on().is_some() {
            self.end_sharing(&block);
        }
        if let Some(receipt) = block.receipt.take() {
            let Some(whole) = self.tell_the_arena(block, receipt) else { return };
            block = whole;
        }
        let is_too_large = block.shape.bytes() > self.cap && !self.scheduler.is_gated();
        if is_too_large || self.scheduler.context().is_lost() {
            return self.destroy(block);
        }
        let mut state = lock(&self.state);
        let arrival = state.shelves.next_arrival();
        state.shelves.put(block);
        if state.shelves.bytes() > self.cap {
            drop(state);
            self.trim(arrival);
        } else if arrival.is_multiple_of(TEND_INTERVAL) {
            drop(state);
            self.tend();
        }
    }

    /// Returns the block that is to go back to the pool now, if there is one.
    #[inline(never)]
    fn tell_the_arena(&self, block: Box<Block>, receipt: Receipt) -> Option<Box<Block>> {
        let mut state = lock(&self.state);
        let Some(arena) = state.arena(block.home) else { return Some(block) };
        arena.planner.free(receipt);
        if block.is_in_arena() { arena.take_back(block) } else { Some(block) }
    }

    /// Notes that the stream's next intermediate belongs to another call, and that work is going on.
    pub fn end_call(&self, stream: StreamId) {
        let mut state = lock(&self.state);
        if let Some(arena) = state.arena(stream) {
            arena.planner.end_call();
            state.arenas.retain(|arena| arena.stream != stream || !arena.is_useless());
        }
        self.tend_locked(state);
    }

    /// Frees the oldest blocks. Finding them walks the whole pool, so it makes some room for the
    /// next frees too. The `newest` stays if it fits.
    #[cold]
    fn trim(&self, newest: Arrival) {
        let may_wait = !self.scheduler.is_gated();
        let mut state = lock(&self.state);
        let mut oldest_to_stay = state.shelves.arrival_to_leave(self.cap / 8 * 7);
        if state.shelves.arrival_to_leave(self.cap) <= newest {
            oldest_to_stay = oldest_to_stay.min(newest);
        }
        let may_go = |block: &Block| may_wait || self.is_idle(block);
        let surplus = state.shelves.take_before(oldest_to_stay, may_go);
        drop(state);
        surplus.into_iter().for_each(|block| self.destroy(block));
    }

    #[cold]
    fn end_sharing(&self, block: &Block) {
        if let Err(error) = self.catch_up(block, None) {
            log::warn!("a freed buffer may be reused under the application's commands: {error}");
        }
        *block.sharing.lock() = Sharing::default();
    }

    /// The application may free its own memory next, unless it can tell when our work on it ends.
    #[cold]
    fn return_to_application(&self, block: &Block) {
        let last_uses = block.uses.before(Access::Write);
        let announced = block.sharing.lock().announced;
        let was_told = announced.is_some_and(|point| last_uses.contains(&point));
        let can_tell = |point: Point| was_told || self.scheduler.is_shared(point.stream);
        for point in last_uses.iter().filter(|&&point| !(block.is_borrowed() && can_tell(point))) {
            log_cleanup_error(self.scheduler.wait_or_lose(*point));
        }
        if block.slab().is_none() {
            self.scheduler.forget(block.serial);
        }
    }

    /// Notes that work is going on, and frees the idle blocks that recent work has had no use for.
    pub fn tend(&self) {
        self.tend_locked(lock(&self.state));
    }

    fn tend_locked(&self, mut state: MutexGuard<PoolState>) {
        ended_imports::free_forgotten(self.scheduler.context());
        if state.shelves.bytes() == 0 || state.period_start.elapsed() < PERIOD {
            return;
        }
        state.period_start = Instant::now();
        state.arenas.iter_mut().for_each(Arena::start_period);
        let first_of_period = state.shelves.next_arrival();
        state.periods.push_back(first_of_period);
        if state.periods.len() <= MAX_IDLE_PERIODS {
            return;
        }
        let Some(oldest_to_stay) = state.periods.pop_front() else { return };
        let unused = state.shelves.take_before(oldest_to_stay, |block| self.is_idle(block));
        if !unused.is_empty() {
            state.budget.forget_releases();
        }
        drop(state);
        unused.into_iter().for_each(|block| self.destroy(block));
    }

    fn is_idle(&self, block: &Block) -> bool {
        block.uses.before(Access::Write).into_iter().all(|point| self.scheduler.poll(point))
    }

    /// As if that much time had gone by.
    #[cfg(test)]
    pub fn let_pass(&self, time: Duration) {
        lock(&self.state).period_start -= time;
    }

    /// Gives every freed block back to the driver.
    pub fn empty(&self) {
        let all = lock(&self.state).shelves.take_before(Arrival::MAX, |_| true);
        all.into_iter().for_each(|block| self.destroy(block));
    }

    /// `zeMemFree` does not wait for work in flight. If waiting fails, as it does when there is no
    /// memory to submit that work with, the block stays in the pool and nothing is lost.
    #[cold]
    fn destroy(&self, block: Box<Block>) {
        if self.scheduler.wait_for(&block.uses, Access::Write).is_err() {
            if !self.scheduler.context().is_lost() {
                return lock(&self.state).shelves.put(block);
            }
            self.scheduler.abandon();
        }
        lock(&self.state).budget.note_destroyed(&block);
        log::debug!("free {:?} at {:#x}", block.shape, block.address.value());
        self.scheduler.forget(block.serial);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        drop(lock(&self.state).shelves.take_before(Arrival::MAX, |_| true));
    }
}
