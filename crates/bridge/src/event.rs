//! Events. Like a fence, each is a signal that stands for the OpenCL event of the last command.

use crate::argument::{In, Out};
use crate::cl::{self, *};
use crate::completion::{Completion, Waiting};
use crate::device::{Context, Device};
use crate::testing::strict;
use crate::{Result, handles};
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
    clock: strict::Clock,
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

    pub fn attach(&self, source: Arc<Completion>, clock: strict::Clock) -> Result {
        let fresh = State { source: Some(source.clone()), gate: None, clock };
        let earlier = std::mem::replace(&mut *self.state.lock().expect(POISONED), fresh);
        // That is a system call even if nobody waits.
        if self.early_waiters.load(SeqCst) > 0 {
            self.submitted.notify_all();
        }
        let Some(gate) = earlier.gate else { return Ok(()) };
        let open = move || _ = cl3::event::set_user_event_status(gate.event.raw(), CL_COMPLETE);
        source.then(Box::new(open))
    }

    /// Whether it has been signalled since its last reset, or will be by a submitted command.
    pub fn has_source(&self) -> bool {
        self.state.lock().expect(POISONED).source.is_some()
    }

    /// What a queue has to wait for, and what it then knows to be complete.
    pub fn awaited(&self) -> Result<(Arc<Completion>, strict::Clock)> {
        let mut state = self.state.lock().expect(POISONED);
        let awaited = match state.source.as_ref().or(state.gate.as_ref()) {
            Some(known) => known.clone(),
            None => state.gate.insert(Completion::new(self.user_event()?)).clone(),
        };
        Ok((awaited, state.clock.clone()))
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
        let state = waited.expect(POISONED).0;
        let source = state.source.clone().ok_or(Status::NOT_READY)?;
        let clock = state.clock.clone();
        drop(state);
        source.wait(timeout, Waiting::on(self.device))?;
        strict::host_has_seen(&clock)
    }

    pub fn reset(&self, handle: Handle) -> Result {
        strict::check_unused(strict::object(handle), "reset", "an event or fence")?;
        let mut state = self.state.lock().expect(POISONED);
        *state = State { gate: state.gate.take(), ..State::default() };
        Ok(())
    }
}

struct EventPool {
    context: Handle,
    device: &'static Device,
    timed: bool,
}

pub struct Event {
    pub signal: Signal,
    pub timed: bool,
    pool: Handle,
}

pub fn zeEventPoolCreate(
    context: Handle,
    desc: In<ze_event_pool_desc_t>,
    _device_count: u32,
    _devices: In<Handle>,
    out: Out<Handle>,
) -> Result {
    let device = handles::get::<Context>(context)?.device;
    let timed = desc.get()?.flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0;
    handles::create(&out, EventPool { context, device, timed })
}

pub fn zeEventPoolDestroy(pool: Handle) -> Result {
    handles::destroy::<EventPool>(pool)
}

pub fn zeEventPoolGetContextHandle(pool: Handle, out: Out<Handle>) -> Result {
    out.set(handles::get::<EventPool>(pool)?.context)
}

pub fn zeEventCreate(pool: Handle, _desc: In<ze_event_desc_t>, out: Out<Handle>) -> Result {
    let EventPool { device, timed, .. } = *handles::get(pool)?;
    handles::create(&out, Event { signal: Signal::new(device), timed, pool })
}

pub fn zeEventDestroy(event: Handle) -> Result {
    handles::destroy::<Event>(event)
}

pub fn zeEventGetEventPool(event: Handle, out: Out<Handle>) -> Result {
    out.set(handles::get::<Event>(event)?.pool)
}

pub fn zeEventHostSignal(event: Handle) -> Result {
    let signal = &handles::get::<Event>(event)?.signal;
    let source = signal.user_event()?;
    cl3::event::set_user_event_status(source.raw(), CL_COMPLETE).map_err(status)?;
    signal.attach(Completion::new(source), strict::Clock::default())
}

pub fn zeEventHostSynchronize(event: Handle, timeout: u64) -> Result {
    handles::get::<Event>(event)?.signal.wait(timeout)
}

pub fn zeEventHostReset(event: Handle) -> Result {
    handles::get::<Event>(event)?.signal.reset(event)
}

pub fn zeEventQueryKernelTimestamp(
    event: Handle,
    out: Out<ze_kernel_timestamp_result_t>,
) -> Result {
    let source = handles::get::<Event>(event)?.signal.state.lock().expect(POISONED).source.clone();
    let source = source.ok_or(Status::NOT_READY)?;
    source.wait(0, Waiting::Poll)?;
    let times = ze_kernel_timestamp_data_t {
        kernelStart: source.event.time(CL_PROFILING_COMMAND_START)?,
        kernelEnd: source.event.time(CL_PROFILING_COMMAND_END)?,
    };
    out.set(ze_kernel_timestamp_result_t { global: times, context: times })
}
