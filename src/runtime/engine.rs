//! The two ways to submit, behind one promise: each command runs after the one before.

use super::stats::STATS;
use crate::error::Result;
use crate::ze::{Batch, CommandQueue, Context, List};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use ze_sys::Handle;

struct Batches {
    queue: Arc<CommandQueue>,
    open: Option<Batch>,
    /// Closed, but refused by the queue so far. Its commands have been promised, so it is kept.
    closed: Option<Batch>,
    /// Oldest first.
    executed: VecDeque<Batch>,
}

enum Way {
    Immediate(List),
    Batched(Batches),
}

pub struct Engine {
    way: Way,
    in_order: bool,
    /// A command has been appended that no barrier follows yet.
    unfenced: bool,
    /// The application appends to the list too, unseen.
    shared: bool,
}

impl Batches {
    fn list(&mut self) -> Result<&mut List> {
        let batch = match self.open.take() {
            Some(batch) => batch,
            None => self.start()?,
        };
        Ok(&mut self.open.insert(batch).list)
    }

    fn start(&mut self) -> Result<Batch> {
        self.flush()?;
        if self.executed.front().map_or(Ok(false), |oldest| oldest.wait(Duration::ZERO))?
            && let Some(mut batch) = self.executed.pop_front()
        {
            return batch.reset().map(|()| batch);
        }
        STATS.lists_created.add(1);
        self.queue.batch()
    }

    fn flush(&mut self) -> Result {
        if let Some(open) = &mut self.open {
            open.close()?;
            self.closed = self.open.take();
        }
        if let Some(closed) = &mut self.closed {
            closed.execute()?;
            STATS.batches_submitted.add(1);
            self.executed.extend(self.closed.take());
        }
        Ok(())
    }
}

impl Engine {
    pub fn create(context: &Arc<Context>, ordinal: u32, immediate: bool) -> Result<Engine> {
        let in_order = immediate && context.gpu.has_in_order_lists();
        let way = if immediate {
            STATS.lists_created.add(1);
            Way::Immediate(List::immediate(context, ordinal, in_order)?)
        } else {
            let queue = CommandQueue::create(context, ordinal)?;
            Way::Batched(Batches { queue, open: None, closed: None, executed: VecDeque::new() })
        };
        Ok(Engine { way, in_order, unfenced: false, shared: false })
    }

    pub fn over(list: List, in_order: bool) -> Engine {
        Engine { way: Way::Immediate(list), in_order, unfenced: true, shared: true }
    }

    /// Lets the application append to the list, which must be immediate for that.
    /// Returns it, and whether it is in order.
    pub fn share(&mut self) -> Result<Option<(Handle, bool)>> {
        let Way::Immediate(list) = &mut self.way else { return Ok(None) };
        if !self.in_order {
            list.barrier(Handle::NULL)?;
        }
        (self.shared, self.unfenced) = (true, true);
        Ok(Some((list.handle, self.in_order)))
    }

    #[inline(always)]
    fn list(&mut self) -> Result<&mut List> {
        match &mut self.way {
            Way::Immediate(list) => Ok(list),
            Way::Batched(batches) => batches.list(),
        }
    }

    /// If this fails, `command` has not been appended.
    #[inline(always)]
    pub fn append(&mut self, command: impl FnOnce(&mut List) -> Result) -> Result {
        if self.unfenced && !self.in_order {
            self.signal(Handle::NULL)?;
        }
        self.unfenced = true;
        let fence_after = self.shared && !self.in_order;
        let list = self.list()?;
        command(list)?;
        if fence_after && let Err(error) = list.barrier(Handle::NULL) {
            log::warn!("the application's next command may overtake ours: {error}");
        }
        Ok(())
    }

    /// Signals `event` once all that has been appended is complete.
    pub fn signal(&mut self, event: Handle) -> Result {
        self.list()?.barrier(event)?;
        self.unfenced = self.shared;
        Ok(())
    }

    pub fn wait_for(&mut self, event: Handle) -> Result {
        self.list()?.wait_for(event)
    }

    pub fn flush(&mut self) -> Result {
        match &mut self.way {
            Way::Immediate(_) => Ok(()),
            Way::Batched(batches) => batches.flush(),
        }
    }

    /// Waits for all that has been submitted, without a mark. Says whether the driver has a way to.
    pub fn drain(&self) -> bool {
        match &self.way {
            Way::Immediate(list) => list.settle(),
            Way::Batched(batches) => {
                for batch in &batches.executed {
                    let _ = batch.wait(Duration::MAX).or_else(|_| batch.wait(Duration::MAX));
                }
                true
            }
        }
    }
}

impl Drop for Engine {
    /// The commands have ended, but the device may still be reading the end of their list.
    fn drop(&mut self) {
        self.drain();
    }
}
