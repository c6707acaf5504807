//! How a launch spreads its work over a group's items, for the profile's advice.

use super::machine::{self, Access, Doubt, Observer};
use super::survey::Survey;
use super::{Script, Stages};
use crate::ir::{Kernel, MemoryId, Space};
use rustc_hash::FxHashMap;

/// Elements that lie this far apart are in different cache lines.
const LINE_BYTES: u64 = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Habits {
    /// The accesses to buffers and shared memory that a group makes one after another.
    pub accesses_in_turn: u64,
    /// Those of them that one item makes while the others wait at a barrier.
    pub serial_accesses: u64,
    /// The `Func` with the most of those, unless it is the kernel's own.
    pub serial_stage: Option<String>,
    /// The share of the accesses to buffers in which neighbours along x are a cache line or more apart,
    /// while neighbours along another axis of the group share one.
    pub column_share: f64,
}

/// Nothing if the rehearsal takes too long.
pub(crate) fn habits(kernel: &Kernel, stages: &Stages, script: &Script) -> Option<Habits> {
    let survey = &Survey::of(kernel);
    let [width, height, depth] = script.group.map(|side| side as usize);
    let across = if height > 1 { width } else { width * depth.min(2) / 2 };
    let mut watch = HabitWatch {
        kernel,
        survey,
        neighbours: [0, 1, across],
        walks: FxHashMap::default(),
        work: FxHashMap::default(),
        writer: 0,
        in_turn: 0.0,
        serial: FxHashMap::default(),
    };
    machine::run(kernel, survey, script, machine::middle_group(script), &mut watch)?;
    let weight = |is_wanted: fn(&&AccessPattern) -> bool| -> f64 {
        watch.walks.values().filter(is_wanted).map(|walk| walk.weight).sum()
    };
    let serial = watch.serial.iter().filter(|_| width * height * depth > 1);
    let worst = serial.clone().max_by(|a, b| a.1.total_cmp(b.1));
    Some(Habits {
        accesses_in_turn: watch.in_turn as u64,
        serial_accesses: serial.map(|(_, accesses)| accesses).sum::<f64>() as u64,
        serial_stage: worst.and_then(|(&writer, _)| stages.after(writer).last().cloned()),
        column_share: weight(|walk| walk.is_down_a_column())
            / weight(|walk| !walk.is_uniform()).max(1.0),
    })
}

/// One access to a buffer in the text.
#[derive(Default)]
struct AccessPattern {
    /// The first byte that each of the neighbours touches.
    bytes: [Option<i64>; 3],
    /// Of all its lanes, in bytes.
    width: u64,
    /// How often the first item makes it.
    weight: f64,
}

impl AccessPattern {
    fn distance(&self, neighbour: usize) -> Option<u64> {
        Some(self.bytes[neighbour]?.abs_diff(self.bytes[0]?))
    }

    fn is_uniform(&self) -> bool {
        self.distance(1) == Some(0)
    }

    fn is_down_a_column(&self) -> bool {
        let line = LINE_BYTES.max(self.width + 1);
        self.distance(1).is_some_and(|bytes| bytes >= line)
            && self.distance(2).is_some_and(|bytes| (1..line).contains(&bytes))
    }
}

struct HabitWatch<'a> {
    kernel: &'a Kernel,
    survey: &'a Survey,
    /// The first item, the next along x, and the next along another axis.
    neighbours: [usize; 3],
    /// By the statement's address.
    walks: FxHashMap<usize, AccessPattern>,
    /// By item, since the last barrier.
    work: FxHashMap<usize, f64>,
    /// How many barriers come before the last store in the text.
    writer: usize,
    in_turn: f64,
    /// By writer.
    serial: FxHashMap<usize, f64>,
}

impl HabitWatch<'_> {
    fn count(&mut self, access: &Access) {
        let memory = &self.kernel[access.memory];
        if !memory.is_private() && access.lane == 0 {
            *self.work.entry(access.item).or_default() += access.weight;
        }
        let neighbour = self.neighbours.iter().position(|&item| item == access.item);
        let (Space::Global, Some(neighbour)) = (memory.space, neighbour) else { return };
        let walk = self.walks.entry(std::ptr::from_ref(access.statement).addr()).or_default();
        let byte = access.index.and_then(|index| index.checked_mul(access.size as i64));
        walk.bytes[neighbour] = walk.bytes[neighbour].or(byte);
        walk.width = walk.width.max(((access.lane + 1) * access.size) as u64);
        walk.weight += if neighbour == 0 { access.weight } else { 0.0 };
    }
}

impl Observer for HabitWatch<'_> {
    fn follows(&self, _: MemoryId) -> bool {
        false
    }

    fn read(&mut self, access: &Access) -> Option<Doubt> {
        self.count(access);
        None
    }

    fn write(&mut self, access: &Access, _: Option<Doubt>) {
        self.count(access);
        self.writer = self.survey.barriers_before(access.statement);
    }

    fn barrier(&mut self) {
        let longest = self.work.values().copied().fold(0.0, f64::max);
        self.in_turn += longest;
        if self.work.len() == 1 {
            *self.serial.entry(self.writer).or_default() += longest;
        }
        self.work.clear();
    }
}
