//! A device's events, which are reused and never created on the fast path.

use crate::error::Result;
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use crate::ze::{Context, Event, EventKind, EventPool};
use std::ops::Deref;
use std::sync::{Arc, Mutex};

/// The pool that new events come from.
struct Filling {
    pool: Arc<EventPool>,
    next_index: u32,
}

pub struct EventSupply {
    context: Arc<Context>,
    kind: EventKind,
    free: Mutex<Vec<Event>>,
    filling: Mutex<Option<Filling>>,
}

/// An event in use. It is dropped only when no command can still signal it or wait for it.
pub struct Lease {
    event: Option<Event>,
    home: Arc<EventSupply>,
}

impl EventSupply {
    pub fn new(context: &Arc<Context>, kind: EventKind) -> Arc<EventSupply> {
        let context = context.clone();
        Arc::new(EventSupply { context, kind, free: Mutex::default(), filling: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>) -> Result<Lease> {
        let used = lock(&self.free).pop();
        let event = match used {
            Some(mut event) => event.reset().map(|()| event)?,
            None => self.create()?,
        };
        Ok(Lease { event: Some(event), home: self.clone() })
    }

    fn create(&self) -> Result<Event> {
        let mut filling = lock(&self.filling);
        let with_room = match filling.take() {
            Some(partial) if partial.next_index < EventPool::CAPACITY => partial,
            _ => Filling { pool: EventPool::create(&self.context, self.kind)?, next_index: 0 },
        };
        let with_room = filling.insert(with_room);
        let event = with_room.pool.event(with_room.next_index)?;
        with_room.next_index += 1;
        STATS.events_created.add(1);
        Ok(event)
    }

    pub fn clear(&self) {
        lock(&self.free).clear();
        *lock(&self.filling) = None;
    }
}

impl Deref for Lease {
    type Target = Event;

    fn deref(&self) -> &Event {
        self.event.as_ref().expect("present until dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        lock(&self.home.free).extend(self.event.take());
    }
}
