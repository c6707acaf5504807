//! An OpenCL event that a thread can wait for with a time limit, which OpenCL does not offer.

use super::raw::{self as cl, *};
use crate::result::Result;
use std::ffi::c_void;
use std::sync::{Arc, Condvar, Mutex, Once};
use std::time::{Duration, Instant};
use ze_sys::Status;

/// Level Zero's timeout for a wait with no limit.
const FOREVER: u64 = u64::MAX;

/// How a wait with a limit passes its time.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    Poll,
    Sleep,
}

#[derive(Default)]
struct Latch {
    done: Mutex<bool>,
    changed: Condvar,
}

pub struct Completion {
    pub event: cl::Event,
    watch: Once,
    latch: Arc<Latch>,
}

type Action = Box<dyn FnOnce() + Send>;

impl Completion {
    pub fn new(event: cl::Event) -> Arc<Completion> {
        Arc::new(Completion { event, watch: Once::new(), latch: Arc::default() })
    }

    /// Runs `action` once the event is complete, on a thread of OpenCL's choice.
    pub fn then(&self, action: Action) -> Result {
        extern "C" fn run(_: cl_event, _: cl_int, action: *mut c_void) {
            // SAFETY: OpenCL calls back once, with the box that `then` gave it.
            (unsafe { Box::from_raw(action.cast::<Action>()) })();
        }
        let action = Box::into_raw(Box::new(action)).cast();
        cl3::event::set_event_callback(self.event.raw(), CL_COMPLETE, run, action).map_err(status)
    }

    /// `timeout` is in nanoseconds.
    pub fn wait(&self, timeout: u64, waiting: Waiting) -> Result {
        if timeout == FOREVER {
            return cl3::event::wait_for_events(&[self.event.raw()])
                .map_err(status)
                .map_err(of_a_wait);
        }
        let start = Instant::now();
        let limit = Duration::from_nanos(timeout);
        while !self.event.is_complete()? {
            let left = limit.checked_sub(start.elapsed()).ok_or(Status::NOT_READY)?;
            if waiting == Waiting::Sleep {
                self.sleep(left);
            }
        }
        Ok(())
    }

    fn sleep(&self, limit: Duration) {
        self.watch.call_once(|| {
            let latch = self.latch.clone();
            // Without the callback the wait below still ends, at its limit.
            let _ = self.then(Box::new(move || {
                *latch.done.lock().expect(POISONED) = true;
                latch.changed.notify_all();
            }));
        });
        let done = self.latch.done.lock().expect(POISONED);
        drop(self.latch.changed.wait_timeout_while(done, limit, |done| !*done));
    }
}
