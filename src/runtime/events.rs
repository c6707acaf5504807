//! A device's events, which are reused and never created on the fast path.

use super::stats::STATS;
use crate::error::Result;
use crate::ze::{Context, Event, EventPool};
use std::ops::Deref;
use std::sync::Arc;

pub struct Events {
    timestamps: bool,
    free: spin::Mutex<Vec<Event>>,
    /// The pool that new events come from, and its next index.
    filling: std::sync::Mutex<Option<(Arc<EventPool>, u32)>>,
}

/// An event in use. It is dropped only when no command can still signal it or wait for it.
pub struct Lease(Option<Event>, Arc<Events>);

impl Events {
    pub fn new(timestamps: bool) -> Arc<Events> {
        Arc::new(Events { timestamps, free: spin::Mutex::new(Vec::new()), filling: None.into() })
    }

    pub fn take(self: &Arc<Self>, context: &Arc<Context>) -> Result<Lease> {
        let used = self.free.lock().pop();
        let event = match used {
            Some(mut event) => event.reset().map(|()| event)?,
            None => {
                let mut filling = crate::lock(&self.filling);
                let (pool, index) = match filling.take() {
                    Some(partial) if partial.1 < EventPool::CAPACITY => partial,
                    _ => (EventPool::create(context, self.timestamps)?, 0),
                };
                STATS.events_created.add(1);
                filling.insert((pool, index + 1)).0.event(index)?
            }
        };
        Ok(Lease(Some(event), self.clone()))
    }

    pub fn clear(&self) {
        let free = std::mem::take(&mut *self.free.lock());
        drop(free);
        *crate::lock(&self.filling) = None;
    }
}

impl Deref for Lease {
    type Target = Event;

    fn deref(&self) -> &Event {
        self.0.as_ref().expect("present until dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.1.free.lock().extend(self.0.take());
    }
}
