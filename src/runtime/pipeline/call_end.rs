//! Learns from a program's sequence of launches where its calls end.
//!
//! A thread's launches are divided into *passes*. A pass ends when the sequence returns to the
//! kernel that began it, or to an earlier one. The next pass is then either a new call or the next
//! iteration of a loop on the host. The predictor is keyed by a hash of the pass so far, and stores
//! what followed it last time.

use crate::lock;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// If the host pauses for longer than this after a launch, that launch is not held back next time.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// The limit on remembered outcomes, which keeps scalars that never recur from filling memory.
const MAX_SUCCESSORS: usize = 4096;

/// The features that identify a launch. Buffers are not among them, since their handles never
/// recur.
#[derive(Clone, Copy)]
pub struct Observed {
    /// The index among the program's kernels.
    pub kernel: usize,
    /// A hash of the grid and the scalars.
    pub fingerprint: u64,
    /// The sum of the scalars. A host loop's variable makes it rise with each iteration.
    pub sum: i64,
}

/// What came after a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Successor {
    SamePass,
    /// A new pass that may be the next iteration of a loop, with no pause before it.
    NextIteration,
    /// Such a pass after a pause, during which the device could have been working.
    NextIterationAfterPause,
    NextCall,
    /// Like `NextCall`, after a wait that came at once, in a pass that has stages on the host. Identical
    /// iterations of a loop look like this, and their last launch can share its batch with the download.
    NextCallAfterWait,
}

#[derive(Default)]
struct Successors(FxHashMap<u64, Successor>);

impl Successors {
    fn insert(&mut self, history: u64, successor: Successor) {
        if self.0.len() == MAX_SUCCESSORS {
            self.0.clear();
        }
        self.0.insert(history, successor);
    }
}

/// What really followed the launches for which a guess was wrong. Right guesses are not stored.
#[derive(Default)]
struct Corrections {
    by_values: Successors,
    /// The fallback for a pass whose scalars have not been seen before.
    by_kernels: Successors,
}

/// Predicts where one program's calls end. All threads share it.
pub struct CallEndPredictor {
    kernel_count: usize,
    corrections: Mutex<Corrections>,
}

/// One thread's launches since its pass began.
pub struct Pass {
    first: Observed,
    last_kernel: usize,
    /// A hash of the launches' kernels.
    kernels: u64,
    /// A hash of their kernels and values.
    values: u64,
    guess: Successor,
    /// When the last launch ended, if a pause after it matters.
    launched_at: Option<Instant>,
    has_paused: bool,
    has_waited: bool,
    /// The host has waited between two of its launches.
    has_host_stages: bool,
}

impl Pass {
    fn before(first: Observed) -> Pass {
        Pass {
            first,
            last_kernel: first.kernel,
            kernels: 0,
            values: 0,
            guess: Successor::NextCall,
            launched_at: None,
            has_paused: false,
            has_waited: false,
            has_host_stages: false,
        }
    }

    /// Whether to hold the last launch back, and submit it with the next command.
    pub fn expects_more(&self) -> bool {
        matches!(
            self.guess,
            Successor::SamePass | Successor::NextIteration | Successor::NextCallAfterWait
        )
    }

    /// Whether the call's intermediate buffers are about to be freed.
    pub fn ends_its_call(&self) -> bool {
        !matches!(self.guess, Successor::SamePass | Successor::NextIteration)
    }

    /// Starts timing the host's pause after the last launch.
    pub fn start_clock(&mut self) {
        let may_pause =
            matches!(self.guess, Successor::NextIteration | Successor::NextIterationAfterPause);
        self.launched_at = (may_pause || self.has_host_stages).then(Instant::now);
    }

    fn stop_clock(&mut self) {
        self.has_paused |= self.launched_at.take().is_some_and(|at| at.elapsed() > LONGEST_PAUSE);
    }

    /// Records that the host is about to wait for the device.
    pub fn note_wait(&mut self) {
        self.stop_clock();
        self.has_waited = true;
    }

    fn successor(&mut self, next: Observed) -> Successor {
        self.stop_clock();
        // After a wait, a new call may begin with a different kernel, if it takes another
        // specialisation.
        let may_start_afresh = self.has_waited && next.kernel <= self.last_kernel;
        if next.kernel > self.first.kernel && !may_start_afresh {
            Successor::SamePass
        } else if next.kernel < self.first.kernel
            || (next.kernel == self.first.kernel && next.sum <= self.first.sum)
        {
            let waits_at_once = self.has_host_stages && self.has_waited && !self.has_paused;
            if waits_at_once { Successor::NextCallAfterWait } else { Successor::NextCall }
        } else if self.has_paused {
            Successor::NextIterationAfterPause
        } else {
            Successor::NextIteration
        }
    }
}

