//! A program's cache of rehearsal results and of the warnings that it has given.

use super::rehearsals::Rehearsals;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Mutex;

#[derive(Default)]
pub(super) struct Inspection {
    /// By the kernel's index.
    pub verdicts: Mutex<FxHashMap<usize, Rehearsals>>,
    pub misreads_bfloat16: Mutex<FxHashMap<usize, bool>>,
    pub warnings: Mutex<FxHashSet<String>>,
}
