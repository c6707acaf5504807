//! `halide-ze doctor BINARY`: how a file's pipelines reach the library.

use crate::binary::{Binary, EmbeddedPipeline, Kind};
use crate::library;
use crate::report::Report;
use anyhow::Result;
use halide_ze_abi::stage_of;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

struct Assessment {
    status: &'static str,
    advice: &'static str,
}

fn verdict(binary: &Binary, has_pipelines: bool) -> Assessment {
    let uses_jit = binary.needs("libHalide");
    // The shared library brings the cl* functions, which reach Halide's runtime under any name.
    let needs_shared = binary.needs("libhalide_ze.");
    let is_linked = needs_shared || binary.contains_library();
    let has_only_archive = is_linked && !needs_shared;
    let (status, advice) = match binary.kind {
        Kind::Static if !is_linked => (
            "static",
            "is a static executable, which cannot be preloaded: link it dynamically, and it can be",
        ),
        _ if !has_pipelines && !uses_jit => (
            "no_pipeline",
            "holds no Halide OpenCL pipeline; if it loads one from a library, check that file",
        ),
        _ if has_only_archive && binary.has_renamed_runtime() => (
            "needs_preload",
            "holds halide-ze, but runtime_prefixes has renamed its Halide runtime, which therefore \
             stays in use: link HalideZe::shared, or start it with `halide-ze run`",
        ),
        _ if has_only_archive && binary.has_unnamed_runtime() => (
            "linked",
            "holds both halide-ze and Halide's OpenCL runtime, and is stripped. It needs no preload \
             unless it was built with runtime_prefixes: check the file before it is stripped",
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
    Assessment { status, advice }
}

/// What the library would do to the kernels on the chosen device.
struct Survey {
    device: String,
    /// Each has a `pipeline`, a `kind`, a `kernel` and a `text`.
    findings: Vec<Value>,
}

impl Survey {
    fn of(pipelines: &[EmbeddedPipeline]) -> Result<Survey> {
        let device = library::text(&library::chosen_device()?.name);
        let mut findings = Vec::new();
        for (pipeline, number) in pipelines.iter().zip(1..) {
            let name = pipeline.name.clone().unwrap_or_else(|| format!("pipeline {number}"));
            let mut found: Vec<Value> =
                serde_json::from_value(library::describe_source(pipeline.source)?)?;
            found.iter_mut().for_each(|finding| finding["pipeline"] = name.as_str().into());
            findings.append(&mut found);
        }
        library::print_warnings();
        Ok(Survey { device, findings })
    }

    fn text(&self) -> String {
        if self.findings.is_empty() {
            return format!("On {}, its kernels run as they are.\n", self.device);
        }
        let mut stages_by_finding = BTreeMap::<_, Vec<_>>::new();
        for finding in &self.findings {
            let field = |key: &str| finding[key].as_str().unwrap_or_default();
            let stages = stages_by_finding.entry((field("pipeline"), field("text"))).or_default();
            stages.extend(finding["kernel"].as_str().map(stage_of));
        }
        let mut text = format!("On {}:\n", self.device);
        for ((pipeline, finding), stages) in stages_by_finding {
            text += &format!("  {pipeline}: {finding}\n");
            if !stages.is_empty() {
                text += &format!("    in {}\n", stages.join(", "));
            }
        }
        text
    }
}

pub fn report(path: &Path) -> Result<Report> {
    let binary = Binary::open(path)?;
    let pipelines = binary.pipelines();
    let Assessment { status, advice } = verdict(&binary, !pipelines.is_empty());
    let count = pipelines.len();
    let mut text = format!("{} {advice} (embedded pipelines: {count})\n", path.display());
    let mut json = json!({
        "binary": path.to_string_lossy(),
        "status": status,
        "pipelines": count,
        "names": pipelines.iter().map(|pipeline| pipeline.name.as_deref()).collect::<Value>(),
        "device": null,
        "findings": [],
    });
    // The assessment holds on any machine, so having no device here is not a failure.
    match (count > 0).then(|| Survey::of(&pipelines)) {
        Some(Ok(survey)) => {
            text += &survey.text();
            json["device"] = survey.device.into();
            json["findings"] = survey.findings.into();
        }
        Some(Err(error)) => {
            text += &format!("What would be repaired depends on the device, but {error}\n");
            json["findings"] = Value::Null;
        }
        None => {}
    }
    Ok(Report { text, json, success: true })
}
