//! The stages that Halide fuses into one shared or heap allocation.
//!
//! Each load in the text reads one `Func`. If the bytes that it finds come from two, those overlap.

use super::super::machine::{Access, Doubt};
use super::super::stages::{Stages, Writer};
use super::tables::Tables;
use crate::ir::{Kernel, Memory, MemoryId, Space, Statement, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::ops::Range;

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

/// How much of one writer's work a load has found.
struct Find {
    writer: Writer,
    bytes: usize,
    first_word: i64,
    spans_words: bool,
}

/// What one lane of one load has found.
struct Finds<'a> {
    memory: &'a Memory,
    /// How many barriers come before the load in the text.
    position: usize,
    by_writer: Vec<Find>,
}

impl Finds<'_> {
    fn add(&mut self, writer: Writer, word: i64) {
        match self.by_writer.iter_mut().find(|find| find.writer == writer) {
            Some(find) => {
                find.bytes += 1;
                find.spans_words |= word != find.first_word;
            }
            None => {
                self.by_writer.push(Find {
                    writer,
                    bytes: 1,
                    first_word: word,
                    spans_words: false,
                });
            }
        }
    }

    /// The writer that the load is taken to mean. That is the last one before it, since the padding of a
    /// stage, which may be most of it, still holds the stage whose place it has taken. A writer that is
    /// found in one word alone may be a neighbour that overlaps, so then the commonest is taken, unless
    /// Halide has given it the other's place.
    fn meant(&self, stages: &Stages) -> Writer {
        let finds = || self.by_writer.iter();
        let earlier = finds().filter(|find| find.writer <= self.position && find.spans_words);
        let commonest = || finds().max_by_key(|find| find.bytes);
        let widespread = earlier.max_by_key(|find| find.writer).or_else(commonest);
        let widespread = widespread.map_or(0, |find| find.writer);
        let is_successor = |&writer: &Writer| {
            (widespread + 1..=self.position).contains(&writer)
                && stages.share_a_place(self.memory, widespread, writer)
        };
        finds().map(|find| find.writer).filter(is_successor).max().unwrap_or(widespread)
    }
}

pub(super) struct FusedMemories<'a> {
    kernel: &'a Kernel,
    stages: &'a Stages,
    words: FxHashMap<(MemoryId, i64), [Byte; WORD]>,
    /// The stores whose index depends on data, and that may so have written any byte.
    scatters: FxHashSet<(MemoryId, Writer)>,
    /// By load and lane.
    found: FxHashMap<(Value, usize), Finds<'a>>,
    tables: FxHashMap<MemoryId, Tables>,
    has_lost_a_table: bool,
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
    pub fn new(kernel: &'a Kernel, stages: &'a Stages) -> FusedMemories<'a> {
        FusedMemories {
            kernel,
            stages,
            words: FxHashMap::default(),
            scatters: FxHashSet::default(),
            found: FxHashMap::default(),
            tables: FxHashMap::default(),
            has_lost_a_table: false,
            end_of_shared: 0,
        }
    }

    /// Empties the memories, and keeps what the loads have found.
    pub fn start_again(&mut self) {
        self.words.clear();
        self.scatters.clear();
        self.tables.values_mut().for_each(Tables::start_again);
    }

    pub fn has_strange_reads(&self) -> bool {
        self.has_lost_a_table
            || self.found.values().any(|finds| {
                let meant = finds.meant(self.stages);
                finds.by_writer.iter().any(|find| self.stages.differ(find.writer, meant))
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
        let bytes = &mut self.words.entry(word).or_default()[bytes];
        let earlier = bytes.iter().filter_map(|byte| byte.last_writer);
        self.tables.entry(access.memory).or_default().write(self.stages, writer, earlier);
        for byte in bytes {
            *byte = Byte { last_writer, writers: byte.writers | last_writer.map_or(0, bit_of) };
        }
    }

    /// `position` is the number of barriers before the load in the text.
    pub fn read(&mut self, access: &Access, position: usize) -> Option<Doubt> {
        let &Statement::Let(load) = access.statement else { return None };
        let tables = self.tables.get_mut(&access.memory)?;
        let Some((word, bytes)) = bytes_of(access) else {
            let is_lost = tables.gather(self.stages, load);
            self.has_lost_a_table |= is_lost;
            let doubt = Doubt {
                is_certain: false,
                was_overwritten: true,
                memory: access.memory,
                right_bytes: Reverse(0),
            };
            return is_lost.then_some(doubt);
        };
        let bytes = &self.words.get(&word)?[bytes];
        let writers = || bytes.iter().filter_map(|byte| byte.last_writer);
        let memory = &self.kernel[access.memory];
        let nothing = || Finds { memory, position, by_writer: Vec::new() };
        let finds = self.found.entry((load, access.lane)).or_insert_with(nothing);
        writers().for_each(|writer| finds.add(writer, word.1));
        let meant = finds.meant(self.stages);
        tables.read(writers().filter(|&writer| writer == meant));
        let is_strange =
            writers().any(|writer| writer != meant && self.stages.differ(writer, meant));
        let may_have_written = |&(memory, writer): &(MemoryId, Writer)| {
            memory == access.memory && !self.stages.differ(writer, meant)
        };
        let is_wrong = is_strange && !self.scatters.iter().any(may_have_written);
        let was_overwritten = bytes.iter().all(|byte| byte.writers & bit_of(meant) != 0);
        let right_bytes = bytes.iter().take_while(|byte| byte.last_writer == Some(meant)).count();
        let right_bytes = Reverse(right_bytes as u8);
        is_wrong.then_some(Doubt {
            is_certain: true,
            was_overwritten,
            memory: access.memory,
            right_bytes,
        })
    }
}
