//! `halide-ze doctor`: goes the way that a pipeline goes, and says where it ends.
//!
//! The library words each cause and its cure. This sorts its message under the right check.

use crate::Report;
use crate::library::{CURRENT_DEVICE, Library};
use anyhow::{Result, ensure};
use serde_json::json;

const SOURCE: &str = "__kernel void doctor(__global int *v) { v[get_global_id(0)] *= 3; }";
const FALLBACK: &str = "falling back to the OpenCL bridge: ";
/// The checks of Level Zero itself, in order, each with how its failure's message starts.
const STAGES: [(&str, &str, &str); 3] = [
    ("loader", "no Level Zero loader", "libze_loader.so.1 loads"),
    ("permissions", "no access to the render node", "no render node refuses this user"),
    ("driver", "", ""),
];

fn run_kernel(library: &Library, state: usize) -> Result<String> {
    let mut values: Vec<i32> = (0..64).collect();
    library.run(state, c"doctor", &mut values)?;
    ensure!(
        (0..).step_by(3).zip(values).all(|(want, got)| want == got),
        "it ran, but gave wrong values"
    );
    Ok("a small kernel gives the right values".into())
}

pub fn report() -> Result<Report> {
    // SAFETY: there is no other thread yet. A cached module would hide a missing compiler, and a
    // quiet log the reason for a fallback.
    unsafe {
        std::env::set_var("HL_ZE_CACHE_MB", "0");
        std::env::set_var("HL_ZE_LOG", "warn");
    }
    let library = Library::open()?;
    let device = library.device(CURRENT_DEVICE);
    let (fallbacks, warnings): (Vec<_>, Vec<_>) =
        library.take_warnings().into_iter().partition(|w| w.starts_with(FALLBACK));
    // With the bridge at work pipelines run, so what Level Zero lacks is only a warning.
    let mut problem = match &device {
        Ok(_) => fallbacks.first().map(|warning| ("warning", warning[FALLBACK.len()..].to_owned())),
        Err(error) => Some(("failed", error.to_string())),
    };
    let (mut checks, mut reached) = (Vec::new(), true);
    for (name, start, fine) in STAGES {
        let (status, detail) = match problem.take_if(|(_, message)| message.starts_with(start)) {
            Some(found) => found,
            None if !reached => ("skipped", String::new()),
            None => {
                ("ok", if fine.is_empty() { "Level Zero offers a device" } else { fine }.into())
            }
        };
        reached &= status == "ok";
        checks.push((name, status, detail));
    }
    let mut note = |name, outcome: Option<Result<String>>| {
        checks.push(match outcome {
            Some(Ok(detail)) => (name, "ok", detail),
            Some(Err(error)) => (name, "failed", error.to_string()),
            None => (name, "skipped", String::new()),
        });
    };
    let compiled = device.is_ok().then(|| library.compile(SOURCE));
    let state = compiled.as_ref().and_then(|compiled| compiled.as_ref().ok().copied());
    note("device", device.as_ref().ok().map(|device| Ok(device.name())));
    note("compiler", compiled.map(|compiled| compiled.map(|_| "OpenCL C compiles".into())));
    note("kernel", state.map(|state| run_kernel(&library, state)));
    checks.extend(warnings.into_iter().map(|warning| ("settings", "warning", warning)));

    let success = checks.iter().all(|check| check.1 != "failed");
    let line = |(name, status, detail): &(&str, &str, String)| {
        format!("{name:<12} {status:<8} {detail}").trim_end().to_owned() + "\n"
    };
    let entries: Vec<_> =
        checks.iter().map(|c| json!({"check": c.0, "status": c.1, "detail": c.2})).collect();
    Ok(Report {
        text: checks.iter().map(line).collect(),
        json: json!({"ok": success, "checks": entries}),
        success,
    })
}
