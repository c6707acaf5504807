//! Known-bits analysis of an integer's lowest bits, which decide the alignment of an access.

use super::{Binary, Kernel, Op};

/// For each value, how many of its lowest bits are sure to be zero.
pub fn trailing_zeros(kernel: &Kernel) -> Vec<u32> {
    let mut zeros: Vec<u32> = vec![0; kernel.values().len()];
    for value in kernel.values() {
        zeros[value.index()] = match kernel[value].op {
            Op::Constant(number) => number.trailing_zeros(),
            Op::Select([_, a, b]) => zeros[a.index()].min(zeros[b.index()]),
            Op::Convert(a) if kernel[a].ty.scalar.is_integer() => zeros[a.index()],
            Op::Binary(op, [a, b]) => {
                let (of_a, of_b) = (zeros[a.index()], zeros[b.index()]);
                match op {
                    Binary::Mul => (of_a + of_b).min(64),
                    Binary::And => of_a.max(of_b),
                    Binary::Shl => of_a
                        .saturating_add(kernel.constant(b).unwrap_or(0).clamp(0, 64) as u32)
                        .min(64),
                    Binary::Div | Binary::Shr => 0,
                    _ => of_a.min(of_b),
                }
            }
            _ => 0,
        };
    }
    zeros
}
