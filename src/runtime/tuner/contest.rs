//! Compiles some forms of a kernel, drops those that fail or differ, and finds the quickest.

use super::bench::Bench;
use super::pacing::Pacing;
use super::sample::Sample;
use super::verdict::{Winner, fit};
use super::workplace::Workplace;
use crate::error::{Error, Result, failure};
use crate::runtime::kernel::{Launchable, Variant, side_by_side};
use halide_ze_abi::halide_ze_cause_t::*;
use halide_ze_compiler::{Knowledge, Processor, Tuning};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

/// A form wins only if it takes at most this part of the time that the launch takes now.
const MARGIN: f64 = 0.95;
/// Each form is timed up to this often, and its least time counts.
const ROUNDS: usize = 3;
/// A form that takes this many times as long as the quickest is not timed again.
const OUT_OF_REACH: f64 = 1.5;

pub struct Contest<'a> {
    pub sample: &'a Sample,
    pub knowledge: Knowledge,
    /// The tuned form that the launch takes now, if there is one.
    pub incumbent: Option<Launchable>,
    /// The part of the program's time that the launch accounts for, given the original's time.
    pub share: &'a dyn Fn(Duration) -> f64,
    pub workplace: &'a Workplace,
    pub pacing: &'a Pacing,
}

pub enum Outcome {
    /// No form could save what it costs to compile.
    TooShort {
        original: Duration,
    },
    Held {
        original: Duration,
        tried: usize,
        winner: Option<(Winner, Variant)>,
    },
}

/// A form that has given the original's bytes.
struct Candidate {
    tuning: Arc<Tuning>,
    variant: Variant,
    compile_time: Duration,
    timed: Timed,
}

struct Timed {
    form: Launchable,
    least: Duration,
}

/// How many forms a launch is worth, by its time and its share of the program's.
fn forms_worth_trying(processor: Processor, time: Duration, share: f64) -> usize {
    // A launch takes about this long if its kernel does nothing.
    let overhead = Duration::from_micros(match processor {
        Processor::Cpu { .. } => 20,
        Processor::Gpu { .. } => 5,
    });
    match share {
        _ if time < 2 * overhead => 0,
        ..0.0025 => 0,
        ..0.03 => 1,
        _ if time < 10 * overhead => 1,
        ..0.15 => 2,
        _ => 4,
    }
}

/// Whether an error says nothing about the form that met it.
fn is_circumstance(error: &Error) -> bool {
    matches!(
        error.public_cause(),
        HALIDE_ZE_CAUSE_OUT_OF_MEMORY | HALIDE_ZE_CAUSE_DEVICE_LOST | HALIDE_ZE_CAUSE_EXITING
    )
}

/// A fault in the optimiser costs a form, and never the program's launch.
pub fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(failure!("the optimiser panicked")))
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