impl CallEndPredictor {
    pub fn new(kernel_count: usize) -> CallEndPredictor {
        CallEndPredictor { kernel_count, corrections: Mutex::default() }
    }

    /// Adds a launch to the thread's pass in this program, if it has one, or begins the next pass.
    pub fn observe(&self, pass: Option<Pass>, launch: Observed) -> Pass {
        let mut corrections = lock(&self.corrections);
        let continued = pass.and_then(|mut pass| {
            let successor = pass.successor(launch);
            corrections.learn(&pass, successor);
            (successor == Successor::SamePass).then_some(pass)
        });
        let earlier = continued.unwrap_or_else(|| Pass::before(launch));
        let kernels = FxBuildHasher.hash_one((earlier.kernels, launch.kernel + 1));
        let values = FxBuildHasher.hash_one((earlier.values, kernels, launch.fingerprint));
        let known =
            corrections.by_values.0.get(&values).or_else(|| corrections.by_kernels.0.get(&kernels));
        // Most pipelines launch each kernel once, in the order of the source.
        let is_last = launch.kernel + 1 == self.kernel_count;
        let guess =
            *known.unwrap_or(if is_last { &Successor::NextCall } else { &Successor::SamePass });
        let has_host_stages = earlier.has_host_stages || earlier.has_waited;
        Pass {
            last_kernel: launch.kernel,
            kernels,
            values,
            guess,
            has_host_stages,
            ..Pass::before(earlier.first)
        }
    }

    /// Ends the pass, because the thread has moved on to another program.
    pub fn end(&self, pass: &Pass) {
        lock(&self.corrections).learn(pass, Successor::NextCall);
    }
}

impl Corrections {
    fn learn(&mut self, pass: &Pass, successor: Successor) {
        if successor != pass.guess {
            self.by_values.insert(pass.values, successor);
            // A frame counter also rises from pass to pass. So a loop is assumed only when the same
            // values recur, and never from the kernels alone.
            let by_kernels =
                if successor == Successor::SamePass { successor } else { Successor::NextCall };
            self.by_kernels.insert(pass.kernels, by_kernels);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `calls` of a program with four kernels. In each, a letter launches a kernel with the digit
    /// after it as its scalar, `.` waits and `_` pauses. Returns the last, with `|` at each submission.
    fn submissions(calls: &[&str]) -> String {
        let predictor = CallEndPredictor::new(4);
        let mut pass: Option<Pass> = None;
        let mut shown = String::new();
        for call in calls {
            shown.clear();
            for word in call.split(' ') {
                shown += word;
                match (word.as_bytes(), &mut pass) {
                    (b".", Some(pass)) => pass.note_wait(),
                    (b"_", Some(pass)) => pass.has_paused = true,
                    (word, _) => {
                        let value = word.get(1).copied().unwrap_or(0);
                        let kernel = usize::from(word[0] - b'a');
                        let launch =
                            Observed { kernel, fingerprint: value.into(), sum: value.into() };
                        let next = predictor.observe(pass.take(), launch);
                        let next = pass.insert(next);
                        shown += if next.expects_more() { "" } else { "|" };
                    }
                }
                shown += " ";
            }
        }
        shown.trim_end().into()
    }

    #[test]
    fn a_call_that_recurs_is_submitted_once() {
        for expected in [
            "a b c d|",
            "a c|",
            "a d b c| .",
            "a d0 d1 d2 b|",
            "a b0 c0 b1 c1 b2 c2| .",
            "a d d d|",
            "c0 d0 c1 d1 c2 d2|",
            "a . b0 . c0 . b1 . c1 d|",
            "c0 . d0 . c1 . d1 .",
            "c . d . c . d .",
            "c . d| _ .",
        ] {
            let call = expected.replace('|', "");
            assert_eq!(submissions(&[call.as_str(); 4]), expected);
        }
    }

    #[test]
    fn the_first_call_is_taken_to_follow_the_source() {
        assert_eq!(submissions(&["a b c d"]), "a b c d|");
    }

    #[test]
    fn calls_whose_values_change_are_not_taken_for_a_loop() {
        assert_eq!(submissions(&["d0", "d1", "d2", "d3"]), "d3|");
        assert_eq!(submissions(&["a0 d0 b0", "a1 d1 b1", "a2 d2 b2"]), "a2 d2 b2|");
    }

    #[test]
    fn a_launch_is_not_held_through_a_pause() {
        assert_eq!(submissions(&["d0 _ d1 d2"; 3]), "d0| _ d1 d2|");
    }

    #[test]
    fn a_call_that_takes_another_specialisation_is_learnt() {
        assert_eq!(submissions(&["a .", "b .", "b .", "b .", "b ."]), "b| .");
    }
}
