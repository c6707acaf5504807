//! Faults of a module as a whole: in what comes before its kernels, and in how it is compiled.

use super::scope::Temporary;
use crate::plan::source::edit::Edits;
use crate::plan::source::syntax::{ExprKind, Function, Module};
use crate::plan::source::types::Scalar;

/// What the device and its compiler can do.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub fp16: bool,
    pub fp64: bool,
    /// Whether it can round a float's quotient and square root correctly.
    pub correct_rounding: bool,
}

/// The target that Halide names in its first line, such as `x86-64-linux-opencl-strict_float`.
pub fn target(source: &str) -> Option<&str> {
    Some(source.strip_prefix("/*OpenCL C ")?.split_once("*/")?.0)
}

pub fn is_strict(source: &str) -> bool {
    target(source).is_some_and(|target| target.split('-').any(|feature| feature == "strict_float"))
}

/// `cl_half` and `cl_doubles` add helpers whether or not a kernel uses those types, and a device
/// without the type rejects them. Gives how many it removed.
pub fn remove_unusable_helpers(module: &Module, abilities: Abilities, edits: &mut Edits) -> usize {
    let helpers = || module.functions.iter().filter(|function| !function.is_kernel);
    let mut remove = |extension: &str, is_unusable: &dyn Fn(&&Function) -> bool| {
        let unusable: Vec<_> = helpers().filter(is_unusable).map(|helper| helper.span).collect();
        if !unusable.is_empty() {
            // By itself the pragma draws only a warning.
            let pragmas = module.directives.iter().filter(|line| line.rest.contains(extension));
            for span in pragmas.map(|pragma| pragma.span).chain(unusable.iter().copied()) {
                edits.replace(span, "");
            }
        }
        unusable.len()
    };
    remove("cl_khr_fp16", &|helper| helper.uses_half && !abilities.fp16)
        + remove("cl_khr_fp64", &|helper| helper.uses_double && !abilities.fp64)
}

/// How many float divisions and square roots there are, which OpenCL may approximate unless asked.
pub fn approximate_operations(module: &Module) -> usize {
    let mut count = 0;
    for body in module.kernels().filter_map(|kernel| kernel.body.as_ref()) {
        body.walk(&mut |statement| {
            let float = Temporary::of(statement).filter(|each| each.ty.scalar == Scalar::Float);
            count += usize::from(matches!(
                float.map(|float| &*float.value.kind),
                Some(
                    ExprKind::Binary { operator: "/", .. }
                        | ExprKind::Call { function: "sqrt" | "sqrt_f32", .. }
                )
            ));
        });
    }
    count
}
