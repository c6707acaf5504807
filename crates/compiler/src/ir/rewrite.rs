//! Rebuilds a body one statement at a time, for passes that change accesses and nothing round them.

use super::{Binary, Block, Builder, Kernel, Op, Place, Statement, Value};
use crate::types::Numeric;
use std::mem;

impl Kernel {
    /// The place of a load, a store or an atomic, and the type that it moves.
    pub fn access<'a>(&'a self, statement: &'a Statement) -> Option<(&'a Place, Numeric)> {
        match statement {
            Statement::Let(value) => match &self[*value].op {
                Op::Load(place) => Some((place, self[*value].ty)),
                _ => None,
            },
            Statement::Store { place, value }
            | Statement::AtomicAdd { place, value }
            | Statement::AtomicUpdate { place, new: value, .. } => Some((place, self[*value].ty)),
            _ => None,
        }
    }
}

impl Builder {
    /// Hands each statement to `append`, after those of its own blocks.
    pub fn rewrite(&mut self, block: Block, append: &mut impl FnMut(&mut Builder, Statement)) {
        for mut statement in block {
            for inner in statement.blocks_mut() {
                *inner = self.block(|builder| builder.rewrite(mem::take(inner), append));
            }
            append(self, statement);
        }
    }

    /// Adds `bytes`, which is a multiple of every vector's size, to the address that `statement`
    /// accesses.
    pub fn shift_access(&mut self, statement: &mut Statement, bytes: Value) {
        let Some((&Place { index, .. }, ty)) = self.kernel.access(statement) else { return };
        let elements = self.by_constant(Binary::Shr, bytes, ty.scalar.size().ilog2());
        let elements = self.convert(elements, self.ty(index).scalar);
        let index = self.binary(Binary::Add, index, elements);
        let operand = match statement {
            Statement::Let(value) => self.kernel[*value].op.operands_mut().next(),
            other => other.operands_mut().next(),
        };
        *operand.expect("an access names its index first") = index;
    }
}
