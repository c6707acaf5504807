//! The typed form of a kernel, on which every pass works.
//!
//! A value is defined once and never changes. Whatever does change lives in a memory, and is reached
//! by explicit loads and stores. Control flow is structured, and at most as deep as the parser
//! allows plus what a pass adds, so code may walk it by recursion.

mod builder;
mod copier;
mod dead_code;
mod known_bits;
mod op;
mod rewrite;
mod statement;
mod unused_lanes;
mod verify;

pub use builder::Builder;
pub use copier::Copier;
pub use dead_code::remove_dead_code;
pub use known_bits::trailing_zeros;
pub use op::{Binary, Comparison, Id, Lane, Op, Place};
pub use statement::{Block, Fence, Statement, walk, walk_mut};
pub use unused_lanes::drop_unused_lanes;
pub use verify::{verified, verify};

use crate::types::{Numeric, Scalar};
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    /// Its position in a side table with one entry for each of the kernel's values.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    pub ty: Numeric,
    pub op: Op,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MemoryId(u32);

impl MemoryId {
    pub fn from_index(index: u32) -> MemoryId {
        MemoryId(index)
    }

    /// Its position among the kernel's memories.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Global,
    /// Memory that a work-group shares, which OpenCL calls local.
    Shared,
    /// An array of this many elements that is private to a work-item.
    Private(u32),
    /// A texture with this many dimensions.
    Texture(u8),
}

#[derive(Clone, Debug)]
pub struct Memory {
    /// As in the text that was received. It is for messages; the printer chooses its own names.
    pub name: String,
    pub space: Space,
    /// The type that it is declared with. An access may use another.
    pub element: Scalar,
    pub is_read_only: bool,
    /// Only a texture can be write-only.
    pub is_write_only: bool,
    /// Whether the kernel promises that no other parameter reaches the same bytes.
    pub is_restricted: bool,
}

/// The prefix of the name of an allocation that Halide has fused from several.
const FUSED: &str = "_allocgroup__";

pub(crate) fn user_name(name: &str) -> &str {
    name.strip_prefix(FUSED).or(name.strip_prefix('_')).unwrap_or(name)
}

impl Memory {
    pub fn new(name: &str, space: Space, element: Scalar) -> Memory {
        Memory {
            name: name.into(),
            space,
            element,
            is_read_only: false,
            is_write_only: false,
            is_restricted: true,
        }
    }

    /// Whether it holds several stages that are stored on the heap, with a slice for each group.
    pub fn is_fused_heap(&self) -> bool {
        self.space == Space::Global && self.name.starts_with(FUSED)
    }

    /// At least as many as the places that Halide has put side by side in it.
    pub fn fused_places(&self) -> usize {
        self.user_name().split("__").count()
    }

    /// Whether the name shows two `Func`s in one place. Halide joins those of one place with `_`, and the
    /// places with `__`.
    pub fn has_in_one_place(&self, one: &str, other: &str) -> bool {
        let spelling = |func: &str| format!("_{}_", func.replace('.', "_").replace('$', "__"));
        let precedes = |first: &str, second: &str| {
            self.name.match_indices(first).any(|(start, _)| {
                let rest = self.name[start + first.len()..].split_once(second);
                rest.is_some_and(|(between, _)| !between.contains("__") && !between.ends_with('_'))
            })
        };
        let [one, other] = [one, other].map(spelling);
        precedes(&one, &other) || precedes(&other, &one)
    }

    /// Whether the name ends in a number, as in `_blur_0`. Halide names its heap allocations that
    /// way, but also a tuple's elements.
    pub fn may_be_heap(&self) -> bool {
        let is_numbered =
            self.name.rsplit_once('_').is_some_and(|(_, end)| end.parse::<u32>().is_ok());
        self.space == Space::Global && !self.is_read_only && is_numbered
    }

    /// The name without Halide's prefix.
    pub fn user_name(&self) -> &str {
        user_name(&self.name)
    }

