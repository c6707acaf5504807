//! Takes out of each load the lanes that nothing uses.
//!
//! Halide makes a strided vector from a dense load, whose last lanes may lie past the end of its memory.

use super::{Kernel, Op, Statement, walk};

/// A bit for each lane.
type Lanes = u64;

pub fn drop_unused_lanes(kernel: &mut Kernel) {
    let mut statements = Vec::new();
    walk(&kernel.body, &mut |statement| statements.push(statement));
    let mut used: Vec<Lanes> = vec![0; kernel.values().len()];
    let mut shuffles = Vec::new();
    for statement in statements {
        match *statement {
            Statement::Let(value) if matches!(kernel[value].op, Op::Lanes(_)) => {
                shuffles.push(value)
            }
            _ => kernel.uses_of(statement, |value| used[value.index()] = Lanes::MAX),
        }
    }
    // Backwards, so that every use of a shuffle has been met before it.
    for value in shuffles.into_iter().rev() {
        let (Op::Lanes(lanes), wanted) = (&kernel[value].op, used[value.index()]) else { continue };
        for (_, lane) in lanes.iter().enumerate().filter(|(at, _)| wanted >> at & 1 == 1) {
            used[lane.of.index()] |= 1 << lane.at;
        }
    }
    for value in kernel.values().collect::<Vec<_>>() {
        let Op::Load(place) = &mut kernel[value].op else { continue };
        let keep = |(at, offset): (usize, &Option<i32>)| {
            offset.filter(|_| used[value.index()] >> at & 1 == 1)
        };
        let offsets: Vec<_> = place.offsets.iter().enumerate().map(keep).collect();
        if offsets.iter().any(Option::is_some) {
            place.offsets = offsets;
        }
    }
}
