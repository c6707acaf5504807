//! `halide-ze profile` and `halide-ze run --profile`: traces, summed up in the user's words.

mod advice;
mod json;
mod table;
mod totals;
mod trace_file;

use crate::report::Report;
use anyhow::{Context, Result};
use std::path::PathBuf;
use totals::Totals;

pub fn report(traces: &[PathBuf]) -> Result<Report> {
    let mut totals = Totals::default();
    for path in traces {
        totals.add_trace(path).with_context(|| path.display().to_string())?;
    }
    let advice = advice::from(&totals);
    Ok(Report {
        text: table::of(&totals, &advice),
        json: json::of(&totals, &advice),
        success: true,
    })
}
