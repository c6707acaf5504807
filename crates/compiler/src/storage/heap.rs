//! Leaves room after each group's slice of the heap, where Halide has made the slices too short.

use crate::ir::{Binary, Builder, Extra, Id, Kernel, Parameter};
use crate::types::Scalar;

/// `position` is the index of the heap among the parameters.
pub(crate) fn spread_heap(kernel: Kernel, position: usize) -> Kernel {
    let heap = kernel.parameters.get(position).copied();
    let (mut builder, body) = Builder::rebuild(kernel);
    let mut number = builder.id(Id::Group, 2);
    for axis in [1, 0] {
        let count = builder.kernel.extra(Extra::MappedGroups(axis), Scalar::Int);
        let own = builder.id(Id::Group, axis);
        number = builder.multiply_add(number, count, own);
    }
    let gap = builder.kernel.extra(Extra::HeapGap, Scalar::Int);
    let gaps_before = builder.binary(Binary::Mul, number, gap);
    builder.rewrite(body, &mut |builder, mut statement| {
        let access = builder.kernel.access(&statement);
        if access.is_some_and(|(place, _)| Some(Parameter::Memory(place.memory)) == heap) {
            builder.shift_access(&mut statement, gaps_before);
        }
        builder.push(statement);
    });
    builder.finish()
}
