//! Intermediates of many sizes take little more memory than is alive at once.

use super::rig::*;
use crate::runtime::device::OwnedBlock;
use crate::runtime::memory::{Lifespan, Shape};
use crate::ze::fake::Pose;
use std::time::Duration;

const KIB: u64 = 1 << 10;
/// The KiB of each stage, which reads the one before.
const WIDE_THEN_NARROW: &[u64] = &[64, 48, 40, 12, 56, 20, 28, 6, 32];
const ALIKE_AT_FIRST: &[u64] = &[64, 10, 14, 24, 40, 7];

struct Program<'a> {
    rig: &'a Rig,
    peak: u64,
}

impl Program<'_> {
    fn allocate(&mut self, kib: u64) -> OwnedBlock {
        let block = self.rig.device.allocate(Shape::Device(kib * KIB), Lifespan::Call, stream(0));
        self.peak = self.peak.max(self.rig.fake.bytes_in_use());
        block.unwrap()
    }

    /// Checks the result, and returns how many allocations and launches reached the driver.
    fn call(&mut self, stages: &[u64]) -> usize {
        let rig = self.rig;
        let driver_calls = || rig.fake.calls("zeMemAllocDevice") + rig.launches();
        let before = driver_calls();
        let mut last = self.allocate(stages[0]);
        let mut expected = ramp(1);
        rig.upload(stream(0), expected, &last).unwrap();
        for &kib in &stages[1..] {
            let next = self.allocate(kib);
            rig.copy(stream(0), &last, &next).unwrap();
            rig.mix(stream(0), &last, &next, 1).unwrap();
            expected = mixed(expected, expected, 1);
            last = next;
        }
        assert_eq!(rig.download(stream(0), &last).unwrap(), expected);
        drop(last);
        rig.device.pool.end_call(stream(0));
        driver_calls() - before
    }
}

fn least(stages: &[u64]) -> u64 {
    stages.windows(2).map(|pair| (pair[0] + pair[1]) * KIB).max().unwrap()
}

#[test]
fn the_peak_is_near_the_least_from_the_first_call_and_later_calls_are_replayed() {
    let rig = Rig::lazy(Pose::Discrete);
    let mut program = Program { rig: &rig, peak: 0 };
    let driver_calls: Vec<_> = (0..6).map(|_| program.call(WIDE_THEN_NARROW)).collect();
    assert_eq!(driver_calls[3..], [0; 3]);
    assert!(program.peak <= least(WIDE_THEN_NARROW) * 11 / 10, "{}", program.peak);
}

#[test]
fn pipelines_that_take_turns_share_one_arena() {
    let rig = Rig::lazy(Pose::Discrete);
    let mut program = Program { rig: &rig, peak: 0 };
    let mut dice = fastrand::Rng::with_seed(1);
    let pipelines = [WIDE_THEN_NARROW, ALIKE_AT_FIRST, &[30, 30, 30]];
    let driver_calls: Vec<_> = (0..50).map(|_| program.call(pipelines[dice.usize(..3)])).collect();
    assert_eq!(driver_calls[30..], [0; 20]);
    assert!(
        rig.fake.bytes_in_use() <= least(WIDE_THEN_NARROW) * 11 / 10,
        "{}",
        rig.fake.bytes_in_use()
    );
}

#[test]
fn a_buffer_that_is_taken_for_an_intermediate_keeps_its_contents() {
    let rig = Rig::lazy(Pose::Discrete);
    let mut program = Program { rig: &rig, peak: 0 };
    // Whole blocks for all stages fit under the pool's cap.
    let stages: Vec<_> = WIDE_THEN_NARROW.iter().map(|kib| kib / 2).collect();
    (0..3).for_each(|_| _ = program.call(&stages));
    let kept = program.allocate(stages[0]);
    rig.upload(stream(0), ramp(77), &kept).unwrap();
    rig.device.pool.end_call(stream(0));
    let driver_calls: Vec<_> = (0..6).map(|_| program.call(&stages)).collect();
    assert_eq!(driver_calls[3..], [0; 3]);
    assert_eq!(rig.download(stream(0), &kept).unwrap(), ramp(77));
}

#[test]
fn the_arena_shrinks_when_its_largest_pipeline_has_stopped() {
    let rig = Rig::lazy(Pose::Discrete);
    let mut program = Program { rig: &rig, peak: 0 };
    let small = &[16, 12, 10, 3, 14];
    for _ in 0..5 {
        program.call(WIDE_THEN_NARROW);
        program.call(small);
    }
    for _ in 0..10 {
        rig.device.pool.let_pass(Duration::from_secs(1));
        program.call(small);
    }
    assert!(rig.fake.bytes_in_use() <= least(small) * 11 / 10);
}
