//! Learns from a program's sequence of launches where its calls end.
//!
//! A thread's launches fall into passes. A pass ends when the sequence goes back to the kernel with
//! which it began, or to an earlier one. The next pass is then a new call, or the next turn of an outermost loop on the
//! host. What followed a launch is remembered under the launches of its pass so far.

use crate::lock;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// If the host takes longer than this to go on, the device had better start.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// Values that never recur must not fill memory.
const MAX_LESSONS: usize = 4096;

/// What tells one launch from another. Its buffers do not count, since their handles never recur.
#[derive(Clone, Copy)]
pub struct Observed {
    /// Among the program's kernels.
    pub kernel: usize,
    /// Of the grid and the scalars.
    pub fingerprint: u64,
    /// The sum of the scalars, which a loop's variable raises from one turn to the next.
    pub sum: i64,
}

/// What came after a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sequel {
    SamePass,
    /// Another pass that may be a loop's next turn, with no pause.
    NextTurn,
    /// The same after a pause, in which the device could have worked.
    NextTurnAfterPause,
    NextCall,
}

#[derive(Default)]
struct Lessons(FxHashMap<u64, Sequel>);

impl Lessons {
    fn insert(&mut self, history: u64, sequel: Sequel) {
        if self.0.len() == MAX_LESSONS {
            self.0.clear();
        }
        self.0.insert(history, sequel);
    }
}

/// Only wrong guesses leave a lesson.
#[derive(Default)]
struct Corrections {
    by_values: Lessons,
    /// For launches whose values have not been seen before.
    by_kernels: Lessons,
}

/// One program's memory, for all threads.
pub struct CallEndPredictor {
    kernel_count: usize,
    memory: Mutex<Corrections>,
}

/// One thread's launches since its pass began.
pub struct Pass {
    first: Observed,
    last_kernel: usize,
    /// A hash of the launches' kernels.
    kernels: u64,
    /// A hash of their kernels and values.
    values: u64,
    guess: Sequel,
    /// When the last launch ended, if a pause after it matters.
    launched_at: Option<Instant>,
    has_paused: bool,
    has_waited: bool,
}

impl Pass {
    fn before(first: Observed) -> Pass {
        Pass {
            first,
            last_kernel: first.kernel,
            kernels: 0,
            values: 0,
            guess: Sequel::NextCall,
            launched_at: None,
            has_paused: false,
            has_waited: false,
        }
    }

    /// Whether the last launch should wait for the next command, and be submitted with that.
    pub fn expects_more(&self) -> bool {
        matches!(self.guess, Sequel::SamePass | Sequel::NextTurn)
    }

    /// The host has queued the last launch, and goes on with its own work.
    pub fn start_clock(&mut self) {
        let may_pause = matches!(self.guess, Sequel::NextTurn | Sequel::NextTurnAfterPause);
        self.launched_at = may_pause.then(Instant::now);
    }

    fn stop_clock(&mut self) {
        self.has_paused |= self.launched_at.take().is_some_and(|at| at.elapsed() > LONGEST_PAUSE);
    }

    /// The host is about to wait for the device.
    pub fn note_wait(&mut self) {
        self.stop_clock();
        self.has_waited = true;
    }

    fn sequel(&mut self, next: Observed) -> Sequel {
        self.stop_clock();
        // After a wait, a call may start with other kernels than the one before, by a specialisation.
        let may_start_afresh = self.has_waited && next.kernel <= self.last_kernel;
        if next.kernel > self.first.kernel && !may_start_afresh {
            Sequel::SamePass
        } else if next.kernel < self.first.kernel
            || (next.kernel == self.first.kernel && next.sum <= self.first.sum)
        {
            Sequel::NextCall
        } else if self.has_paused {
            Sequel::NextTurnAfterPause
        } else {
            Sequel::NextTurn
        }
    }
}

impl CallEndPredictor {
    pub fn new(kernel_count: usize) -> CallEndPredictor {
        CallEndPredictor { kernel_count, memory: Mutex::default() }
    }

    /// Adds a launch to the thread's pass in this program, if it has one, or begins the next pass.
    pub fn observe(&self, pass: Option<Pass>, launch: Observed) -> Pass {
        let mut memory = lock(&self.memory);
        let continued = pass.and_then(|mut pass| {
            let sequel = pass.sequel(launch);
            memory.learn(&pass, sequel);
            (sequel == Sequel::SamePass).then_some(pass)
        });
        let earlier = continued.unwrap_or_else(|| Pass::before(launch));
        let kernels = FxBuildHasher.hash_one((earlier.kernels, launch.kernel + 1));
        let values = FxBuildHasher.hash_one((earlier.values, kernels, launch.fingerprint));
        let lesson = memory.by_values.0.get(&values).or_else(|| memory.by_kernels.0.get(&kernels));
        // Most pipelines launch each kernel once, in the order of the source.
        let is_last = launch.kernel + 1 == self.kernel_count;
        let guess = *lesson.unwrap_or(if is_last { &Sequel::NextCall } else { &Sequel::SamePass });
        Pass { last_kernel: launch.kernel, kernels, values, guess, ..Pass::before(earlier.first) }
    }

    /// The thread has gone on to another program.
    pub fn end(&self, pass: &Pass) {
        lock(&self.memory).learn(pass, Sequel::NextCall);
    }
}

impl Corrections {
    fn learn(&mut self, pass: &Pass, sequel: Sequel) {
        if sequel != pass.guess {
            self.by_values.insert(pass.values, sequel);
            // A frame's number rises too, so only values that recur are taken for a loop's.
            let by_kernels = if sequel == Sequel::SamePass { sequel } else { Sequel::NextCall };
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
            "c0 . d0 . c1 . d1| .",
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
