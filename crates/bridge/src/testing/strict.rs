//! `HL_ZE_BRIDGE_STRICT=1`: reports what OpenCL's in-order queues forgive and a GPU would not.
//!
//! The checks follow what the specification guarantees, not what happened to run first. Every access
//! stays pending until the host has waited for it; a later command may conflict with a pending
//! access only if barriers, events or an in-order list put it after that access.

use super::faults;
use super::quirks::Quirks;
use super::touches::{self, Touch};
use crate::Result;
use crate::cl::POISONED;
use crate::command::{Command, Work};
use crate::device::{Device, QueueGroup};
use std::collections::BTreeMap;
use std::fmt::Arguments;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};
use ze_sys::{Handle, Status};

pub fn enabled() -> bool {
    static ON: LazyLock<bool> =
        LazyLock::new(|| super::setting("HL_ZE_BRIDGE_STRICT").is_some_and(|value| value != "0"));
    super::ENABLED && *ON
}

pub fn report(what: Arguments) {
    if enabled() {
        eprintln!("halide_ze_bridge: violation: {what}");
    }
}

pub(super) fn violation<T>(what: Arguments) -> Result<T> {
    report(what);
    Err(Status::ERROR_INVALID_ARGUMENT)
}

/// The range that stands for an object in the list of accesses.
pub fn object(handle: Handle) -> Range<usize> {
    handle.0..handle.0 + 1
}

/// For each timeline, the last command known to be complete together with all before it.
#[derive(Clone, Default)]
pub struct Clock(BTreeMap<usize, u64>);

impl Clock {
    fn covers(&self, access: &Access) -> bool {
        self.0.get(&access.timeline).is_some_and(|&known| known >= access.command)
    }
}

struct Access {
    touch: Touch,
    timeline: usize,
    command: u64,
    /// A sample of host memory that the copy reads, taken when it was submitted.
    sample: Option<u64>,
}

static PENDING: Mutex<Vec<Access>> = Mutex::new(Vec::new());

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

fn is_mapped(address: usize) -> bool {
    // SAFETY: an asynchronous `msync` only looks the page up.
    unsafe { libc::msync((address & !4095) as *mut _, 1, libc::MS_ASYNC) == 0 }
}

fn sample(touch: &Touch) -> Option<u64> {
    let start = touch.range.start;
    let length = touch.host_bytes.min(256);
    (length > 0 && is_mapped(start) && is_mapped(start + length - 1)).then(|| {
        let mut hasher = DefaultHasher::new();
        // SAFETY: the pages are mapped, and the client has lent them to a copy.
        hasher.write(unsafe { std::slice::from_raw_parts(start as *const u8, length) });
        hasher.finish()
    })
}

pub fn host_has_seen(clock: &Clock) -> Result {
    if !enabled() {
        return Ok(());
    }
    let mut pending = PENDING.lock().expect(POISONED);
    let taken_back = |access: &Access| {
        let unmapped = access.touch.host_bytes > 0 && !is_mapped(access.touch.range.start);
        unmapped || (access.sample.is_some() && access.sample != sample(&access.touch))
    };
    if pending.extract_if(.., |access| clock.covers(access)).filter(taken_back).count() > 0 {
        return violation(format_args!("host memory was given back before its copy had ended"));
    }
    Ok(())
}

pub fn check_unused(range: Range<usize>, verb: &str, what: &str) -> Result {
    if enabled() && PENDING.lock().expect(POISONED).iter().any(|a| overlap(&a.touch.range, &range))
    {
        return violation(format_args!("{what} was {verb} while in use"));
    }
    Ok(())
}

/// On a GPU, a wait for an event that is still signalled from before ends at once.
pub fn check_unsignalled(is_signalled: impl FnOnce() -> bool) -> Result {
    if enabled() && is_signalled() {
        return violation(format_args!("an event was signalled again with no reset"));
    }
    Ok(())
}

pub fn forget_all() {
    PENDING.lock().expect(POISONED).clear();
}

/// The commands of one immediate list or command queue.
pub struct Timeline {
    id: usize,
    context: Handle,
    in_order: bool,
    group: QueueGroup,
    pub quirks: Quirks,
    last: u64,
    /// What the next command is sure to run after.
    known: Clock,
}

