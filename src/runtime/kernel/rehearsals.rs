//! Decides which launches of a kernel to rehearse, and caches the verdicts.
//!
//! Rehearsing every new list of scalars would slow down a program whose scalars keep changing.
//! Rehearsing only the first few would miss a fault that a later size or parameter brings out. So a
//! launch is rehearsed if any one of its numbers has a magnitude that this number has not had before.

use halide_ze_compiler::{Hazard, Script, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// The first launches with each size of group and of shared memory are rehearsed in any case.
const REHEARSALS_OF_EACH_SIZE: usize = 4;
/// Each number up to this has a magnitude of its own. Larger ones go by their power of two.
const LARGEST_EXACT: u64 = 8;

/// The sides of the group, and the bytes of shared memory.
type Size = ([u32; 3], u32);

fn size_of_group(script: &Script) -> Size {
    (script.group, script.shared_bytes)
}

/// The position and the magnitude of each side of the grid, each integer and each buffer's size.
fn magnitudes(script: &Script) -> impl Iterator<Item = (usize, u64)> {
    let numbers = script.groups.map(i64::from).into_iter().chain(script.arguments.iter().copied());
    let magnitude = |number: i64| match number as u64 {
        small @ ..=LARGEST_EXACT => small,
        large => LARGEST_EXACT + u64::from(large.ilog2()),
    };
    numbers.map(magnitude).enumerate()
}

/// The rehearsals of one [`Size`].
struct SizeRecord {
    count: usize,
    /// Present only if every one of them had a hazard.
    hazard: Option<Hazard>,
}

/// The rehearsals of one kernel.
#[derive(Default)]
pub(super) struct Rehearsals {
    verdicts: FxHashMap<Script, Arc<Verdict>>,
    sizes: FxHashMap<Size, SizeRecord>,
    magnitudes: FxHashSet<(usize, u64)>,
    /// The largest repair of shared memory so far, and the largest of the heap.
    most_repaired: Verdict,
}

impl Rehearsals {
    /// The verdict to use without a rehearsal, or `None` if the launch should be rehearsed.
    pub fn verdict(&self, script: &Script) -> Option<Arc<Verdict>> {
        if let Some(verdict) = self.verdicts.get(script) {
            return Some(verdict.clone());
        }
        let size = self.sizes.get(&size_of_group(script))?;
        let is_familiar = size.count >= REHEARSALS_OF_EACH_SIZE
            && magnitudes(script).all(|magnitude| self.magnitudes.contains(&magnitude));
        // A repair that is not needed does no harm, but a false hazard would fail a right launch.
        let generalised = || Verdict { hazard: size.hazard.clone(), ..self.most_repaired.clone() };
        is_familiar.then(|| Arc::new(generalised()))
    }

    pub fn add(&mut self, script: Script, verdict: Arc<Verdict>) {
        let first = || SizeRecord { count: 0, hazard: verdict.hazard.clone() };
        let size = self.sizes.entry(size_of_group(&script)).or_insert_with(first);
        size.count += 1;
        size.hazard = size.hazard.take().and(verdict.hazard.clone());
        self.magnitudes.extend(magnitudes(&script));
        let short_heap = verdict.short_heap.max(self.most_repaired.short_heap);
        if verdict.more_shared_bytes >= self.most_repaired.more_shared_bytes {
            self.most_repaired = Verdict::clone(&verdict);
        }
        self.most_repaired.short_heap = short_heap;
        self.verdicts.insert(script, verdict);
    }

    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.values().map(Arc::as_ref)
    }
}
