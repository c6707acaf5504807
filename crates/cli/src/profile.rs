//! `halide-ze run --profile`: sums up the traces of a program and its children.

use crate::Report;
use anyhow::Result;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

#[derive(Default)]
struct Row {
    calls: u64,
    microseconds: f64,
    bytes: u64,
}

#[derive(Default)]
struct Totals {
    /// By category, name and, for a kernel, pipeline.
    rows: BTreeMap<(String, String, String), Row>,
    counters: BTreeMap<String, u64>,
}

impl Totals {
    /// A trace has one event to a line, so even one that a crash has cut short can be read.
    fn add_line(&mut self, line: &[u8]) {
        let Ok(Value::Object(event)) =
            serde_json::from_slice(line.strip_suffix(b",").unwrap_or(line))
        else {
            return;
        };
        let text = |key| event.get(key).and_then(Value::as_str).map(String::from);
        if let (Some(category), Some(name)) = (text("cat"), text("name")) {
            let pipeline =
                event.get("args").and_then(|args| args["pipeline"].as_str()).unwrap_or_default();
            let row = self.rows.entry((category, name, pipeline.into())).or_default();
            row.calls += 1;
            row.microseconds += event.get("dur").and_then(Value::as_f64).unwrap_or(0.0);
            row.bytes += event.get("args").and_then(|args| args["bytes"].as_u64()).unwrap_or(0);
        } else if event.contains_key("launches") {
            for (key, value) in event {
                *self.counters.entry(key).or_default() += value.as_u64().unwrap_or(0);
            }
        }
    }

    /// Slowest first.
    fn section(&self, wanted: impl Fn(&str) -> bool) -> Vec<(&str, &Row)> {
        let mut rows: Vec<_> = self
            .rows
            .iter()
            .filter(|(key, _)| wanted(&key.0))
            .map(|(key, row)| (&*key.1, row))
            .collect();
        rows.sort_by(|a, b| b.1.microseconds.total_cmp(&a.1.microseconds));
        rows
    }
}

pub fn report(folder: &Path) -> Result<Report> {
    let mut totals = Totals::default();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            for line in BufReader::new(File::open(path)?).split(b'\n') {
                totals.add_line(&line?);
            }
        }
    }
    let sections = [
        ("kernel", "kernels", totals.section(|category| category == "kernel")),
        ("copy", "copies", totals.section(|category| category == "copy")),
        ("host", "host", totals.section(|category| !["kernel", "copy"].contains(&category))),
    ];
    let width = totals.rows.keys().map(|key| key.1.len()).max().unwrap_or(0).max(6);
    let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let (mut text, mut json) = (String::new(), json!({"counters": totals.counters}));
    for (title, key, rows) in sections {
        let last = if title == "copy" { "MiB" } else { "share" };
        writeln!(
            text,
            "{title:<width$} {:>7} {:>10} {:>10} {last:>8}",
            "calls", "total ms", "mean us"
        )?;
        let all: f64 = rows.iter().map(|(_, row)| row.microseconds).sum();
        for &(name, &Row { calls, microseconds, bytes }) in &rows {
            let last = match title {
                "copy" => format!("{:.1}", mebibytes(bytes)),
                _ => format!("{:.0}%", 100.0 * microseconds / all.max(f64::MIN_POSITIVE)),
            };
            let (total, mean) = (microseconds / 1e3, microseconds / calls as f64);
            writeln!(text, "{name:<width$} {calls:>7} {total:>10.2} {mean:>10.1} {last:>8}")?;
        }
        text.push('\n');
        let entry = |(name, row): &(&str, &Row)| json!({"name": name, "calls": row.calls, "microseconds": row.microseconds, "bytes": row.bytes});
        json[key] = rows.iter().map(entry).collect();
    }
    match ["pool_hits", "driver_allocations", "peak_allocated_bytes"].map(|key| totals.counters.get(key)) {
        [Some(hits), Some(fresh), Some(&peak)] => {
            writeln!(text, "pool: {hits} allocations reused, {fresh} from the driver, peak {:.1} MiB", mebibytes(peak))?
        }
        _ => text.push_str("the program did not exit normally, so the last events and the pool's figures are missing\n"),
    }
    Ok(Report { text, json, success: true })
}
