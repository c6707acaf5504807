//! A group reads and writes a short piece of each of many rows, more than a CPU's own prefetcher follows.
//! The next groups go on along the same rows, so each access asks for the line that they will need.

use crate::ir::{Block, Kernel, Place, Space, Statement};
use rustc_hash::FxHashSet;
use std::mem;

const LINE_BYTES: i32 = 64;
const BYTES_AHEAD: i32 = 320;

pub(super) fn prefetch_rows(mut kernel: Kernel) -> Kernel {
    let mut body = mem::take(&mut kernel.body);
    add_to(&mut body, &kernel);
    kernel.body = body;
    kernel
}

fn add_to(block: &mut Block, kernel: &Kernel) {
    let mut lines = FxHashSet::default();
    for mut statement in mem::take(block) {
        statement.blocks_mut().for_each(|inner| add_to(inner, kernel));
        if let Some((place, ty)) = statement.access(kernel)
            && let Some(start) = place
                .start()
                .filter(|_| ty.lanes >= 8 && kernel[place.memory].space == Space::Global)
        {
            let size = ty.scalar.size() as i32;
            let line = (start + LINE_BYTES / 2 / size).div_euclid(LINE_BYTES / size);
            if lines.insert((place.memory, place.index, line)) {
                let ahead =
                    Place { offsets: vec![Some(start + BYTES_AHEAD / size)], ..place.clone() };
                block.push(Statement::Prefetch { place: ahead, ty: ty.scalar });
            }
        }
        block.push(statement);
    }
}
