//! A lock for each `halide_buffer_t`, so that threads that share an input upload it once, while a
//! thread that waits for one buffer holds up nobody who is working on another.

use crate::abi::Buffer;
use crate::runtime::state;
use crate::{lock, os};
use std::sync::{Condvar, Mutex, PoisonError};

struct Holders {
    /// Each locked buffer, with its thread.
    held: Vec<(usize, usize)>,
    waiting: usize,
}

#[repr(align(64))]
struct Stripe(Mutex<Holders>, Condvar);

static STRIPES: [Stripe; 61] =
    [const { Stripe(Mutex::new(Holders { held: Vec::new(), waiting: 0 }), Condvar::new()) }; 61];

fn stripe(address: usize) -> &'static Stripe {
    &STRIPES[address / 8 % STRIPES.len()]
}

pub struct BufferLock(Option<usize>);

impl BufferLock {
    /// The same thread may take it again, as another runtime's back end does when it calls back.
    pub fn new(buffer: Buffer) -> BufferLock {
        // The holder may be gone after a fork, or be the thread whose signal handler has called `exit`.
        if !state::is_running() {
            return BufferLock(None);
        }
        let (address, thread) = (buffer.address(), os::thread_id());
        let Stripe(holders, freed) = stripe(address);
        let mut holders = lock(holders);
        while let Some(&(_, holder)) = holders.held.iter().find(|entry| entry.0 == address) {
            if holder == thread {
                return BufferLock(None);
            }
            holders.waiting += 1;
            holders = freed.wait(holders).unwrap_or_else(PoisonError::into_inner);
            holders.waiting -= 1;
        }
        holders.held.push((address, thread));
        BufferLock(Some(address))
    }

    pub fn both(a: Buffer, b: Buffer) -> [BufferLock; 2] {
        [BufferLock::new(a.min(b)), BufferLock::new(a.max(b))]
    }
}

impl Drop for BufferLock {
    fn drop(&mut self) {
        let Some(address) = self.0 else { return };
        let Stripe(holders, freed) = stripe(address);
        let mut holders = lock(holders);
        holders.held.retain(|entry| entry.0 != address);
        if holders.waiting > 0 {
            freed.notify_all();
        }
    }
}
