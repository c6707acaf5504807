//! The profile for programs.

use super::advice::Advice;
use super::totals::{CopyKind, Sum, Totals, slowest_first};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub fn of(totals: &Totals, advice: &[Advice]) -> Value {
    let host = slowest_first(&totals.host, |(_, sum)| **sum);
    json!({
        "kernels": kernels(totals),
        "copies": copies(totals),
        "host": host.iter().map(|(name, sum)| row(name, sum, json!({}))).collect::<Value>(),
        "counters": totals.counters,
        "untimed_commands": totals.untimed,
        "complete": !totals.is_cut_short,
        "advice": advice.iter().map(|a| json!({"kind": a.kind, "text": a.text})).collect::<Value>(),
    })
}

/// `details`, with what every row has.
fn row(name: &str, sum: &Sum, mut details: Value) -> Value {
    details["name"] = name.into();
    details["calls"] = sum.calls.into();
    details["microseconds"] = sum.microseconds.into();
    details["bytes"] = sum.bytes.into();
    details
}

fn kernels(totals: &Totals) -> Value {
    let pipelines = totals.pipelines.values();
    let all = pipelines.flat_map(|pipeline| pipeline.kernels.iter().map(move |k| (pipeline, k)));
    let rows =
        slowest_first(all, |(_, kernel)| kernel.sum).into_iter().map(|(pipeline, kernel)| {
            let details = json!({
                "stage": kernel.stage,
                "pipeline": pipeline.name(),
                "grid": kernel.launch.grid,
                "group": kernel.launch.group,
                "local_memory_bytes": kernel.launch.local_memory_bytes,
                "simd_width": kernel.launch.simd_width,
                "spill_bytes": kernel.launch.spill_bytes,
                "form": kernel.launch.form,
                "launches_differ": kernel.launches_differ,
            });
            row(&kernel.name, &kernel.sum, details)
        });
    rows.collect()
}

fn copy_row(kind: &CopyKind, sum: &Sum) -> Value {
    let details = json!({
        "direction": kind.direction,
        "route": kind.route,
        "bytes_per_second": sum.bytes_per_second(),
    });
    row(&kind.name, sum, details)
}

/// One entry for each name. Its route is that of the most bytes, and `parts` has the table's rows.
fn copies(totals: &Totals) -> Value {
    let mut by_name = BTreeMap::<&str, Vec<(&CopyKind, &Sum)>>::new();
    for (kind, sum) in &totals.copies {
        by_name.entry(&kind.name).or_default().push((kind, sum));
    }
    let sum_of = |parts: &Vec<(&CopyKind, &Sum)>| Sum::of(parts.iter().map(|(_, sum)| *sum));
    let rows = slowest_first(by_name.into_values(), sum_of).into_iter().filter_map(|parts| {
        let (main, _) = parts.iter().max_by_key(|(_, sum)| sum.bytes)?;
        let mut entry = copy_row(main, &sum_of(&parts));
        entry["parts"] = parts.iter().map(|(kind, sum)| copy_row(kind, sum)).collect();
        Some(entry)
    });
    rows.collect()
}
