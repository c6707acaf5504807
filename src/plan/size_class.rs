//! The sizes in which the pool keeps memory.

/// Rounds up by at most a quarter, so that similar buffers share blocks, but never across `limit`.
pub fn round_up(bytes: u64, limit: u64) -> u64 {
    let bytes = bytes.max(256);
    let step = (1 << (bytes.ilog2() - 2)).min(32 << 20);
    let rounded = bytes.next_multiple_of(step);
    if bytes <= limit { rounded.min(limit) } else { rounded }
}