impl Timeline {
    pub fn new(
        context: Handle,
        device: &'static Device,
        group: QueueGroup,
        in_order: bool,
    ) -> Timeline {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let id = NEXT.fetch_add(1, SeqCst);
        let quirks = Quirks::new(device, group);
        Timeline { id, context, in_order, group, quirks, last: 0, known: Clock::default() }
    }

    pub fn learn(&mut self, other: &Clock) {
        for (&timeline, &command) in &other.0 {
            let known = self.known.0.entry(timeline).or_default();
            *known = command.max(*known);
        }
    }

    /// Puts the next command after all so far.
    pub fn order_after_all(&mut self) {
        if enabled() {
            self.known.0.insert(self.id, self.last);
        }
    }

    /// Checks and records a command. Returns what its signal proves complete.
    pub fn admit(&mut self, command: &Command) -> Result<Clock> {
        if !enabled() {
            return Ok(Clock::default());
        }
        let touches = touches::of(command, self.context, self.group)?;
        self.quirks.check(&command.work)?;
        if self.in_order || matches!(command.work, Work::Barrier) {
            self.order_after_all();
        }
        self.record(touches)?;
        let mut proved = self.known.clone();
        if proved.0.get(&self.id).copied().unwrap_or(0) + 1 == self.last {
            proved.0.insert(self.id, self.last);
            if matches!(command.work, Work::Barrier | Work::Wait) {
                self.known = proved.clone();
            }
        }
        Ok(proved)
    }

    fn record(&mut self, touches: Vec<Touch>) -> Result {
        let mut pending = PENDING.lock().expect(POISONED);
        let mut accesses = Vec::new();
        for touch in touches {
            let mut written = touch.write;
            for earlier in pending.iter_mut().filter(|a| overlap(&a.touch.range, &touch.range)) {
                if (touch.write || earlier.touch.write) && !self.known.covers(earlier) {
                    let whose = if earlier.timeline == self.id { "its own" } else { "another" };
                    return violation(format_args!(
                        "no ordering between a command and one on {whose} stream that it depends on"
                    ));
                }
                written |= earlier.touch.write;
                earlier.sample = earlier.sample.filter(|_| !touch.write);
            }
            let sample = if written { None } else { sample(&touch) };
            accesses.push(Access { touch, timeline: self.id, command: self.last + 1, sample });
        }
        self.last += 1;
        pending.append(&mut accesses);
        Ok(())
    }

    /// Ends a submission that holds on to `used`, a list or a fence or null, after its commands.
    /// Returns what a fence here proves: all so far, though it orders nothing after.
    pub fn end_batch(&mut self, used: Handle) -> Clock {
        if !enabled() {
            return Clock::default();
        }
        let ordered = self.known.0.get(&self.id) == Some(&self.last);
        let used = Some(used).into_iter().filter(|&used| used != Handle::NULL);
        // Reading an object conflicts with nothing.
        let _ = self.record(
            used.map(|h| Touch { range: object(h), write: false, host_bytes: 0 }).collect(),
        );
        let mut proved = self.known.clone();
        proved.0.insert(self.id, self.last);
        if ordered {
            self.known = proved.clone();
        }
        proved
    }

    pub fn check_idle(&self) -> Result {
        if enabled() && PENDING.lock().expect(POISONED).iter().any(|a| a.timeline == self.id) {
            return violation(format_args!("a list or queue was destroyed while in use"));
        }
        Ok(())
    }
}

/// The thread that is using a list, or is between setting a kernel's arguments and appending it.
/// With it is the count of injected faults, since one makes a thread give up halfway.
#[derive(Default)]
pub struct Owner(Mutex<Option<(libc::pthread_t, usize)>>);

impl Owner {
    pub fn claim(&self, what: &str) -> Result {
        if !enabled() {
            return Ok(());
        }
        // SAFETY: always callable.
        let me = unsafe { libc::pthread_self() };
        let faults = faults::struck();
        match &mut *self.0.lock().expect(POISONED) {
            Some((other, then)) if *other != me && *then == faults => {
                violation(format_args!("two threads use one {what}"))
            }
            owner => {
                *owner = Some((me, faults));
                Ok(())
            }
        }
    }

    pub fn release(&self) {
        if enabled() {
            *self.0.lock().expect(POISONED) = None;
        }
    }
}
