//! From the syntax tree to the IR.
//!
//! Halide's text is lowered by what Halide means by it, which is what the same algorithm gives on the
//! CPU. Wherever that is not what an OpenCL compiler would make of the text, a repair is counted. So a
//! kernel with no repair means the same as its text, and can be compiled as it was written.

mod arithmetic;
mod atomics;
mod calls;
mod conditions;
mod expressions;
mod masks;
mod memory;
mod names;
mod printed;
mod statements;

pub use printed::read_back;

use crate::ir::{Builder, Kernel, Memory, Op, Parameter, Space, Value};
use crate::repair_kind::{RepairKind, Repairs};
use crate::syntax::{Base, Block, Declaration, Function};
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};
use names::{Binding, Names};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;

/// Who wrote a text. In a person's, `fmod` means `fmod`, and nothing is repaired.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Dialect {
    Halide,
    Plain,
    /// This compiler's own.
    Printed,
}

/// What an expression gives.
#[derive(Clone, Copy, Debug)]
enum Term {
    Number(Value),
    /// Conditions that the text holds as integers of this type, with -1 for true.
    Mask(Value, Scalar),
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

    /// Notes a departure from the text, which only Halide's allows.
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

    fn parameter(&mut self, declared: &Declaration<'a>, is_shared: bool) -> Result<()> {
        let Declaration { ty, name, .. } = *declared;
        let is_halides = self.is_halides();
        let kernel = &mut self.builder.kernel;
        let (space, element) = match ty.base {
            Base::Image(rank) => (Space::Texture(rank), Scalar::Float),
            Base::Numeric(numeric) if ty.is_pointer => {
                (if is_shared { Space::Shared } else { Space::Global }, numeric.scalar)
            }
            Base::Numeric(numeric) => {
                let value = kernel.define(numeric, Op::Argument(kernel.parameters.len()));
                kernel.parameters.push(Parameter::Scalar(value));
                return self.declare_parameter(declared, Binding::Term(Term::Number(value)));
            }
            Base::Other => return Err(Unsupported::NotUnderstood),
        };
        let memory = kernel.add_memory(Memory {
            is_read_only: ty.is_read_only,
            is_write_only: ty.is_write_only,
            is_restricted: is_halides,
            ..Memory::new(name, space, memory::stored(element))
        });
        kernel.parameters.push(Parameter::Memory(memory));
        let pointee = ty.numeric().unwrap_or(element.into());
        if space == Space::Shared && is_halides && self.names.is_declared(name) {
            return self.repair(RepairKind::ReservedNames);
        }
        self.declare_parameter(declared, Binding::Memory(memory, pointee))
    }
}
