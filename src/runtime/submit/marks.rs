//! Proof that a stream has completed a ticket, and so all before it.

use super::events::Lease;
use super::ids::Ticket;
use crate::error::Result;
use crate::ze::Fence;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::time::Duration;

/// A batch's fence, which remembers having been signalled.
pub struct BatchEnd {
    fence: Fence,
    reached: AtomicBool,
}

impl BatchEnd {
    pub fn new(fence: Fence) -> BatchEnd {
        BatchEnd { fence, reached: AtomicBool::new(false) }
    }

    pub fn wait(&self, limit: Duration) -> Result<bool> {
        if !self.reached.load(Acquire) && self.fence.wait(limit)? {
            self.reached.store(true, Release);
        }
        Ok(self.reached.load(Acquire))
    }

    /// The fence, ready for another execution.
    pub fn rearm(&mut self) -> Result<&Fence> {
        if *self.reached.get_mut() {
            self.fence.reset()?;
            *self.reached.get_mut() = false;
        }
        Ok(&self.fence)
    }
}

#[derive(Clone)]
pub enum Proof {
    /// Both the host and other streams can wait for an event.
    Event(Arc<Lease>),
    /// Only the host can wait for a fence.
    Fence(Arc<BatchEnd>),
}

#[derive(Clone)]
pub struct Mark {
    pub ticket: Ticket,
    pub proof: Proof,
}

impl Mark {
    /// Whether the mark is reached within `limit`, which may be zero.
    pub fn wait(&self, limit: Duration) -> Result<bool> {
        match &self.proof {
            Proof::Event(event) => event.wait(limit),
            Proof::Fence(end) => end.wait(limit),
        }
    }
}
