//! Makes a device's streams give the answers of one in-order queue.
//!
//! A command waits, on the device, for other streams' writes to what it reads and for their uses of
//! what it writes.

use super::address::Serial;
use super::command::{Command, Launch};
use super::events::EventSupply;
use super::ids::{Lane, Point, StreamId};
use super::immediate::SharedList;
use super::stream::{Completion, Resources, Stream, StreamGuard, Way};
use super::uses::{Access, Touch, Uses};
use super::withdrawal::Withdrawal;
use crate::error::Result;
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::diagnostics::trace::{self, Label};
use crate::runtime::state;
use crate::settings::SETTINGS;
use crate::ze::{Context, Engine, EventKind};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// How many batches a stream may be ahead of the device.
const MAX_BATCHES_AHEAD: usize = 64;

/// A command, with what the trace calls it and whether it will be waited for.
pub struct Work<'a> {
    pub command: Command<'a>,
    pub label: Label<'a>,
    pub completion: Completion,
}

impl<'a> Work<'a> {
    /// A command that moves and computes nothing.
    pub fn ordering(command: Command<'a>) -> Work<'a> {
        Work { command, label: Label::Ordering, completion: Completion::Unwatched }
    }
}

/// Which streams to wait for. The application's own commands on a shared list are included only for
/// the caller's stream, because finding their end means appending to that list, which another
/// thread may be using.
#[derive(Clone, Copy)]
pub enum Streams {
    /// A main stream and its lanes.
    Only(StreamId),
    /// Every stream, for a caller on this one.
    AllFrom(StreamId),
    All,
}

pub struct Scheduler {
    resources: Resources,
    has_stale_texture_cache: bool,
    /// Each is made at its first use.
    streams: Box<[OnceLock<Box<Stream>>]>,
    /// The streams that have been created.
    started: Mutex<Vec<StreamId>>,
    /// A thread must hold this to lock two streams at once, which rules out a deadlock.
    crossing: Mutex<()>,
    /// Held while a stream's released lists are waited for. Without it, a second thread would find
    /// no lists left, and would treat a lost device that is still running as idle.
    giving_up: Mutex<()>,
    /// Each stream's last wait for an application's event, until that wait is known to have ended.
    gates: Mutex<Vec<Point>>,
}

impl Scheduler {
    pub fn new(context: Arc<Context>) -> Scheduler {
        let resources = Resources {
            plain_events: EventSupply::new(&context, EventKind::Plain),
            timed_events: EventSupply::new(&context, EventKind::Timed),
            context,
        };
        Scheduler {
            has_stale_texture_cache: resources.context.gpu.has_stale_texture_cache(),
            resources,
            streams: StreamId::all().map(|_| OnceLock::new()).collect(),
            started: Mutex::default(),
            crossing: Mutex::default(),
            giving_up: Mutex::default(),
            gates: Mutex::default(),
        }
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.resources.context
    }

    /// Whether the stream's commands go to a copy engine.
    pub fn is_on_copy_engine(&self, stream: StreamId) -> bool {
        matches!(stream.as_lane(), Some(Lane::Upload | Lane::Download))
            && self.context().gpu.copy_group.is_some()
    }

    #[cfg(test)]
    pub fn turn_immediate(&self, stream: StreamId) {
        self.lock(stream).turn_immediate();
    }

    /// Whether the stream's next command goes to an immediate list.
    pub fn is_immediate(&self, stream: StreamId) -> bool {
        self.lock(stream).way() == Way::Immediate
    }

    fn engine_for(&self, stream: StreamId) -> Engine {
        let gpu = self.context().gpu;
        let copy_group = gpu.copy_group.filter(|_| self.is_on_copy_engine(stream));
        Engine { group: copy_group.unwrap_or(gpu.compute_group) }
    }

    fn stream(&self, id: StreamId) -> &Stream {
        self.streams[id.index()].get_or_init(|| {
            lock(&self.started).push(id);
            Box::new(Stream::new(id, self.engine_for(id)))
        })
    }

    fn lock(&self, id: StreamId) -> StreamGuard<'_> {
        self.stream(id).lock(&self.resources)
    }

    fn started(&self) -> Vec<StreamId> {
        lock(&self.started).clone()
    }

    fn with_lanes(&self, main: StreamId) -> impl Iterator<Item = StreamId> {
        let all = std::iter::once(main).chain(Lane::ALL.map(|lane| main.lane(lane)));
        all.filter(|id| self.streams[id.index()].get().is_some())
    }

