//! Advice on one stage's schedule. The calls that it names are the same in C++ and in Python.

use super::super::totals::{Kernel, Pipeline, Totals};
use super::Advice;
use crate::units;

/// The share of all kernels' time from which a stage is worth another schedule.
const MIN_TIME_SHARE: f64 = 0.05;
/// Fewer threads than this leave nearly all of any GPU idle.
const FEW_THREADS: u64 = 64;
/// This many accesses by one thread take about as long as several launches.
const LONG_WORK: u64 = 100_000;
/// From this many rounds, a loop on the host is worth moving to the device.
const MIN_ROUNDS: u64 = 200;
/// A launch of more threads than this has enough work to hide its own cost.
const FULL_LAUNCH: u64 = 1 << 16;
/// A stage is worth dividing among a group if it has at least this many threads, each with at least
/// one access.
const MIN_SERIAL_GROUP: u64 = 16;

pub(super) fn of(totals: &Totals, pipeline: &Pipeline, kernel: &Kernel) -> Vec<Advice> {
    let matters = kernel.sum.microseconds >= MIN_TIME_SHARE * totals.kernel_sum().microseconds;
    let slow = [
        many_launches(totals, kernel),
        few_threads(kernel),
        serial_stage(kernel),
        column_walk(kernel),
    ];
    let all = slow.into_iter().filter(|_| matters).chain([idle_lanes(kernel), spill(kernel)]);
    let subject = format!("{} in {}", kernel.stage, pipeline.name());
    all.flatten().map(|it| Advice { text: format!("{subject} {}", it.text), ..it }).collect()
}

/// What a scheduling call is made on, as in `blur` or `hist.update(0)`.
fn receiver(kernel: &Kernel) -> String {
    match kernel.stage.split_once(" (update ") {
        Some((func, number)) => format!("{func}.update({number}"),
        None => kernel.stage.clone(),
    }
}

fn is_update(kernel: &Kernel) -> bool {
    kernel.stage.ends_with(')')
}

/// Detects a host loop around a kernel. Its scalars differ in each iteration, and unlike a loop
/// over frames it has no transfers in it.
fn many_launches(totals: &Totals, kernel: &Kernel) -> Option<Advice> {
    let (rounds, threads) = (kernel.arguments.len() as u64, kernel.launch.items());
    let transfers: u64 = totals.transfers.values().sum();
    let stage = receiver(kernel);
    let cure = match is_update(kernel) {
        true => format!("Use {stage}.reorder() to move that loop inside those of gpu_tile"),
        false => format!("Give {stage}.gpu_tile() or gpu_blocks() that loop's variable too"),
    };
    let is_host_loop = rounds >= MIN_ROUNDS && transfers < kernel.sum.calls / 10;
    (is_host_loop && threads < FULL_LAUNCH).then(|| Advice {
        kind: "many_launches",
        text: format!(
            "is launched {} times, with {threads} threads and other arguments each time, as it is when \
             a loop lies outside its GPU blocks. {cure}.",
            kernel.sum.calls
        ),
    })
}

fn few_threads(kernel: &Kernel) -> Option<Advice> {
    let (accesses, threads) = (kernel.habits.accesses_in_turn, kernel.launch.items());
    let stage = receiver(kernel);
    let cure = match is_update(kernel) {
        true => format!(
            "If the order of its steps does not matter, use {stage}.atomic().gpu_tile() over its RDom, \
             or {stage}.rfactor()"
        ),
        false => format!("Use {stage}.gpu_tile() over all of its large dimensions"),
    };
    let threads_run = if threads == 1 { "one thread".into() } else { format!("{threads} threads") };
    (threads < FEW_THREADS && accesses >= LONG_WORK).then(|| Advice {
        kind: "few_threads",
        text: format!("runs on {threads_run}, with {accesses} accesses one after another. {cure}."),
    })
}

fn serial_stage(kernel: &Kernel) -> Option<Advice> {
    let (habits, threads) = (&kernel.habits, kernel.launch.items_in_group());
    let (serial, all) = (habits.serial_accesses, habits.accesses_in_turn);
    let stage = habits.serial_stage.as_ref()?;
    (threads >= MIN_SERIAL_GROUP && serial >= threads.max(all / 2)).then(|| Advice {
        kind: "serial_stage",
        text: format!(
            "computes {stage} on one thread of each block while {} wait, for {serial} of its {all} \
             accesses in turn. Use {stage}.gpu_threads(), and the same on its updates.",
            threads - 1
        ),
    })
}

/// Detects accesses that run down columns. A transposition gets no advice, since half of its
/// accesses do so in either loop order.
fn column_walk(kernel: &Kernel) -> Option<Advice> {
    let (share, stage) = (kernel.habits.column_share, receiver(kernel));
    (share > 2.0 / 3.0).then(|| Advice {
        kind: "column_walk",
        text: format!(
            "has neighbouring threads walk down a column in {:.0}% of its accesses to buffers, so \
             each takes a cache line of its own. Make the variable of stride 1 the innermost thread: \
             put it first in {stage}.gpu_tile() and in any reorder().",
            100.0 * share
        ),
    })
}

/// Detects groups that leave SIMD lanes idle, since a group occupies whole hardware threads. A
/// kernel with a single group has no more work to fill them with.
fn idle_lanes(kernel: &Kernel) -> Option<Advice> {
    let width = kernel.launch.simd_width?;
    let items = kernel.launch.items_in_group();
    (kernel.launch.groups() > 1 && items <= width / 2).then(|| Advice {
        kind: "idle_lanes",
        text: format!(
            "leaves {} of {width} SIMD lanes idle, since its group has a size of {items}. \
             Make the gpu_tile or gpu_threads extents multiply to a multiple of {width}.",
            width - items,
        ),
    })
}

fn spill(kernel: &Kernel) -> Option<Advice> {
    let bytes = kernel.launch.spill_bytes.filter(|&bytes| bytes > 0)?;
    Some(Advice {
        kind: "spill",
        text: format!(
            "spills {} of registers to memory. Unroll or vectorize it less, or compute \
             fewer values in each thread.",
            units::size(bytes),
        ),
    })
}
