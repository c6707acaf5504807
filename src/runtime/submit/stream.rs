//! A sequence of commands that run in order, and how far it has got.
//!
//! Each command takes the next *ticket*, a sequence number. A *mark* is a fence or an event whose
//! signal proves that a ticket has completed. Every batch ends with one. A launch on an immediate
//! list has none, so a mark is appended when someone needs to wait.

use super::address::Serial;
use super::batches::Batches;
use super::command::{Command, Launch, Step};
use super::events::{EventSupply, Lease};
use super::ids::{Point, StreamId, Ticket};
use super::immediate::{Immediate, SharedList};
use super::in_flight::{Held, InFlight, TimedCommand};
use super::lists::{Lists, StoppedLists};
use super::marks::{Mark, Proof};
use super::withdrawal::Withdrawal;
use crate::error::Result;
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::diagnostics::trace::{self, Label, Timing};
use crate::settings::SETTINGS;
use crate::ze::{Context, Engine};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// An immediate list gets a mark at least this often, for back-pressure to wait for.
const MARK_INTERVAL: u64 = 256;
/// With fewer commands in flight, back-pressure need not look at the marks.
const SURELY_NOT_AHEAD: u64 = 32;
/// Beyond this many marks, the older ones are polled before an event is taken, so that their events
/// are reused.
const MAX_UNPOLLED_MARKS: usize = 8;

/// How a stream hands its commands to the device.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Batched,
    /// For a list that the application shares, and for `HL_ZE_SUBMIT=immediate`.
    Immediate,
}

impl Way {
    fn initial(stream: StreamId) -> Way {
        // On an immediate list, Intel's driver may carry a copy out inside the append, and wait there.
        if SETTINGS.immediate && stream.as_lane().is_none() { Way::Immediate } else { Way::Batched }
    }
}

/// Whether somebody will soon wait for a command.
#[derive(Clone, Copy, PartialEq)]
pub enum Completion {
    Unwatched,
    /// The command is submitted at once, with its own mark. A wait for it then allocates nothing in
    /// the driver, and does not include later work.
    Watched,
}

/// What all streams of a device share.
pub struct Resources {
    pub context: Arc<Context>,
    pub plain_events: Arc<EventSupply>,
    pub timed_events: Arc<EventSupply>,
}

struct StreamState {
    lists: Lists,
    /// This changes only while the stream is idle, since nothing orders batches against an
    /// immediate list.
    way: Way,
    last: Ticket,
    in_flight: InFlight,
    /// For each other stream, the ticket that this one already waits for.
    follows: Vec<Ticket>,
    clock: trace::DeviceClock,
    /// Completed commands whose times have yet to be read.
    timed: Vec<TimedCommand>,
}

pub struct Stream {
    id: StreamId,
    engine: Engine,
    state: Mutex<StreamState>,
    completed: AtomicU64,
    /// Whether the application also appends to the list. It may do so whenever it is not calling
    /// the library on this stream.
    shared: AtomicBool,
    pub track: trace::Track,
}

impl Stream {
    pub fn new(id: StreamId, engine: Engine) -> Stream {
        let state = StreamState {
            lists: Lists::default(),
            way: Way::initial(id),
            last: 0,
            in_flight: InFlight::default(),
            follows: Vec::new(),
            clock: trace::DeviceClock::default(),
            timed: Vec::new(),
        };
        Stream {
            id,
            engine,
            state: state.into(),
            completed: 0.into(),
            shared: false.into(),
            track: trace::Track::default(),
        }
    }

    pub fn has_completed(&self, ticket: Ticket) -> bool {
        self.completed.load(Acquire) >= ticket
    }

    pub fn is_shared(&self) -> bool {
        self.shared.load(Relaxed)
    }

    /// Whether one of this stream's marks is reached within `limit`.
    pub fn wait(&self, mark: &Mark, limit: Duration) -> Result<bool> {
        let reached = mark.wait(limit)?;
        if reached {
            self.completed.fetch_max(mark.ticket, AcqRel);
        }
        Ok(reached)
    }

    pub fn lock<'a>(&'a self, resources: &'a Resources) -> StreamGuard<'a> {
        StreamGuard { resources, stream: self, state: lock(&self.state) }
    }

    pub fn lock_unless_busy<'a>(&'a self, resources: &'a Resources) -> Option<StreamGuard<'a>> {
        Some(StreamGuard { resources, stream: self, state: self.state.try_lock().ok()? })
    }
}

/// A stream under its lock.
pub struct StreamGuard<'a> {
    resources: &'a Resources,
    stream: &'a Stream,
    state: MutexGuard<'a, StreamState>,
}

