//! `halide-ze selftest`: checks real bytes on the chosen device, by every route that they can take.
//!
//! This process never loads the library. A worker does, and is replaced when it crashes or hangs.

mod checks;
mod cure;
mod outcome;
mod setting;
pub mod worker;

use crate::report::{Format, Report};
use crate::scratch;
use anyhow::{Result, ensure};
use checks::Check;
use outcome::{Outcome, Status};
use serde_json::{Value, json};
use std::io::Write;
use std::time::Duration;
use worker::Workers;

/// The most failed checks to list for one setting that avoids them.
const MOST_LISTED: usize = 12;

#[derive(clap::Args)]
pub struct Options {
    /// Also check buffers above 4 GiB, which takes about 5 GiB each of device and host memory
    #[arg(long)]
    large: bool,
    /// The seconds after which a check counts as hung; ten times that above 4 GiB
    #[arg(long, default_value_t = 30, value_name = "SECONDS", value_parser = 1..=86_400)]
    timeout: i64,
    /// Run only the checks whose names start with one of these
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

struct Finding {
    name: String,
    outcome: Outcome,
    cure: Option<cure::Cure>,
}

fn chosen_checks(options: &Options) -> Result<Vec<Check>> {
    let names: Vec<_> = options.names.iter().map(|name| name.trim().to_lowercase()).collect();
    let is_named = |check: &Check, name: &String| check.name.to_lowercase().starts_with(name);
    let mut checks = checks::all();
    checks.retain(|check| options.large || !check.is_large);
    for name in &names {
        ensure!(
            checks.iter().any(|check| is_named(check, name)),
            "no check's name starts with {name:?}; a full run prints them, and some need --large"
        );
    }
    checks.retain(|check| names.is_empty() || names.iter().any(|name| is_named(check, name)));
    Ok(checks)
}

/// Text appears as the checks end, so the report holds only the conclusion.
pub fn report(options: &Options, format: Format) -> Result<Report> {
    let progress = |line: String| {
        if format == Format::Text {
            let _ = writeln!(std::io::stdout(), "{}", line.trim_end());
        }
    };
    let checks = chosen_checks(options)?;
    // The user's own cache could hide a broken compiler, and has no use for these kernels.
    let cache = scratch::folder().ok();
    let timeout = Duration::from_secs(options.timeout as u64);
    let mut workers = Workers::new(timeout, cache.as_ref().map(|cache| cache.path()));
    let device = workers.device()?;
    progress(format!("halide-ze {} on {device}", env!("CARGO_PKG_VERSION")));

    let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    let mut findings = Vec::new();
    let mut note = |name: &str, outcome: Outcome| {
        progress(format!("{:<8} {name:<width$}  {}", outcome.status.word(), outcome.text()));
        findings.push(Finding { name: name.into(), outcome, cure: None });
    };
    for check in &checks {
        note(&check.name, workers.run(check, None));
    }
    note("exit", workers.finish());

    let mut search = cure::Search::new(&mut workers, &device);
    for (check, finding) in checks.iter().zip(&mut findings) {
        if finding.outcome.status.is_failure() {
            finding.cure = Some(search.cure_for(check));
        }
    }
    let success = !findings.iter().any(|finding| finding.outcome.status.is_failure());
    let entries: Value = findings.iter().map(Finding::json).collect();
    let json = json!({"ok": success, "device": device, "checks": entries});
    Ok(Report { text: conclusion(&findings), json, success })
}

impl Finding {
    fn json(&self) -> Value {
        let mut entry = self.outcome.json();
        entry["check"] = self.name.as_str().into();
        if let Some(cure) = &self.cure {
            entry["avoided_by"] = cure.setting().map(|setting| setting.to_string()).into();
            entry["advice"] = cure.to_string().into();
        }
        entry
    }
}

fn conclusion(findings: &[Finding]) -> String {
    let count = |wanted: fn(Status) -> bool| {
        findings.iter().filter(|finding| wanted(finding.outcome.status)).count()
    };
    let mut text = format!(
        "\n{} passed, {} failed, {} skipped\n",
        count(|status| status == Status::Passed),
        count(Status::is_failure),
        count(|status| status == Status::Skipped),
    );
    let mut by_cure = std::collections::BTreeMap::<String, Vec<&str>>::new();
    for finding in findings {
        if let Some(cure) = &finding.cure {
            by_cure.entry(cure.to_string()).or_default().push(&finding.name);
        }
    }
    for (cure, names) in by_cure {
        let (listed, others) = names.split_at(names.len().min(MOST_LISTED));
        text += &format!("{cure}: {}", listed.join(", "));
        if !others.is_empty() {
            text += &format!(" and {} more", others.len());
        }
        text.push('\n');
    }
    if count(Status::is_failure) > 0 {
        text +=
            "Please report this, with all of this output and that of `halide-ze doctor --json`.\n";
    }
    text
}
