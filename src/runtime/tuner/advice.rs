//! Tells each launch which form to take, and starts the contests that it gives cause for.

use super::background::Background;
use super::pacing::{LaunchPause, Pacing, REST_PER_WORK};
use super::planned::Planned;
use super::record::{Record, Tuned};
use super::report;
use super::sample::{Sample, sizes_of_copies};
use super::site::Site;
use super::usage::MAX_UNSEEN;
use super::verdict::Store;
use super::workplace::Workplace;
use crate::lock;
use crate::runtime::kernel::{Identity, Program};
use crate::runtime::submit::{Point, RepeatAllowance, Scheduler, Streams};
use crate::settings::{SETTINGS, TuneMode};
use crate::ze::Owner;
use halide_ze_compiler::signature::Kind;
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, TryLockError, Weak};
use std::time::{Duration, Instant};

/// Timing one of the program's launches costs it two waits, each of about this length beyond the work.
const COST_OF_A_WAIT: Duration = Duration::from_micros(100);

/// How many callers have asked for `now` in place of `auto`.
static REQUESTS_FOR_NOW: AtomicU32 = AtomicU32::new(0);

/// Makes `auto` mean `now` until the matching [`end_tuning_now`].
pub fn begin_tuning_now<'a>(tuners: impl Iterator<Item = &'a Tuner>) {
    REQUESTS_FOR_NOW.fetch_add(1, Relaxed);
    for record in tuners.flat_map(Tuner::records) {
        record.state().renew_allowance();
    }
}

/// Says whether there was a request to end.
pub fn end_tuning_now() -> bool {
    REQUESTS_FOR_NOW.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_ok()
}

fn mode() -> TuneMode {
    match SETTINGS.tune {
        TuneMode::Auto if REQUESTS_FOR_NOW.load(Relaxed) > 0 => TuneMode::Now,
        mode => mode,
    }
}

#[derive(Default)]
pub struct Advice {
    /// The form to launch, unless it is the original.
    pub tuned: Option<Tuned>,
    /// How long a replay may repeat the launch without asking again. Absent means for ever.
    pub allowance: Option<Arc<RepeatAllowance>>,
    /// To be stopped once the launch is queued.
    pub stopwatch: Option<Stopwatch>,
}

/// Times one of the program's own launches, which starts on an idle stream.
pub struct Stopwatch {
    record: Arc<Record>,
    items: f64,
    start: Instant,
}

impl Stopwatch {
    /// A failure shows at the program's next wait.
    pub fn stop(self, scheduler: &Scheduler, launch: Point) {
        if scheduler.wait(launch).is_ok() {
            self.record.state().usage.note_time(self.items, self.start.elapsed());
        }
    }
}

/// One program's kernels.
struct Kernels {
    program: Weak<Program>,
    /// Each is looked up at the kernel's first launch. A kernel that cannot be tuned has none.
    records: Box<[OnceLock<Option<Arc<Record>>>]>,
    /// Under `now`, the original time of each launch that has had a contest.
    times: Mutex<Vec<Duration>>,
}

impl Kernels {
    /// Notes a launch's time, and estimates its share of a call. The kernels that have yet to be launched
    /// are taken to be like the median one so far.
    fn share_of_a_call(&self, time: Duration) -> f64 {
        let mut times = lock(&self.times);
        times.push(time);
        times.sort();
        // One or two launches say too little about the rest.
        let to_come =
            if times.len() > 2 { self.records.len().saturating_sub(times.len()) } else { 0 };
        let call = times.iter().sum::<Duration>() + times[(times.len() - 1) / 2] * to_come as u32;
        time.div_duration_f64(call)
    }
}

/// One device's.
pub struct Tuner {
    background: Arc<Background>,
    /// By their ids.
    programs: RwLock<FxHashMap<usize, Arc<Kernels>>>,
    records: Mutex<FxHashMap<Identity, Weak<Record>>>,
    last_timing: Mutex<Instant>,
}

