//! On a CPU an atomic takes as long as twenty plain additions, and far longer where cores contend. So an
//! item that adds into a small table, and does nothing else with it, counts in a private copy and adds
//! that once at its end. Integer sums do not depend on their order.

use crate::interval::Interval;
use crate::ir::{
    Binary, Block, Builder, Comparison, Kernel, Memory, MemoryId, Place, Space, Statement, walk,
};
use crate::types::Scalar;
use std::collections::BTreeMap;
use std::mem;

/// A private table stays in a core's first cache, and clearing it costs little beside a tile's work.
const LARGEST_TABLE_BYTES: i64 = 16 << 10;

/// The elements of a memory that a kernel adds into.
#[derive(Clone, Copy)]
struct Table {
    ty: Scalar,
    elements: Interval,
}

pub(super) fn count_privately(mut kernel: Kernel) -> Kernel {
    for (memory, table) in tables(&kernel) {
        let length = table.elements.high - table.elements.low + 1;
        let own = kernel.add_memory(Memory::new(
            &kernel[memory].name,
            Space::Private(length as u32),
            table.ty,
        ));
        let (mut builder, body) = Builder::rebuild(kernel);
        let (ty, end, zero) = (table.ty.into(), builder.int(length), builder.number(table.ty, 0));
        builder.push(Statement::Allocate(own));
        builder.repeat(end, |builder, at| builder.store(Place::dense(own, at, ty), zero));
        redirect(&mut builder, body, memory, own, table);
        builder.repeat(end, |builder, at| {
            // An element that nothing was added to may lie outside the buffer.
            let value = builder.load(ty, Place::dense(own, at, ty));
            let was_added_to = builder.compare(Comparison::NotEqual, value, zero);
            builder.when(Some(was_added_to), |builder| {
                let index = builder.by_constant(Binary::Add, at, table.elements.low);
                builder
                    .push(Statement::AtomicAdd { place: Place::dense(memory, index, ty), value });
            });
        });
        kernel = builder.finish();
    }
    kernel
}

fn tables(kernel: &Kernel) -> Vec<(MemoryId, Table)> {
    let mut uses: BTreeMap<MemoryId, Option<Table>> = BTreeMap::new();
    walk(&kernel.body, &mut |statement| {
        if let Statement::AtomicAdd { place, value } = statement {
            let ty = kernel[*value].ty.scalar;
            let new =
                Table { ty, elements: place.reach.map(|byte| byte.div_euclid(ty.size() as i64)) };
            let table = uses.entry(place.memory).or_insert(Some(new));
            *table = table
                .filter(|old| old.ty == ty)
                .map(|old| Table { ty, elements: old.elements.union(new.elements) });
        } else {
            uses.extend(
                kernel
                    .read_by(statement)
                    .into_iter()
                    .chain(statement.written())
                    .map(|memory| (memory, None)),
            );
        }
    });
    let is_small = |table: &Table| {
        table.elements.is_within(Interval::new(-1 << 30, 1 << 30))
            && (table.elements.high - table.elements.low) * (table.ty.size() as i64)
                < LARGEST_TABLE_BYTES
    };
    uses.into_iter().filter_map(|(memory, table)| Some((memory, table.filter(is_small)?))).collect()
}

fn redirect(builder: &mut Builder, block: Block, from: MemoryId, to: MemoryId, table: Table) {
    for mut statement in block {
        match statement {
            Statement::AtomicAdd { mut place, value } if place.memory == from => {
                let index = builder.by_constant(Binary::Sub, place.index, table.elements.low);
                place = Place { memory: to, index, reach: Interval::ALL, ..place };
                let old = builder.load(table.ty.into(), place.clone());
                let sum = builder.binary(Binary::Add, old, value);
                builder.store(place, sum);
            }
            _ => {
                for inner in statement.blocks_mut() {
                    *inner = builder
                        .block(|builder| redirect(builder, mem::take(inner), from, to, table));
                }
                builder.push(statement);
            }
        }
    }
}