    pub fn is_private(&self) -> bool {
        matches!(self.space, Space::Private(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parameter {
    /// Its operation is [`Op::Argument`].
    Scalar(Value),
    Memory(MemoryId),
}

/// An argument that a form takes after all of Halide's, the shared memory included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Extra {
    /// One side of the group that Halide asks for, as 32 bits.
    GroupSide(usize),
    /// The number of groups that Halide asks for along one axis, as 32 bits.
    GroupCount(usize),
    /// The number of groups that the form's mapping has along one axis, as 32 bits.
    MappedGroups(usize),
    /// The size of the shared memory, as 32 bits.
    SharedBytes,
    /// The bytes that are left free after each group's slice of the heap, as 32 bits.
    HeapGap,
    /// Where the buffer at this position starts, from its pointer, as 64 bits.
    FirstByte(usize),
    /// Where it ends, likewise.
    EndByte(usize),
    /// As 32 bits.
    TextureSide { parameter: usize, axis: usize },
    /// A 32-bit buffer. The first work-item to report a bad access claims the report by writing the
    /// token there.
    Claim,
    /// A 32-bit value that differs from the claim's initial contents.
    Token,
    /// A buffer of [`Report::BYTES`](crate::Report::BYTES).
    Report,
}

impl Extra {
    /// Whether it describes the grid that Halide asks for. Such extras come first.
    pub fn is_of_the_grid(self) -> bool {
        matches!(self, Extra::GroupSide(_) | Extra::GroupCount(_))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// Halide's parameters, followed by one for each of `extras`.
    pub parameters: Vec<Parameter>,
    pub extras: Vec<Extra>,
    pub body: Block,
    /// The only size of group that it is launched with, if that is known.
    pub group: Option<[u32; 3]>,
    /// Whether the optimiser has vectorised it, so that the device's compiler must not do so again.
    pub is_vectorised: bool,
    values: Vec<Definition>,
    memories: Vec<Memory>,
}

impl Kernel {
    /// Every value that was ever made, in that order. A pass may have stopped using some.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.values.len() as u32).map(Value)
    }

    pub fn memories(&self) -> impl ExactSizeIterator<Item = MemoryId> + use<> {
        (0..self.memories.len() as u32).map(MemoryId)
    }

    /// Makes a value, which the caller has to place unless [`Op::is_placed`] says otherwise.
    pub fn define(&mut self, ty: Numeric, op: Op) -> Value {
        self.values.push(Definition { ty, op });
        Value(self.values.len() as u32 - 1)
    }

    pub fn add_memory(&mut self, memory: Memory) -> MemoryId {
        self.memories.push(memory);
        MemoryId(self.memories.len() as u32 - 1)
    }

    /// The scalar argument that holds `extra`, which is added unless it is there.
    pub fn extra(&mut self, extra: Extra, ty: Scalar) -> Value {
        let first = self.parameters.len() - self.extras.len();
        if let Some(at) = self.extras.iter().position(|&each| each == extra)
            && let Parameter::Scalar(value) = self.parameters[first + at]
        {
            return value;
        }
        let value = self.define(ty.into(), Op::Argument(self.parameters.len()));
        self.parameters.push(Parameter::Scalar(value));
        self.extras.push(extra);
        value
    }

    /// Adds `extra` as a buffer.
    pub fn extra_buffer(&mut self, extra: Extra, element: Scalar) -> MemoryId {
        let memory = self.add_memory(Memory::new("an extra", Space::Global, element));
        self.parameters.push(Parameter::Memory(memory));
        self.extras.push(extra);
        memory
    }

    /// The integer or condition that `value` is in every lane, if it is one constant.
    pub fn constant(&self, value: Value) -> Option<i64> {
        let scalar = self.splat_of(value).unwrap_or(value);
        match self[scalar].op {
            Op::Constant(number) if !self[scalar].ty.scalar.is_float() => Some(number),
            _ => None,
        }
    }

    /// The scalar that every lane of a vector repeats.
    pub fn splat_of(&self, value: Value) -> Option<Value> {
        let Op::Lanes(lanes) = &self[value].op else { return None };
        let first = lanes[0];
        let repeats = !self[first.of].ty.is_vector() && lanes.iter().all(|&lane| lane == first);
        repeats.then_some(first.of)
    }

    /// The memory that a statement reads, without those of its blocks.
    pub fn read_by(&self, statement: &Statement) -> Option<MemoryId> {
        match statement {
            Statement::Let(value) => self[*value].op.memory(),
            Statement::AtomicAdd { place, .. } | Statement::AtomicUpdate { place, .. } => {
                Some(place.memory)
            }
            _ => None,
        }
    }

    /// Calls `visit` on each value that a statement uses, without those of its blocks.
    pub fn uses_of(&self, statement: &Statement, mut visit: impl FnMut(Value)) {
        match statement {
            Statement::Let(value) => self[*value].op.operands().for_each(&mut visit),
            other => other.operands().for_each(&mut visit),
        }
    }

    /// Whether the items of a group work together, through barriers or shared memory.
    pub fn items_cooperate(&self) -> bool {
        let mut found = false;
        walk(&self.body, &mut |statement| {
            let mut memories = self.read_by(statement).into_iter().chain(statement.written());
            found |= matches!(statement, Statement::Barrier(_))
                || memories.any(|memory| self[memory].space == Space::Shared);
        });
        found
    }

    /// Calls `change` on the place of every load, store and atomic, with the type that it moves.
    pub fn change_places(&mut self, mut change: impl FnMut(&mut Place, Numeric, &Memory)) {
        let Kernel { body, values, memories, .. } = self;
        walk_mut(body, &mut |statement| {
            let (ty, place) = match statement {
                Statement::Let(value) => match &mut values[value.index()] {
                    Definition { ty, op: Op::Load(place) } => (*ty, place),
                    _ => return,
                },
                Statement::Store { place, value }
                | Statement::AtomicAdd { place, value }
                | Statement::AtomicUpdate { place, new: value, .. } => {
                    (values[value.index()].ty, place)
                }
                _ => return,
            };
            let memory = &memories[place.memory.index()];
            change(place, ty, memory);
        });
    }
}

impl Index<Value> for Kernel {
    type Output = Definition;

    fn index(&self, value: Value) -> &Definition {
        &self.values[value.index()]
    }
}

impl IndexMut<Value> for Kernel {
    fn index_mut(&mut self, value: Value) -> &mut Definition {
        &mut self.values[value.index()]
    }
}

impl Index<MemoryId> for Kernel {
    type Output = Memory;

    fn index(&self, memory: MemoryId) -> &Memory {
        &self.memories[memory.index()]
    }
}

impl IndexMut<MemoryId> for Kernel {
    fn index_mut(&mut self, memory: MemoryId) -> &mut Memory {
        &mut self.memories[memory.index()]
    }
}
