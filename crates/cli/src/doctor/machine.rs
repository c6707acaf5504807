//! `halide-ze doctor`: goes the way that a pipeline goes, and says where it ends.
//!
//! The library words each cause and its cure. This sorts its message under the right check.

use super::versions::{self, CompileRoute};
use crate::library::{self, Argument, Buffer, Call, Device, Grid, Memory, Program};
use crate::report::Report;
use crate::{devices, itself};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

static PROGRAM: Program =
    Program::new("__kernel void doctor(__global uint *v) { v[get_global_id(0)] *= 3; }");
const FALLBACK: &str = "falling back to the OpenCL bridge: ";

/// A step of Level Zero's start.
struct Step {
    check: &'static str,
    /// How the library's message starts when this is the step that fails.
    failure: &'static str,
    success: &'static str,
}

const STEPS: [Step; 3] = [
    Step { check: "loader", failure: "no Level Zero loader", success: "libze_loader.so.1 loads" },
    Step {
        check: "permissions",
        failure: "no access to the render node",
        success: "no render node refuses this user",
    },
    Step { check: "driver", failure: "", success: "Level Zero offers a device" },
];

#[derive(Clone)]
enum Finding {
    Ok(String),
    Warning(String),
    Failed(String),
    Skipped,
}

impl Finding {
    fn of(outcome: Result<String>) -> Finding {
        outcome.map_or_else(|error| Finding::Failed(error.to_string()), Finding::Ok)
    }

    fn status(&self) -> &'static str {
        match self {
            Finding::Ok(_) => "ok",
            Finding::Warning(_) => "warning",
            Finding::Failed(_) => "failed",
            Finding::Skipped => "skipped",
        }
    }

    fn detail(&self) -> &str {
        match self {
            Finding::Ok(detail) | Finding::Warning(detail) | Finding::Failed(detail) => detail,
            Finding::Skipped => "",
        }
    }
}

struct Check {
    name: &'static str,
    finding: Finding,
}

/// The steps before the one that `problem` names are fine, and those after it were never reached.
fn level_zero_checks(problem: Option<Finding>) -> Vec<Check> {
    let failing = |step: &Step| problem.as_ref().filter(|p| p.detail().starts_with(step.failure));
    let mut is_reached = true;
    let check = |step: &Step| {
        let finding = match failing(step) {
            _ if !is_reached => Finding::Skipped,
            Some(problem) => problem.clone(),
            None => Finding::Ok(step.success.into()),
        };
        is_reached = matches!(finding, Finding::Ok(_));
        Check { name: step.check, finding }
    };
    STEPS.iter().map(check).collect()
}

fn run_kernel(call: Call) -> Result<String> {
    let mut values = Buffer::of_words(64, Memory::Ordinary)?;
    values.words().iter_mut().zip(0..).for_each(|(value, index)| *value = index);
    values.upload()?;
    call.launch(c"doctor", Grid::of(64), &[Argument::Buffer(&values)])?;
    drop(call);
    values.download()?;
    let is_right = values.words().iter().zip(0..).all(|(&value, index)| value == 3 * index);
    ensure!(is_right, "it ran, but gave wrong values");
    Ok("a small kernel gives the right values".into())
}

fn checks(device: &Result<Device>) -> Vec<Check> {
    let mut warnings = library::take_warnings();
    let fallback = warnings.extract_if(.., |warning| warning.starts_with(FALLBACK)).next();
    // With the bridge at work pipelines run, so what Level Zero lacks is only a warning.
    let mut checks = level_zero_checks(match device {
        Ok(_) => fallback.map(|warning| Finding::Warning(warning[FALLBACK.len()..].into())),
        Err(error) => Some(Finding::Failed(error.to_string())),
    });
    let findings = match device {
        Err(_) => [Finding::Skipped, Finding::Skipped, Finding::Skipped],
        Ok(device) => {
            let device = Finding::Ok(library::text(&device.name));
            match PROGRAM.call() {
                Err(error) => [device, Finding::Failed(error.to_string()), Finding::Skipped],
                Ok(call) => {
                    [device, Finding::Ok("OpenCL C compiles".into()), Finding::of(run_kernel(call))]
                }
            }
        }
    };
    let named = ["device", "compiler", "kernel"].into_iter().zip(findings);
    checks.extend(named.map(|(name, finding)| Check { name, finding }));
    checks.extend(
        warnings.into_iter().map(|w| Check { name: "settings", finding: Finding::Warning(w) }),
    );
    checks
}

/// From a process of their own, since the library reads them once and the checks change two.
fn users_settings() -> Result<Value> {
    let output = itself::command()?.args(["settings", "--json"]).output()?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub fn report() -> Result<Report> {
    let settings = users_settings()?;
    // SAFETY: there is no other thread yet. A cached module would hide a missing compiler, and a
    // quiet log the reason for a fallback.
    unsafe {
        std::env::set_var("HL_ZE_CACHE_MB", "0");
        std::env::set_var("HL_ZE_LOG", "warn");
    }
    let device = library::chosen_device();
    let checks = checks(&device);
    let device = device.ok();
    let route = CompileRoute::taken()?;
    let success = !checks.iter().any(|check| matches!(check.finding, Finding::Failed(_)));
    let line = |Check { name, finding }: &Check| {
        format!("{name:<12} {:<8} {}", finding.status(), finding.detail()).trim_end().to_owned()
            + "\n"
    };
    let entry = |Check { name, finding }: &Check| json!({"check": name, "status": finding.status(), "detail": finding.detail()});
    Ok(Report {
        text: checks.iter().map(line).collect(),
        json: json!({
            "ok": success,
            "checks": checks.iter().map(entry).collect::<Value>(),
            "versions": versions::of(device.as_ref(), route)?,
            "compile_route": route.map(CompileRoute::name),
            "device": device.map(|device| devices::as_json(&device, true)),
            "libraries": versions::libraries(),
            "settings": settings,
        }),
        success,
    })
}
