//! Fused stages that are read only at indices which depend on data, so that no read shows their place.
//!
//! Such a table is put down to the first gather after it. If another stage overwrites it, and that gather
//! runs again before the table is filled again, the two overlap.

use super::super::stages::{Stages, Writer};
use crate::ir::Value;
use rustc_hash::{FxHashMap, FxHashSet};

/// The writers of one memory.
#[derive(Default)]
pub(super) struct Tables {
    since_last_gather: FxHashSet<Writer>,
    before_gather: FxHashMap<Value, FxHashSet<Writer>>,
    read_at_known_index: FxHashSet<Writer>,
    overwritten: FxHashSet<Writer>,
}

impl Tables {
    /// `earlier` are the last writers of the bytes.
    pub fn write(
        &mut self,
        stages: &Stages,
        writer: Writer,
        earlier: impl Iterator<Item = Writer>,
    ) {
        self.since_last_gather.insert(writer);
        self.overwritten.retain(|&other| stages.differ(other, writer));
        let is_news = |&other: &Writer| other != writer && stages.differ(other, writer);
        self.overwritten.extend(earlier.filter(is_news));
    }

    pub fn read(&mut self, writers: impl Iterator<Item = Writer>) {
        self.read_at_known_index.extend(writers);
    }

    /// Whether the load's table has been overwritten.
    pub fn gather(&mut self, stages: &Stages, load: Value) -> bool {
        let before = self.before_gather.entry(load).or_default();
        before.extend(self.since_last_gather.drain());
        let is_table =
            |&writer: &Writer| self.read_at_known_index.iter().all(|&it| stages.differ(it, writer));
        before.intersection(&self.overwritten).any(is_table)
    }

    /// Keeps only what is known of the stages.
    pub fn start_again(&mut self) {
        let read_at_known_index = std::mem::take(&mut self.read_at_known_index);
        *self = Tables { read_at_known_index, ..Tables::default() };
    }
}
