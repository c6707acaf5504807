//! All that is known of one kernel on one device. Kernels with the same canonical text share it.

use super::contest::{Contest, Outcome};
use super::forced::ForcedForms;
use super::pacing::Pacing;
use super::planned::Planned;
use super::sample::Sample;
use super::scratch::Scratch;
use super::site::{Scope, Site};
use super::usage::Usage;
use super::verdict::{Store, Verdict, fit};
use super::workplace::Workplace;
use crate::error::Result;
use crate::lock;
use crate::runtime::kernel::{Instance, Launchable, Tunable};
use crate::runtime::state;
use crate::runtime::submit::RepeatAllowance;
use halide_ze_compiler::{Knowledge, Tuning};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

/// The most verdicts of each knowledge.
const MAX_VERDICTS: usize = 4;
/// The most contests for one kernel in one process, with those that were broken off. So tuning ends.
const MAX_CONTESTS: u32 = 10;

/// A verdict in force.
pub struct Choice {
    pub verdict: Verdict,
    /// The winner's. A stored one is loaded by the first launch that needs it.
    instance: OnceLock<Option<Arc<Instance>>>,
}

/// A tuned form, as one launch takes it.
pub struct Tuned {
    pub tuning: Arc<Tuning>,
    pub launchable: Launchable,
}

/// The background's request for a sample of the next launch in a scope.
pub struct Order {
    pub scope: Scope,
    /// Memory that has been written before, so that the program does not pay for its pages.
    pub spare: Vec<Scratch>,
    pub delivery: SyncSender<Result<Sample>>,
}

#[derive(Default)]
pub struct RecordState {
    /// Oldest first.
    choices: Vec<Arc<Choice>>,
    /// It is replaced whenever the choices change, so that no launch repeats an earlier form.
    pub allowance: Arc<RepeatAllowance>,
    /// It is never granted any, and goes to launches that have to come to the tuner each time.
    pub no_allowance: Arc<RepeatAllowance>,
    pub usage: Usage,
    pub order: Option<Order>,
    /// Of the copies that a sample of the launch last looked at would hold.
    pub sizes_of_copies: Vec<u64>,
    contests: u32,
    /// A launch has met a verdict for its very sizes.
    has_met_sizes: bool,
    /// The items of the largest launch that was too short to matter.
    too_short: f64,
}

impl RecordState {
    pub fn has_choices(&self) -> bool {
        !self.choices.is_empty()
    }

    /// Makes the kernel's next launch come to the tuner, wherever it is replayed.
    pub fn renew_allowance(&mut self) {
        std::mem::take(&mut self.allowance).revoke();
    }

    fn choice(&self, knowledge: Knowledge, site: &Site) -> Option<&Arc<Choice>> {
        self.choices.iter().find(|choice| choice.verdict.scope.is(knowledge, site))
    }

    fn count(&self, knowledge: Knowledge) -> usize {
        self.choices.iter().filter(|choice| choice.verdict.scope.knowledge == knowledge).count()
    }

    /// Whether the kernel's main size has yet to show itself in this process.
    fn is_fresh(&self) -> bool {
        self.contests == 0 && !self.has_met_sizes
    }

    /// Counts a launch that is looked at, and says whether it could still gain from a contest.
    pub fn note(&mut self, site: &Site) -> bool {
        self.has_met_sizes |= self.choice(Knowledge::Sizes, site).is_some();
        let open = self.open_contests(site);
        self.usage.note(site, open);
        !open.is_empty()
    }

    /// The knowledge of each contest that launches of a site could still get.
    pub fn open_contests(&self, site: &Site) -> &'static [Knowledge] {
        let is_settled = self.contests >= MAX_CONTESTS
            || site.items() < 2.0 * self.too_short
            || self.choice(Knowledge::Sizes, site).is_some();
        let has_room = self.is_fresh() || self.count(Knowledge::Sizes) < MAX_VERDICTS;
        match self.choice(Knowledge::Group, site) {
            _ if is_settled => &[],
            None => &[Knowledge::Group, Knowledge::Sizes],
            Some(_) if has_room => &[Knowledge::Sizes],
            Some(_) => &[],
        }
    }

    /// Most programs keep to one size, which gets a kernel's first contest. Once there are others, a
    /// form for any size comes first, and sizes are known only where they recur.
    pub fn next_contest(&self, site: &Site) -> Option<Scope> {
        let open = self.open_contests(site);
        let has_room = self.count(Knowledge::Sizes) < MAX_VERDICTS;
        let knowledge = match open.first()? {
            _ if self.is_fresh() && self.usage.leads(site) => Knowledge::Sizes,
            Knowledge::Group => Knowledge::Group,
            Knowledge::Sizes if has_room && self.usage.recurs(site) => Knowledge::Sizes,
            Knowledge::Sizes => return None,
        };
        Some(Scope::new(knowledge, site))
    }

    /// The contest whose launches have taken the most device time, and that time.
    pub fn most_wanted_contest(&self) -> Option<(Scope, Duration)> {
        let scopes = self.usage.sites().filter_map(|site| self.next_contest(site));
        let with_time = |scope| {
            let time = self.usage.time_in(&scope);
            (scope, time)
        };
        scopes.map(with_time).max_by_key(|(_, time)| *time)
    }

    fn add(&mut self, choice: Choice) {
        let knowledge = choice.verdict.scope.knowledge;
        let is_alike = |other: &Arc<Choice>| other.verdict.scope.knowledge == knowledge;
        if self.count(knowledge) >= MAX_VERDICTS
            && let Some(oldest) = self.choices.iter().position(is_alike)
        {
            self.choices.remove(oldest);
        }
        self.choices.push(Arc::new(choice));
        self.renew_allowance();
    }

    /// Counts a contest, however it has ended.
    pub fn end_contest(&mut self, scope: &Scope) {
        self.contests += 1;
        self.usage.forget(scope);
    }
}

