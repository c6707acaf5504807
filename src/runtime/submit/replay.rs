//! Closed command lists that are kept, to be executed again when the same commands recur.
//!
//! Commands are equal only if they have the same kernels, values and allocations, and allocations
//! are compared by serial. So a list that uses freed memory can never match again, even before it
//! is dropped.

use super::address::Serial;
use super::command::Step;
use super::marks::BatchEnd;
use crate::ze::List;
use rustc_hash::FxBuildHasher;
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

/// The most sequences that a stream keeps, and the most lists for all of them together.
const MAX_RECORDINGS: usize = 64;
const MAX_LISTS: usize = 128;
/// How many of those sequences may have been seen only once. Older ones are remembered only by a
/// fingerprint, so that scalars which never recur cost no memory.
const MAX_UNPROVEN: usize = 4;
const REMEMBERED_FINGERPRINTS: usize = 128;

/// A regular list with the fence of its last execution.
pub struct Batch {
    pub list: List,
    pub end: Arc<BatchEnd>,
}

impl Batch {
    /// Whether the device has finished with the list, and no thread is waiting for its fence.
    pub fn is_idle(&mut self) -> bool {
        Arc::get_mut(&mut self.end).is_some_and(|end| end.wait(Duration::ZERO).unwrap_or(false))
    }
}

/// A quick hash of some commands. It only narrows a search; the commands themselves are compared.
#[derive(Clone, Copy, Default, PartialEq)]
struct Fingerprint(u64);

impl Fingerprint {
    fn followed_by(self, step: &Step) -> Fingerprint {
        Fingerprint(FxBuildHasher.hash_one((self.0, &step.command)))
    }
}

/// The commands of one batch.
pub struct Sequence {
    pub steps: Vec<Step<'static>>,
    /// The fingerprints of the first step, of the first two, and so on. It is empty unless the
    /// sequence is kept for replay.
    fingerprints: Vec<Fingerprint>,
}

impl Sequence {
    pub fn unrepeatable(steps: Vec<Step<'static>>) -> Sequence {
        Sequence { steps, fingerprints: Vec::new() }
    }

    pub fn repeatable(steps: Vec<Step<'static>>) -> Sequence {
        let extend = |so_far: &mut Fingerprint, step: &Step| {
            *so_far = so_far.followed_by(step);
            Some(*so_far)
        };
        let fingerprints = steps.iter().scan(Fingerprint::default(), extend).collect();
        Sequence { steps, fingerprints }
    }

    fn fingerprint(&self) -> Fingerprint {
        self.fingerprints.last().copied().unwrap_or_default()
    }
}

/// The first steps of a sequence that has been recorded. It is never empty.
pub struct Prefix {
    of: Arc<Sequence>,
    length: usize,
}

impl Prefix {
    pub fn steps(&self) -> &[Step<'static>] {
        &self.of.steps[..self.length]
    }

    fn fingerprint(&self) -> Fingerprint {
        self.of.fingerprints[self.length - 1]
    }

    /// What comes next in the sequence that the prefix was last matched with.
    pub fn expected(&self) -> Option<&Step<'static>> {
        self.of.steps.get(self.length)
    }

    /// Adds the expected step.
    pub fn advance(&mut self) {
        self.length += 1;
    }

    fn starts(&self, sequence: &Arc<Sequence>) -> bool {
        Arc::ptr_eq(&self.of, sequence)
            || (sequence.fingerprints.get(self.length - 1) == Some(&self.fingerprint())
                && sequence.steps.starts_with(self.steps()))
    }
}

/// A sequence with the lists that hold it.
pub struct Recording {
    pub sequence: Arc<Sequence>,
    /// The one executed longest ago is first. A list may not be in flight twice, so calls that are
    /// queued behind each other need several.
    pub batches: VecDeque<Batch>,
    /// The sequence has come more than once.
    proven: bool,
}

