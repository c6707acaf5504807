//! What a stream keeps for its commands until they are known to be complete.

use super::events::Lease;
use super::ids::Ticket;
use super::kernel::Kernel;
use super::marks::Mark;
use crate::runtime::diagnostics::trace::Timing;
use std::collections::VecDeque;
use std::sync::Arc;

/// What a command needs while it runs.
pub enum Held {
    Kernel(Arc<Kernel>),
    /// Another stream's event that this one waits for, or ours that another waits for.
    Event {
        _lease: Arc<Lease>,
    },
    Timing(TimedCommand),
}

pub struct TimedCommand {
    pub event: Lease,
    pub timing: Timing,
}

/// Both queues have their oldest entry first.
#[derive(Default)]
pub struct InFlight {
    pub marks: VecDeque<Mark>,
    held: VecDeque<(Ticket, Held)>,
}

impl InFlight {
    pub fn hold(&mut self, ticket: Ticket, held: Held) {
        match (self.held.back_mut(), &held) {
            (Some((until, Held::Kernel(last))), Held::Kernel(next)) if Arc::ptr_eq(last, next) => {
                *until = ticket;
            }
            _ => self.held.push_back((ticket, held)),
        }
    }

    /// The oldest mark that proves `ticket`.
    pub fn mark_from(&self, ticket: Ticket) -> Option<&Mark> {
        self.marks.get(self.marks.partition_point(|mark| mark.ticket < ticket))
    }

    /// Releases everything held for tickets up to `completed`. Timed commands move to `timed`
    /// instead.
    pub fn retire(&mut self, completed: Ticket, timed: &mut Vec<TimedCommand>) {
        while self.marks.front().is_some_and(|mark| mark.ticket <= completed) {
            self.marks.pop_front();
        }
        while self.held.front().is_some_and(|(ticket, _)| *ticket <= completed) {
            if let Some((_, Held::Timing(command))) = self.held.pop_front() {
                timed.push(command);
            }
        }
    }
}