pub struct Record {
    pub store: Store,
    pub forced: ForcedForms,
    state: Mutex<RecordState>,
}

impl Record {
    /// It starts with the verdicts of earlier processes.
    pub fn new(store: Store) -> Record {
        let stored = |verdict| Arc::new(Choice { verdict, instance: OnceLock::new() });
        let choices = store.verdicts().into_iter().map(stored).collect();
        let state = Mutex::new(RecordState { choices, ..RecordState::default() });
        Record { store, forced: ForcedForms::default(), state }
    }

    /// Nothing is compiled, loaded or waited for under this lock.
    pub fn state(&self) -> MutexGuard<'_, RecordState> {
        lock(&self.state)
    }

    /// Those that cover a site, the one that knows most first.
    pub fn choices_for(&self, site: &Site) -> impl Iterator<Item = Arc<Choice>> + use<> {
        let state = self.state();
        [Knowledge::Sizes, Knowledge::Group]
            .map(|it| state.choice(it, site).cloned())
            .into_iter()
            .flatten()
    }

    /// The form that a launch takes, unless it is the original.
    pub fn tuned(&self, site: &Site, kernel: &dyn Fn() -> Tunable) -> Option<Tuned> {
        self.choices_for(site).find_map(|choice| {
            let winner = choice.verdict.winner.as_ref()?;
            let load = || self.store.module(&kernel(), site, winner);
            let Some(instance) = choice.instance.get_or_init(load) else {
                // The contest will be held again.
                self.state().choices.retain(|other| !Arc::ptr_eq(other, &choice));
                return None;
            };
            let launchable = fit(self.store.gpu, &winner.tuning, instance, site)?;
            Some(Tuned { tuning: winner.tuning.clone(), launchable })
        })
    }

    /// Hands the background the sample that it has ordered, if this launch is in its scope.
    pub fn serve_order(&self, workplace: &Workplace, planned: &Planned, site: &Site) {
        let order = self.state().order.take_if(|order| order.scope.covers(site));
        if let Some(Order { mut spare, delivery, .. }) = order {
            let _ = delivery.send(Sample::take(&workplace.scheduler, planned, site, &mut spare));
        }
    }

    /// Holds a contest, puts its verdict in force, and stores that.
    pub fn hold_contest(
        &self,
        sample: Sample,
        knowledge: Knowledge,
        share: &dyn Fn(Duration) -> f64,
        workplace: &Workplace,
        pacing: &Pacing,
    ) -> Result {
        let scope = Scope::new(knowledge, &sample.site);
        let incumbent = self.tuned(&scope.site, &|| sample.kernel.clone()).map(|it| it.launchable);
        let contest = Contest { sample: &sample, knowledge, incumbent, share, workplace, pacing };
        // An exit from a callback on this thread must not wait for this thread's own compile.
        let outcome = state::in_library(|| contest.hold())?;
        drop(sample);
        let (original, tried, won) = match outcome {
            Outcome::Held { original, tried, winner } => (original, tried, winner),
            Outcome::TooShort { original } => {
                let mut state = self.state();
                state.too_short = state.too_short.max(scope.site.items());
                if knowledge == Knowledge::Group {
                    // A larger launch may yet be worth a contest.
                    return Ok(());
                }
                (original, 0, None)
            }
        };
        let (winner, variant) = won.unzip();
        if let (Some(winner), Some(variant)) = (&winner, &variant) {
            self.store.keep_module(&scope.site, &winner.tuning, || variant.binary());
        }
        let instance = OnceLock::from(variant.map(|variant| variant.instance));
        let mut state = self.state();
        state.add(Choice { verdict: Verdict { scope, original, tried, winner }, instance });
        let choices = state.choices.clone();
        drop(state);
        self.store.keep_verdicts(&choices.iter().map(|choice| &choice.verdict).collect::<Vec<_>>());
        Ok(())
    }
}