impl Tuner {
    pub fn new(scheduler: &Arc<Scheduler>) -> Tuner {
        let workplace = Workplace { scheduler: scheduler.clone(), pause: LaunchPause::default() };
        Tuner {
            background: Background::new(workplace),
            programs: RwLock::default(),
            records: Mutex::default(),
            last_timing: Mutex::new(Instant::now()),
        }
    }

    fn workplace(&self) -> &Workplace {
        &self.background.workplace
    }

    /// Every launch comes here first, and waits while a form is being timed.
    #[inline]
    pub fn give_way(&self) {
        self.workplace().pause.wait();
    }

    /// Breaks off the work in the background, which frees its memory. Says whether there was any.
    pub fn stop(&self) -> bool {
        self.background.stop()
    }

    /// Frees all tuned forms. Those that have been stored come back at their next launch.
    pub fn release(&self) {
        self.stop();
        self.records().iter().for_each(|record| record.state().renew_allowance());
        let mut programs = self.programs.write().unwrap_or_else(PoisonError::into_inner);
        let released = std::mem::take(&mut *programs);
        drop(programs);
        drop(released);
    }

    fn records(&self) -> Vec<Arc<Record>> {
        lock(&self.records).values().filter_map(Weak::upgrade).collect()
    }

    fn kernels_of(&self, program: &Arc<Program>) -> Arc<Kernels> {
        let programs = self.programs.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(kernels) = programs.get(&program.id) {
            return kernels.clone();
        }
        drop(programs);
        let mut programs = self.programs.write().unwrap_or_else(PoisonError::into_inner);
        let ended: Vec<_> = programs.extract_if(|_, it| it.program.strong_count() == 0).collect();
        let kernels = programs.entry(program.id).or_insert_with(|| {
            let records = program.kernels.iter().map(|_| OnceLock::new()).collect();
            Arc::new(Kernels { program: Arc::downgrade(program), records, times: Mutex::default() })
        });
        let kernels = kernels.clone();
        drop(programs);
        drop(ended);
        lock(&self.records).retain(|_, record| record.strong_count() > 0);
        kernels
    }

    fn find_record(&self, planned: &Planned) -> Option<Arc<Record>> {
        let parameters = &planned.program.kernels[planned.index].parameters;
        if !parameters.iter().all(|it| matches!(it.kind, Kind::Buffer | Kind::Scalar(Some(_)))) {
            return None;
        }
        let identity = planned.tunable().identity()?;
        // This reads the disk, so it is done before the lock is taken.
        let fresh = Arc::new(Record::new(Store::new(self.workplace().gpu(), identity)));
        let mut records = lock(&self.records);
        Some(records.get(&identity).and_then(Weak::upgrade).unwrap_or_else(|| {
            records.insert(identity, Arc::downgrade(&fresh));
            fresh
        }))
    }

    /// Whatever goes wrong in the tuner, the launch gets a form that works.
    pub fn advise(&self, planned: &Planned) -> Advice {
        let mode = mode();
        if mode == TuneMode::Off {
            return Advice::default();
        }
        let kernels = self.kernels_of(planned.program);
        let record = kernels.records[planned.index].get_or_init(|| self.find_record(planned));
        let Some(record) = record else { return Advice::default() };
        match mode {
            TuneMode::Force(forcing) => {
                let (store, workplace) = (&record.store, self.workplace());
                let force =
                    |site| record.forced.for_launch(planned, &site, forcing, store, workplace);
                let tuned = planned.site().and_then(force);
                let tuned = tuned.map(|(tuning, launchable)| Tuned { tuning, launchable });
                Advice { tuned, ..Advice::default() }
            }
            _ if !planned.suits_a_trial() => Advice::default(),
            TuneMode::Now => self.advise_now(planned, record, &kernels),
            _ => self.advise_automatically(planned, record),
        }
    }

    fn advise_automatically(&self, planned: &Planned, record: &Arc<Record>) -> Advice {
        let state = record.state();
        let (allowance, has_choices) = (state.allowance.clone(), state.has_choices());
        drop(state);
        let is_looked_at = !allowance.take_one();
        let site = (is_looked_at || has_choices).then(|| planned.site()).flatten();
        let tuned = site.as_ref().and_then(|site| record.tuned(site, &|| planned.tunable()));
        let stopwatch = is_looked_at.then(|| self.look(planned, record, site.as_ref())).flatten();
        Advice { tuned, allowance: Some(allowance), stopwatch }
    }

