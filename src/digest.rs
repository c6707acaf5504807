//! Tells whether bytes in host memory have changed.

use crate::host_memory::{self, HostMemory};
use crate::os;
use crate::plan::copy::Plan;
use rustc_hash::FxHasher;
use std::hash::Hasher;

const PIECE: u64 = 1 << 16;

fn feed(hasher: &mut FxHasher, piece: &Plan, host: HostMemory) {
    let mut bytes = vec![0; piece.bytes() as usize];
    host_memory::copy(&piece.through_dense().0, host, HostMemory::of(&mut bytes));
    hasher.write(&bytes);
}

/// Of the bytes that `plan` reads from `host`.
pub fn of(plan: &Plan, host: HostMemory) -> u64 {
    let mut hasher = FxHasher::default();
    plan.pieces(Plan::bytes, PIECE).iter().for_each(|piece| feed(&mut hasher, piece, host));
    hasher.finish()
}

/// The same for memory that nobody has lent us, where the plan's offsets are addresses. The operating
/// system does the reading, and gives nothing if the memory has gone.
pub fn of_mapped_memory(plan: &Plan) -> Option<u64> {
    let mut hasher = FxHasher::default();
    for piece in plan.through_dense().0.pieces(Plan::reach, PIECE) {
        let [span, _] = piece.spans();
        let mut bytes = os::read_own_memory(span.start as usize..span.end as usize)?;
        feed(&mut hasher, &piece.shifted(-span.start, 0), HostMemory::of(&mut bytes));
    }
    Some(hasher.finish())
}