    /// The stream on which to run a transfer for `main`. A stream that the application shares uses
    /// no lanes.
    pub fn lane(&self, main: StreamId, lane: Lane) -> StreamId {
        if self.is_shared(main) || SETTINGS.safe { main } else { main.lane(lane) }
    }

    pub fn is_shared(&self, stream: StreamId) -> bool {
        self.streams[stream.index()].get().is_some_and(|stream| stream.is_shared())
    }

    /// Whether queued work may be blocked on something that the application has yet to do, such as
    /// signalling an event. Callers then skip optional waits, which could otherwise last for ever.
    pub fn is_gated(&self) -> bool {
        let mut gates = lock(&self.gates);
        gates.retain(|&gate| !self.has_completed(gate));
        !gates.is_empty() || lock(&self.started).iter().any(|&stream| self.is_shared(stream))
    }

    /// The fast path of a launch. It queues the next launch of the batch being replayed, if that
    /// satisfies `is_wanted` and needs no wait for another stream. On `None`, the caller must use
    /// [`Scheduler::submit`].
    pub fn repeat_launch<'a>(
        &self,
        stream: StreamId,
        mut touches: impl Iterator<Item = Touch<'a>>,
        is_wanted: impl FnOnce(&Launch) -> bool,
    ) -> Option<Point> {
        if trace::is_on() || self.context().is_lost() {
            return None;
        }
        let has_ended = |other| self.has_completed(other);
        let may_run = |point| touches.all(|touch| touch.uses.claim(point, touch.access, has_ended));
        self.lock(stream).repeat_launch(is_wanted, may_run)
    }

    /// Appends a command after all that it depends on. If this fails, it has not been appended.
    pub fn submit<'a>(
        &self,
        stream: StreamId,
        touches: impl Iterator<Item = Touch<'a>> + Clone,
        mut work: Work,
    ) -> Result<Point> {
        self.context().check_alive()?;
        let mut guard = self.lock(stream);
        if guard.way() == Way::Immediate
            && self.has_stale_texture_cache
            && work.command.accesses_image(Access::Read)
        {
            drop(guard);
            return self.read_texture(stream, &touches.collect::<Vec<_>>(), work);
        }
        let mut point = guard.next_ticket();
        let is_behind = |other| self.has_completed(other) || guard.follows(other);
        if !touches.clone().all(|touch| touch.uses.claim(point, touch.access, is_behind)) {
            drop(guard);
            guard = self.cross(stream, &touches.clone().collect::<Vec<_>>(), Vec::new())?;
            point = guard.end();
        }
        // A command on an immediate list cannot be withdrawn. If it uses host memory, it gets an
        // event now, so that a later wait for it needs no allocation that could fail.
        if guard.way() == Way::Immediate && touches.clone().any(|touch| touch.is_host_memory) {
            work.completion = Completion::Watched;
        }
        self.append(guard, point, work)
    }

    fn append(&self, mut guard: StreamGuard, point: Point, work: Work) -> Result<Point> {
        if matches!(work.command, Command::Wait(_)) {
            let mut gates = lock(&self.gates);
            gates.retain(|earlier| earlier.stream != point.stream);
            gates.push(point);
        }
        guard.append(work.command, work.label, work.completion)?;
        let max_batches = || if self.is_gated() { usize::MAX } else { MAX_BATCHES_AHEAD };
        let overdue = guard.back_pressure(max_batches);
        drop(guard);
        if trace::is_on() {
            self.retire(point.stream);
        }
        let must_end_now = SETTINGS.safe || state::is_finalised();
        let overdue = if must_end_now && !self.is_gated() { Some(point) } else { overdue };
        // A failure shows at the next wait; this command is queued either way.
        let _ = overdue.map(|point| self.wait(point));
        Ok(point)
    }

    /// Runs a command that reads a texture on the texture lane, whose regular lists invalidate the
    /// texture cache. It stays in order with the commands of `main`.
    #[cold]
    fn read_texture(&self, main: StreamId, touches: &[Touch], work: Work) -> Result<Point> {
        let lane = main.lane(Lane::Texture);
        self.join(lane, main)?;
        let work = Work { completion: Completion::Watched, ..work };
        let point = self.submit(lane, touches.iter().copied(), work)?;
        // Our later commands are ordered after this one by the blocks' uses. The application's
        // commands need an explicit wait.
        if self.is_shared(main) && self.join(main, lane).is_err() {
            self.wait_or_lose(point)?;
        }
        Ok(point)
    }

    /// Makes `stream` wait on the device for all that `other` holds so far.
    pub fn join(&self, stream: StreamId, other: StreamId) -> Result {
        if stream == other {
            return Ok(());
        }
        let end = self.end_with_application(other);
        self.cross(stream, &[], vec![end]).map(drop)
    }

    /// Takes a ticket, and makes it wait for `others` and for the uses that conflict with `touches`.
    #[cold]
    fn cross(
        &self,
        stream: StreamId,
        touches: &[Touch],
        mut others: Vec<Point>,
    ) -> Result<StreamGuard<'_>> {
        let _crossing = lock(&self.crossing);
        let mut guard = self.lock(stream);
        let point = guard.next_ticket();
        for touch in touches {
            touch.uses.claim(point, touch.access, |other| {
                others.push(other);
                true
            });
        }
        for other in others {
            if self.has_completed(other) || guard.follows(other) {
                continue;
            }
            if let Some((proved, event)) = self.lock(other.stream).event_after(other.ticket)? {
                guard.follow(proved, event)?;
            }
        }
        Ok(guard)
    }

    /// Submits the pending batches of a main stream and its lanes.
    pub fn flush(&self, main: StreamId) -> Result {
        self.with_lanes(main).try_for_each(|stream| self.lock(stream).flush())
    }

    /// The point after our own commands on a stream so far.
    pub fn end(&self, stream: StreamId) -> Point {
        self.lock(stream).end()
    }

    fn end_with_application(&self, stream: StreamId) -> Point {
        let mut guard = self.lock(stream);
        if self.is_shared(stream) { guard.next_ticket() } else { guard.end() }
    }

    pub fn has_completed(&self, point: Point) -> bool {
        self.stream(point.stream).has_completed(point.ticket)
    }

    /// Like [`Scheduler::has_completed`], but it also queries the driver, without blocking.
    /// Repeated calls return true eventually, once the point has been submitted.
    pub fn poll(&self, point: Point) -> bool {
        let ask = || self.stream(point.stream).lock_unless_busy(&self.resources);
        self.has_completed(point) || ask().is_some_and(|mut guard| guard.poll_or_mark(point.ticket))
    }

    /// Whether `point` is reached within `limit`.
    fn wait_at_most(&self, point: Point, limit: Duration) -> Result<bool> {
        if self.has_completed(point) {
            return Ok(true);
        }
        let Some(mark) = self.lock(point.stream).mark(point.ticket)? else { return Ok(true) };
        STATS.host_waits.add(1);
        log::debug!("wait for {} to reach command {}", point.stream, point.ticket);
        let reached = trace::on_host("wait", || self.stream(point.stream).wait(&mark, limit));
        // A list can be reset only once nobody holds its fence.
        drop(mark);
        self.retire(point.stream);
        reached
    }

    pub fn wait(&self, point: Point) -> Result {
        self.wait_at_most(point, Duration::MAX).map(drop)
    }

    /// Waits until the host may read or write the memory that `uses` belongs to.
    pub fn wait_for(&self, uses: &Uses, access: Access) -> Result {
        uses.before(access).into_iter().try_for_each(|point| self.wait(point))
    }

    /// Waits before memory is handed back to the application. If the driver fails three times, the
    /// device is declared lost, which guarantees that commands not yet submitted never run.
    pub fn wait_or_lose(&self, point: Point) -> Result {
        let attempts = self.wait(point).or_else(|_| self.wait(point)).or_else(|_| self.wait(point));
        attempts.inspect_err(|_| self.abandon())
    }

    /// Takes back the stream's commands on `memory` that have not been submitted, with the launches
    /// after them.
    pub fn withdraw(&self, stream: StreamId, memory: &[Serial]) -> Withdrawal {
        self.lock(stream).withdraw(memory)
    }

    /// Declares the device lost. It may still be running, so this also waits for the submitted
    /// work, as far as the failing driver allows.
    pub fn abandon(&self) {
        self.context().lose();
        self.started().into_iter().for_each(|stream| self.give_up_lists(stream));
    }

    fn ends(&self, streams: Streams) -> Vec<Point> {
        let (ids, caller) = match streams {
            Streams::Only(main) => (self.with_lanes(main).collect(), Some(main)),
            Streams::AllFrom(main) => (self.started(), Some(main)),
            Streams::All => (self.started(), None),
        };
        let end = |id| {
            if Some(id) == caller {
                self.end_with_application(id)
            } else {
                self.lock(id).end_without_append()
            }
        };
        ids.into_iter().map(end).collect()
    }

    pub fn finish(&self, streams: Streams) -> Result {
        self.context().check_alive()?;
        self.ends(streams).into_iter().try_for_each(|end| self.wait(end))
    }

    /// Whether the streams end, or fail, within `limit` in all.
    pub fn finishes_within(&self, streams: Streams, limit: Duration) -> bool {
        let start = Instant::now();
        let ends = |end| self.wait_at_most(end, limit.saturating_sub(start.elapsed()));
        self.ends(streams).into_iter().all(|end| ends(end).unwrap_or(true))
    }

    /// Waits for all work so far, calling `on_progress` at each `interval`. Returns false if it
    /// gives up, which it does only when the work may be blocked on the application and nothing has
    /// completed for `patience`.
    pub fn drain(&self, interval: Duration, patience: Duration, on_progress: impl Fn()) -> bool {
        let ends = self.ends(Streams::All);
        let progress = || ends.iter().map(|end| self.lock(end.stream).poll_all()).sum::<u64>();
        let mut last_change = (progress(), Instant::now());
        for &end in &ends {
            while !self.wait_at_most(end, interval).unwrap_or(true) {
                let now = progress();
                if now != last_change.0 || !self.is_gated() {
                    last_change = (now, Instant::now());
                } else if last_change.1.elapsed() > patience {
                    return false;
                }
                on_progress();
            }
        }
        true
    }

    /// Whether all work is known to be over. It does not ask the driver.
    pub fn is_idle(&self) -> bool {
        self.context().is_lost()
            || self.ends(Streams::All).into_iter().all(|end| self.has_completed(end))
    }

    /// Drops the recorded lists that use an allocation which is about to be freed.
    pub fn forget(&self, allocation: Serial) {
        self.started().into_iter().for_each(|stream| self.lock(stream).forget(allocation));
    }

    /// Drops all recorded lists, and releases what completed commands held.
    pub fn forget_all(&self) {
        self.started().into_iter().for_each(|stream| self.lock(stream).forget_all());
    }

    /// Releases what completed commands held, and writes their times to the trace.
    fn retire(&self, stream: StreamId) {
        let mut guard = self.lock(stream);
        guard.retire();
        let timed = guard.take_timed();
        drop(guard);
        let gpu = self.context().gpu;
        for command in timed {
            let track = self.stream(stream).track.id(|| format!("{stream} on {}", gpu.name));
            command.timing.emit(&command.event, gpu, track);
        }
    }

    pub fn retire_all(&self) {
        self.started().into_iter().for_each(|stream| self.retire(stream));
    }

    fn give_up_lists(&self, stream: StreamId) {
        let _turn = lock(&self.giving_up);
        let lists = self.lock(stream).stop();
        drop(lists);
        self.retire(stream);
    }

    /// Finishes a main stream and its lanes, and gives up their lists. A stream that cannot be
    /// finished keeps them, unless the device is lost.
    pub fn stop(&self, main: StreamId) -> Result {
        let finished = self.finish(Streams::Only(main));
        self.with_lanes(main).for_each(|stream| self.give_up_lists(stream));
        finished
    }

    /// Stops every main stream that `may_stop`, and frees the events that nothing uses.
    pub fn release(&self, may_stop: impl Fn(StreamId) -> bool) -> Result {
        let mut outcome = Ok(());
        for stream in self.started().into_iter().filter(|stream| may_stop(stream.main())) {
            outcome = outcome.and(self.stop(stream.main()));
        }
        self.forget_all();
        self.retire_all();
        self.resources.plain_events.clear();
        self.resources.timed_events.clear();
        outcome
    }

    /// Runs a stream that has no work on the application's list from now on.
    pub fn adopt(&self, stream: StreamId, list: SharedList) -> Result {
        let replaced = self.lock(stream).adopt(list);
        drop(replaced);
        self.share(stream).map(drop)
    }

    /// The stream's list, which is an immediate one from now on, for the application to append to.
    pub fn share(&self, stream: StreamId) -> Result<SharedList> {
        loop {
            if let Some(list) = self.lock(stream).share()? {
                return Ok(list);
            }
            self.finish(Streams::Only(stream))?;
        }
    }
}
