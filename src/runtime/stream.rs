//! A sequence of commands that run in order, and how far it has got.
//!
//! Each command gets the next ticket. A mark is an event that proves every ticket up to its own
//! complete. Launches carry none: one is appended when somebody needs to wait.

use super::device::Device;
use super::engine::Engine;
use super::events::Lease;
use super::stats::STATS;
use super::trace::{self, Label, Timing};
use crate::error::Result;
use crate::lock;
use crate::ze::List;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use ze_sys::Handle;

/// The moment at which a stream has completed a ticket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub stream: usize,
    pub ticket: u64,
}

pub struct Mark {
    ticket: u64,
    event: Lease,
}

#[derive(Default)]
pub struct State {
    engine: Option<Engine>,
    last: u64,
    /// Oldest first, like the two queues below.
    marks: VecDeque<Arc<Mark>>,
    /// Other streams' marks, which may not be reset before this one has passed its wait for them.
    awaited: VecDeque<(u64, Arc<Mark>)>,
    timings: VecDeque<(u64, Timing)>,
    /// For each other stream, the ticket that this one already waits for.
    follows: Vec<u64>,
    /// The last two tickets at which the queue's length was looked at.
    checkpoints: [u64; 2],
    track: u64,
    clock: trace::Clock,
}

#[derive(Default)]
pub struct Stream {
    state: Mutex<State>,
    completed: AtomicU64,
    /// Commands may be sitting in a batch.
    unflushed: AtomicBool,
    /// The application holds the list.
    shared: AtomicBool,
}

impl Stream {
    #[inline(always)]
    pub fn has_completed(&self, ticket: u64) -> bool {
        self.completed.load(Acquire) >= ticket
    }

    pub fn is_shared(&self) -> bool {
        self.shared.load(Relaxed)
    }

    pub fn is_unflushed(&self) -> bool {
        self.unflushed.load(Relaxed)
    }
}

/// A stream under its lock.
pub struct Open<'a> {
    device: &'a Device,
    index: usize,
    stream: &'a Stream,
    state: MutexGuard<'a, State>,
}

