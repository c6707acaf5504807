//! Removes the effects of names on a kernel. Halide sorts parameters, and the terms of a sum, by
//! name.

use crate::ir::{Binary, Kernel, Op, Parameter, walk};

/// The result takes its arguments in [another order](by_first_use), so it serves only for
/// comparison.
pub(super) fn canonical(mut kernel: Kernel) -> Kernel {
    for value in kernel.values() {
        let Op::Binary(op, [a, b]) = kernel[value].op else { continue };
        let commutes = match op {
            Binary::Min | Binary::Max => !kernel[value].ty.scalar.is_float(),
            _ => op.is_logical() || matches!(op, Binary::Add | Binary::Mul),
        };
        // Values are numbered as they are computed, but arguments by their names.
        if commutes && b < a && !matches!(kernel[a].op, Op::Argument(_)) {
            kernel[value].op = Op::Binary(op, [b, a]);
        }
    }
    kernel.parameters = by_first_use(&kernel).into_iter().map(|at| kernel.parameters[at]).collect();
    kernel
}

/// The positions of the parameters. Those that are not used come last.
pub(super) fn by_first_use(kernel: &Kernel) -> Vec<usize> {
    let mut of_values = vec![usize::MAX; kernel.values().len()];
    let mut of_memories = vec![usize::MAX; kernel.memories().len()];
    let mut uses = 0;
    let mut note = |first: &mut usize| (*first, uses) = (uses.min(*first), uses + 1);
    walk(&kernel.body, &mut |statement| {
        kernel.uses_of(statement, |value| note(&mut of_values[value.index()]));
        for memory in kernel.read_by(statement).into_iter().chain(statement.written()) {
            note(&mut of_memories[memory.index()]);
        }
    });
    let mut order = Vec::from_iter(0..kernel.parameters.len());
    order.sort_by_key(|&at| match kernel.parameters[at] {
        Parameter::Scalar(value) => of_values[value.index()],
        Parameter::Memory(memory) => of_memories[memory.index()],
    });
    order
}
