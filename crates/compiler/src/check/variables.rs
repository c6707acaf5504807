//! The private variables that a checked kernel adds.

use crate::ir::{Builder, Memory, MemoryId, Place, Space, Statement, Value};
use crate::types::{Numeric, Scalar};

pub fn variable(builder: &mut Builder, ty: Numeric) -> MemoryId {
    let memory = Memory::new("a variable", Space::Private(ty.lanes as u32), ty.scalar);
    let memory = builder.kernel.add_memory(memory);
    builder.push(Statement::Allocate(memory));
    memory
}

pub fn place_at(builder: &mut Builder, memory: MemoryId, index: usize, ty: Numeric) -> Place {
    Place::dense(memory, builder.int(index as i64), ty)
}

pub fn store_word(builder: &mut Builder, memory: MemoryId, word: usize, value: Value) {
    let value = builder.convert(value, Scalar::Long);
    let place = place_at(builder, memory, word, Scalar::Long.into());
    builder.store(place, value);
}

pub fn load_word(builder: &mut Builder, memory: MemoryId, word: usize) -> Value {
    let place = place_at(builder, memory, word, Scalar::Long.into());
    builder.load(Scalar::Long.into(), place)
}
