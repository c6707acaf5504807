//! Makes right what Halide's code generator gets wrong. `docs/kernels.md` lists the faults.
//!
//! The right result is that of the same algorithm on the CPU. Each rule matches text that Halide
//! writes only in the faulty case, so a module with no fault comes back untouched.

mod arithmetic;
mod atomics;
mod preamble;
mod scope;
mod vectors;

use super::edit::Edits;
use super::parser;
use super::syntax::{Function, Statement};
use scope::Scope;
use std::borrow::Cow;
use std::fmt;

/// What the device and its compiler can do.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub fp16: bool,
    pub fp64: bool,
    /// Whether it can round a float's quotient and square root correctly.
    pub correct_rounding: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepairKind {
    ThreeLanes,
    HighLanes,
    VectorHelpers,
    FloatRemainder,
    DivisionByZero,
    BitCounts,
    Rounding,
    ConstantTypes,
    WideAtomics,
    SharedAtomics,
    PrivateAtomics,
    UnusableHelpers,
    StrictFloat,
}

impl fmt::Display for RepairKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::ThreeLanes => "three-lane access",
            Self::HighLanes => "lanes 10 to 15",
            Self::VectorHelpers => "vector built by lanes",
            Self::FloatRemainder => "float remainder",
            Self::DivisionByZero => "unsigned division by zero",
            Self::BitCounts => "bit count",
            Self::Rounding => "rounding of ties",
            Self::ConstantTypes => "constant of the wrong type",
            Self::WideAtomics => "64-bit atomic",
            Self::SharedAtomics => "atomic in shared memory",
            Self::PrivateAtomics => "atomic in private memory",
            Self::UnusableHelpers => "helper for a missing type",
            Self::StrictFloat => "strict float",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub kind: RepairKind,
    /// Absent for a repair of the module as a whole.
    pub kernel: Option<String>,
    /// How many statements or helpers it changed.
    pub count: usize,
}

#[derive(Debug)]
pub struct Repaired<'a> {
    /// Borrowed where it is unchanged.
    pub text: Cow<'a, str>,
    /// What to add to the compiler's options.
    pub options: Option<&'static str>,
    pub repairs: Vec<Repair>,
}

/// Gives `Some` where it has repaired the statement, and otherwise makes no edit.
type Rule = fn(&Scope, &Statement, &mut Edits) -> Option<()>;

const RULES: &[(RepairKind, Rule)] = &[
    (RepairKind::ThreeLanes, vectors::three_lanes),
    (RepairKind::HighLanes, vectors::high_lanes),
    (RepairKind::VectorHelpers, vectors::helpers),
    (RepairKind::FloatRemainder, arithmetic::float_remainder),
    (RepairKind::DivisionByZero, arithmetic::division_by_zero),
    (RepairKind::BitCounts, arithmetic::bit_count),
    (RepairKind::Rounding, arithmetic::rounding),
    (RepairKind::ConstantTypes, arithmetic::constant_types),
    (RepairKind::WideAtomics, atomics::wide),
    (RepairKind::SharedAtomics, atomics::shared),
    (RepairKind::PrivateAtomics, atomics::private),
];

fn repair_kernel(source: &str, kernel: &Function, edits: &mut Edits) -> Vec<Repair> {
    let Some(body) = &kernel.body else { return Vec::new() };
    let mut scope = Scope::new(source, kernel);
    let mut counts = [0; RULES.len()];
    body.walk(&mut |statement| {
        for ((_, rule), count) in RULES.iter().zip(&mut counts) {
            *count += usize::from(rule(&scope, statement, edits).is_some());
        }
        scope.learn(statement);
    });
    let made = RULES.iter().zip(counts).filter(|&(_, count)| count > 0);
    made.map(|(&(kind, _), count)| Repair { kind, kernel: Some(kernel.name.into()), count })
        .collect()
}

/// Text that Halide did not write is left alone: there, `fmod` means `fmod`.
pub fn repair(source: &str, abilities: Abilities) -> Repaired<'_> {
    let mut edits = Edits::default();
    let mut repairs = Vec::new();
    let mut options = None;
    if let Some(target) = preamble::target(source) {
        let module = parser::parse(source);
        let mut of_module = |kind, count| {
            repairs.extend((count > 0).then_some(Repair { kind, kernel: None, count }));
        };
        let removed = preamble::remove_unusable_helpers(&module, abilities, &mut edits);
        of_module(RepairKind::UnusableHelpers, removed);
        if abilities.correct_rounding && target.split('-').any(|feature| feature == "strict_float")
        {
            let approximate = preamble::approximate_operations(&module);
            of_module(RepairKind::StrictFloat, approximate);
            options = (approximate > 0).then_some("-cl-fp32-correctly-rounded-divide-sqrt");
        }
        for kernel in module.kernels() {
            repairs.extend(repair_kernel(source, kernel, &mut edits));
        }
    }
    Repaired { text: edits.apply(source), options, repairs }
}
