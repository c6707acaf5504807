//! The report of `halide-ze tune`: each stage's time before and after, and the form that won.

use crate::columns::{aligned, sides};
use crate::report::Report;
use anyhow::Result;
use halide_ze_abi::stage_of;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

/// One line that the library has written: a verdict that one of a kernel's launches has used.
#[derive(Deserialize, Serialize)]
struct Verdict {
    kernel: String,
    #[serde(skip_deserializing)]
    stage: String,
    /// The grid and the group of the launch that was timed.
    grid: [u32; 3],
    group: [u32; 3],
    /// The form serves launches of other sizes too.
    any_size: bool,
    /// How many forms were tried.
    tried: u32,
    form: Option<String>,
    microseconds_before: f64,
    microseconds_after: f64,
    /// Why the verdict is not in the kernel cache, if it is not.
    not_stored: Option<String>,
}

impl Verdict {
    fn row(&self) -> Vec<String> {
        let form = match (&self.form, self.tried) {
            (Some(form), _) => form.clone(),
            (None, 0) => "none tried".into(),
            (None, tried) => format!("none of {tried} won"),
        };
        let launch = [self.stage.clone(), form, sides(self.grid), sides(self.group)];
        [&launch[..], &times(self.microseconds_before, self.microseconds_after)].concat()
    }
}

fn times(before: f64, after: f64) -> [String; 3] {
    [format!("{before:.1}"), format!("{after:.1}"), format!("{:.1}x", before / after)]
}

/// Reads the verdicts that the program's processes have written, slowest first.
fn read(path: &Path) -> Result<Vec<Verdict>> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text?,
    };
    let mut verdicts = Vec::new();
    for line in text.lines().collect::<BTreeSet<_>>() {
        let verdict: Verdict = serde_json::from_str(line)?;
        verdicts.push(Verdict { stage: stage_of(&verdict.kernel), ..verdict });
    }
    verdicts.sort_by(|a, b| b.microseconds_before.total_cmp(&a.microseconds_before));
    Ok(verdicts)
}

pub fn report(path: &Path) -> Result<Report> {
    let verdicts = read(path)?;
    let titles = ["stage", "form", "grid", "group", "before us", "after us", "gain"];
    let mut rows = vec![titles.map(String::from).to_vec()];
    rows.extend(verdicts.iter().map(Verdict::row));
    if verdicts.len() > 1 {
        let before = verdicts.iter().map(|verdict| verdict.microseconds_before).sum();
        let after = verdicts.iter().map(|verdict| verdict.microseconds_after).sum();
        let words = ["one launch of each", "", "", ""].map(String::from);
        rows.push([&words[..], &times(before, after)].concat());
    }
    let mut text = match verdicts.is_empty() {
        true => "no kernel could be tuned; HL_ZE_LOG=info may say why\n".into(),
        false => aligned(&rows, 2),
    };
    if let Some(why) = verdicts.iter().find_map(|verdict| verdict.not_stored.as_ref()) {
        text += &format!("warning: the next run cannot use these forms: {why}\n");
    }
    Ok(Report { text, json: json!({"kernels": verdicts}), success: true })
}
