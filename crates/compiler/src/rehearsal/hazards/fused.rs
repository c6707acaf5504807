//! The stages that Halide fuses into one shared or heap allocation.
//!
//! Each load in the text reads one `Func`. If the bytes that it finds come from two, those overlap.

use super::super::Stages;
use super::super::machine::{Access, Doubt};
use crate::ir::{MemoryId, Space, Statement, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// A store, by the number of barriers before it in the text.
type Writer = usize;
/// An element lies within one word of so many bytes.
const WORD: usize = 8;

#[derive(Clone, Copy, Default)]
struct Byte {
    /// Where that is known.
    last_writer: Option<Writer>,
    /// A bit for each of the first 64 writers that has ever written it.
    writers: u64,
}

fn bit_of(writer: Writer) -> u64 {
    1u64.checked_shl(writer as u32).unwrap_or(0)
}

pub(super) struct FusedMemories<'a> {
    stages: &'a Stages,
    words: FxHashMap<(MemoryId, i64), [Byte; WORD]>,
    /// The stores whose index depends on data, and that may so have written any byte.
    scatters: FxHashSet<(MemoryId, Writer)>,
    /// For each lane of each load, how many bytes of each writer it has found.
    found: FxHashMap<(Value, usize), Vec<(Writer, usize)>>,
    /// The byte after the last that is sure to be written.
    pub end_of_shared: i64,
}

/// The word that an access touches, and the bytes in it.
fn bytes_of(access: &Access) -> Option<((MemoryId, i64), Range<usize>)> {
    let first = access.index?.checked_mul(access.size as i64)?;
    let start = first.rem_euclid(WORD as i64) as usize;
    Some(((access.memory, first - start as i64), start..start + access.size))
}

impl<'a> FusedMemories<'a> {
    pub fn new(stages: &'a Stages) -> FusedMemories<'a> {
        FusedMemories {
            stages,
            words: FxHashMap::default(),
            scatters: FxHashSet::default(),
            found: FxHashMap::default(),
            end_of_shared: 0,
        }
    }

    /// Empties the memories, and keeps what the loads have found.
    pub fn start_again(&mut self) {
        self.words.clear();
        self.scatters.clear();
    }

    pub fn has_strange_reads(&self) -> bool {
        self.found.values().any(|writers| {
            writers.iter().any(|&(writer, _)| self.stages.differ(writer, usual(writers)))
        })
    }

    pub fn write(&mut self, access: &Access, space: Space, writer: Writer) {
        let Some((word, bytes)) = bytes_of(access) else {
            self.scatters.insert((access.memory, writer));
            return;
        };
        if space == Space::Shared && !access.is_unsure {
            self.end_of_shared = self.end_of_shared.max(word.1.saturating_add(bytes.end as i64));
        }
        let last_writer = (!access.is_unsure).then_some(writer);
        for byte in &mut self.words.entry(word).or_default()[bytes] {
            *byte = Byte { last_writer, writers: byte.writers | last_writer.map_or(0, bit_of) };
        }
    }

    pub fn read(&mut self, access: &Access) -> Option<Doubt> {
        let (&Statement::Let(load), (word, bytes)) = (access.statement, bytes_of(access)?) else {
            return None;
        };
        let bytes = &self.words.get(&word)?[bytes];
        let writers = bytes.iter().filter_map(|byte| byte.last_writer);
        let found = self.found.entry((load, access.lane)).or_default();
        let mut is_strange = false;
        for writer in writers {
            match found.iter_mut().find(|(each, _)| *each == writer) {
                Some((_, count)) => *count += 1,
                None => found.push((writer, 1)),
            }
            is_strange |= found.len() > 1 && self.stages.differ(writer, usual(found));
        }
        let may_have_written = |&(memory, writer): &(MemoryId, Writer)| {
            memory == access.memory && !self.stages.differ(writer, usual(found))
        };
        let is_wrong = is_strange && !self.scatters.iter().any(may_have_written);
        let was_overwritten = bytes.iter().all(|byte| byte.writers & bit_of(usual(found)) != 0);
        is_wrong.then_some(Doubt { is_certain: true, was_overwritten, memory: access.memory })
    }
}

/// The writer of most of what a load has found, which is taken for the one that it means.
fn usual(found: &[(Writer, usize)]) -> Writer {
    found.iter().max_by_key(|(_, count)| count).map_or(0, |&(writer, _)| writer)
}
