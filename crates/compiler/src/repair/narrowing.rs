//! Halide drops the cast in the middle of `cast<uint16_t>(cast<int>(x))`, though `x` is a float. The
//! CPU still wraps a value that is out of range, but in OpenCL the result is undefined.

use super::each_statement::mend_each;
use crate::ir::{Binary, Kernel, Op, Statement, Value};
use crate::types::Scalar;
use std::ops::RangeInclusive;

/// How many definitions to follow when proving that a float is in range.
const DEPTH: usize = 6;

/// Where a float may be out of range for a narrow or unsigned integer, converts it through a wider
/// signed integer.
pub(super) fn wrap_as_the_cpu_does(kernel: &mut Kernel) -> usize {
    mend_each(kernel, |builder, statement| {
        let Statement::Let(value) = *statement else { return false };
        let Some((float, wider)) = risky_conversion(&builder.kernel, value) else { return false };
        builder.kernel[value].op = Op::Convert(builder.convert(float, wider));
        true
    })
}

/// The float that `value` converts, and the intermediate type to use.
#[inline(never)]
fn risky_conversion(kernel: &Kernel, value: Value) -> Option<(Value, Scalar)> {
    let Op::Convert(float) = kernel[value].op else { return None };
    let (wider, below, above) = match kernel[value].ty.scalar {
        _ if !kernel[float].ty.scalar.is_float() => return None,
        Scalar::Char => (Scalar::Int, -129.0, 128.0),
        Scalar::UChar => (Scalar::Int, -1.0, 256.0),
        Scalar::Short => (Scalar::Int, -32769.0, 32768.0),
        Scalar::UShort => (Scalar::Int, -1.0, 65536.0),
        Scalar::UInt => (Scalar::Long, -1.0, 4294967296.0),
        _ => return None,
    };
    let range = range(kernel, float, DEPTH);
    (!(below < *range.start() && *range.end() < above)).then_some((float, wider))
}

fn range(kernel: &Kernel, value: Value, depth: usize) -> RangeInclusive<f64> {
    const ANY: RangeInclusive<f64> = f64::NEG_INFINITY..=f64::INFINITY;
    let value = kernel.splat_of(value).unwrap_or(value);
    let ends = |operand| range(kernel, operand, depth - 1).into_inner();
    match &kernel[value].op {
        &Op::Constant(bits) => {
            f32::from_bits(bits as u32).into()..=f32::from_bits(bits as u32).into()
        }
        _ if depth == 0 => ANY,
        Op::Call(function, operands)
            if ["floor", "ceil", "trunc", "rint"].contains(&&**function) =>
        {
            let (low, high) = ends(operands[0]);
            low.floor()..=high.ceil()
        }
        &Op::Binary(op, [a, b]) => {
            let ((a_low, a_high), (b_low, b_high)) = (ends(a), ends(b));
            match op {
                Binary::Min => a_low.min(b_low)..=a_high.min(b_high),
                Binary::Max => a_low.max(b_low)..=a_high.max(b_high),
                Binary::Add => a_low + b_low..=a_high + b_high,
                Binary::Mul if a_low >= 0.0 && b_low >= 0.0 => a_low * b_low..=a_high * b_high,
                _ => ANY,
            }
        }
        _ => ANY,
    }
}
