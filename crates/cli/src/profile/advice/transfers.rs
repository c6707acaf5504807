//! Advice on what crosses between the host and the device.

use super::super::totals::{Contents, HostStage, Pipeline, Sum, Totals, TransferredMemory};
use super::Advice;
use crate::units;

/// With fewer calls than this, the program is not treated as looping over frames.
const MIN_FRAMES: u64 = 4;
/// Transfers of fewer bytes cost little more than their latency.
const MIN_BYTES: u64 = 64 << 10;
/// The share of the device's time from which copies are worth removing.
const MIN_COPY_SHARE: f64 = 0.1;

pub(super) fn of(totals: &Totals) -> impl Iterator<Item = Advice> {
    host_stages(totals).map(cpu_stage).chain(repeated_uploads(totals)).chain(allocator(totals))
}

/// The stages that were computed on the host and uploaded, with their numbers of calls. A stage
/// that a device copy filled is left out, since it has no upload of its size.
fn host_stages(totals: &Totals) -> impl Iterator<Item = (&HostStage, &u64)> {
    totals.host_stages.iter().filter(|&(stage, &calls)| {
        let is_its_upload =
            |transfer: &TransferredMemory| transfer.is_upload && transfer.bytes == stage.bytes;
        calls >= MIN_FRAMES
            && stage.bytes >= MIN_BYTES
            && totals.transfers.keys().any(is_its_upload)
    })
}

/// The large transfers of memory that is not a pipeline's own.
fn of_the_application(totals: &Totals) -> impl Iterator<Item = (&TransferredMemory, &u64)> {
    let of_stages: Vec<u64> = host_stages(totals).map(|(stage, _)| stage.bytes).collect();
    totals.transfers.iter().filter(move |(transfer, _)| {
        transfer.bytes >= MIN_BYTES && !(transfer.is_upload && of_stages.contains(&transfer.bytes))
    })
}

fn cpu_stage((HostStage { name, reader, bytes }, calls): (&HostStage, &u64)) -> Advice {
    Advice {
        kind: "cpu_stage",
        text: format!(
            "{name}, which {reader} reads, is made on the CPU and uploaded in each of {calls} calls, \
             {} each time. Give that Func a GPU schedule too, with {name}.gpu_tile().",
            units::size(*bytes),
        ),
    }
}

/// Reports only the largest repeated upload, since a program that rotates its inputs would get
/// advice for each of them.
fn repeated_uploads(totals: &Totals) -> Option<Advice> {
    // A kernel in a loop runs several times in a call, so the least frequent one counts the calls.
    let calls_of = |pipeline: &Pipeline| pipeline.kernels.iter().map(|k| k.sum.calls).min();
    let frames = totals.pipelines.values().filter_map(calls_of).max()?;
    let repeated = of_the_application(totals)
        .filter(|&(transfer, &times)| transfer.is_upload && times >= frames.max(MIN_FRAMES));
    let (transfer, times) = repeated.max_by_key(|(transfer, _)| transfer.bytes)?;
    let cure = match transfer.contents {
        Contents::Digest(_) => {
            ", with no change. Keep one Buffer for it, and call set_host_dirty() only when its pixels change"
        }
        Contents::Address(_) => {
            ". If its pixels do not change, keep one Buffer for it, and call set_host_dirty() only when they do"
        }
    };
    Some(Advice {
        kind: "repeated_upload",
        text: format!(
            "The same {} of host memory is uploaded {times} times in {frames} frames{cure}.",
            units::size(transfer.bytes),
        ),
    })
}

fn allocator(totals: &Totals) -> Option<Advice> {
    let ordinary = of_the_application(totals).filter(|(transfer, _)| !transfer.is_pinned);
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
    let cure = match totals.is_python {
        true => "arrays from halide_ze.empty(), and halide_ze.buffer() over them",
        false => "halide_ze_host_malloc as Runtime::Buffer's allocator",
    };
    // Most of the copied bytes must be those that the allocator can help.
    (bytes > crossing.bytes / 2 && share >= MIN_COPY_SHARE).then(|| Advice {
        kind: "allocator",
        text: format!(
            "Transfers take {:.0}% of the device's time, and move {} of ordinary memory. With \
             {cure}, {gain}.",
            100.0 * share,
            units::size(bytes),
        ),
    })
}
