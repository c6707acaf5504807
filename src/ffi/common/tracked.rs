//! Buffers that the application has pointed out, so that the `cl*` front can tell their host memory.
//!
//! Halide's own runtime asks for device memory by size alone, and names an output's host memory only
//! when it downloads it. But it stores the new `cl_mem` in the buffer before it uses it.

use super::buffer_layout::span;
use crate::abi::Buffer;
use crate::error::Result;
use crate::runtime::state;
use crate::{lock, os};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The bytes that each buffer spans, by the address of its `halide_buffer_t`.
static TRACKED: Mutex<BTreeMap<usize, u64>> = Mutex::new(BTreeMap::new());
/// Most programs track nothing, and never take the lock.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// # Safety
/// The structure stays valid until [`remove`] is called for it.
pub unsafe fn add(buf: Buffer) -> Result {
    let span = span(buf)?;
    if !state::is_forked() {
        lock(&TRACKED).insert(buf.address(), span.start.abs_diff(span.end));
        IS_IN_USE.store(true, Relaxed);
    }
    Ok(())
}

pub fn remove(address: usize) {
    if !state::is_forked() {
        lock(&TRACKED).remove(&address);
    }
}

#[inline]
pub fn is_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

fn find(size: u64, is_wanted: impl Fn(Buffer) -> bool) -> Option<Buffer> {
    let tracked = lock(&TRACKED);
    let addresses =
        tracked.iter().filter(|(_, bytes)| **bytes == size).map(|(address, _)| *address);
    // SAFETY: each is valid until it is removed, which takes the lock.
    addresses
        .filter_map(|address| unsafe { Buffer::new(address as *mut _) })
        .find(|&buf| is_wanted(buf))
}

/// Whether new device memory of this size may be meant for a tracked buffer.
#[inline]
pub fn may_want(size: u64) -> bool {
    is_in_use() && find(size, |buf| buf.device() == 0).is_some()
}

/// The tracked buffer to which Halide has given `mem`, of `size` bytes.
///
/// # Safety
/// Halide is passing `mem` to this thread's call, and the result is used only during that call.
pub unsafe fn owner_of(mem: u64, size: u64) -> Option<Buffer> {
    find(size, |buf| buf.device() != 0 && read_handle(buf.device()) == Some([0, mem]))
}

/// What Halide's OpenCL runtime keeps behind a buffer's `device`: an offset and a `cl_mem`. The kernel
/// reads it for us, because another thread may be freeing it, and another API's handle is no address.
pub fn read_handle(device: u64) -> Option<[u64; 2]> {
    let start = device as usize;
    let bytes = os::read_own_memory(start..start.checked_add(size_of::<[u64; 2]>())?)?;
    let (&[offset, mem], _) = bytes.as_chunks() else { return None };
    Some([offset, mem].map(u64::from_ne_bytes))
}
