//! Rehearses a program's launches and caches the verdicts, so that a repeated launch costs a
//! look-up.

use super::program::Program;
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use halide_ze_abi::stage_of;
use halide_ze_compiler::{BadAccess, Extra, Form, Habits, Report, Script, Verdict};
use std::sync::Arc;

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
        if let Some(known) = verdicts().entry(kernel).or_default().verdict(&script) {
            return known;
        }
        let verdict = Arc::new(self.source.verdict(kernel, &script));
        log::debug!("{}: rehearsed: {verdict:?}", self.stage(kernel));
        let mut verdicts = verdicts();
        let rehearsed = verdicts.entry(kernel).or_default();
        let is_new = |kind: &&str| !rehearsed.verdicts().flat_map(repairs).any(|old| old == *kind);
        let new_repairs: Vec<_> = repairs(&verdict).filter(is_new).collect();
        rehearsed.add(script, verdict.clone());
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

    pub fn reach_of_heap(&self, kernel: usize, position: usize) -> Option<u64> {
        self.source.reach_of_heap(kernel, position)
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
