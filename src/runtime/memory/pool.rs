//! Allocates blocks, and keeps freed ones for as long as they are being reused.
//!
//! A block keeps its record of uses in the pool, so whoever takes it next is ordered after the work
//! that is still in flight, with no wait on the host.
//!
//! Without a limit, a pipeline with intermediates of many sizes would keep one block of each size.
//! The [`budget`] therefore frees some before it allocates more, and later calls of that pipeline
//! pack their intermediates into one [`Arena`].

use super::arena::Arena;
use super::block::{Backing, Block, Lifespan, Shape, Sharing};
use super::budget::{self, Budget};
use super::free_lists::{Arrival, FreeListKey, FreeLists};
use super::planner::{ArenaRange, Receipt};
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

/// Once this many of a stream's freed blocks are still busy on other streams, the stream reuses the
/// oldest of them instead of allocating another.
const MAX_PASSED_ON: usize = 4;
/// A free block is returned to the driver after this many periods in which the device had work but
/// did not use the block.
const MAX_IDLE_PERIODS: usize = 3;
const PERIOD: Duration = Duration::from_secs(1);
/// Idle blocks are also looked for after this many frees, since a program that only allocates and
/// copies never ends a pipeline call.
const FREE_IDLE_INTERVAL: Arrival = 64;
/// The pool may always hold this many bytes more than the intermediates need, since freeing so
/// little is not worth a wait.
const SMALL_EXCESS: u64 = 512 << 10;

