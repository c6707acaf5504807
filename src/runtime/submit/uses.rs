//! The record of when each stream last used a piece of memory.

use super::ids::{Point, StreamId, Ticket};
use crate::SpinLock;

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Access {
    Read,
    /// A write, or a read and a write.
    Write,
}

/// A command's access to one piece of memory.
#[derive(Clone, Copy)]
pub struct Touch<'a> {
    pub uses: &'a Uses,
    pub access: Access,
    pub is_host_memory: bool,
}

struct StreamUse {
    stream: StreamId,
    last: Ticket,
    last_write: Ticket,
}

impl StreamUse {
    fn record(&mut self, ticket: Ticket, access: Access) {
        self.last = ticket;
        if access == Access::Write {
            self.last_write = ticket;
        }
    }

    /// A reader comes after the last write, and a writer after the last use.
    fn before(&self, access: Access) -> Point {
        let ticket = match access {
            Access::Read => self.last_write,
            Access::Write => self.last,
        };
        Point { stream: self.stream, ticket }
    }
}

#[derive(Default)]
pub struct Uses(SpinLock<Vec<StreamUse>>);

impl Uses {
    /// What must be complete before such an access may start.
    pub fn before(&self, access: Access) -> Vec<Point> {
        self.0.lock().iter().map(|entry| entry.before(access)).collect()
    }

    /// Whether `holds` for the last use by every stream. It runs under a spin lock.
    #[inline(always)]
    pub fn all(&self, mut holds: impl FnMut(Point) -> bool) -> bool {
        self.0.lock().iter().all(|entry| holds(entry.before(Access::Write)))
    }

    /// Records an access at `at`, if `may_pass` accepts every conflicting use by another stream.
    /// Returns whether it was recorded.
    pub(super) fn claim(
        &self,
        at: Point,
        access: Access,
        mut may_pass: impl FnMut(Point) -> bool,
    ) -> bool {
        let mut uses = self.0.lock();
        if let [only] = &mut uses[..]
            && only.stream == at.stream
        {
            only.record(at.ticket, access);
            return true;
        }
        let mut own = None;
        for (index, entry) in uses.iter().enumerate() {
            if entry.stream == at.stream {
                own = Some(index);
            } else if !may_pass(entry.before(access)) {
                return false;
            }
        }
        let own = own.unwrap_or_else(|| {
            uses.push(StreamUse { stream: at.stream, last: 0, last_write: 0 });
            uses.len() - 1
        });
        uses[own].record(at.ticket, access);
        true
    }
}