impl Recording {
    pub fn new(sequence: Sequence, batch: Batch) -> Recording {
        Recording { sequence: Arc::new(sequence), batches: [batch].into(), proven: false }
    }
}

/// One stream's recordings. Methods that evict a recording return it, since its lists may still be
/// in flight.
pub struct Recordings {
    /// The one used longest ago is first.
    kept: Vec<Recording>,
    /// The fingerprints of the most recent sequences, oldest first.
    seen: VecDeque<Fingerprint>,
}

impl Recordings {
    pub fn new() -> Recordings {
        Recordings { kept: Vec::new(), seen: VecDeque::new() }
    }

    /// The start of a recording that begins with `step`, if there is one.
    pub fn begin(&self, step: &Step) -> Option<Prefix> {
        let wanted = Fingerprint::default().followed_by(step);
        let found = self
            .sequences()
            .find(|sequence| sequence.fingerprints[0] == wanted && sequence.steps[0] == *step)?;
        Some(Prefix { of: found.clone(), length: 1 })
    }

    /// Adds `step` to `prefix` if some recording continues that way, and returns whether one does.
    pub fn extend(&self, prefix: &mut Prefix, step: &Step) -> bool {
        if prefix.expected() == Some(step) {
            prefix.advance();
            return true;
        }
        let next = prefix.length;
        let wanted = prefix.fingerprint().followed_by(step);
        let Some(other) = self.sequences().find(|sequence| {
            sequence.fingerprints.get(next) == Some(&wanted)
                && sequence.steps[next] == *step
                && prefix.starts(sequence)
        }) else {
            return false;
        };
        *prefix = Prefix { of: other.clone(), length: next + 1 };
        true
    }

    fn sequences(&self) -> impl Iterator<Item = &Arc<Sequence>> {
        self.kept.iter().rev().map(|recording| &recording.sequence)
    }

    /// Finds the recording of exactly these steps, and marks it as the most recently used.
    pub fn find(&mut self, prefix: &Prefix) -> Option<&mut Recording> {
        let at = self.kept.iter().rposition(|recording| {
            recording.sequence.steps.len() == prefix.length && prefix.starts(&recording.sequence)
        })?;
        self.kept[at..].rotate_left(1);
        let recording = self.kept.last_mut()?;
        recording.proven = true;
        Some(recording)
    }

    /// Keeps a sequence that has just been recorded, and returns the recordings that it evicts.
    pub fn keep(&mut self, sequence: Sequence, batch: Batch) -> Vec<Recording> {
        let fingerprint = sequence.fingerprint();
        let proven = self.seen.contains(&fingerprint);
        if !proven {
            if self.seen.len() == REMEMBERED_FINGERPRINTS {
                self.seen.pop_front();
            }
            self.seen.push_back(fingerprint);
        }
        match self.kept.iter().rposition(|kept| {
            kept.sequence.fingerprint() == fingerprint && kept.sequence.steps == sequence.steps
        }) {
            Some(same) => self.kept[same].batches.push_back(batch),
            None => self.kept.push(Recording { proven, ..Recording::new(sequence, batch) }),
        }
        std::iter::from_fn(|| self.surplus().map(|at| self.kept.remove(at))).collect()
    }

    fn surplus(&self) -> Option<usize> {
        let lists: usize = self.kept.iter().map(|recording| recording.batches.len()).sum();
        if self.kept.iter().filter(|recording| !recording.proven).count() > MAX_UNPROVEN {
            self.kept.iter().position(|recording| !recording.proven)
        } else {
            (self.kept.len() > MAX_RECORDINGS || lists > MAX_LISTS).then_some(0)
        }
    }

    pub fn remove_naming(&mut self, allocation: Serial) -> Vec<Recording> {
        let names = |recording: &mut Recording| {
            recording.sequence.steps.iter().any(|step| step.command.names(allocation))
        };
        self.kept.extract_if(.., names).collect()
    }

    pub fn remove_all(&mut self) -> Vec<Recording> {
        std::mem::take(&mut self.kept)
    }
}
