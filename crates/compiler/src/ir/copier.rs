//! Appends copies of statements, with some of their values replaced.

use super::{Builder, Statement, Value};
use rustc_hash::FxHashMap;
use std::mem;

/// Maps each value to its replacement in the copy. A value that is not listed is kept.
#[derive(Default)]
pub struct Copier(FxHashMap<Value, Value>);

impl Copier {
    pub fn replace(&mut self, old: Value, new: Value) {
        self.0.insert(old, new);
    }

    pub fn replacement(&self, old: Value) -> Option<Value> {
        self.0.get(&old).copied()
    }

    pub fn resolve(&self, old: Value) -> Value {
        self.replacement(old).unwrap_or(old)
    }

    /// Emits a copy of a value's definition, with its operands replaced.
    pub fn value(&mut self, builder: &mut Builder, old: Value) -> Value {
        let mut definition = builder.kernel[old].clone();
        definition.op.operands_mut().for_each(|operand| *operand = self.resolve(*operand));
        let new = builder.emit(definition.ty, definition.op);
        self.replace(old, new);
        new
    }

    /// Appends a copy of a statement and of all that is inside it.
    pub fn statement(&mut self, builder: &mut Builder, mut statement: Statement) {
        if let Statement::Let(old) = statement {
            self.value(builder, old);
            return;
        }
        for inner in statement.blocks_mut() {
            let statements = mem::take(inner).into_iter();
            *inner = builder.block(|it| statements.for_each(|each| self.statement(it, each)));
        }
        self.operands(&mut statement);
        builder.push(statement);
    }

    /// Replaces the values that the statement names itself. Its blocks are left to the caller.
    pub fn operands(&self, statement: &mut Statement) {
        statement.operands_mut().for_each(|operand| *operand = self.resolve(*operand));
    }
}
