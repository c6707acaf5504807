//! Events that the host can wait for.

use super::{Context, call, wait};
use crate::error::Result;
use std::sync::Arc;
use std::time::Duration;
use ze_sys::*;

pub struct EventPool {
    context: Arc<Context>,
    handle: Handle,
}

impl EventPool {
    pub const CAPACITY: u32 = 64;

    pub fn create(context: &Arc<Context>, timestamps: bool) -> Result<Arc<EventPool>> {
        let timed = if timestamps { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | timed;
        let desc = ze_event_pool_desc_t { flags, count: Self::CAPACITY, ..Default::default() };
        let (device, mut handle) = (context.gpu.handle, Handle::NULL);
        call!(context, zeEventPoolCreate(context.handle, &desc, 1, &device, &raw mut handle))?;
        Ok(Arc::new(EventPool { context: context.clone(), handle }))
    }

    pub fn event(self: &Arc<Self>, index: u32) -> Result<Event> {
        // The host's scope makes the device flush its caches when it signals.
        let scope = ZE_EVENT_SCOPE_FLAG_HOST;
        let desc = ze_event_desc_t { index, signal: scope, wait: scope, ..Default::default() };
        let mut handle = Handle::NULL;
        call!(self.context, zeEventCreate(self.handle, &desc, &raw mut handle))?;
        Ok(Event { pool: self.clone(), handle })
    }
}

impl Drop for EventPool {
    fn drop(&mut self) {
        let _ = call!(self.context, zeEventPoolDestroy(self.handle));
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
        wait::wait(limit, synchronise, || context.check_health())
    }

    pub fn reset(&mut self) -> Result {
        call!(self.pool.context, zeEventHostReset(self.handle))
    }

    /// When the command that signalled this timestamp event started and ended, in device ticks.
    pub fn ticks(&self) -> Result<(u64, u64)> {
        let mut times = ze_kernel_timestamp_result_t::default();
        call!(self.pool.context, zeEventQueryKernelTimestamp(self.handle, &raw mut times))?;
        Ok((times.global.kernelStart, times.global.kernelEnd))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _ = call!(self.pool.context, zeEventDestroy(self.handle));
    }
}
