//! Random work on several streams, beside what one in-order queue would make of it.

use super::rig::*;
use crate::error::Result;
use crate::runtime::device::OwnedBlock;
use crate::runtime::submit::{Lane, StreamId};
use fastrand::Rng;
use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

const BUFFERS: usize = 6;

struct Buffer {
    block: OwnedBlock,
    expected: Pixels,
}

/// Threads lock a buffer as an application would: only until a command on it has been queued.
pub struct Model<'a> {
    rig: &'a Rig,
    buffers: Vec<RwLock<Buffer>>,
}

/// Any step may fail for want of memory, and for no other reason.
fn unless_out_of_memory<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert!(error.is_out_of_memory(), "{error}")).ok()
}

fn until_done<T>(attempt: impl Fn() -> Result<T>) -> T {
    (0..1000).find_map(|_| unless_out_of_memory(attempt())).expect("one attempt succeeds")
}

impl<'a> Model<'a> {
    pub fn new(rig: &'a Rig) -> Model<'a> {
        let buffer = |pixels| RwLock::new(Buffer { block: rig.block(pixels), expected: pixels });
        Model { rig, buffers: (0..BUFFERS).map(|at| buffer(ramp(at as u8 * 40))).collect() }
    }

    /// Does one thing that an application might.
    pub fn step(&self, stream: StreamId, other: StreamId, dice: &mut Rng) {
        let scheduler = self.rig.scheduler();
        let at = dice.usize(..BUFFERS);
        match dice.u32(..100) {
            0..35 => self.mix(stream, at, dice.usize(1..BUFFERS), dice.u32(..3)),
            35..45 => self.copy(stream, at, dice),
            45..52 => self.upload(stream, at, dice),
            52..60 => self.check(stream, at),
            60..68 => self.renew(stream, at, dice),
            68..72 => self.repeat_a_call(stream, at, dice),
            72..74 => self.make_lone_launches(stream, at, dice),
            74..88 => _ = unless_out_of_memory(scheduler.flush(stream)),
            88..92 => _ = scheduler.poll(scheduler.end(other)),
            92..95 => _ = unless_out_of_memory(scheduler.join(stream, other)),
            95..98 => _ = unless_out_of_memory(scheduler.wait(scheduler.end(other))),
            98 => self.rig.device.pool.empty(),
            _ if dice.bool() => self.rig.device.release(|_| true),
            _ => scheduler.forget_all(),
        }
    }

    /// A buffer to read, and another to write that is `distance` further on.
    fn pair(
        &self,
        src: usize,
        distance: usize,
    ) -> (RwLockReadGuard<'_, Buffer>, RwLockWriteGuard<'_, Buffer>) {
        let dst = (src + distance) % BUFFERS;
        if src < dst {
            return (self.buffers[src].read().unwrap(), self.buffers[dst].write().unwrap());
        }
        let written = self.buffers[dst].write().unwrap();
        (self.buffers[src].read().unwrap(), written)
    }

    fn mix(&self, stream: StreamId, at: usize, distance: usize, salt: u32) {
        let (src, mut dst) = self.pair(at, distance);
        if unless_out_of_memory(self.rig.mix(stream, &src.block, &dst.block, salt)).is_some() {
            dst.expected = mixed(src.expected, dst.expected, salt);
        }
    }

    fn copy(&self, main: StreamId, at: usize, dice: &mut Rng) {
        let lane = self.rig.scheduler().lane(main, Lane::Upload);
        let stream = if dice.bool() { main } else { lane };
        let (src, mut dst) = self.pair(at, dice.usize(1..BUFFERS));
        if unless_out_of_memory(self.rig.copy(stream, &src.block, &dst.block)).is_some() {
            dst.expected = src.expected;
        }
    }

    fn upload(&self, stream: StreamId, at: usize, dice: &mut Rng) {
        let mut buffer = self.buffers[at].write().unwrap();
        buffer.expected = ramp(dice.u8(..));
        until_done(|| self.rig.upload(stream, buffer.expected, &buffer.block));
    }

    /// Frees a block that may be busy, for one from the pool that may be so too.
    fn renew(&self, stream: StreamId, at: usize, dice: &mut Rng) {
        let block = until_done(|| self.rig.allocate(stream, BYTES as u64));
        let expected = ramp(dice.u8(..));
        until_done(|| self.rig.upload(stream, expected, &block));
        *self.buffers[at].write().unwrap() = Buffer { block, expected };
    }

    /// These are replayed.
    fn repeat_a_call(&self, stream: StreamId, at: usize, dice: &mut Rng) {
        for _ in 0..6 {
            (0..12).for_each(|stage| self.mix(stream, (at + stage % 2) % BUFFERS, 1, 7));
            unless_out_of_memory(self.rig.scheduler().flush(stream));
            if dice.bool() {
                self.check(stream, (at + 2) % BUFFERS);
            }
        }
    }

    /// These never recur, so each is recorded.
    fn make_lone_launches(&self, stream: StreamId, at: usize, dice: &mut Rng) {
        for _ in 0..40 {
            self.mix(stream, at, 1, dice.u32(..));
            unless_out_of_memory(self.rig.scheduler().flush(stream));
        }
        self.check(stream, (at + 1) % BUFFERS);
    }

    fn check(&self, stream: StreamId, at: usize) {
        let buffer = self.buffers[at].read().unwrap();
        let pixels = until_done(|| self.rig.download(stream, &buffer.block));
        assert_eq!(pixels, buffer.expected, "buffer {at} on {stream}");
    }

    pub fn check_all(&self) {
        (0..BUFFERS).for_each(|at| self.check(stream(0), at));
    }
}
