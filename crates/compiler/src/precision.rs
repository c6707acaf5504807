//! Types that Halide's text cannot express: a `double` constant, and `bfloat16`.

use crate::ir::{Kernel, Op, Parameter, Statement, Value, walk};
use crate::types::Scalar;

/// Halide writes a `double` constant as the nearest float. This is the first that looks rounded: a
/// number such as 0.5, 1000 or 2.375 leaves the float's last bits empty, and 0.1 does not.
pub(crate) fn rounded_double(kernel: &Kernel, text: &str) -> Option<f32> {
    let as_double = |value: Value| match kernel[value].op {
        _ if kernel[value].ty.scalar != Scalar::Double => None,
        Op::Constant(bits) => Some(f32::from_bits(bits as u32)),
        _ => None,
    };
    // Halide writes a true infinity as a call, and any other number as bits with a comment.
    let has_overflow = text.contains("inf */");
    let looks_rounded = |number: &f32| {
        let is_whole = number.fract() == 0.0 && number.abs() <= 2f32.powi(24);
        number.is_finite() && !is_whole && number.to_bits().trailing_zeros() < 8
            || number.is_infinite() && has_overflow
    };
    let mut found = None;
    walk(&kernel.body, &mut |statement| {
        kernel.uses_of(statement, |value| found = found.or(as_double(value).filter(looks_rounded)));
    });
    found
}

/// Halide writes `half` for `bfloat16`, which is right only while the bits are moved as they are. Says
/// whether the kernel does more with the buffers at `positions`.
pub(crate) fn computes_with_halves_of(kernel: &Kernel, positions: &[usize]) -> bool {
    let is_listed = |memory| {
        positions.iter().any(|&at| kernel.parameters.get(at) == Some(&Parameter::Memory(memory)))
    };
    // By value: whether it holds the bits of those buffers' elements, or was made by taking a half for a number.
    let mut is_loaded = vec![false; kernel.values().len()];
    let mut is_computed = is_loaded.clone();
    let mut found = false;
    walk(&kernel.body, &mut |statement| match statement {
        Statement::Let(value) => {
            let op = &kernel[*value].op;
            let any = |marks: &[bool]| op.operands().any(|operand| marks[operand.index()]);
            match op {
                Op::Load(place) => is_loaded[value.index()] = is_listed(place.memory),
                Op::Lanes(_) | Op::Select(_) => {
                    is_loaded[value.index()] = any(&is_loaded);
                    is_computed[value.index()] = any(&is_computed);
                }
                Op::Reinterpret(_) => {}
                _ => {
                    found |= any(&is_loaded);
                    is_computed[value.index()] = kernel[*value].ty.scalar == Scalar::Half;
                }
            }
        }
        Statement::Store { place, value } if is_listed(place.memory) => {
            let is_a_number = matches!(kernel[*value].op, Op::Constant(bits) if bits != 0);
            found |= is_computed[value.index()] || is_a_number;
        }
        _ => {}
    });
    found
}
