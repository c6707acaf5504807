//! Random work on overlapping buffers in the allocator's memory, beside what separate memories give.

use super::application::{Application, LINE, SALT};
use super::rig::*;
use crate::runtime::buffer::{self, ViewId, host_allocator};
use crate::runtime::submit::Access;
use crate::ze::fake::{Pose, RunPolicy, mix};
use fastrand::Rng;
use std::ops::Range;

const SIZE: usize = 8 * LINE;
const BUFFERS: usize = 4;

struct Buffer {
    bytes: Range<usize>,
    view: ViewId,
    /// What its own device memory would hold, once that has been written.
    expected: Option<Vec<u8>>,
    is_device_dirty: bool,
}

struct Model<'a> {
    rig: &'a Rig,
    owner: Application<'a>,
    helper: Application<'a>,
    start: usize,
    /// What the host's memory would hold.
    host: Vec<u8>,
    buffers: Vec<Buffer>,
    dice: Rng,
    refusals: usize,
}

impl Model<'_> {
    fn add(&mut self) {
        let offset = self.dice.usize(..=(SIZE - LINE) / 32) * 32;
        let view = self.owner.device_side(self.start + offset);
        self.buffers.push(Buffer {
            bytes: offset..offset + LINE,
            view,
            expected: None,
            is_device_dirty: false,
        });
    }

    fn remove(&mut self, at: usize) {
        self.download(at);
        buffer::free(self.buffers.remove(at).view).unwrap();
    }

    fn write_on_host(&mut self, at: usize) {
        let bytes = self.buffers[at].bytes.clone();
        self.dice.fill(&mut self.host[bytes.clone()]);
        self.rig.fake.poke(self.start + bytes.start, &self.host[bytes]);
    }

    fn upload(&mut self, at: usize) {
        let Buffer { bytes, view, .. } = &self.buffers[at];
        match self.owner.transfer(*view, self.start + bytes.start, Access::Read) {
            Ok(()) => self.buffers[at].expected = Some(self.host[bytes.clone()].to_vec()),
            Err(error) => {
                let is_the_cause = |other: &Buffer| {
                    other.is_device_dirty && other.bytes.start.abs_diff(bytes.start) < LINE
                };
                assert!(self.buffers.iter().any(is_the_cause), "{error}");
                assert!(error.to_string().contains("overlaps another buffer"), "{error}");
                self.refusals += 1;
            }
        }
    }

    fn download(&mut self, at: usize) {
        let Buffer { bytes, view, expected, is_device_dirty } = &mut self.buffers[at];
        let Some(expected) = expected.as_ref().filter(|_| std::mem::take(is_device_dirty)) else {
            return;
        };
        self.owner.transfer(*view, self.start + bytes.start, Access::Write).unwrap();
        assert_eq!(&self.rig.fake.peek(self.start + bytes.start, LINE), expected);
        self.host[bytes.clone()].copy_from_slice(expected);
    }

    /// The kernel is launched by the caller, by a worker of the thread pool, or by another caller.
    fn call(&mut self, src: usize, dst: usize) {
        let Ok([from, to]) = self.buffers.get_disjoint_mut([src, dst]) else { return };
        let (Some(read), Some(written)) = (&from.expected, &mut to.expected) else { return };
        mix(read, written, SALT);
        to.is_device_dirty = true;
        let views = [from.view, to.view];
        // The caller may rewrite an input as soon as the call has returned.
        let input = (!from.is_device_dirty).then(|| from.bytes.clone());
        let rewritten: Vec<_> = (0..LINE).map(|_| self.dice.u8(..)).collect();
        let rewrite = || {
            input.iter().for_each(|bytes| self.rig.fake.poke(self.start + bytes.start, &rewritten))
        };
        let Model { owner, helper, .. } = &*self;
        let on_a_worker = || {
            std::thread::scope(|scope| {
                _ = scope.spawn(|| helper.launch(owner.caller(), views[0], views[1]))
            })
        };
        match rewritten[0] % 3 {
            0 => owner.call(views[0], views[1]),
            1 => owner.in_call(on_a_worker).unwrap(),
            _ => owner.call_with_help(helper, views, rewrite),
        }
        rewrite();
        if let Some(bytes) = input {
            self.host[bytes].copy_from_slice(&rewritten);
            self.upload(src);
        }
    }

    fn step(&mut self) {
        let at = self.dice.usize(..BUFFERS);
        let is_clean = !self.buffers[at].is_device_dirty;
        match self.dice.u32(..100) {
            0..20 => {
                self.remove(at);
                self.add();
            }
            20..40 if is_clean => self.upload(at),
            40..50 if is_clean => {
                self.write_on_host(at);
                self.upload(at);
            }
            50..85 => {
                let dst = self.dice.usize(..BUFFERS);
                self.call(at, dst);
            }
            _ => self.download(at),
        }
    }
}

#[test]
fn overlapping_buffers_and_pool_tasks_get_the_answers_of_separate_memories() {
    let mut refusals = 0;
    for seed in 0..8 {
        let rig = Rig::new(
            Pose::Integrated,
            if seed % 2 == 0 { RunPolicy::Lazy } else { RunPolicy::Chance(0.3) },
            seed,
        );
        let owner = Application::new(&rig).with_whole_lines();
        let start = owner.malloc(ramp(0));
        let mut model = Model {
            rig: &rig,
            owner,
            helper: Application::on_stream(&rig, 1).with_whole_lines(),
            start,
            host: rig.fake.peek(start, SIZE),
            buffers: Vec::new(),
            dice: Rng::with_seed(seed),
            refusals: 0,
        };
        (0..BUFFERS).for_each(|_| model.add());
        (0..600).for_each(|_| model.step());
        (0..BUFFERS).for_each(|_| model.remove(0));
        assert_eq!(rig.fake.peek(start, SIZE), model.host);
        assert!(host_allocator::free(start));
        refusals += model.refusals;
    }
    assert!(refusals > 0);
}
