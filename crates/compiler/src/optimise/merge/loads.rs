//! Covers the elements that a block loads from one row with as few wide loads as will do.

use super::writes::{Moment, Writes};
use super::{Merger, Row};
use crate::ir::{Block, Lane, Op, Statement, Value};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// Loads from one row, none of which any write between them can change.
struct Batch {
    row: Row,
    /// Of its first load.
    start: Moment,
    /// The offsets that it has to cover.
    wanted: BTreeSet<i32>,
    /// The offsets that are loaded anyway, and so are safe to load, as is all between them.
    safe: BTreeSet<i32>,
    /// The wide loads by their first offsets.
    windows: BTreeMap<i32, Window>,
}

struct Window {
    offsets: Vec<Option<i32>>,
    /// It is loaded where it is first needed.
    loaded: Option<Value>,
}

impl Merger {
    pub(super) fn merge_loads(&mut self, block: Block) -> Block {
        let (mut batches, members) = self.batches(&block);
        batches.iter_mut().for_each(|batch| self.cover(batch));
        self.builder.open();
        for statement in block {
            if let Statement::Let(value) = statement
                && let Some(&batch) = members.get(&value)
            {
                self.take_from(&mut batches[batch], value);
            }
            self.builder.push(statement);
        }
        self.builder.close()
    }

    /// The batches, and for each load that is to be merged the position of its own.
    fn batches(&self, block: &Block) -> (Vec<Batch>, FxHashMap<Value, usize>) {
        let kernel = &self.builder.kernel;
        let (mut batches, mut members) = (Vec::<Batch>::new(), FxHashMap::default());
        let mut latest: FxHashMap<Row, usize> = FxHashMap::default();
        let mut writes = Writes::default();
        for statement in block {
            writes.note(kernel, statement);
            let Statement::Let(value) = *statement else { continue };
            let Op::Load(place) = &kernel[value].op else { continue };
            let row = Row::of(place, kernel[value].ty.scalar);
            let joined = latest
                .get(&row)
                .copied()
                .filter(|&at| writes.spare(place, row.ty, batches[at].start));
            let at = joined.unwrap_or_else(|| {
                let (wanted, safe, windows) = Default::default();
                batches.push(Batch { row, start: writes.now(row.memory), wanted, safe, windows });
                batches.len() - 1
            });
            latest.insert(row, at);
            batches[at].safe.extend(place.offsets.iter().flatten());
            if self.is_a_part(place) {
                batches[at].wanted.extend(place.offsets.iter().flatten());
                members.insert(value, at);
            }
        }
        (batches, members)
    }

    /// Chooses the windows, from the lowest offset up.
    fn cover(&self, batch: &mut Batch) {
        let (Some(&lowest), Some(&highest)) = (batch.safe.first(), batch.safe.last()) else {
            return;
        };
        let granule = self.granule(batch.row);
        let widest = granule.map_or(1, |_| self.widest(batch.row));
        let granule = granule.unwrap_or(1);
        // The rest of an aligned word is safe to read too.
        let (floor, ceiling) =
            (lowest - lowest.rem_euclid(granule), highest - highest.rem_euclid(granule) + granule);
        let mut next = batch.wanted.first().copied();
        while let Some(first) = next {
            let start = first - first.rem_euclid(granule);
            let within: Vec<i32> = batch.wanted.range(first..start + widest).copied().collect();
            let needed = (within[within.len() - 1] - start + 1) as u32;
            let mut width = (needed.next_power_of_two() as i32)
                .max(granule)
                .min(1 << (ceiling - floor).ilog2());
            let is_sparse = self.is_for_a_cpu && within.len() < 3 && width > 4;
            if within.len() == 1 || is_sparse {
                width = 1;
            }
            let start = if width == 1 { first } else { start.min(ceiling - width) };
            let offsets = (start..start + width)
                .map(|offset| (lowest..=highest).contains(&offset).then_some(offset));
            batch.windows.insert(start, Window { offsets: offsets.collect(), loaded: None });
            next = batch.wanted.range(start + width..).next().copied();
        }
    }

    /// Makes a load pick its lanes from the windows.
    fn take_from(&mut self, batch: &mut Batch, value: Value) {
        let Op::Load(place) = self.builder.kernel[value].op.clone() else { return };
        let mut pick = |offset: i32| {
            let mut before = batch.windows.range_mut(..=offset).rev();
            let (start, window) =
                before.find(|(start, window)| offset < **start + window.offsets.len() as i32)?;
            let of = *window.loaded.get_or_insert_with(|| {
                let ty = batch.row.ty.times(window.offsets.len());
                let wide = self.place(batch.row, window.offsets.clone());
                self.builder.load(ty, wide)
            });
            Some(Lane { of, at: (offset - start) as usize })
        };
        let picked: Vec<Option<Lane>> =
            place.offsets.iter().map(|offset| offset.and_then(&mut pick)).collect();
        // A lane that is not used takes its neighbour's element.
        let mut neighbour =
            picked.iter().find_map(|&lane| lane).expect("the windows cover what is wanted");
        let lanes = picked.into_iter().map(|lane| {
            neighbour = lane.unwrap_or(neighbour);
            neighbour
        });
        self.builder.kernel[value].op = Op::Lanes(lanes.collect());
    }
}
