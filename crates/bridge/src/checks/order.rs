//! Work in flight, and the order that is guaranteed within it.
//!
//! The checks follow what the specification guarantees, not what happened to run first. Every access
//! stays pending until the host has waited for it. A later command may conflict with a pending access
//! only if barriers, events or an in-order list put it after that access.

use super::objects::{self, Object};
use super::report::{lock, violation};
use super::work::{Resource, Touch};
use crate::result::Result;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::sync::Mutex;

/// How much of the host memory that a copy reads is watched for changes.
const SAMPLE_BYTES: usize = 256;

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
    /// A hash of host memory that the copy reads, taken when it was submitted.
    sample: Option<u64>,
}

static PENDING: Mutex<Vec<Access>> = Mutex::new(Vec::new());

fn is_mapped(address: usize) -> bool {
    // SAFETY: an asynchronous `msync` only looks the page up.
    unsafe { libc::msync((address & !4095) as *mut _, 1, libc::MS_ASYNC) == 0 }
}

fn sample(bytes: &Range<usize>) -> Option<u64> {
    let length = bytes.len().min(SAMPLE_BYTES);
    (length > 0 && is_mapped(bytes.start) && is_mapped(bytes.start + length - 1)).then(|| {
        let mut hasher = DefaultHasher::new();
        // SAFETY: the pages are mapped, and the client has lent them to a copy.
        hasher.write(unsafe { std::slice::from_raw_parts(bytes.start as *const u8, length) });
        hasher.finish()
    })
}

/// Ends the accesses that a wait on the host has proved complete.
pub fn host_has_seen(clock: &Clock) -> Result {
    let was_taken_back = |access: &Access| {
        let bytes = &access.touch.host_bytes;
        let is_unmapped = !bytes.is_empty() && !is_mapped(bytes.start);
        is_unmapped || (access.sample.is_some() && access.sample != sample(bytes))
    };
    let mut pending = lock(&PENDING);
    if pending.extract_if(.., |access| clock.covers(access)).filter(was_taken_back).count() > 0 {
        return violation(format_args!("host memory was given back before its copy had ended"));
    }
    Ok(())
}

/// `misuse` is what has happened to the resource, as in "memory was freed".
pub fn check_unused(resource: &Resource, misuse: &str) -> Result {
    if lock(&PENDING).iter().any(|access| access.touch.resource.overlaps(resource)) {
        return violation(format_args!("{misuse} while in use"));
    }
    Ok(())
}

pub fn forget_all() {
    lock(&PENDING).clear();
}

/// The commands of one immediate list or command queue.
pub struct Timeline {
    id: usize,
    last: u64,
    /// What the next command is sure to run after.
    known: Clock,
}

impl Timeline {
    pub fn new() -> Timeline {
        Timeline { id: objects::next_serial(), last: 0, known: Clock::default() }
    }

    /// Puts the next command after all that `other` covers.
    pub fn learn(&mut self, other: &Clock) {
        for (&timeline, &command) in &other.0 {
            let known = self.known.0.entry(timeline).or_default();
            *known = command.max(*known);
        }
    }

    /// Puts the next command after all so far.
    pub fn order_after_all(&mut self) {
        self.known.0.insert(self.id, self.last);
    }

    fn is_after_all(&self) -> bool {
        self.known.0.get(&self.id).copied().unwrap_or(0) == self.last
    }

    /// Checks and records a command, and returns what its signal proves complete.
    pub fn admit(&mut self, touches: Vec<Touch>) -> Result<Clock> {
        let was_after_all = self.is_after_all();
        let mut pending = lock(&PENDING);
        let mut accesses = Vec::new();
        for touch in touches {
            let mut is_written = touch.writes;
            let overlaps = |other: &&mut Access| other.touch.resource.overlaps(&touch.resource);
            for earlier in pending.iter_mut().filter(overlaps) {
                if (touch.writes || earlier.touch.writes) && !self.known.covers(earlier) {
                    let whose = if earlier.timeline == self.id { "its own" } else { "another" };
                    return violation(format_args!(
                        "no ordering between a command and one on {whose} stream that it depends on"
                    ));
                }
                is_written |= earlier.touch.writes;
                earlier.sample = earlier.sample.filter(|_| !touch.writes);
            }
            let sample = if is_written { None } else { sample(&touch.host_bytes) };
            accesses.push(Access { touch, timeline: self.id, command: self.last + 1, sample });
        }
        self.last += 1;
        pending.append(&mut accesses);
        let mut proved = self.known.clone();
        if was_after_all {
            proved.0.insert(self.id, self.last);
        }
        Ok(proved)
    }

    /// Ends a submission that holds on to a list or a fence after its commands. Returns what a fence
    /// here proves: all so far, though it orders nothing after.
    pub fn end_submission(&mut self, held: Option<&Object>) -> Result<Clock> {
        let touches = held.map(|object| Touch::object(object, false)).into_iter();
        let mut proved = self.admit(touches.collect::<Result<_>>()?)?;
        self.learn(&proved);
        proved.0.insert(self.id, self.last);
        Ok(proved)
    }

    pub fn check_idle(&self) -> Result {
        if lock(&PENDING).iter().any(|access| access.timeline == self.id) {
            return violation(format_args!("a list or queue was destroyed while in use"));
        }
        Ok(())
    }
}
