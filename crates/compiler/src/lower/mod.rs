//! From the syntax tree to the IR.
//!
//! Halide's text is lowered according to Halide's semantics, which are the results that the same
//! algorithm gives on the CPU. Wherever an OpenCL compiler would read the text differently, a
//! repair is counted. So a kernel with no repairs can be compiled as it was written.

mod arithmetic;
mod atomics;
mod calls;
mod conditions;
mod declarations;
mod expressions;
mod masks;
mod memory;
mod names;
mod printed;
mod statements;
mod term;

pub use printed::read_back;

use crate::ir::{Builder, Kernel, Op, Value};
use crate::repair_kind::{RepairKind, Repairs};
use crate::syntax::{Block, Function};
use crate::types::Numeric;
use crate::unsupported::{Result, Unsupported};
use names::Names;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;

/// Who wrote the source. Hand-written source has OpenCL's semantics, and is never repaired.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Dialect {
    Halide,
    Plain,
    /// This compiler's own.
    Printed,
}

struct Lowering<'a> {
    builder: Builder,
    dialect: Dialect,
    names: Names<'a>,
    repairs: Repairs,
    body: &'a Block<'a>,
    /// Worked out when a condition is first negated.
    names_of_masks: OnceCell<FxHashSet<&'a str>>,
}

pub fn lower(function: &Function, dialect: Dialect) -> Result<(Kernel, Repairs)> {
    let body = function.body.as_ref().ok_or(Unsupported::NotUnderstood)?;
    let mut lowering = Lowering {
        builder: Builder::rebuild(Kernel::default()).0,
        dialect,
        names: Names::new(body),
        repairs: Repairs::default(),
        body,
        names_of_masks: OnceCell::new(),
    };
    for (at, declared) in function.parameters.iter().enumerate() {
        lowering.parameter(declared, function.takes_shared_memory_at(at, lowering.is_halides()))?;
    }
    lowering.statements(body)?;
    Ok((lowering.builder.finish(), lowering.repairs))
}

impl<'a> Lowering<'a> {
    fn is_halides(&self) -> bool {
        self.dialect == Dialect::Halide
    }

    /// Counts a repair. It fails unless the source is Halide's.
    fn repair(&mut self, kind: RepairKind) -> Result<()> {
        self.repairs.add(kind, 1);
        if self.is_halides() { Ok(()) } else { Err(Unsupported::NotUnderstood) }
    }

    fn ty(&self, value: Value) -> Numeric {
        self.builder.ty(value)
    }

    fn op(&self, value: Value) -> &Op {
        &self.builder.kernel[value].op
    }
}
