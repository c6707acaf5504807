//! `halide-ze doctor`: goes the way that a pipeline goes, and says where it ends.
//!
//! The library words each cause and its cure. This puts each under the check that it belongs to.

use super::versions::{self, CompileRoute};
use crate::library::{self, Argument, Buffer, Call, Device, Failure, Grid, Memory, Program};
use crate::report::Report;
use crate::{devices, itself};
use anyhow::{Error, Result, ensure};
use halide_ze_abi::halide_ze_cause_t::{self, *};
use serde_json::{Value, json};

static PROGRAM: Program =
    Program::new("__kernel void doctor(__global uint *v) { v[get_global_id(0)] *= 3; }");

/// A step of Level Zero's start.
struct Step {
    check: &'static str,
    success: &'static str,
}

const STEPS: [Step; 3] = [
    Step { check: "loader", success: "libze_loader.so.1 loads" },
    Step { check: "permissions", success: "no render node refuses this user" },
    Step { check: "driver", success: "Level Zero offers a device" },
];

fn cause_of(error: &Error) -> halide_ze_cause_t {
    error.downcast_ref::<Failure>().map_or(HALIDE_ZE_CAUSE_OTHER, |failure| failure.cause)
}

/// The check that finds what Level Zero lacks.
fn check_for(lack: &Error) -> &'static str {
    match cause_of(lack) {
        HALIDE_ZE_CAUSE_NO_LOADER => "loader",
        HALIDE_ZE_CAUSE_NO_PERMISSION => "permissions",
        HALIDE_ZE_CAUSE_NO_COMPILER => "compiler",
        _ => "driver",
    }
}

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

impl Check {
    fn has_failed(&self) -> bool {
        matches!(self.finding, Finding::Failed(_))
    }
}

/// The steps before the one that finds `lack` are fine, and those after it were never reached.
fn level_zero_checks(lack: Option<&Error>, finding_of: impl Fn(&Error) -> Finding) -> Vec<Check> {
    let mut is_reached = true;
    let check = |step: &Step| {
        let finding = match lack {
            _ if !is_reached => Finding::Skipped,
            Some(lack) if check_for(lack) == step.check => finding_of(lack),
            _ => Finding::Ok(step.success.into()),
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

/// The findings of the checks `device`, `compiler` and `kernel`, where a device has been chosen.
fn try_device(device: &Device, lack: Option<&Error>) -> [Finding; 3] {
    let device = Finding::Ok(library::text(&device.name));
    let call = match PROGRAM.call() {
        Ok(call) => call,
        Err(error) => return [device, Finding::Failed(error.to_string()), Finding::Skipped],
    };
    let compiler = match lack {
        Some(lack) if check_for(lack) == "compiler" => Finding::Warning(lack.to_string()),
        _ => Finding::Ok("OpenCL C compiles".into()),
    };
    [device, compiler, Finding::of(run_kernel(call))]
}

fn checks(device: &Result<Device>) -> Vec<Check> {
    let lack = library::check_driver().err();
    let mut checks = level_zero_checks(lack.as_ref(), |lack| match device {
        Err(error) if cause_of(error) == cause_of(lack) => Finding::Failed(error.to_string()),
        // With the bridge at work pipelines run, so what Level Zero lacks is only a warning.
        _ => Finding::Warning(lack.to_string()),
    });
    let findings = match device {
        Ok(device) => try_device(device, lack.as_ref()),
        Err(_) if checks.iter().any(Check::has_failed) => [const { Finding::Skipped }; 3],
        Err(error) if check_for(error) == "compiler" => {
            [Finding::Skipped, Finding::Failed(error.to_string()), Finding::Skipped]
        }
        Err(error) => [Finding::Failed(error.to_string()), Finding::Skipped, Finding::Skipped],
    };
    let named = ["device", "compiler", "kernel"].into_iter().zip(findings);
    checks.extend(named.map(|(name, finding)| Check { name, finding }));
    // The warning of a fallback repeats the lack, which has its own check.
    let is_new =
        |warning: &String| lack.as_ref().is_none_or(|lack| !warning.contains(&lack.to_string()));
    let warnings = library::take_warnings().into_iter().filter(is_new);
    checks.extend(warnings.map(|text| Check { name: "settings", finding: Finding::Warning(text) }));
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
    // quiet log a bad setting.
    unsafe {
        std::env::set_var("HL_ZE_CACHE_MB", "0");
        std::env::set_var("HL_ZE_LOG", "warn");
    }
    let device = library::chosen_device();
    let checks = checks(&device);
    let device = device.ok();
    let route = CompileRoute::taken()?;
    let success = !checks.iter().any(Check::has_failed);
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
