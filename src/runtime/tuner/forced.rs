//! `HL_ZE_TUNE=force`: a rewritten form wherever one exists, with no trial.

use super::contest::contained;
use super::planned::Planned;
use super::site::{Scope, Site};
use super::verdict::{Store, fit};
use super::workplace::{Workplace, this_cpu};
use crate::lock;
use crate::runtime::kernel::{Instance, Launchable, Tunable};
use crate::settings::{Forcing, FormsToForce};
use halide_ze_compiler::{Form, Knowledge, Processor, Tuning};
use sha2::{Digest, Sha256};
use std::sync::{Arc, Mutex};

/// A kernel that has this many forms gets only those for any size, where there are such.
const MAX_FORMS: usize = 8;
/// How many varieties are drawn in search of one.
const DRAWS: u64 = 8;

/// The form that the launches in a scope take, if they have one.
struct Forced {
    scope: Scope,
    /// The form that they would take otherwise.
    untuned: Form,
    tuned: Option<(Arc<Tuning>, Arc<Instance>)>,
}

#[derive(Default)]
pub struct ForcedForms(Mutex<Vec<Forced>>);

impl ForcedForms {
    /// The first launch that needs a form compiles it, and others of the same kernel wait.
    pub fn for_launch(
        &self,
        planned: &Planned,
        site: &Site,
        forcing: Forcing,
        store: &Store,
        workplace: &Workplace,
    ) -> Option<(Arc<Tuning>, Launchable)> {
        let mut forms = lock(&self.0);
        let suits = |forced: &Forced| forced.scope.covers(site) && forced.untuned == *planned.form;
        let at = forms.iter().position(suits).unwrap_or_else(|| {
            let may_know_sizes = forms.len() < MAX_FORMS;
            let pick = |kernel: &_| pick(kernel, site, forcing, store, workplace, may_know_sizes);
            forms.push(force(planned, site, pick));
            forms.len() - 1
        });
        let (tuning, instance) = forms[at].tuned.as_ref()?;
        Some((tuning.clone(), fit(store.gpu, tuning, instance, site)?))
    }
}

fn pick(
    kernel: &Tunable,
    site: &Site,
    Forcing { among, number }: Forcing,
    store: &Store,
    workplace: &Workplace,
    may_know_sizes: bool,
) -> Option<Tuning> {
    let processor = match among {
        FormsToForce::Own | FormsToForce::Offered => workplace.processor(),
        FormsToForce::ForCpus => this_cpu(),
        FormsToForce::ForGpus => Processor::Gpu { largest_group: store.gpu.max_group },
    };
    if among == FormsToForce::Offered {
        let knowledge = if may_know_sizes { Knowledge::Sizes } else { Knowledge::Group };
        return kernel.tunings(&site.launch, processor, knowledge).into_iter().nth(number as usize);
    }
    let hash = Sha256::new().chain_update(store.identity).chain_update(number.to_le_bytes());
    let hash = hash.finalize();
    let variety = u64::from_le_bytes(std::array::from_fn(|at| hash[at]));
    let draw = |nth| kernel.forced_tuning(&site.launch, processor, variety.wrapping_add(nth));
    (0..DRAWS).map_while(draw).find(|it| may_know_sizes || it.knowledge() == Knowledge::Group)
}

fn force(planned: &Planned, site: &Site, pick: impl Fn(&Tunable) -> Option<Tuning>) -> Forced {
    let kernel = planned.tunable();
    let compile = || {
        let Some(tuning) = pick(&kernel).map(Arc::new) else { return Ok(None) };
        let Form { mapping, unaligned, .. } = site.form(&tuning);
        let compiled = kernel.compile(&Form { mapping, unaligned, ..planned.form.clone() });
        let variant = compiled.map_err(|error| error.during(format_args!("form {tuning}")))?;
        log::info!("kernel {}: form {tuning} is forced", kernel.name());
        Ok(Some((tuning, variant.instance)))
    };
    let tuned = contained(compile).unwrap_or_else(|error| {
        log::warn!("kernel {}: no form is forced: {error}", kernel.name());
        None
    });
    let knowledge = tuned.as_ref().map_or(Knowledge::Group, |(tuning, _)| tuning.knowledge());
    Forced { scope: Scope::new(knowledge, site), untuned: planned.form.clone(), tuned }
}