    /// Counts a launch for all since the last look, and does what the background needs of it.
    fn look(
        &self,
        planned: &Planned,
        record: &Arc<Record>,
        site: Option<&Site>,
    ) -> Option<Stopwatch> {
        let now = Instant::now();
        let mut state = record.state();
        let site = site.filter(|site| state.note(site));
        let unseen = state.usage.schedule_look(now, RandomState::new().hash_one(()) as u32);
        if state.order.is_none() {
            state.allowance.grant(unseen);
        }
        let site = site?;
        state.sizes_of_copies = sizes_of_copies(planned);
        self.background.add_time(state.usage.collect_time());
        let (needs_timing, is_ordered) = (state.usage.needs_timing(), state.order.is_some());
        drop(state);

        // The application may destroy its own context at any time between two calls.
        let workplace = self.workplace();
        if workplace.scheduler.context().owner == Owner::Application || !workplace.may_wait() {
            return None;
        }
        if is_ordered {
            record.serve_order(workplace, planned, site);
            return None;
        }
        self.background.consider(record);
        if !needs_timing || !self.take_turn_to_time(now) {
            return None;
        }
        workplace.scheduler.finish(Streams::Only(planned.stream)).ok()?;
        Some(Stopwatch { record: record.clone(), items: site.items(), start: Instant::now() })
    }

    /// Spreads the timings of many kernels over many calls.
    fn take_turn_to_time(&self, now: Instant) -> bool {
        let mut last = lock(&self.last_timing);
        let is_rested = now.duration_since(*last) >= 2 * COST_OF_A_WAIT * REST_PER_WORK;
        if is_rested {
            *last = now;
        }
        is_rested
    }

    fn advise_now(&self, planned: &Planned, record: &Record, kernels: &Kernels) -> Advice {
        let site = planned.site();
        if let Some(site) = &site {
            self.settle(planned, record, site, kernels);
            if let Some(choice) =
                record.choices_for(site).min_by_key(|it| it.verdict.winner.is_none())
            {
                report::note(planned, &choice.verdict, &record.store);
            }
        }
        let state = record.state();
        let is_open = site.as_ref().is_some_and(|site| !state.open_contests(site).is_empty());
        // A launch that may yet get a contest has to come here again.
        let allowance = if is_open { &state.no_allowance } else { &state.allowance }.clone();
        state.allowance.grant(MAX_UNSEEN);
        drop(state);
        let tuned = site.and_then(|site| record.tuned(&site, &|| planned.tunable()));
        Advice { tuned, allowance: Some(allowance), stopwatch: None }
    }

    /// Another thread's launch may start the background again at any moment, and its contests are slow.
    fn take_turn_from_background(&self) -> MutexGuard<'_, ()> {
        loop {
            self.stop();
            match self.background.turn.try_lock() {
                Ok(turn) => return turn,
                Err(TryLockError::Poisoned(turn)) => return turn.into_inner(),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    /// Holds the contest that a launch gives cause for, if any.
    fn settle(&self, planned: &Planned, record: &Record, site: &Site, kernels: &Kernels) {
        // A stored verdict whose module is gone no longer counts after this.
        record.tuned(site, &|| planned.tunable());
        let mut state = record.state();
        let is_due = state.note(site) && state.next_contest(site).is_some();
        drop(state);
        let workplace = self.workplace();
        if !is_due || !workplace.may_wait() {
            return;
        }
        let _turn = self.take_turn_from_background();
        let Some(scope) = record.state().next_contest(site) else { return };
        let share = |original| kernels.share_of_a_call(original);
        let sample = Sample::take(&workplace.scheduler, planned, site, &mut Vec::new());
        let outcome = sample.and_then(|sample| {
            record.hold_contest(sample, scope.knowledge, &share, workplace, &Pacing::Hurried)
        });
        record.state().end_contest(&scope);
        if let Err(error) = outcome {
            log::info!("kernel {}: its tuning is put off: {error}", planned.tunable().name());
        }
    }
}
