//! Events. Like a fence, each is a signal that stands for the OpenCL event of the last command.

use super::device::Device;
use crate::cl::completion::Completion;
use crate::cl::{self, *};
use crate::result::Result;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;
use ze_sys::*;

#[derive(Default)]
struct State {
    /// Absent until a command that signals has been submitted, or the host has signalled.
    source: Option<Arc<Completion>>,
    /// A user event that stands in for `source` in the waits that came before it.
    gate: Option<Arc<Completion>>,
}

pub struct Signal {
    device: &'static Device,
    state: Mutex<State>,
    submitted: Condvar,
    /// Threads that may be asleep on `submitted`.
    early_waiters: AtomicUsize,
}

impl Signal {
    pub fn new(device: &'static Device) -> Signal {
        Signal {
            device,
            state: Mutex::default(),
            submitted: Condvar::new(),
            early_waiters: AtomicUsize::new(0),
        }
    }

    pub fn attach(&self, source: Arc<Completion>) -> Result {
        let fresh = State { source: Some(source.clone()), gate: None };
        let earlier = std::mem::replace(&mut *self.state.lock().expect(POISONED), fresh);
        // That is a system call even if nobody waits.
        if self.early_waiters.load(SeqCst) > 0 {
            self.submitted.notify_all();
        }
        let Some(gate) = earlier.gate else { return Ok(()) };
        let open = move || _ = cl3::event::set_user_event_status(gate.event.raw(), CL_COMPLETE);
        source.then(Box::new(open))
    }

    /// Absent unless it has been signalled since its last reset, or will be by a submitted command.
    pub fn source(&self) -> Option<Arc<Completion>> {
        self.state.lock().expect(POISONED).source.clone()
    }

    /// What a queue has to wait for.
    pub fn awaited(&self) -> Result<Arc<Completion>> {
        let mut state = self.state.lock().expect(POISONED);
        Ok(match state.source.as_ref().or(state.gate.as_ref()) {
            Some(known) => known.clone(),
            None => state.gate.insert(Completion::new(self.user_event()?)).clone(),
        })
    }

    pub fn signal_from_host(&self) -> Result {
        let source = self.user_event()?;
        cl3::event::set_user_event_status(source.raw(), CL_COMPLETE).map_err(status)?;
        self.attach(Completion::new(source))
    }

    fn user_event(&self) -> Result<cl::Event> {
        cl::Event::new(cl3::event::create_user_event(self.device.context()?.raw()))
    }

    pub fn wait(&self, timeout: u64) -> Result {
        let state = self.state.lock().expect(POISONED);
        let limit = Duration::from_nanos(timeout);
        self.early_waiters.fetch_add(1, SeqCst);
        let waited = self.submitted.wait_timeout_while(state, limit, |s| s.source.is_none());
        self.early_waiters.fetch_sub(1, SeqCst);
        let source = waited.expect(POISONED).0.source.clone();
        source.ok_or(Status::NOT_READY)?.wait(timeout, self.device.waiting())
    }

    pub fn reset(&self) {
        self.state.lock().expect(POISONED).source = None;
    }
}

pub struct EventPool {
    pub context: Handle,
    pub device: &'static Device,
    pub timed: bool,
}

pub struct Event {
    pub signal: Signal,
    pub timed: bool,
    pub pool: Handle,
}

pub struct Fence(pub Signal);