struct PoolState {
    free_lists: FreeLists,
    budget: Budget,
    /// A stream gets an arena at its first pool miss, and keeps it only if its intermediates need
    /// packing.
    arenas: Vec<Arena>,
    period_start: Instant,
    /// The arrival number at the start of each recent period, oldest first.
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
            free_lists: FreeLists::default(),
            budget: Budget::new(SMALL_EXCESS.min(cap / 256)),
            arenas: Vec::new(),
            period_start: Instant::now(),
            periods: VecDeque::new(),
        };
        Pool { cap, scheduler: scheduler.clone(), state: state.into() }
    }

    /// Returns a block of at least `shape`'s size for `stream`. No command is using a pinned block
    /// that it returns, so the host may write to it at once.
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
        if let Some(block) = self.reuse(&mut state.free_lists, rounded, lifespan, stream) {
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
        // Make room only for an allocation that has no planned place. If a planned one did not fit
        // the arena, it will not next time either, and every call would free and allocate again.
        if matches!(planned, Some((_, None))) {
            self.make_room(rounded.bytes(), stream);
        }
        let mut block = self.allocate_anew(shape, rounded, lifespan, stream)?;
        block.receipt = planned.map(|(receipt, _)| receipt);
        Ok(block)
    }

    /// Returns `None` if the range is unavailable, and the caller must allocate a separate block.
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
        let reused = self.reuse(&mut state.free_lists, shape, Lifespan::Call, stream);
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
        spare.into_iter().for_each(|block| state.free_lists.put(block));
        piece
    }

    /// Returns to the driver the free blocks that would otherwise raise the peak of memory. It may
    /// wait for this stream's commands on them, but never for another stream's.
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
        let surplus = state.budget.make_room(&mut state.free_lists, bytes, may_go);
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
        free_lists: &mut FreeLists,
        shape: Shape,
        lifespan: Lifespan,
        stream: StreamId,
    ) -> Option<Box<Block>> {
        let key = FreeListKey::new(shape, lifespan);
        // The host accesses pinned memory directly, so that is reused only when it is idle.
        let next_user = (!matches!(shape, Shape::Pinned(_))).then_some(stream);
        let is_behind =
            |point: Point| Some(point.stream) == next_user || self.scheduler.has_completed(point);
        let is_own_and_free = |block: &Block| block.home == stream && block.uses.all(is_behind);
        match free_lists.take_first(key, is_own_and_free) {
            Some(block) => Some(block),
            None => free_lists
                .take(key, is_own_and_free)
                .or_else(|| self.reuse_any(free_lists, key, next_user)),
        }
    }

    /// Takes a block from any stream. It may still be busy on `next_user`, which runs its commands
    /// in order.
    #[cold]
    fn reuse_any(
        &self,
        free_lists: &mut FreeLists,
        key: FreeListKey,
        next_user: Option<StreamId>,
    ) -> Option<Box<Block>> {
        let is_behind =
            |point: Point| Some(point.stream) == next_user || self.scheduler.poll(point);
        let has_ended = |block: &Block| block.uses.before(Access::Write).into_iter().all(is_behind);
        free_lists.take(key, has_ended).or_else(|| {
            // Reuse a busy block as a last resort. Otherwise memory would grow without limit when
            // one thread fills frames faster than another processes them.
            let stream = next_user.filter(|_| !self.scheduler.is_gated())?;
            free_lists.take_oldest(key, MAX_PASSED_ON, |block| block.home == stream)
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

    /// The application may have appended its own commands on `block` to a shared list. This records
    /// them as a write, so that work on other streams waits for them. It does nothing if `stream`,
    /// which uses the block next, is the shared one.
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
            let Some(whole) = self.free_planned(block, receipt) else { return };
            block = whole;
        }
        let is_too_large = block.shape.bytes() > self.cap && !self.scheduler.is_gated();
        if is_too_large || self.scheduler.context().is_lost() {
            return self.destroy(block);
        }
        let mut state = lock(&self.state);
        let arrival = state.free_lists.next_arrival();
        state.free_lists.put(block);
        if state.free_lists.bytes() > self.cap {
            drop(state);
            self.trim(arrival);
        } else if arrival.is_multiple_of(FREE_IDLE_INTERVAL) {
            drop(state);
            self.free_idle();
        }
    }

    /// Records the free with the planner. Returns the block to put on a free list: `block` itself,
    /// or the arena's whole block if this was the last piece of it.
    #[inline(never)]
    fn free_planned(&self, block: Box<Block>, receipt: Receipt) -> Option<Box<Block>> {
        let mut state = lock(&self.state);
        let Some(arena) = state.arena(block.home) else { return Some(block) };
        arena.planner.free(receipt);
        if block.is_in_arena() { arena.take_back(block) } else { Some(block) }
    }

    /// Marks the end of a pipeline call on the stream, and frees blocks that have long been idle.
    pub fn end_call(&self, stream: StreamId) {
        let mut state = lock(&self.state);
        if let Some(arena) = state.arena(stream) {
            arena.planner.end_call();
            state.arenas.retain(|arena| arena.stream != stream || !arena.is_useless());
        }
        self.free_idle_locked(state);
    }

    /// Frees the oldest blocks until the pool is at 7/8 of its cap. Finding them walks the whole
    /// pool, so the margin spares the next frees that walk. The `newest` block stays if it fits
    /// under the cap.
    #[cold]
    fn trim(&self, newest: Arrival) {
        let may_wait = !self.scheduler.is_gated();
        let mut state = lock(&self.state);
        let mut oldest_to_stay = state.free_lists.arrival_to_leave(self.cap / 8 * 7);
        if state.free_lists.arrival_to_leave(self.cap) <= newest {
            oldest_to_stay = oldest_to_stay.min(newest);
        }
        let may_go = |block: &Block| may_wait || self.is_idle(block);
        let surplus = state.free_lists.take_before(oldest_to_stay, may_go);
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

    /// The application may free its memory as soon as this returns, so this waits for our commands
    /// on it. No wait is needed where the application can observe their end, through an event or
    /// its own list.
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
    pub fn free_idle(&self) {
        self.free_idle_locked(lock(&self.state));
    }

    fn free_idle_locked(&self, mut state: MutexGuard<PoolState>) {
        ended_imports::free_forgotten(self.scheduler.context());
        if state.free_lists.bytes() == 0 || state.period_start.elapsed() < PERIOD {
            return;
        }
        state.period_start = Instant::now();
        state.arenas.iter_mut().for_each(Arena::start_period);
        let first_of_period = state.free_lists.next_arrival();
        state.periods.push_back(first_of_period);
        if state.periods.len() <= MAX_IDLE_PERIODS {
            return;
        }
        let Some(oldest_to_stay) = state.periods.pop_front() else { return };
        let unused = state.free_lists.take_before(oldest_to_stay, |block| self.is_idle(block));
        if !unused.is_empty() {
            state.budget.forget_releases();
        }
        drop(state);
        unused.into_iter().for_each(|block| self.destroy(block));
    }

    fn is_idle(&self, block: &Block) -> bool {
        block.uses.before(Access::Write).into_iter().all(|point| self.scheduler.poll(point))
    }

    /// Ages the current period, as if `time` had passed.
    #[cfg(test)]
    pub fn let_pass(&self, time: Duration) {
        lock(&self.state).period_start -= time;
    }

    /// Gives every freed block back to the driver.
    pub fn empty(&self) {
        let all = lock(&self.state).free_lists.take_before(Arrival::MAX, |_| true);
        all.into_iter().for_each(|block| self.destroy(block));
    }

    /// `zeMemFree` does not wait for work in flight. If waiting fails, as it does when there is no
    /// memory to submit that work with, the block stays in the pool and nothing is lost.
    #[cold]
    fn destroy(&self, block: Box<Block>) {
        if self.scheduler.wait_for(&block.uses, Access::Write).is_err() {
            if !self.scheduler.context().is_lost() {
                return lock(&self.state).free_lists.put(block);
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
        drop(lock(&self.state).free_lists.take_before(Arrival::MAX, |_| true));
    }
}
