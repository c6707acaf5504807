//! The writes that a block has made so far, which say how far a load may be moved.

use crate::ir::{Kernel, MemoryId, Place, Statement, walk};
use crate::types::Scalar;
use rustc_hash::FxHashMap;
use std::slice;

/// A load is not moved past more writes to its memory than this.
const MOST_WRITES_PASSED: usize = 96;

/// For each memory, where each write goes and the type that it moves, unless it may go anywhere.
#[derive(Default)]
pub(super) struct Writes(FxHashMap<MemoryId, Vec<Option<(Place, Scalar)>>>);

/// How many writes to one memory had been made at some point.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(usize);

impl Writes {
    pub fn note(&mut self, kernel: &Kernel, statement: &Statement) {
        if let Statement::Store { place, value } = statement {
            return self
                .0
                .entry(place.memory)
                .or_default()
                .push(Some((place.clone(), kernel[*value].ty.scalar)));
        }
        walk(slice::from_ref(statement), &mut |inner| {
            let changed = match inner {
                Statement::Barrier(_) => {
                    kernel.memories().filter(|&memory| !kernel[memory].is_read_only).collect()
                }
                _ => Vec::from_iter(inner.written()),
            };
            changed.into_iter().for_each(|memory| self.0.entry(memory).or_default().push(None));
        });
    }

    pub fn now(&self, memory: MemoryId) -> Moment {
        Moment(self.0.get(&memory).map_or(0, Vec::len))
    }

    /// Whether a place still holds what it held then.
    pub fn spare(&self, place: &Place, ty: Scalar, since: Moment) -> bool {
        let writes = self.0.get(&place.memory).map_or(&[][..], |all| &all[since.0..]);
        let is_elsewhere = |write: &Option<(Place, Scalar)>| {
            write.as_ref().is_some_and(|(to, of)| !place.may_overlap(ty, to, *of))
        };
        writes.len() <= MOST_WRITES_PASSED && writes.iter().all(is_elsewhere)
    }
}
