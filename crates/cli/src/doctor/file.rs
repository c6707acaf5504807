//! `halide-ze doctor BINARY`: how a file's pipelines reach the library.

use crate::binary::{Binary, Kind};
use crate::report::Report;
use anyhow::Result;
use serde_json::json;
use std::path::Path;

struct Verdict {
    status: &'static str,
    advice: &'static str,
}

fn verdict(binary: &Binary, has_pipelines: bool) -> Verdict {
    let uses_jit = binary.needs("libHalide");
    let is_linked = binary.needs("libhalide_ze.") || binary.contains_library();
    let (status, advice) = match binary.kind {
        Kind::Static if !is_linked => (
            "static",
            "is a static executable, which cannot be preloaded: link it dynamically, and it can be",
        ),
        _ if !has_pipelines && !uses_jit => (
            "no_pipeline",
            "holds no Halide OpenCL pipeline; if it loads one from a library, check that file",
        ),
        _ if is_linked => ("linked", "is linked to halide-ze, and needs no preload"),
        Kind::Archive | Kind::Object => (
            "needs_linking",
            "is not linked yet: link its program with halide-ze, or start that with `halide-ze run`",
        ),
        _ if has_pipelines => ("needs_preload", "needs the preload: start it with `halide-ze run`"),
        _ => (
            "needs_preload",
            "uses Halide's JIT and needs the preload: start it with `halide-ze run`",
        ),
    };
    Verdict { status, advice }
}

pub fn report(path: &Path) -> Result<Report> {
    let binary = Binary::open(path)?;
    let pipelines = binary.pipelines();
    let Verdict { status, advice } = verdict(&binary, !pipelines.is_empty());
    let count = pipelines.len();
    let names: Vec<_> = pipelines.iter().map(|pipeline| &pipeline.name).collect();
    Ok(Report {
        text: format!("{} {advice} (embedded pipelines: {count})\n", path.display()),
        json: json!({"binary": path.to_string_lossy(), "status": status, "pipelines": count, "names": names}),
        success: true,
    })
}
