//! Copies statements for one of Halide's items, whose ids are given.

use crate::ir::{Block, Builder, Copier, Definition, Id, Op, Place, Statement, Value};
use std::mem;

/// Which of Halide's items a copy stands for.
#[derive(Clone, Copy)]
pub struct Identity {
    pub local: [Value; 3],
    pub group: [Value; 3],
    /// The condition that the item exists, or `None` if it always does.
    pub exists: Option<Value>,
}

pub(super) struct ItemCopier<'a> {
    pub values: Copier,
    pub identity: Identity,
    /// Moves an access to where this item's elements are.
    pub relocate: &'a dyn Fn(&mut Builder, &mut Place),
}

/// Appends `block` as the item with this identity runs it.
pub fn copy_as(builder: &mut Builder, identity: Identity, block: Block) {
    let mut copier = ItemCopier { values: Copier::default(), identity, relocate: &|_, _| {} };
    builder.when(identity.exists, |builder| copier.block(builder, block));
}

impl ItemCopier<'_> {
    pub fn value(&mut self, builder: &mut Builder, old: Value) -> Value {
        let new = match builder.kernel[old].clone() {
            Definition { op: Op::Id(Id::Local, axis), .. } => self.identity.local[axis],
            Definition { op: Op::Id(Id::Group, axis), .. } => self.identity.group[axis],
            Definition { op: Op::Load(mut place), ty } => {
                place.index = self.values.resolve(place.index);
                (self.relocate)(builder, &mut place);
                builder.load(ty, place)
            }
            _ => return self.values.value(builder, old),
        };
        self.values.replace(old, new);
        new
    }

    pub fn block(&mut self, builder: &mut Builder, block: Block) {
        block.into_iter().for_each(|statement| self.statement(builder, statement));
    }

    pub fn statement(&mut self, builder: &mut Builder, mut statement: Statement) {
        if let Statement::Let(old) = statement {
            self.value(builder, old);
            return;
        }
        for inner in statement.blocks_mut() {
            *inner = builder.block(|builder| self.block(builder, mem::take(inner)));
        }
        self.values.operands(&mut statement);
        if let Statement::Store { place, .. } = &mut statement {
            (self.relocate)(builder, place);
        }
        builder.push(statement);
    }
}