impl<'a> Open<'a> {
    #[inline(always)]
    pub fn new(device: &'a Device, index: usize) -> Open<'a> {
        let stream = &device.streams[index];
        Open { device, index, stream, state: lock(&stream.state) }
    }

    pub fn unless_busy(device: &'a Device, index: usize) -> Option<Open<'a>> {
        let stream = &device.streams[index];
        Some(Open { device, index, stream, state: stream.state.try_lock().ok()? })
    }

    #[inline(always)]
    fn engine(&mut self) -> Result<&mut Engine> {
        if self.state.engine.is_none() {
            self.start(self.device.create_engine(self.index, self.device.immediate)?);
        }
        Ok(self.state.engine.as_mut().expect("just started"))
    }

    #[cold]
    fn start(&mut self, engine: Engine) {
        self.state.engine = Some(engine);
        if trace::is_on() && self.state.track == 0 {
            self.state.track = trace::new_track(&self.device.stream_name(self.index));
        }
    }

    /// A ticket may go unused, when its command fails.
    #[inline(always)]
    pub fn next_ticket(&mut self) -> Point {
        self.state.last += 1;
        self.last_point()
    }

    fn last_point(&self) -> Point {
        Point { stream: self.index, ticket: self.state.last }
    }

    /// The point after all that is queued, the application's own commands included.
    pub fn end(&mut self) -> Point {
        if self.stream.is_shared() { self.next_ticket() } else { self.last_point() }
    }

    /// Whether a command appended now is sure to run after `point`.
    #[inline(always)]
    pub fn follows(&self, point: Point) -> bool {
        self.device.has_completed(point)
            || self.state.follows.get(point.stream).is_some_and(|&known| known >= point.ticket)
    }

    pub fn follow(&mut self, stream: usize, mark: Arc<Mark>) -> Result {
        self.engine()?.wait_for(mark.event.handle)?;
        STATS.stream_waits.add(1);
        let state = &mut *self.state;
        if state.follows.len() <= stream {
            state.follows.resize(stream + 1, 0);
        }
        state.follows[stream] = mark.ticket;
        state.awaited.push_back((state.last, mark));
        Ok(())
    }

    /// Appends the command for the last ticket. With `marked`, the command itself signals a mark,
    /// so that whoever waits for it need not wait for later work too.
    #[inline(always)]
    pub fn append(
        &mut self,
        label: Label,
        marked: bool,
        command: impl FnOnce(&mut List, Handle) -> Result,
    ) -> Result {
        if !self.device.immediate {
            self.stream.unflushed.store(true, Relaxed);
        }
        let timed = trace::is_on() && !matches!(label, Label::Ordering);
        if !timed && !marked {
            return self.engine()?.append(
                #[inline(always)]
                |list| command(list, Handle::NULL),
            );
        }
        self.append_with_event(timed.then_some(label), command)
    }

    #[inline(never)]
    fn append_with_event(
        &mut self,
        timed: Option<Label>,
        command: impl FnOnce(&mut List, Handle) -> Result,
    ) -> Result {
        let event = self.take_event(timed.is_some())?;
        self.engine()?.append(|list| command(list, event.handle))?;
        self.keep(event, timed);
        Ok(())
    }

    fn take_event(&mut self, timed: bool) -> Result<Lease> {
        if self.state.marks.len() > 8 {
            self.poll(self.state.marks[4].ticket);
        }
        self.retire();
        self.device.events[usize::from(timed)].take(&self.device.context)
    }

    fn keep(&mut self, event: Lease, timed: Option<Label>) {
        let state = &mut *self.state;
        match timed {
            Some(label) => {
                let timing = Timing::new(event, label, self.device.gpu(), &mut state.clock);
                state.timings.push_back((state.last, timing));
            }
            None => state.marks.push_back(Arc::new(Mark { ticket: state.last, event })),
        }
    }

    /// Every so often, a point that the caller must wait for to keep the queue's length bounded.
    #[inline(always)]
    pub fn back_pressure(&mut self) -> Option<Point> {
        let window = if self.device.immediate { 256 } else { 64 };
        if self.state.last < self.state.checkpoints[1] + window { None } else { self.checkpoint() }
    }

    #[cold]
    fn checkpoint(&mut self) -> Option<Point> {
        let [older, newer] = self.state.checkpoints;
        self.mark(self.state.last).ok()?;
        self.state.checkpoints = [newer, self.state.last];
        Some(Point { stream: self.index, ticket: older })
    }

    /// A mark for `ticket` or a later one that has been submitted, unless the ticket is complete.
    pub fn mark(&mut self, ticket: u64) -> Result<Option<Arc<Mark>>> {
        if self.stream.has_completed(ticket) {
            return Ok(None);
        }
        self.device.context.check_alive()?;
        let mark = match self.state.marks.iter().find(|mark| mark.ticket >= ticket) {
            Some(mark) => mark.clone(),
            None => {
                let event = self.take_event(false)?;
                self.engine()?.signal(event.handle)?;
                let mark = Arc::new(Mark { ticket: self.state.last, event });
                self.state.marks.push_back(mark.clone());
                mark
            }
        };
        self.flush()?;
        Ok(Some(mark))
    }

    pub fn flush(&mut self) -> Result {
        self.state.engine.as_mut().map_or(Ok(()), Engine::flush)?;
        self.stream.unflushed.store(false, Relaxed);
        Ok(())
    }

    /// Whether a mark that exists already shows `ticket` to be complete.
    pub fn poll(&mut self, ticket: u64) -> bool {
        if let Some(mark) = self.state.marks.iter().find(|mark| mark.ticket >= ticket) {
            let _ = mark.wait(self.stream, Duration::ZERO);
        }
        self.stream.has_completed(ticket)
    }

    /// Lets go of what completed commands held.
    pub fn retire(&mut self) {
        self.retire_through(self.stream.completed.load(Acquire));
    }

    fn retire_through(&mut self, completed: u64) {
        let state = &mut *self.state;
        state.marks.drain(..state.marks.partition_point(|mark| mark.ticket <= completed));
        state.awaited.drain(..state.awaited.partition_point(|entry| entry.0 <= completed));
        let ended = state.timings.partition_point(|entry| entry.0 <= completed);
        for (_, timing) in state.timings.drain(..ended) {
            timing.emit(self.device.gpu(), state.track);
        }
    }

    /// Waits, as well as a failing driver allows, for what has been submitted.
    pub fn drain(&mut self) {
        match &self.state.engine {
            Some(engine) if engine.drain() => {}
            _ => _ = self.state.marks.back().map(|mark| mark.wait(self.stream, Duration::MAX)),
        }
    }

    /// Gives up the driver's objects, unless another thread has queued more work meanwhile.
    pub fn stop(&mut self) -> Option<Engine> {
        // What a lost device never completed must go on failing for those who wait for it.
        if !self.stream.has_completed(self.state.last) && !self.device.context.is_lost() {
            self.retire();
            return None;
        }
        self.retire_through(u64::MAX);
        self.stream.shared.store(false, Relaxed);
        self.state.engine.take()
    }

    /// Runs the stream on `engine` from now on. Returns the old one, or `engine` if that is busy.
    pub fn replace(&mut self, engine: Engine) -> Option<Engine> {
        let old = self.stop();
        if self.state.engine.is_some() {
            return Some(engine);
        }
        self.start(engine);
        old
    }

    /// The stream's list for the application to append to, if it is an immediate one.
    pub fn share(&mut self) -> Result<Option<(Handle, bool)>> {
        let list = self.engine()?.share()?;
        self.stream.shared.store(list.is_some(), Relaxed);
        Ok(list)
    }
}

impl Mark {
    /// Whether the mark, which is one of `stream`'s, is reached within `limit`.
    pub fn wait(&self, stream: &Stream, limit: Duration) -> Result<bool> {
        let reached = self.event.wait(limit)?;
        if reached {
            stream.completed.fetch_max(self.ticket, AcqRel);
        }
        Ok(reached)
    }
}
