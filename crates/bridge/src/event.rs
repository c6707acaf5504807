//! Events and fences. Both are a signal that stands for the OpenCL event of the last command.

use crate::argument::{In, Out};
use crate::cl::{self, *};
use crate::device::{Context, Device};
use crate::list::CommandQueue;
use crate::testing::strict;
use crate::{Result, handles};
use std::ffi::c_void;
use std::sync::{Arc, Condvar, Mutex, Once};
use std::time::{Duration, Instant};
use ze_sys::*;

/// An OpenCL event that a thread can wait for with a time limit.
pub struct Completion {
    pub event: cl::Event,
    watch: Once,
    done: Arc<(Mutex<bool>, Condvar)>,
}

type Action = Box<dyn FnOnce() + Send>;

impl Completion {
    pub fn new(event: cl::Event) -> Arc<Completion> {
        Arc::new(Completion { event, watch: Once::new(), done: Arc::default() })
    }

    fn then(&self, action: Action) -> Result {
        extern "C" fn run(_: cl_event, _: cl_int, action: *mut c_void) {
            // SAFETY: OpenCL calls back once, with the box that `then` gave it.
            (unsafe { Box::from_raw(action.cast::<Action>()) })();
        }
        let action = Box::into_raw(Box::new(action)).cast();
        cl3::event::set_event_callback(self.event.raw(), CL_COMPLETE, run, action).map_err(status)
    }

    /// A CPU device needs the core that polling would take; a GPU's callbacks may come late.
    pub fn wait(&self, timeout: u64, poll: bool) -> Result {
        if timeout == u64::MAX {
            return cl3::event::wait_for_events(&[self.event.raw()]).map_err(status);
        }
        let (start, limit) = (Instant::now(), Duration::from_nanos(timeout));
        while !self.event.is_complete()? {
            let left = limit.checked_sub(start.elapsed()).ok_or(Status::NOT_READY)?;
            if poll {
                continue;
            }
            self.watch.call_once(|| {
                let done = self.done.clone();
                // Without the callback the wait below still ends, at its limit.
                let _ = self.then(Box::new(move || {
                    *done.0.lock().expect(POISONED) = true;
                    done.1.notify_all();
                }));
            });
            drop(
                self.done.1.wait_timeout_while(self.done.0.lock().expect(POISONED), left, |d| !*d),
            );
        }
        Ok(())
    }
}

#[derive(Default)]
struct State {
    /// Absent until a command that signals has been submitted, or the host has signalled.
    source: Option<Arc<Completion>>,
    /// A user event that stands in for `source` in the waits that came before it.
    gate: Option<Arc<cl::Event>>,
    clock: strict::Clock,
}

pub struct Signal {
    device: &'static Device,
    state: Mutex<State>,
    submitted: Condvar,
}

impl Signal {
    fn new(device: &'static Device) -> Signal {
        Signal { device, state: Mutex::default(), submitted: Condvar::new() }
    }

    pub fn attach(&self, source: Arc<Completion>, clock: strict::Clock) -> Result {
        let fresh = State { source: Some(source.clone()), gate: None, clock };
        let earlier = std::mem::replace(&mut *self.state.lock().expect(POISONED), fresh);
        self.submitted.notify_all();
        let Some(gate) = earlier.gate else { return Ok(()) };
        let open = move || _ = cl3::event::set_user_event_status(gate.raw(), CL_COMPLETE);
        source.then(Box::new(open))
    }

    /// Whether it has been signalled since its last reset, or will be by a submitted command.
    pub fn has_source(&self) -> bool {
        self.state.lock().expect(POISONED).source.is_some()
    }

    /// Makes `queue` wait for this signal, and returns what it then knows to be complete.
    pub fn hold_back(&self, queue: &Queue) -> Result<strict::Clock> {
        let mut state = self.state.lock().expect(POISONED);
        if let Some(source) = &state.source {
            queue.wait_for(&source.event)?;
        } else {
            let gate = match &state.gate {
                Some(gate) => gate,
                None => state.gate.insert(Arc::new(self.user_event()?)),
            };
            queue.wait_for(gate)?;
        }
        Ok(state.clock.clone())
    }

    fn user_event(&self) -> Result<cl::Event> {
        cl::Event::new(cl3::event::create_user_event(self.device.context()?.raw()))
    }

    fn wait(&self, timeout: u64) -> Result {
        let (state, limit) = (self.state.lock().expect(POISONED), Duration::from_nanos(timeout));
        let waited = self.submitted.wait_timeout_while(state, limit, |s| s.source.is_none());
        let state = waited.expect(POISONED).0;
        let (source, clock) = (state.source.clone().ok_or(Status::NOT_READY)?, state.clock.clone());
        drop(state);
        source.wait(timeout, !self.device.is_cpu)?;
        strict::host_has_seen(&clock)
    }

    fn reset(&self, handle: Handle) -> Result {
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

pub struct Fence(pub Signal);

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
    source.wait(0, true)?;
    let times = ze_kernel_timestamp_data_t {
        kernelStart: source.event.time(CL_PROFILING_COMMAND_START)?,
        kernelEnd: source.event.time(CL_PROFILING_COMMAND_END)?,
    };
    out.set(ze_kernel_timestamp_result_t { global: times, context: times })
}

pub fn zeFenceCreate(queue: Handle, _desc: In<ze_fence_desc_t>, out: Out<Handle>) -> Result {
    handles::create(&out, Fence(Signal::new(handles::get::<CommandQueue>(queue)?.device)))
}

pub fn zeFenceDestroy(fence: Handle) -> Result {
    handles::destroy::<Fence>(fence)
}

pub fn zeFenceHostSynchronize(fence: Handle, timeout: u64) -> Result {
    handles::get::<Fence>(fence)?.0.wait(timeout)
}

pub fn zeFenceReset(fence: Handle) -> Result {
    handles::get::<Fence>(fence)?.0.reset(fence)
}
