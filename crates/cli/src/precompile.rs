//! `halide-ze precompile`.

use crate::binary::Binary;
use crate::library;
use crate::report::Report;
use anyhow::{Result, ensure};
use serde_json::json;
use std::path::Path;

pub fn report(path: &Path) -> Result<Report> {
    let binary = Binary::open(path)?;
    let pipelines = binary.pipelines();
    ensure!(!pipelines.is_empty(), "{} holds no Halide OpenCL pipeline", path.display());
    let device = library::text(&library::chosen_device()?.name);
    pipelines.iter().try_for_each(|pipeline| library::precompile(pipeline.source))?;
    library::print_warnings();
    Ok(Report {
        text: format!("cached {} pipelines for {device}\n", pipelines.len()),
        json: json!({"pipelines": pipelines.len(), "device": device}),
        success: true,
    })
}
