//! What a module needs to carry its state across a `fork`.

use crate::host_memory::HostMemory;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::*};

/// Functions that the C library calls round every fork, on the thread that forks.
///
/// Threads that race may install them more than once, so each must allow for being called twice.
/// A `Once` would prevent that, but a child could inherit it half done.
pub struct Handlers {
    before: extern "C" fn(),
    in_parent: extern "C" fn(),
    in_child: extern "C" fn(),
    is_installed: AtomicBool,
}

impl Handlers {
    pub const fn new(
        before: extern "C" fn(),
        in_parent: extern "C" fn(),
        in_child: extern "C" fn(),
    ) -> Handlers {
        Handlers { before, in_parent, in_child, is_installed: AtomicBool::new(false) }
    }

    pub fn install(&self) {
        if !self.is_installed.load(Acquire) {
            let &Handlers { before, in_parent, in_child, .. } = self;
            // SAFETY: the C library forgets the functions if this code is unloaded.
            unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
            self.is_installed.store(true, Release);
        }
    }
}

/// A private copy of pages that a child would otherwise share with its parent.
pub struct Snapshot {
    original: *mut c_void,
    size: usize,
    /// Absent if there was no memory for it.
    copy: Option<*mut c_void>,
}

impl Snapshot {
    /// `pages` are whole ones, which hold nothing of anybody else's.
    pub fn take(pages: HostMemory) -> Snapshot {
        let original = pages.address() as *mut c_void;
        let size = pages.size() as usize;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let mapped = unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0) };
        let copy = Some(mapped).filter(|&mapped| mapped != libc::MAP_FAILED);
        if let Some(copy) = copy {
            // SAFETY: both hold `size` bytes.
            unsafe { copy.cast::<u8>().copy_from_nonoverlapping(original.cast(), size) };
        }
        Snapshot { original, size, copy }
    }

    /// In the child, puts the copy in the original's place. Without a copy the original becomes
    /// read-only, so that a write ends the child and does not reach the parent.
    pub fn replace_original(mut self) {
        let Snapshot { original, size, .. } = self;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: the addresses stay valid and keep their contents, and the child has no other thread.
        let is_moved =
            |copy: &mut _| unsafe { libc::mremap(*copy, size, size, flags, original) } == original;
        if self.copy.take_if(is_moved).is_none() {
            // SAFETY: the pages hold only the application's buffer.
            unsafe { libc::mprotect(original, size, libc::PROT_READ) };
        }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if let Some(copy) = self.copy {
            // SAFETY: `take` made this mapping, and nothing refers to it.
            unsafe { libc::munmap(copy, self.size) };
        }
    }
}
