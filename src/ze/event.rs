//! Events that the host can wait for.

use super::context::Context;
use super::{call, destroy, wait};
use crate::error::Result;
use std::sync::Arc;
use std::time::Duration;
use ze_sys::*;

#[derive(Clone, Copy, PartialEq)]
pub enum EventKind {
    Plain,
    /// It keeps the times of the command that signals it.
    Timed,
}

/// When a command started and ended, on the device's clock.
pub struct Ticks {
    pub start: u64,
    pub end: u64,
}

pub struct EventPool {
    context: Arc<Context>,
    handle: Handle,
}

impl EventPool {
    pub const CAPACITY: u32 = 64;

    pub fn create(context: &Arc<Context>, kind: EventKind) -> Result<Arc<EventPool>> {
        let timed = if kind == EventKind::Timed { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | timed;
        let desc = ze_event_pool_desc_t { flags, count: Self::CAPACITY, ..Default::default() };
        let device = context.gpu.handle;
        let mut handle = Handle::NULL;
        call!(context, zeEventPoolCreate(context.handle, &desc, 1, &device, &raw mut handle))?;
        Ok(Arc::new(EventPool { context: context.clone(), handle }))
    }

    pub fn event(self: &Arc<Self>, index: u32) -> Result<Event> {
        // Host scope makes the device flush its caches when it signals.
        let scope = ZE_EVENT_SCOPE_FLAG_HOST;
        let desc = ze_event_desc_t { index, signal: scope, wait: scope, ..Default::default() };
        let mut handle = Handle::NULL;
        call!(self.context, zeEventCreate(self.handle, &desc, &raw mut handle))?;
        Ok(Event { pool: self.clone(), handle })
    }
}

impl Drop for EventPool {
    fn drop(&mut self) {
        destroy!(self.context, zeEventPoolDestroy(self.handle));
    }
}

pub struct Event {
    pool: Arc<EventPool>,
    pub handle: Handle,
}

impl Event {
    /// Whether the event is signalled within `limit`, which may be zero. `zeEventQueryStatus` is
    /// not used even then: under Intel's simulation it never reports an event as done.
    pub fn wait(&self, limit: Duration) -> Result<bool> {
        let context = &self.pool.context;
        let synchronise = |timeout| call!(context, zeEventHostSynchronize(self.handle, timeout));
        wait::on(context, limit, synchronise)
    }

    pub fn reset(&mut self) -> Result {
        call!(self.pool.context, zeEventHostReset(self.handle))
    }

    /// The timestamps of the completed command that signalled this timed event, if the device wrote
    /// them. If it did not, Intel's driver may poll for five seconds and then return all ones.
    pub fn ticks(&self) -> Result<Option<Ticks>> {
        let mut times = ze_kernel_timestamp_result_t::default();
        match call!(self.pool.context, zeEventQueryKernelTimestamp(self.handle, &raw mut times)) {
            Err(error) if error.status() == Some(Status::NOT_READY) => return Ok(None),
            queried => queried?,
        }
        let ticks = Ticks { start: times.global.kernelStart, end: times.global.kernelEnd };
        Ok(Some(ticks).filter(|ticks| ticks.end != u64::from(u32::MAX)))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        destroy!(self.pool.context, zeEventDestroy(self.handle));
    }
}
