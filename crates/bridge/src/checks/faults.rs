//! Fails the Nth call on request, or all from the Nth on, as out of memory or as a lost device.

use super::call::Call;
use super::driver::wrapped;
use super::objects::{self, Kind};
use super::state::{self, FAULTS_SO_FAR, List, Signal};
use super::{forms, order, report, rules};
use crate::argument::Lift;
use crate::result::Result;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicUsize, Ordering::SeqCst};
use ze_sys::{Handle, Status, ze_copy_region_t};

/// Another thread may reset a fence during a wait for it, so no wait lasts longer.
const WAIT_SLICE_NS: u64 = 10_000_000;

/// Calls left before the fault. It goes negative once the fault has struck.
static COUNTDOWN: AtomicI64 = AtomicI64::new(-1);
/// The fault strikes only calls that need memory, and goes on striking them.
static LASTING: AtomicBool = AtomicBool::new(false);
static FAULT: AtomicU32 = AtomicU32::new(0);
/// Objects with a lower serial belong to a device that was lost.
static LOST_BELOW: AtomicUsize = AtomicUsize::new(0);
/// Held for reading by each call that may give the device work, and for writing while it is being lost.
static SUBMITTING: RwLock<()> = RwLock::new(());

/// Makes the call after the next `calls` return `status`. A negative count disarms.
/// Returns what was left of the previous count, which is negative if its fault struck.
#[unsafe(no_mangle)]
extern "C" fn halide_ze_bridge_fail_after(calls: i64, status: u32) -> i64 {
    LASTING.store(false, SeqCst);
    FAULT.store(status, SeqCst);
    COUNTDOWN.swap(calls, SeqCst)
}

/// The same for memory that runs out and stays out: it counts only the calls that need memory, and
/// fails every one after the next `calls`.
#[unsafe(no_mangle)]
extern "C" fn halide_ze_bridge_fail_from(calls: i64, status: u32) -> i64 {
    let left = halide_ze_bridge_fail_after(calls, status);
    LASTING.store(calls >= 0, SeqCst);
    left
}

/// How many objects and allocations clients hold.
#[unsafe(no_mangle)]
extern "C" fn halide_ze_bridge_live_objects() -> usize {
    objects::count()
}

/// The way into the layer.
pub fn intercept(call: Call) -> Result {
    if !strikes(call.name()) {
        let may_submit = ["Append", "Execute"].iter().any(|word| call.name().contains(word));
        let _submitting = may_submit.then(|| SUBMITTING.read());
        return check_not_lost(&call).and_then(|()| forms::intercept(call, pass_on));
    }
    FAULTS_SO_FAR.fetch_add(1, SeqCst);
    let fault = Status(FAULT.load(SeqCst));
    if fault == Status::ERROR_DEVICE_LOST {
        lose_device();
    }
    // A client can do nothing about a failed release, so that takes effect all the same.
    if call.is_release() {
        pass_on(call)?;
    }
    Err(fault)
}

fn pass_on(call: Call) -> Result {
    let forward = || {
        objects::note_release(&call);
        let outcome = forward_lossily(call);
        if let Some(created) = objects::note_creation(&call, outcome) {
            state::describe(&created, &call)?;
        }
        note_fence(&call, outcome);
        outcome
    };
    if report::is_strict() { rules::check(&call, forward) } else { forward() }
}

/// Counts a call, and says whether it is to fail.
fn strikes(name: &str) -> bool {
    if LASTING.load(SeqCst) {
        const NEED_MEMORY: [&str; 5] = ["Create", "MemAlloc", "Append", "Close", "Execute"];
        return NEED_MEMORY.iter().any(|word| name.contains(word))
            && COUNTDOWN.fetch_sub(1, SeqCst) <= 0;
    }
    // The loader makes these calls once for the whole process, and remembers a failure.
    let is_exempt = name.starts_with("zeInit") || name == "zeDriverGet";
    !is_exempt && COUNTDOWN.fetch_sub(1, SeqCst) == 0
}

fn check_not_lost(call: &Call) -> Result {
    let lost_below = LOST_BELOW.load(SeqCst);
    if lost_below == 0 || call.is_release() {
        return Ok(());
    }
    let mut named = objects::named_by(call).filter_map(|(kind, it)| objects::find(kind, it));
    let is_lost = named.any(|it| it.serial < lost_below && it.kind != Kind::ModuleBuildLog);
    if is_lost { Err(Status::ERROR_DEVICE_LOST) } else { Ok(()) }
}

fn note_fence(call: &Call, outcome: Result) {
    let (fence, is_submitted) = match *call {
        Call::zeCommandQueueExecuteCommandLists { fence, .. } => (fence, outcome.is_ok()),
        Call::zeFenceReset { fence } => (fence, false),
        _ => return,
    };
    if let Some(fence) = objects::find(Kind::Fence, fence) {
        fence.details::<Signal>().is_submitted.store(is_submitted, SeqCst);
    }
}

/// A lost device touches no memory, so the work that the driver has been given ends first, and no other
/// thread adds to it meanwhile.
fn lose_device() {
    let _alone = SUBMITTING.write();
    let api = wrapped().api;
    for object in objects::all() {
        let handle = object.handle;
        if object.kind == Kind::Fence {
            let wait = Call::zeFenceHostSynchronize { fence: handle, timeout: WAIT_SLICE_NS };
            let is_submitted = || object.details::<Signal>().is_submitted.load(SeqCst);
            while is_submitted() && wait.forward(api) == Err(Status::NOT_READY) {}
        } else if object.kind == Kind::CommandList && rules::stream_of(&object).is_some() {
            let wait = Call::zeCommandListHostSynchronize { list: handle, timeout: u64::MAX };
            let _ = wait.forward(api);
        }
    }
    order::forget_all();
    LOST_BELOW.store(objects::next_serial(), SeqCst);
}

/// A lossy copy engine copies the first half of the bytes, or of the rows.
fn forward_lossily(mut call: Call) -> Result {
    let is_lossy = |list: Handle| {
        objects::find(Kind::CommandList, list)
            .is_some_and(|it| it.details::<List>().engine.is_lossy)
    };
    let halves: [ze_copy_region_t; 2];
    match &mut call {
        Call::zeCommandListAppendMemoryCopy { list, size, .. } if is_lossy(*list) => {
            *size = size.div_ceil(2);
        }
        Call::zeCommandListAppendMemoryCopyRegion { list, dst_region, src_region, .. }
            if is_lossy(*list) =>
        {
            let half = |whole: &ze_copy_region_t| ze_copy_region_t {
                height: whole.height.div_ceil(2),
                ..*whole
            };
            halves = [half(dst_region.get()?), half(src_region.get()?)];
            // SAFETY: `halves` outlives the call.
            [*dst_region, *src_region] =
                halves.each_ref().map(|half| unsafe { std::ptr::from_ref(half).lift() });
        }
        _ => {}
    }
    call.forward(wrapped().api)
}
