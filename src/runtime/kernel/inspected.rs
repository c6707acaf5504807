//! A program's cache of rehearsal results and of the warnings that it has given.

use halide_ze_compiler::{Script, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Arc, Mutex};

#[derive(Default)]
pub(super) struct Inspection {
    /// By kernel, oldest first.
    pub verdicts: Mutex<FxHashMap<usize, RehearsalCache>>,
    pub misreads_bfloat16: Mutex<FxHashMap<usize, bool>>,
    pub warnings: Mutex<FxHashSet<String>>,
}

pub(super) type RehearsalCache = Vec<(Script, Arc<Verdict>)>;
