//! Runs a kernel that needs more shared memory than the device has.
//!
//! The device runs a limited number of groups, each with its own slice of one buffer. They loop
//! over the kernel's groups, so the buffer's size does not grow with the grid.

use super::{WIDEST_ALIGNMENT, shared_memory};
use crate::ir::{Binary, Builder, Extra, Fence, Id, Kernel, Op, Space, Statement};
use crate::types::Scalar;
use crate::unsupported::Result;

pub(crate) fn shared_to_slices(mut kernel: Kernel) -> Result<Kernel> {
    let shared = shared_memory(&kernel)?;
    kernel[shared].space = Space::Global;
    let counts = [0, 1, 2].map(|axis| kernel.extra(Extra::MappedGroups(axis), Scalar::Int));
    let bytes = kernel.extra(Extra::SharedBytes, Scalar::Int);
    let (mut builder, body) = Builder::rebuild(kernel);
    let [slice, slices] = [Id::Group, Id::GroupCount].map(|id| builder.id(id, 0));
    let padded = builder.by_constant(Binary::Add, bytes, WIDEST_ALIGNMENT - 1);
    let pitch = builder.by_constant(Binary::And, padded, -i64::from(WIDEST_ALIGNMENT));
    let start = builder.binary(Binary::Mul, slice, pitch);

    // There are no more slices than groups, so each has at least one turn.
    let area = builder.binary(Binary::Mul, counts[0], counts[1]);
    let groups = builder.binary(Binary::Mul, area, counts[2]);
    let from_own = builder.binary(Binary::Sub, groups, slice);
    let after_own = builder.by_constant(Binary::Sub, from_own, 1);
    let last_turn = builder.binary(Binary::Div, after_own, slices);
    let turns = builder.by_constant(Binary::Add, last_turn, 1);
    builder.repeat(turns, |builder, turn| {
        let number = builder.multiply_add(turn, slices, slice);
        let row = builder.binary(Binary::Div, number, counts[0]);
        let group = [
            Op::Binary(Binary::Rem, [number, counts[0]]),
            Op::Binary(Binary::Rem, [row, counts[1]]),
            Op::Binary(Binary::Div, [row, counts[1]]),
        ];
        builder.rewrite(body, &mut |builder, mut statement| {
            if builder.kernel.access(&statement).is_some_and(|(place, _)| place.memory == shared) {
                builder.shift_access(&mut statement, start);
            }
            match &mut statement {
                Statement::Barrier(fence) => fence.global |= std::mem::take(&mut fence.shared),
                Statement::Let(value) => {
                    let op = &mut builder.kernel[*value].op;
                    match *op {
                        Op::Id(Id::Group, axis) => *op = group[axis].clone(),
                        Op::Id(Id::GroupCount, axis) => *op = Op::Reinterpret(counts[axis]),
                        _ => {}
                    }
                }
                _ => {}
            }
            builder.push(statement);
        });
        // The next turn overwrites the slice.
        builder.push(Statement::Barrier(Fence { shared: false, global: true }));
    });
    Ok(builder.finish())
}