impl Contest<'_> {
    /// A failure leaves the question open.
    pub fn hold(self) -> Result<Outcome> {
        let Contest { sample, workplace, .. } = self;
        let mut bench = Bench::new(sample, workplace, self.pacing)?;
        let original = bench.run_original()?;
        let processor = workplace.processor();
        let count = forms_worth_trying(processor, original, (self.share)(original));
        if count == 0 {
            let (name, time) = (sample.kernel.name(), milliseconds(original));
            log::info!("kernel {name}: not tuned, since it takes only {time:.3} ms");
            return Ok(Outcome::TooShort { original });
        }
        let launch = &sample.site.launch;
        let tunings = contained(|| Ok(sample.kernel.tunings(launch, processor, self.knowledge)))?;
        // Where a form for any size has won, knowing the sizes adds little.
        let count = if self.incumbent.is_some() { 1 } else { count };
        let tunings: Vec<_> = tunings.into_iter().take(count).map(Arc::new).collect();
        let tried = tunings.len();
        if tried == 0 {
            log::info!("kernel {}: it has no other form", sample.kernel.name());
        }

        let mut candidates = Vec::new();
        for (tuning, compiled) in tunings.iter().zip(self.compile_all(&tunings)) {
            match compiled.and_then(|compiled| self.admit(&mut bench, tuning, compiled, original)) {
                Ok(candidate) => candidates.push(candidate),
                Err(error) if is_circumstance(&error) => return Err(error),
                Err(error) => {
                    self.pacing.check()?;
                    log::info!(
                        "kernel {}: form {tuning} is dropped: {error}",
                        sample.kernel.name()
                    );
                }
            }
        }
        let (original, to_beat) = self.race(&bench, &mut candidates, original)?;
        self.log_times(&candidates, original);
        let quickest = candidates.into_iter().min_by_key(|candidate| candidate.timed.least);
        let winner = quickest.filter(|it| it.timed.least <= to_beat.mul_f64(MARGIN));
        let winner = winner.map(|Candidate { tuning, variant, timed, .. }| {
            log::info!("kernel {}: form {tuning} wins", sample.kernel.name());
            let extras = variant.instance.extras.clone();
            (Winner { tuning, time: timed.least, extras }, variant)
        });
        Ok(Outcome::Held { original, tried, winner })
    }

    /// Each form, with the time that it took. A launch that waits gets the help of all cores.
    fn compile_all(&self, tunings: &[Arc<Tuning>]) -> Vec<Result<(Variant, Duration)>> {
        let (kernel, site, pacing) = (&self.sample.kernel, &self.sample.site, self.pacing);
        let compile = |tuning: &Arc<Tuning>| {
            pacing.check()?;
            let start = Instant::now();
            contained(|| kernel.compile(&site.form(tuning))).map(|it| (it, start.elapsed()))
        };
        let threads = match pacing {
            Pacing::Hurried => thread::available_parallelism().map_or(1, usize::from),
            Pacing::InBackground(_) => 1,
        };
        side_by_side(tunings, threads, compile)
    }

    fn admit(
        &self,
        bench: &mut Bench,
        tuning: &Arc<Tuning>,
        (variant, compile_time): (Variant, Duration),
        original: Duration,
    ) -> Result<Candidate> {
        let form = fit(self.workplace.gpu(), tuning, &variant.instance, &self.sample.site);
        let form = form.ok_or_else(|| failure!("its grid is over the device's limits"))?;
        let compile_time = compile_time + bench.check(&form, original)?;
        let timed = Timed { form, least: Duration::MAX };
        Ok(Candidate { tuning: tuning.clone(), variant, compile_time, timed })
    }

    /// Times the forms in turn, so that a busy spell falls on all alike. Gives the time of the original,
    /// and that of the quickest form that is not a candidate.
    fn race(
        &self,
        bench: &Bench,
        candidates: &mut [Candidate],
        original: Duration,
    ) -> Result<(Duration, Duration)> {
        if candidates.is_empty() {
            return Ok((original, original));
        }
        let mut present = vec![Timed { form: self.sample.original.clone(), least: original }];
        present.extend(self.incumbent.clone().map(|form| Timed { form, least: Duration::MAX }));
        let candidates = candidates.iter_mut().map(|candidate| &mut candidate.timed);
        let mut all: Vec<_> = candidates.chain(&mut present).collect();
        for round in 0..ROUNDS {
            for at in 0..all.len() {
                let quickest = all.iter().map(|timed| timed.least).min().unwrap_or(original);
                let timed = &mut all[at];
                let is_in_reach = timed.least <= quickest.mul_f64(OUT_OF_REACH);
                // A single bad time may be an accident, and every form gets a second.
                if is_in_reach || round == 0 || (round == 1 && timed.least < original) {
                    timed.least = timed.least.min(bench.time(&timed.form, quickest)?);
                }
            }
        }
        let to_beat = present.iter().map(|timed| timed.least).min().unwrap_or(original);
        Ok((present[0].least, to_beat))
    }

    fn log_times(&self, candidates: &[Candidate], original: Duration) {
        for Candidate { tuning, compile_time, timed, .. } in candidates {
            log::info!(
                "kernel {}: form {tuning} compiled in {:.0} ms, and takes {:.3} ms against {:.3} ms",
                self.sample.kernel.name(),
                milliseconds(*compile_time),
                milliseconds(timed.least),
                milliseconds(original),
            );
        }
    }
}
