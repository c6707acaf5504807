//! Makes right what Halide's code generator gets wrong. `docs/kernels.md` lists the faults.
//!
//! The right result is that of the same algorithm on the CPU. Each rule matches text that Halide
//! writes only in the faulty case, so a module with no fault comes back untouched.

mod arithmetic;
mod atomics;
mod conditions;
mod kind;
mod names;
mod preamble;
mod reuse;
mod scope;
mod textures;
mod vectors;

#[cfg(test)]
mod tests;

use super::edit::Edits;
use super::parser;
use super::syntax::{Function, Module, Statement};
use scope::Scope;
use std::borrow::Cow;

pub use kind::RepairKind;
pub use preamble::Abilities;

#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub kind: RepairKind,
    /// Absent for a repair of the module as a whole.
    pub kernel: Option<String>,
    /// How many statements, helpers or names it changed.
    pub count: usize,
}

impl Repair {
    fn of_module(kind: RepairKind, count: usize) -> Option<Repair> {
        (count > 0).then_some(Repair { kind, kernel: None, count })
    }
}

#[derive(Debug)]
pub struct Repaired<'a> {
    /// Borrowed where it is unchanged.
    pub text: Cow<'a, str>,
    /// What to add to the compiler's options.
    pub options: Vec<&'static str>,
    pub repairs: Vec<Repair>,
}

/// Gives `Some` where it has repaired the statement, and otherwise makes no edit.
type Rule = for<'t, 'a> fn(&Scope<'t, 'a>, &'t Statement<'a>, &mut Edits) -> Option<()>;

const RULES: &[(RepairKind, Rule)] = &[
    (RepairKind::ThreeLanes, vectors::three_lanes),
    (RepairKind::HighLanes, vectors::high_lanes),
    (RepairKind::VectorHelpers, vectors::helpers),
    (RepairKind::FloatRemainder, arithmetic::float_remainder),
    (RepairKind::DivisionByZero, arithmetic::division_by_zero),
    (RepairKind::BitCounts, arithmetic::bit_count),
    (RepairKind::Rounding, arithmetic::rounding),
    (RepairKind::ConstantTypes, arithmetic::constant_types),
    (RepairKind::MissingLanes, reuse::missing_lanes),
    (RepairKind::ReusedConstants, reuse::wrong_types),
    (RepairKind::ConditionArithmetic, conditions::arithmetic),
    (RepairKind::ConditionOrder, conditions::order),
    (RepairKind::OneBit, conditions::one_bit),
    (RepairKind::WideAtomics, atomics::wide),
    (RepairKind::SharedAtomics, atomics::shared),
    (RepairKind::PrivateAtomics, atomics::private),
    (RepairKind::UpdatedTextures, textures::read_and_written),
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

/// The repairs of the module as a whole, and then of each kernel.
fn repair_module(module: &Module, abilities: Abilities, edits: &mut Edits) -> Vec<Repair> {
    let removed = preamble::remove_unusable_helpers(module, abilities, edits);
    let mut repairs = Vec::from_iter(Repair::of_module(RepairKind::UnusableHelpers, removed));
    if abilities.correct_rounding && preamble::is_strict(module.source) {
        let approximate = preamble::approximate_operations(module);
        repairs.extend(Repair::of_module(RepairKind::StrictFloat, approximate));
    }
    for kernel in module.kernels() {
        repairs.extend(repair_kernel(module.source, kernel, edits));
    }
    repairs
}

/// Text that Halide did not write is left alone: there, `fmod` means `fmod`.
pub fn repair(source: &str, abilities: Abilities) -> Repaired<'_> {
    if preamble::target(source).is_none() {
        return Repaired { text: source.into(), options: Vec::new(), repairs: Vec::new() };
    }
    // Names come first, since other repairs copy them.
    let mut edits = Edits::default();
    let renamed = names::rename_reserved(source, &mut edits);
    let mut text = edits.apply(source);

    let mut edits = Edits::default();
    let mut repairs = repair_module(&parser::parse(&text), abilities, &mut edits);
    repairs.extend(Repair::of_module(RepairKind::ReservedNames, renamed));
    if let Cow::Owned(changed) = edits.apply(&text) {
        text = changed.into();
    }
    let mut options: Vec<_> = repairs.iter().filter_map(|repair| repair.kind.option()).collect();
    options.dedup();
    Repaired { text, options, repairs }
}
