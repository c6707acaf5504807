//! Fails the Nth call on request, or all from the Nth on, as out of memory or as a lost device.

use super::{ENABLED, strict};
use crate::cl::POISONED;
use crate::command::Work;
use crate::completion::{Completion, FOREVER, Waiting};
use crate::device::{Device, QueueGroup};
use crate::engine::Engine;
use crate::{Result, handles, memory};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use ze_sys::{Handle, Status};

/// Calls left before the fault. It goes negative once the fault has struck.
static COUNTDOWN: AtomicI64 = AtomicI64::new(-1);
/// The fault strikes only calls that need memory, and goes on striking them.
static LASTING: AtomicBool = AtomicBool::new(false);
static STRUCK: AtomicUsize = AtomicUsize::new(0);
static FAULT: AtomicU32 = AtomicU32::new(0);
/// Objects with a lower handle belong to a device that was lost.
static LOST_BELOW: AtomicUsize = AtomicUsize::new(0);
/// Work that has to end before a loss is reported, since a lost device touches no memory.
static WORK: Mutex<Vec<Arc<Completion>>> = Mutex::new(Vec::new());

/// Makes the call after the next `calls` return `status`; a negative count disarms.
/// Returns what was left of the previous count, which is negative if its fault struck.
#[cfg_attr(feature = "testing", unsafe(no_mangle))]
extern "C" fn halide_ze_bridge_fail_after(calls: i64, status: u32) -> i64 {
    LASTING.store(false, SeqCst);
    FAULT.store(status, SeqCst);
    COUNTDOWN.swap(calls, SeqCst)
}

/// The same for memory that runs out and stays out: it counts only the calls that need memory, and
/// fails every one after the next `calls`.
#[cfg_attr(feature = "testing", unsafe(no_mangle))]
#[cfg_attr(not(feature = "testing"), expect(dead_code))]
extern "C" fn halide_ze_bridge_fail_from(calls: i64, status: u32) -> i64 {
    let left = halide_ze_bridge_fail_after(calls, status);
    LASTING.store(calls >= 0, SeqCst);
    left
}

/// How many objects and allocations clients hold.
#[cfg_attr(feature = "testing", unsafe(no_mangle))]
#[cfg_attr(not(feature = "testing"), expect(dead_code))]
extern "C" fn halide_ze_bridge_live_objects() -> usize {
    handles::count() + memory::allocation_count()
}

pub fn struck() -> usize {
    STRUCK.load(SeqCst)
}

pub fn note_work(engine: &mut Engine) -> Result {
    if ENABLED && FAULT.load(SeqCst) == Status::ERROR_DEVICE_LOST.0 {
        WORK.lock().expect(POISONED).push(engine.marker()?);
    }
    Ok(())
}

/// What a lossy copy engine does in place of `work`: the first half of the bytes, or of the rows.
pub fn spoil(work: &Work, device: &Device, group: QueueGroup) -> Option<Work> {
    if !(ENABLED && device.traits.lossy && group == QueueGroup::CopyOnly) {
        return None;
    }
    match *work {
        Work::Copy { dst, src, size } => Some(Work::Copy { dst, src, size: size.div_ceil(2) }),
        Work::Region { dst, src, extent: [width, height, depth] } => {
            Some(Work::Region { dst, src, extent: [width, height.div_ceil(2), depth] })
        }
        _ => None,
    }
}

pub fn check_lost(handle: Handle) -> Result {
    let lost = ENABLED && handle.0 < LOST_BELOW.load(SeqCst);
    if lost { Err(Status::ERROR_DEVICE_LOST) } else { Ok(()) }
}

/// Counts a call, and says whether it is to fail.
fn strikes(name: &str) -> bool {
    if LASTING.load(SeqCst) {
        const NEED_MEMORY: [&str; 5] = ["Create", "MemAlloc", "Append", "Close", "Execute"];
        return NEED_MEMORY.iter().any(|word| name.contains(word))
            && COUNTDOWN.fetch_sub(1, SeqCst) <= 0;
    }
    // The loader makes these calls once for the whole process, and remembers a failure.
    let exempt = name.starts_with("zeInit") || name == "zeDriverGet";
    !exempt && COUNTDOWN.fetch_sub(1, SeqCst) == 0
}

pub fn around(name: &str, call: impl FnOnce() -> Result) -> Result {
    if !ENABLED || !strikes(name) {
        return call();
    }
    STRUCK.fetch_add(1, SeqCst);
    let fault = Status(FAULT.load(SeqCst));
    if fault == Status::ERROR_DEVICE_LOST {
        for work in std::mem::take(&mut *WORK.lock().expect(POISONED)) {
            work.wait(FOREVER, Waiting::Sleep)?;
        }
        strict::forget_all();
        LOST_BELOW.store(handles::next(), SeqCst);
    }
    // A client can do nothing about a failed release, so that takes effect all the same.
    if name.ends_with("Destroy") || name == "zeMemFree" {
        call()?;
    }
    Err(fault)
}
