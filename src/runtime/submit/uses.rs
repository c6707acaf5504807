//! The record of when each stream last used a piece of memory.

use super::ids::{Point, StreamId, Ticket};
use crate::lock;
use std::sync::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Access {
    Read,
    /// Which may read too.
    Write,
}

/// A command's access to one piece of memory.
#[derive(Clone, Copy)]
pub struct Touch<'a> {
    pub uses: &'a Uses,
    pub access: Access,
}

struct Use {
    stream: StreamId,
    last: Ticket,
    last_write: Ticket,
}

impl Use {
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
pub struct Uses(Mutex<Vec<Use>>);

impl Uses {
    /// What must be complete before such an access may start.
    pub fn before(&self, access: Access) -> Vec<Point> {
        lock(&self.0).iter().map(|entry| entry.before(access)).collect()
    }

    /// Whether `holds` for the last use by every stream.
    pub fn all(&self, mut holds: impl FnMut(Point) -> bool) -> bool {
        lock(&self.0).iter().all(|entry| holds(entry.before(Access::Write)))
    }

    /// Records an access at `at`, provided that `may_pass` each other stream's use that conflicts
    /// with it. Says whether it did.
    pub(super) fn claim(
        &self,
        at: Point,
        access: Access,
        mut may_pass: impl FnMut(Point) -> bool,
    ) -> bool {
        let mut uses = lock(&self.0);
        let mut own = None;
        for (index, entry) in uses.iter().enumerate() {
            if entry.stream == at.stream {
                own = Some(index);
            } else if !may_pass(entry.before(access)) {
                return false;
            }
        }
        let own = own.unwrap_or_else(|| {
            uses.push(Use { stream: at.stream, last: 0, last_write: 0 });
            uses.len() - 1
        });
        uses[own].last = at.ticket;
        if access == Access::Write {
            uses[own].last_write = at.ticket;
        }
        true
    }
}
