//! Makes several streams give the answers of one in-order queue.
//!
//! Every block remembers the last ticket at which each stream used it and wrote it. A command waits,
//! on the device, for other streams' writes to what it reads and for their uses of what it writes.

use super::block::Block;
use super::device::Device;
use super::stats::STATS;
use super::stream::{Open, Point};
use super::trace::{self, Label};
use crate::error::Result;
use crate::lock;
use crate::ze::List;
use std::time::Duration;
use ze_sys::Handle;

struct Use {
    stream: usize,
    last: u64,
    last_write: u64,
}

impl Use {
    /// What must be complete before a reader, or a writer, may start.
    fn before(&self, write: bool) -> Point {
        Point { stream: self.stream, ticket: if write { self.last } else { self.last_write } }
    }
}

#[derive(Default)]
pub struct Uses(spin::Mutex<Vec<Use>>);

impl Uses {
    /// What must be complete before a reader, or a writer, may start.
    pub fn before(&self, write: bool) -> Vec<Point> {
        self.0.lock().iter().map(|entry| entry.before(write)).collect()
    }

    /// Whether `stream` could write without waiting for another, as far as is known.
    pub fn is_free_for(&self, device: &Device, stream: usize) -> bool {
        self.0
            .lock()
            .iter()
            .all(|entry| entry.stream == stream || device.has_completed(entry.before(true)))
    }

    /// Records a use unless `blocks` says that another stream's use stands in its way.
    #[inline(always)]
    fn claim(
        &self,
        at: Point,
        write: bool,
        device: &Device,
        mut blocks: impl FnMut(Point) -> bool,
    ) -> bool {
        let mut uses = self.0.lock();
        let own = match &mut uses[..] {
            [only] if only.stream == at.stream => only,
            _ => {
                match Self::enter(&mut uses, at.stream, device, |entry| blocks(entry.before(write)))
                {
                    Some(own) => own,
                    None => return false,
                }
            }
        };
        own.last = at.ticket;
        if write {
            own.last_write = at.ticket;
        }
        true
    }

    /// Puts `stream`'s entry first, unless another's blocks it.
    #[inline(never)]
    fn enter<'a>(
        uses: &'a mut Vec<Use>,
        stream: usize,
        device: &Device,
        mut blocks: impl FnMut(&Use) -> bool,
    ) -> Option<&'a mut Use> {
        uses.retain(|entry| entry.stream == stream || !device.has_completed(entry.before(true)));
        if uses.iter().any(|entry| entry.stream != stream && blocks(entry)) {
            return None;
        }
        match uses.iter().position(|entry| entry.stream == stream) {
            Some(own) => uses.swap(0, own),
            None => uses.insert(0, Use { stream, last: 0, last_write: 0 }),
        }
        uses.first_mut()
    }
}

impl Device {
    /// Appends `command`, which uses each of `touches` and writes those marked so, after all that it
    /// depends on. If this fails, the command has not been appended.
    #[inline(always)]
    pub fn submit<'a>(
        &self,
        stream: usize,
        touches: impl Iterator<Item = (&'a Block, bool)> + Clone,
        label: Label,
        marked: bool,
        command: impl FnOnce(&mut List, Handle) -> Result,
    ) -> Result<Point> {
        self.context.check_alive()?;
        let mut open = Open::new(self, stream);
        let mut point = open.next_ticket();
        for (block, write) in touches.clone() {
            if !block.uses.claim(point, write, self, |other| !open.follows(other)) {
                drop(open);
                (open, point) = self.cross(stream, touches.collect(), Vec::with_capacity(8))?;
                break;
            }
        }
        open.append(label, marked, command)?;
        if let Some(earlier) = open.back_pressure() {
            drop(open);
            // A lost device shows at the next call; this command is queued either way.
            let _ = self.wait(earlier);
        }
        Ok(point)
    }

    /// Makes `stream` wait on the device for all that `other` holds so far.
    pub(super) fn join(&self, stream: usize, other: usize) -> Result {
        if stream == other {
            return Ok(());
        }
        self.cross(stream, Vec::new(), vec![self.end(other)]).map(drop)
    }

    /// Takes a ticket and makes it wait for other streams. Only the holder of the crossing lock takes
    /// two streams' locks at once, which rules out a deadlock.
    #[cold]
    fn cross(
        &self,
        stream: usize,
        touches: Vec<(&Block, bool)>,
        mut others: Vec<Point>,
    ) -> Result<(Open<'_>, Point)> {
        let _crossing = lock(&self.crossing);
        let mut open = Open::new(self, stream);
        let point = open.next_ticket();
        for (block, write) in touches {
            block.uses.claim(point, write, self, |other| {
                others.push(other);
                false
            });
        }
        for other in others {
            if !open.follows(other)
                && let Some(mark) = Open::new(self, other.stream).mark(other.ticket)?
            {
                open.follow(other.stream, mark)?;
            }
        }
        Ok((open, point))
    }

    #[inline(always)]
    pub fn has_completed(&self, point: Point) -> bool {
        self.streams[point.stream].has_completed(point.ticket)
    }

    /// Like [`Device::has_completed`], after asking the driver if that costs no wait and no command.
    pub fn poll(&self, point: Point) -> bool {
        self.has_completed(point)
            || Open::unless_busy(self, point.stream).is_some_and(|mut open| open.poll(point.ticket))
    }

    /// Whether `point` is reached within `limit`.
    pub fn wait_at_most(&self, point: Point, limit: Duration) -> Result<bool> {
        if self.has_completed(point) {
            return Ok(true);
        }
        let Some(mark) = Open::new(self, point.stream).mark(point.ticket)? else { return Ok(true) };
        STATS.host_waits.add(1);
        let reached = trace::on_host("wait", || mark.wait(&self.streams[point.stream], limit));
        if trace::is_on() {
            Open::new(self, point.stream).retire();
        }
        reached
    }

    pub fn wait(&self, point: Point) -> Result {
        self.wait_at_most(point, Duration::MAX).map(drop)
    }

    /// A wait after which memory is given back whatever happens. If the driver keeps failing, the
    /// device counts as lost, so that the commands that were never submitted never will be.
    pub fn wait_or_lose(&self, point: Point) -> Result {
        let attempts = self.wait(point).or_else(|_| self.wait(point)).or_else(|_| self.wait(point));
        attempts.inspect_err(|_| {
            self.context.lose();
            // It may be running still, and what it has been given may use the caller's memory.
            (0..self.streams.len()).for_each(|stream| Open::new(self, stream).drain());
        })
    }

    /// Counts what the application may have appended to a shared list as a write to `block`.
    #[cold]
    pub(super) fn catch_up(&self, block: &Block, stream: usize) -> Result {
        match block.shared_on() {
            Some(shared) if shared != stream && self.streams[shared].is_shared() => self
                .submit(shared, [(block, true)].into_iter(), Label::Ordering, false, |_, _| Ok(()))
                .map(drop),
            _ => Ok(()),
        }
    }

    /// Waits until the host may read, or write, what `block` holds.
    pub fn wait_for(&self, block: &Block, write: bool) -> Result {
        block.uses.before(write).into_iter().try_for_each(|point| self.wait(point))
    }
}
