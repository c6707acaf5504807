//! The handles of the platform, its devices, and their contexts and queues.

use crate::ffi::common::queue::CL_CONTEXT_TAG;

pub(super) const PLATFORM: u64 = 0x5a60 << 48;
/// Each of these three handles is its tag plus the device's position.
pub(super) const DEVICE: u64 = 0x5a61 << 48;
pub(super) const CONTEXT: u64 = CL_CONTEXT_TAG << 48;
pub(super) const QUEUE: u64 = 0x5a63 << 48;

/// Halide asks for no more.
pub(super) const MAX_DEVICES: usize = 128;

pub(super) fn are_context_and_queue(context: u64, queue: u64) -> bool {
    let position = context.wrapping_sub(CONTEXT);
    position < MAX_DEVICES as u64 && queue == QUEUE + position
}
