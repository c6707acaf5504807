//! Rehearses a program's launches and caches the verdicts, so that a repeated launch costs a
//! look-up.

use super::inspected::RehearsalCache;
use super::program::Program;
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use halide_ze_abi::stage_of;
use halide_ze_compiler::{BadAccess, Extra, Form, Habits, Report, Script, Verdict};
use std::sync::Arc;

/// The most rehearsals of one kernel with the same group size and shared memory. The limit bounds
/// the cost for a program whose scalars keep changing.
const MOST_REHEARSALS_OF_A_SIZE: usize = 4;
const MOST_REHEARSALS: usize = 32;

/// The verdict to use without a rehearsal, or `None` if the launch should be rehearsed.
fn known_verdict(rehearsed: &RehearsalCache, script: &Script) -> Option<Arc<Verdict>> {
    if let Some((_, verdict)) = rehearsed.iter().find(|(known, _)| known == script) {
        return Some(verdict.clone());
    }
    let is_alike = |(known, _): &&(Script, _)| {
        (known.group, known.shared_bytes) == (script.group, script.shared_bytes)
    };
    let alike = rehearsed.iter().filter(is_alike);
    if alike.clone().count() < MOST_REHEARSALS_OF_A_SIZE && rehearsed.len() < MOST_REHEARSALS {
        return None;
    }
    // The limit is reached, so generalise. An unneeded repair is harmless, so the largest is used.
    // A hazard is reported only if every launch of this size had one.
    let (_, most_repaired) =
        rehearsed.iter().max_by_key(|(_, it)| (it.short_heap, it.more_shared_bytes))?;
    let hazards: Option<Vec<_>> = alike.map(|(_, verdict)| verdict.hazard.clone()).collect();
    let hazard = hazards.and_then(|mut all| all.pop());
    Some(Arc::new(Verdict { hazard, ..Verdict::clone(most_repaired) }))
}

/// The log's names for the repairs in a verdict.
fn repairs(verdict: &Verdict) -> impl Iterator<Item = &'static str> {
    let shares_arrays = !verdict.shared_arrays.is_empty();
    let kinds = [
        (shares_arrays, "block's stage in private memory"),
        (!shares_arrays && verdict.more_shared_bytes > 0, "short shared memory"),
        (verdict.short_heap.is_some(), "short heap"),
    ];
    kinds.into_iter().filter_map(|(is_made, kind)| is_made.then_some(kind))
}

impl Program {
    /// As in `stage hist (update 0)`.
    pub fn stage(&self, kernel: usize) -> String {
        format!("stage {}", stage_of(&self.kernels[kernel].name.to_string_lossy()))
    }

    pub fn warn_once(&self, warning: String) {
        if lock(&self.inspection.warnings).insert(warning.clone()) {
            log::warn!("{warning}");
        }
    }

    pub fn verdict(&self, kernel: usize, script: Script) -> Arc<Verdict> {
        let verdicts = || lock(&self.inspection.verdicts);
        if let Some(known) = known_verdict(verdicts().entry(kernel).or_default(), &script) {
            return known;
        }
        let verdict = Arc::new(self.source.verdict(kernel, &script));
        log::debug!("{}: rehearsed: {verdict:?}", self.stage(kernel));
        let mut verdicts = verdicts();
        let rehearsed = verdicts.entry(kernel).or_default();
        let is_new =
            |kind: &&str| !rehearsed.iter().any(|(_, it)| repairs(it).any(|old| old == *kind));
        let new_repairs: Vec<_> = repairs(&verdict).filter(is_new).collect();
        rehearsed.push((script, verdict.clone()));
        drop(verdicts);
        for kind in new_repairs {
            STATS.repairs.add(1);
            log::info!("kernel {}: repaired: {kind}", self.kernels[kernel].name.to_string_lossy());
        }
        verdict
    }

    /// `positions` are those of the kernel's buffers of `bfloat16`, which are the same in every launch.
    pub fn misreads_bfloat16(&self, kernel: usize, positions: &[usize]) -> bool {
        let work_out = || self.source.misreads_bfloat16(kernel, positions);
        *lock(&self.inspection.misreads_bfloat16).entry(kernel).or_insert_with(work_out)
    }

    pub fn habits(&self, kernel: usize, script: &Script) -> Option<Habits> {
        self.source.habits(kernel, script)
    }

    pub fn bad_access(
        &self,
        kernel: usize,
        form: &Form,
        report: Report,
        argument: &dyn Fn(Extra) -> i64,
    ) -> Option<BadAccess> {
        self.source.bad_access(kernel, form, report, argument)
    }
}
