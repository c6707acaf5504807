//! The spin lock that Halide's own runtime holds round every OpenCL call.
//!
//! An executable exports neither the lock nor `halide_release_cl_context`. But the runtime of each
//! version of Halide defines its context, its queue and the lock one after the other, and nothing else
//! holds our handles for the first two.

use crate::{loaded, os};
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::*};

const HELD: u8 = 1;
/// More than the library's own frames under any call.
const MAX_FRAMES: usize = 32;

#[repr(C)]
struct Variables {
    context: AtomicU64,
    queue: AtomicU64,
    lock: AtomicU8,
}

pub(super) struct HalideLock(&'static AtomicU8);

impl HalideLock {
    /// The lock of the runtime that is calling on this thread. The JIT's runtime is in no module, so its
    /// lock is not found. `are_ours` recognises a context with its queue.
    pub fn of_caller(are_ours: impl Fn(u64, u64) -> bool) -> Option<HalideLock> {
        let is_held_for_us = |it: &&Variables| {
            are_ours(it.context.load(Relaxed), it.queue.load(Relaxed))
                && it.lock.load(Relaxed) == HELD
        };
        let segments = loaded::writable_segments_beside(calling_code()?);
        let mut found = segments.into_iter().flat_map(candidates).filter(is_held_for_us);
        // A module may hold several runtimes, and nothing tells which of them is calling.
        found.next().filter(|_| found.next().is_none()).map(|it| HalideLock(&it.lock))
    }

    /// Lets other threads into Halide's runtime while `wait` runs.
    pub fn lend(&self, wait: impl FnOnce()) {
        self.0.store(0, Release);
        wait();
        while self.0.swap(HELD, Acquire) == HELD {
            std::thread::yield_now();
        }
    }
}

/// An address in the code that has called the library.
fn calling_code() -> Option<usize> {
    let mut frames = [std::ptr::null_mut(); MAX_FRAMES];
    // SAFETY: the array has that much room.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as i32) };
    let own = os::own_module();
    let addresses = frames.into_iter().take(count as usize).map(|frame| frame as usize);
    addresses
        .skip_while(|&address| os::module_of(address) != own)
        .find(|&address| os::module_of(address) != own)
}

fn candidates(segment: Range<usize>) -> impl Iterator<Item = &'static Variables> {
    let first = segment.start.next_multiple_of(align_of::<Variables>());
    let last = segment.end.saturating_sub(size_of::<Variables>());
    // SAFETY: the segment is mapped for as long as its module's code is calling us, which outlasts
    // every use of the result. Any bytes are valid as these integers.
    (first..=last).step_by(align_of::<Variables>()).map(|at| unsafe { &*(at as *const Variables) })
}
