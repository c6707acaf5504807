//! What the numbers suggest. Each piece of advice states the numbers that it rests on.

use super::totals::{Kernel, Pipeline, Sum, Totals};
use crate::units;

/// Fewer calls than this are no loop over frames.
const MIN_FRAMES: u64 = 4;
/// Transfers of fewer bytes cost little more than their latency.
const MIN_BYTES: u64 = 64 << 10;
/// The share of the device's time from which copies are worth removing.
const MIN_COPY_SHARE: f64 = 0.1;

pub struct Advice {
    /// For programs to match on.
    pub kind: &'static str,
    pub text: String,
}

pub fn from(totals: &Totals) -> Vec<Advice> {
    let mut advice = Vec::new();
    for pipeline in totals.pipelines_by_time() {
        for kernel in &pipeline.kernels {
            advice.extend(idle_lanes(pipeline, kernel));
            advice.extend(spill(pipeline, kernel));
        }
    }
    advice.extend(repeated_uploads(totals));
    advice.extend(allocator(totals));
    advice
}

/// A group takes whole SIMD threads. A kernel of a single group has no more work to fill them with.
fn idle_lanes(pipeline: &Pipeline, kernel: &Kernel) -> Option<Advice> {
    let width = kernel.launch.simd_width?;
    let items = kernel.launch.items_in_group();
    (kernel.launch.groups() > 1 && items <= width / 2).then(|| Advice {
        kind: "idle_lanes",
        text: format!(
            "{} in {} leaves {} of {width} SIMD lanes idle, since its group has a size of {items}. \
             Make the gpu_tile or gpu_threads extents multiply to a multiple of {width}.",
            kernel.stage,
            pipeline.name(),
            width - items,
        ),
    })
}

fn spill(pipeline: &Pipeline, kernel: &Kernel) -> Option<Advice> {
    let bytes = kernel.launch.spill_bytes.filter(|&bytes| bytes > 0)?;
    Some(Advice {
        kind: "spill",
        text: format!(
            "{} in {} spills {} of registers to memory. Unroll or vectorize it less, or compute \
             fewer values in each thread.",
            kernel.stage,
            pipeline.name(),
            units::size(bytes),
        ),
    })
}

/// Only the largest, since a program that rotates its inputs would get one for each.
fn repeated_uploads(totals: &Totals) -> Option<Advice> {
    // A kernel in a loop runs several times in a call, so the least frequent one counts the calls.
    let calls_of = |pipeline: &Pipeline| pipeline.kernels.iter().map(|k| k.sum.calls).min();
    let frames = totals.pipelines.values().filter_map(calls_of).max()?;
    let repeated = totals.transfers.iter().filter(|&(transfer, &times)| {
        transfer.is_upload && transfer.bytes >= MIN_BYTES && times >= frames.max(MIN_FRAMES)
    });
    let (transfer, times) = repeated.max_by_key(|(transfer, _)| transfer.bytes)?;
    Some(Advice {
        kind: "repeated_upload",
        text: format!(
            "The same {} of host memory is uploaded {times} times in {frames} frames. If its pixels \
             do not change, keep one Buffer for it, and call set_host_dirty() only when they do.",
            units::size(transfer.bytes),
        ),
    })
}

fn allocator(totals: &Totals) -> Option<Advice> {
    let ordinary = totals.transfers.iter().filter(|(t, _)| !t.is_pinned && t.bytes >= MIN_BYTES);
    let bytes =
        ordinary.fold(0u64, |all, (t, &times)| all.saturating_add(t.bytes.saturating_mul(times)));
    let crossing = totals.copies.iter().filter(|(kind, _)| kind.direction != "on device");
    let crossing = Sum::of(crossing.map(|(_, sum)| sum));
    let busy = totals.kernel_sum().microseconds + Sum::of(totals.copies.values()).microseconds;
    let share = crossing.microseconds / busy;
    let gain = match totals.on_integrated_device {
        true => "this integrated device would use that memory in place, and copy nothing",
        false => "they would come from pinned memory, with no staging",
    };
    // Most of the copied bytes must be those that the allocator can help.
    (bytes > crossing.bytes / 2 && share >= MIN_COPY_SHARE).then(|| Advice {
        kind: "allocator",
        text: format!(
            "Transfers take {:.0}% of the device's time, and move {} of ordinary memory. With \
             halide_ze_host_malloc as Runtime::Buffer's allocator, {gain}.",
            100.0 * share,
            units::size(bytes),
        ),
    })
}
