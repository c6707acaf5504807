//! The file from which `halide-ze tune` learns each verdict that its program has used.

use super::planned::Planned;
use super::verdict::{Store, Verdict};
use crate::settings::SETTINGS;
use crate::{lock, output};
use halide_ze_compiler::Knowledge;
use serde_json::json;
use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Mutex;

/// Appends a line of JSON, unless this process has written the same.
pub fn note(planned: &Planned, verdict: &Verdict, store: &Store) {
    static WRITTEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let Some(path) = &SETTINGS.tuning_report else { return };
    let (winner, launch) = (verdict.winner.as_ref(), &verdict.scope.site.launch);
    let line = json!({
        "pipeline": planned.program.label.id(),
        "kernel": planned.program.kernels[planned.index].name.to_string_lossy(),
        "grid": launch.groups,
        "group": launch.group,
        "any_size": verdict.scope.knowledge == Knowledge::Group,
        "tried": verdict.tried,
        "form": winner.map(|winner| winner.tuning.to_string()),
        "microseconds_before": 1e6 * verdict.original.as_secs_f64(),
        "microseconds_after": 1e6 * winner.map_or(verdict.original, |it| it.time).as_secs_f64(),
        "not_stored": store.failure.get(),
    });
    let line = format!("{line}\n");
    if lock(&WRITTEN).insert(line.clone()) {
        let file = File::options().append(true).create(true).open(path);
        if let Err(error) = file.and_then(|file| output::write_quietly(&file, line.as_bytes())) {
            log::warn!("{} cannot be written: {error}", path.display());
        }
    }
}
