//! `halide-ze doctor`: takes the steps that a pipeline takes at start-up, and reports the first
//! that fails.
//!
//! The library's errors state each cause and what to do. This module files each error under its
//! check.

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

/// The name of the check under which to report why Level Zero is unavailable.
fn check_for(lack: &Error) -> &'static str {
    match cause_of(lack) {
        HALIDE_ZE_CAUSE_NO_LOADER => "loader",
        HALIDE_ZE_CAUSE_NO_PERMISSION => "permissions",
        HALIDE_ZE_CAUSE_NO_COMPILER => "compiler",
        _ => "driver",
    }
}

enum Health {
    Ok(String),
    Warning(String),
    Failed(String),
    Skipped,
}

impl Health {
    fn of(outcome: Result<String>) -> Health {
        outcome.map_or_else(|error| Health::Failed(error.to_string()), Health::Ok)
    }

    fn status(&self) -> &'static str {
        match self {
            Health::Ok(_) => "ok",
            Health::Warning(_) => "warning",
            Health::Failed(_) => "failed",
            Health::Skipped => "skipped",
        }
    }

    fn detail(&self) -> &str {
        match self {
            Health::Ok(detail) | Health::Warning(detail) | Health::Failed(detail) => detail,
            Health::Skipped => "",
        }
    }
}

struct Diagnosis {
    name: &'static str,
    finding: Health,
}

impl Diagnosis {
    fn has_failed(&self) -> bool {
        matches!(self.finding, Health::Failed(_))
    }
}

/// Reports the steps before the one that found `lack` as passed, and those after it as skipped.
fn level_zero_checks(
    lack: Option<&Error>,
    finding_of: impl Fn(&Error) -> Health,
) -> Vec<Diagnosis> {
    let mut is_reached = true;
    let check = |step: &Step| {
        let finding = match lack {
            _ if !is_reached => Health::Skipped,
            Some(lack) if check_for(lack) == step.check => finding_of(lack),
            _ => Health::Ok(step.success.into()),
        };
        is_reached = matches!(finding, Health::Ok(_));
        Diagnosis { name: step.check, finding }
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
fn try_device(device: &Device, lack: Option<&Error>) -> [Health; 3] {
    let device = Health::Ok(library::text(&device.name));
    let call = match PROGRAM.call() {
        Ok(call) => call,
        Err(error) => return [device, Health::Failed(error.to_string()), Health::Skipped],
    };
    let compiler = match lack {
        Some(lack) if check_for(lack) == "compiler" => Health::Warning(lack.to_string()),
        _ => Health::Ok("OpenCL C compiles".into()),
    };
    [device, compiler, Health::of(run_kernel(call))]
}

fn checks(device: &Result<Device>) -> Vec<Diagnosis> {
    let lack = library::check_driver().err();
    let mut checks = level_zero_checks(lack.as_ref(), |lack| match device {
        Err(error) if cause_of(error) == cause_of(lack) => Health::Failed(error.to_string()),
        // Pipelines still run on the bridge, so the problem with Level Zero is only a warning.
        _ => Health::Warning(lack.to_string()),
    });
    let findings = match device {
        Ok(device) => try_device(device, lack.as_ref()),
        Err(_) if checks.iter().any(Diagnosis::has_failed) => [const { Health::Skipped }; 3],
        Err(error) if check_for(error) == "compiler" => {
            [Health::Skipped, Health::Failed(error.to_string()), Health::Skipped]
        }
        Err(error) => [Health::Failed(error.to_string()), Health::Skipped, Health::Skipped],
    };
    let named = ["device", "compiler", "kernel"].into_iter().zip(findings);
    checks.extend(named.map(|(name, finding)| Diagnosis { name, finding }));
    // The fallback's warning repeats the problem with Level Zero, which has its own check.
    let is_new =
        |warning: &String| lack.as_ref().is_none_or(|lack| !warning.contains(&lack.to_string()));
    let warnings = library::take_warnings().into_iter().filter(is_new);
    checks.extend(
        warnings.map(|text| Diagnosis { name: "settings", finding: Health::Warning(text) }),
    );
    checks
}

/// Reads the settings in a separate process, since the library reads them only once and the checks
/// change two of them.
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
    let success = !checks.iter().any(Diagnosis::has_failed);
    let line = |Diagnosis { name, finding }: &Diagnosis| {
        format!("{name:<12} {:<8} {}", finding.status(), finding.detail()).trim_end().to_owned()
            + "\n"
    };
    let entry = |Diagnosis { name, finding }: &Diagnosis| json!({"check": name, "status": finding.status(), "detail": finding.detail()});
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
