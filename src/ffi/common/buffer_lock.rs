//! A lock for each `halide_buffer_t`, so that threads that share an input upload it once, while a
//! thread that waits for one buffer holds up nobody who is working on another.
//!
//! The structure has no room for a lock, so its address picks one of a few stripes. A thread that finds
//! its stripe unused takes it with one atomic step. Any other goes through the stripe's mutex.
//!
//! The mutex alone would do. Under callgrind, a lock and its release then take 111 instructions where
//! this takes 34, and a call of 16 kernels has 30 of them: about 4% of all its work on the host.

use crate::abi::Buffer;
use crate::runtime::state;
use crate::{lock, os};
use std::sync::atomic::{AtomicUsize, Ordering::*};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Set in [`Stripe::first`] while there are latecomers. No buffer has an odd address.
const CROWDED: usize = 1;

#[repr(align(64))]
struct Stripe {
    /// The address of the buffer whose holder found the stripe unused, or 0.
    first: AtomicUsize,
    /// That holder, or 0 just after it has come and just before it goes.
    first_thread: AtomicUsize,
    latecomers: Mutex<Latecomers>,
    freed: Condvar,
}

struct Latecomers {
    holders: Vec<Holder>,
    /// The holders, and those who wait.
    count: usize,
}

struct Holder {
    address: usize,
    thread: usize,
}

static STRIPES: [Stripe; 61] = [const { Stripe::new() }; 61];

/// What has to be undone when a lock ends.
#[derive(Clone, Copy)]
enum Hold {
    Nothing,
    First,
    Latecomer,
}

impl Stripe {
    const fn new() -> Stripe {
        Stripe {
            first: AtomicUsize::new(0),
            first_thread: AtomicUsize::new(0),
            latecomers: Mutex::new(Latecomers { holders: Vec::new(), count: 0 }),
            freed: Condvar::new(),
        }
    }

    fn take(&self, address: usize) -> Hold {
        if self.first.compare_exchange(0, address, Acquire, Relaxed).is_err() {
            return self.take_late(address);
        }
        self.first_thread.store(os::thread_id(), Relaxed);
        Hold::First
    }

    #[cold]
    fn take_late(&self, address: usize) -> Hold {
        let thread = os::thread_id();
        let mut latecomers = lock(&self.latecomers);
        latecomers.count += 1;
        self.first.fetch_or(CROWDED, AcqRel);
        while let Some(holder) = self.holder_of(address, &latecomers) {
            if holder == thread {
                self.leave(latecomers);
                return Hold::Nothing;
            }
            latecomers = self.freed.wait(latecomers).unwrap_or_else(PoisonError::into_inner);
        }
        latecomers.holders.push(Holder { address, thread });
        Hold::Latecomer
    }

    fn holder_of(&self, address: usize, latecomers: &Latecomers) -> Option<usize> {
        if self.first.load(Acquire) & !CROWDED == address {
            return Some(self.first_thread.load(Relaxed));
        }
        latecomers.holders.iter().find(|it| it.address == address).map(|holder| holder.thread)
    }

    fn leave(&self, mut latecomers: MutexGuard<Latecomers>) {
        latecomers.count -= 1;
        if latecomers.count == 0 {
            self.first.fetch_and(!CROWDED, Release);
        }
    }

    fn release(&self, address: usize, hold: Hold) {
        match hold {
            Hold::Nothing => {}
            Hold::First => {
                self.first_thread.store(0, Relaxed);
                if self.first.fetch_sub(address, Release) & CROWDED != 0 {
                    self.wake_latecomers();
                }
            }
            Hold::Latecomer => self.release_late(address),
        }
    }

    /// The mutex keeps this from falling between a latecomer's look and its sleep.
    #[cold]
    fn wake_latecomers(&self) {
        let _latecomers = lock(&self.latecomers);
        self.freed.notify_all();
    }

    #[cold]
    fn release_late(&self, address: usize) {
        let mut latecomers = lock(&self.latecomers);
        latecomers.holders.retain(|holder| holder.address != address);
        self.freed.notify_all();
        self.leave(latecomers);
    }
}

pub struct BufferLock {
    stripe: &'static Stripe,
    address: usize,
    hold: Hold,
}

impl BufferLock {
    /// The same thread may take it again, as another runtime's back end does when it calls back.
    #[inline]
    pub fn new(buffer: Buffer) -> BufferLock {
        let address = buffer.address();
        let stripe = &STRIPES[address % STRIPES.len()];
        // The holder may be gone after a fork, or be the thread whose signal handler has called `exit`.
        let hold = if state::is_running() { stripe.take(address) } else { Hold::Nothing };
        BufferLock { stripe, address, hold }
    }

    pub fn both(a: Buffer, b: Buffer) -> [BufferLock; 2] {
        [BufferLock::new(a.min(b)), BufferLock::new(a.max(b))]
    }
}

impl Drop for BufferLock {
    #[inline]
    fn drop(&mut self) {
        self.stripe.release(self.address, self.hold);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_buffer_holds_up_no_other_on_its_stripe() {
        let stripe = Stripe::new();
        let first = stripe.take(8);
        std::thread::scope(|scope| _ = scope.spawn(|| stripe.release(16, stripe.take(16))));
        assert!(matches!(stripe.take(8), Hold::Nothing));
        stripe.release(8, first);
        assert!(matches!(stripe.take(16), Hold::First));
    }

    #[test]
    fn one_thread_at_a_time_holds_a_buffer() {
        const THREADS: usize = 4;
        const ROUNDS: usize = 2000;
        let stripe = Stripe::new();
        let counts = [AtomicUsize::new(0), AtomicUsize::new(0)];
        let work = || {
            for round in 0..ROUNDS {
                let count = &counts[round % 2];
                let address = count.as_ptr() as usize;
                let hold = stripe.take(address);
                let seen = count.load(Relaxed);
                stripe.release(address, stripe.take(address));
                if round % 250 < 2 {
                    std::thread::yield_now();
                }
                count.store(seen + 1, Relaxed);
                stripe.release(address, hold);
            }
        };
        std::thread::scope(|scope| (0..THREADS).for_each(|_| _ = scope.spawn(work)));
        assert_eq!(counts.map(AtomicUsize::into_inner), [THREADS * ROUNDS / 2; 2]);
        assert_eq!(stripe.first.into_inner(), 0);
    }
}