impl StreamGuard<'_> {
    /// The point after our own commands so far.
    pub fn end(&self) -> Point {
        Point { stream: self.stream.id, ticket: self.state.last }
    }

    /// Like [`Self::end`], but on a shared list it is the last point that has a mark, so that
    /// waiting for it appends nothing. Every command of ours that does work on such a list has one.
    pub fn end_without_append(&self) -> Point {
        let mut end = self.end();
        if self.stream.is_shared() {
            end.ticket = self.marks().back().map_or(0, |mark| mark.ticket);
        }
        end
    }

    /// Takes the next ticket. It has no command if the append fails, or if it stands for the
    /// application's own commands.
    pub fn next_ticket(&mut self) -> Point {
        self.state.last += 1;
        self.end()
    }

    /// Whether this stream already waits for `point` of another.
    pub fn follows(&self, point: Point) -> bool {
        self.state.follows.get(point.stream.index()).is_some_and(|&known| known >= point.ticket)
    }

    /// Makes the last ticket wait for `event`, which another stream signals at `point`.
    pub fn follow(&mut self, point: Point, event: Arc<Lease>) -> Result {
        self.push(&Step::plain(Command::Wait(event.handle)))?;
        STATS.stream_waits.add(1);
        self.hold(Held::Event { _lease: event });
        let follows = &mut self.state.follows;
        follows.resize(follows.len().max(point.stream.index() + 1), 0);
        follows[point.stream.index()] = point.ticket;
        Ok(())
    }

    /// Advances the replay in progress by one launch, if that satisfies `is_wanted` and if
    /// `may_run` finds that it needs no wait for another stream.
    pub fn repeat_launch(
        &mut self,
        is_wanted: impl FnOnce(&Launch) -> bool,
        may_run: impl FnOnce(Point) -> bool,
    ) -> Option<Point> {
        let state = &mut *self.state;
        let replay = state.lists.batches.as_mut()?.replay_in_progress()?;
        if !matches!(&replay.expected()?.command, Command::Launch(launch) if is_wanted(launch)) {
            return None;
        }
        state.last += 1;
        let point = Point { stream: self.stream.id, ticket: state.last };
        may_run(point).then(|| replay.advance()).map(|()| point)
    }

    /// Appends the command for the last ticket. If this fails, it has not been appended.
    pub fn append(&mut self, command: Command, label: Label, completion: Completion) -> Result {
        // On a shared list every command gets a mark now, because a later wait from another thread
        // must not append to a list that the application may be using.
        let is_watched = completion == Completion::Watched || self.stream.is_shared();
        let mut step = Step::plain(command);
        if trace::is_on() && !matches!(label, Label::Ordering) {
            let event = self.take_event(&self.resources.timed_events)?;
            step.signal = event.handle;
            self.push(&step)?;
            let timing = Timing::new(label, self.resources.context.gpu, &mut self.state.clock);
            self.submit_if(is_watched)?;
            self.hold(Held::Timing(TimedCommand { event, timing }));
            if is_watched {
                // The command is queued either way, and a wait tries again.
                let _ = self.mark(self.state.last);
            }
        } else if is_watched && self.state.way == Way::Immediate {
            self.push_marked(step)?;
        } else {
            self.push(&step)?;
            self.submit_if(is_watched)?;
        }
        Ok(())
    }

    /// Submits the batch that the last step is in, or else takes that step back.
    fn submit_if(&mut self, is_watched: bool) -> Result {
        if is_watched && let Err(error) = self.submit_through(self.state.last) {
            self.state.lists.batches.iter_mut().for_each(Batches::withdraw_last);
            return Err(error);
        }
        Ok(())
    }

    fn push(&mut self, step: &Step) -> Result {
        if self.state.way == Way::Immediate {
            self.keep_off_the_cpu(&step.command)?;
            self.immediate()?.append(step)?;
            if let Command::Launch(launch) = &step.command {
                self.hold(Held::Kernel(launch.kernel.clone()));
            }
            return Ok(());
        }
        if self.batches()?.needs_cut_before(step) {
            // The step belongs to the last ticket, so this batch proves only the one before.
            self.submit_through(self.state.last - 1)?;
        }
        self.batches()?.append(step)
    }

    /// A discrete GPU's in-order list makes a short copy of pinned memory on the CPU, and first waits for
    /// all its work inside the append, under this lock. It does not after a barrier that signals an event.
    fn keep_off_the_cpu(&mut self, command: &Command) -> Result {
        let longest = self.resources.context.gpu.longest_waiting_pinned_copy();
        if matches!(*command, Command::Copy(copy) if copy.bytes <= longest)
            && self.immediate()?.is_in_order()
        {
            let event = self.take_event(&self.resources.plain_events)?;
            self.immediate()?.append(&Step::plain(Command::Signal(event.handle)))?;
            self.hold(Held::Event { _lease: Arc::new(event) });
        }
        Ok(())
    }

    /// Appends a step that signals a mark to the immediate list.
    fn push_marked(&mut self, mut step: Step) -> Result<Mark> {
        let event = self.take_event(&self.resources.plain_events)?;
        step.signal = event.handle;
        self.push(&step)?;
        let mark = Mark { ticket: self.state.last, proof: Proof::Event(Arc::new(event)) };
        self.state.in_flight.marks.push_back(mark.clone());
        Ok(mark)
    }

    fn immediate(&mut self) -> Result<&mut Immediate> {
        self.state.lists.immediate(&self.resources.context, self.stream.engine)
    }

    fn batches(&mut self) -> Result<&mut Batches> {
        self.state.lists.batches(&self.resources.context, self.stream.engine)
    }

    fn hold(&mut self, held: Held) {
        let ticket = self.state.last;
        self.state.in_flight.hold(ticket, held);
    }

    fn marks(&self) -> &VecDeque<Mark> {
        &self.state.in_flight.marks
    }

    fn take_event(&mut self, events: &Arc<EventSupply>) -> Result<Lease> {
        if self.marks().len() > MAX_UNPOLLED_MARKS {
            self.poll(self.marks()[MAX_UNPOLLED_MARKS / 2].ticket);
        }
        self.retire();
        events.take()
    }

    /// Executes the pending batch, if there is one. Its end proves `ticket`.
    fn submit_through(&mut self, ticket: Ticket) -> Result {
        if self.state.lists.batches.as_ref().is_none_or(|batches| batches.pending().is_empty()) {
            return Ok(());
        }
        self.resources.context.check_alive()?;
        // This frees the lists of batches that have ended, one of which may be needed now.
        self.poll_all();
        if let Some(end) = self.batches()?.submit()? {
            self.state.in_flight.marks.push_back(Mark { ticket, proof: Proof::Fence(end) });
        }
        Ok(())
    }

    /// Submits the pending batch.
    pub fn flush(&mut self) -> Result {
        self.submit_through(self.state.last)
    }

    /// See [`Batches::withdraw`]. An immediate list has nothing to take back.
    pub fn withdraw(&mut self, memory: &[Serial]) -> Withdrawal {
        let completed = self.stream.completed.load(Acquire);
        let ticket = self.marks().back().map_or(completed, |mark| mark.ticket.max(completed));
        let batches = self.state.lists.batches.as_mut();
        let commands = batches.map_or_else(Vec::new, |batches| batches.withdraw(memory));
        Withdrawal::new(Point { stream: self.stream.id, ticket }, commands)
    }

    /// Returns a mark that proves `ticket`, and submits or appends one if there is none. Returns
    /// `None` if the ticket is complete.
    pub fn mark(&mut self, ticket: Ticket) -> Result<Option<Mark>> {
        if self.stream.has_completed(ticket) {
            return Ok(None);
        }
        self.resources.context.check_alive()?;
        if self.state.in_flight.mark_from(ticket).is_none() {
            let barrier = Step::plain(Command::Barrier);
            if self.state.way == Way::Immediate {
                self.push_marked(barrier)?;
            } else {
                // With nothing pending, the ticket had no command, and a barrier makes a batch for
                // it.
                if self.batches()?.pending().is_empty() {
                    self.push(&barrier)?;
                }
                self.submit_through(self.state.last)?;
            }
        }
        Ok(self.state.in_flight.mark_from(ticket).cloned())
    }

    /// An event for another stream to wait for, and the point that it proves, unless `ticket` is
    /// complete.
    pub fn event_after(&mut self, ticket: Ticket) -> Result<Option<(Point, Arc<Lease>)>> {
        match self.mark(ticket)? {
            None => Ok(None),
            Some(Mark { ticket, proof: Proof::Event(event) }) => {
                Ok(Some((Point { stream: self.stream.id, ticket }, event)))
            }
            Some(Mark { proof: Proof::Fence(_), .. }) => {
                let event = Arc::new(self.take_event(&self.resources.plain_events)?);
                self.state.last += 1;
                let point = self.end();
                let signal = Command::Signal(event.handle);
                self.append(signal, Label::Ordering, Completion::Watched)?;
                self.hold(Held::Event { _lease: event.clone() });
                Ok(Some((point, event)))
            }
        }
    }

    /// Whether a mark that exists already shows `ticket` to be complete.
    pub fn poll(&mut self, ticket: Ticket) -> bool {
        if !self.stream.has_completed(ticket)
            && let Some(mark) = self.state.in_flight.mark_from(ticket)
        {
            let _ = self.stream.wait(mark, Duration::ZERO);
        }
        self.stream.has_completed(ticket)
    }

    /// Retires all that the marks show to be complete, and returns the last ticket of that.
    pub fn poll_all(&mut self) -> Ticket {
        self.retire();
        while self.marks().front().map(|oldest| oldest.ticket).is_some_and(|t| self.poll(t)) {
            self.retire();
        }
        self.stream.completed.load(Acquire)
    }

    /// Like [`StreamGuard::poll`], but it first appends a mark to an immediate list, so that a
    /// later poll can succeed. It never submits a partial batch or appends to a shared list.
    pub fn poll_or_mark(&mut self, ticket: Ticket) -> bool {
        if self.state.way == Way::Immediate && !self.stream.is_shared() {
            let _ = self.mark(ticket);
        }
        self.poll(ticket)
    }

    /// A point to wait for, if the stream is more than `max_marks` submissions or twice
    /// [`MARK_INTERVAL`] commands ahead of the device.
    pub fn back_pressure(&mut self, max_marks: impl FnOnce() -> usize) -> Option<Point> {
        let completed = self.stream.completed.load(Acquire);
        let ahead = self.state.last - completed;
        if ahead < SURELY_NOT_AHEAD {
            return None;
        }
        let newest = self.marks().back().map_or(completed, |mark| mark.ticket.max(completed));
        if self.state.way == Way::Immediate && self.state.last - newest >= MARK_INTERVAL {
            self.mark(self.state.last).ok()?;
        }
        self.retire();
        let marks = self.marks();
        let too_many = self.state.way == Way::Batched && marks.len() > max_marks();
        if marks.len() < 2 || (ahead <= 2 * MARK_INTERVAL && !too_many) {
            return None;
        }
        // Wait for half of the backlog, so that the next commands do not each have to wait.
        Some(Point { stream: self.stream.id, ticket: marks[(marks.len() - 1) / 2].ticket })
    }

    /// Releases what completed commands held.
    pub fn retire(&mut self) {
        let completed = self.stream.completed.load(Acquire);
        let state = &mut *self.state;
        state.in_flight.retire(completed, &mut state.timed);
        state.lists.batches.iter_mut().for_each(Batches::reclaim);
    }

    /// The completed commands whose times are for the trace. Reading those can take long.
    pub fn take_timed(&mut self) -> Vec<TimedCommand> {
        std::mem::take(&mut self.state.timed)
    }

    pub fn way(&self) -> Way {
        self.state.way
    }

    /// Switches an idle stream to an immediate list, as `HL_ZE_SUBMIT=immediate` does for all.
    #[cfg(test)]
    pub fn turn_immediate(&mut self) {
        self.state.way = Way::Immediate;
    }

    /// Drops the recorded lists that use an allocation.
    pub fn forget(&mut self, allocation: Serial) {
        self.retire();
        self.state.lists.batches.iter_mut().for_each(|batches| batches.forget(allocation));
    }

    /// Drops all recorded lists.
    pub fn forget_all(&mut self) {
        self.retire();
        self.state.lists.batches.iter_mut().for_each(Batches::forget_all);
    }

    /// Gives up the driver's objects, unless another thread has queued more work meanwhile.
    pub fn stop(&mut self) -> Option<StoppedLists> {
        self.retire();
        // `completed` is not advanced on a lost device, so waits for its unfinished work keep
        // failing.
        if !self.stream.has_completed(self.state.last) && !self.resources.context.is_lost() {
            return None;
        }
        self.stream.shared.store(false, Relaxed);
        let state = &mut *self.state;
        state.way = Way::initial(self.stream.id);
        Some(StoppedLists::new(
            std::mem::take(&mut state.lists),
            std::mem::take(&mut state.in_flight),
        ))
    }

    /// Runs a stream that has no work on the application's list from now on.
    pub fn adopt(&mut self, list: SharedList) -> Option<Immediate> {
        self.state.way = Way::Immediate;
        self.state.lists.immediate.replace(Immediate::adopt(&self.resources.context, list))
    }

    /// The stream's list for the application to append to, unless batches are still in flight.
    pub fn share(&mut self) -> Result<Option<SharedList>> {
        if self.state.way == Way::Batched && !self.stream.has_completed(self.state.last) {
            return Ok(None);
        }
        self.state.way = Way::Immediate;
        self.mark(self.state.last)?;
        let list = self.immediate()?.share()?;
        self.stream.shared.store(true, Relaxed);
        Ok(Some(list))
    }
}
