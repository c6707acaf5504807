//! Freed blocks are reused, bounded, aged and never lost.

use super::rig::*;
use crate::runtime::device::OwnedBlock;
use crate::runtime::memory::{Lifespan, Shape};
use crate::runtime::submit::StreamId;
use crate::runtime::transfer::Endpoint;
use crate::ze::fake::{MEMORY, Pose};
use std::time::Duration;

const CAP: u64 = MEMORY / 4;
const FRAME: u64 = 4 << 10;

fn busy_block(rig: &Rig, stream: StreamId, bytes: u64) -> OwnedBlock {
    let block = rig.allocate(stream, bytes).unwrap();
    rig.mix(stream, &block, &block, 1).unwrap();
    block
}

#[test]
fn a_stream_takes_back_its_busy_block_with_no_wait() {
    let rig = Rig::lazy(Pose::Discrete);
    let address = busy_block(&rig, stream(0), FRAME).address;
    assert_eq!(rig.allocate(stream(0), FRAME - 100).unwrap().address, address);
    assert_eq!(rig.fake.calls("wait"), 0);
}

#[test]
fn another_stream_gets_a_block_only_once_it_is_idle() {
    let rig = Rig::lazy(Pose::Discrete);
    let address = busy_block(&rig, stream(0), FRAME).address;
    rig.flush(stream(0));
    let while_busy = rig.allocate(stream(1), FRAME).unwrap();
    assert_ne!(while_busy.address, address);
    rig.fake.catch_up();
    assert_eq!(rig.allocate(stream(1), FRAME).unwrap().address, address);
}

#[test]
fn the_host_never_gets_pinned_memory_that_is_busy() {
    let rig = Rig::lazy(Pose::Discrete);
    let allocate = || rig.device.allocate(Shape::Pinned(FRAME), Lifespan::Call, stream(0)).unwrap();
    let mut busy = Vec::new();
    for _ in 0..10 {
        let block = allocate();
        assert!(!busy.contains(&block.address));
        busy.push(block.address);
        rig.mix(stream(0), &block, &block, 1).unwrap();
    }
    rig.sync(stream(0));
    assert!(busy.contains(&allocate().address));
}

#[test]
fn frames_that_pass_between_streams_need_few_blocks() {
    for turns_immediate in [false, true] {
        let rig = Rig::lazy(Pose::Discrete);
        let [producer, consumer] = [stream(0), stream(1)];
        let sum = rig.block(ramp(0));
        if turns_immediate {
            rig.turn_immediate(consumer);
        }
        let mut expected = ramp(0);
        for number in 0..200 {
            let frame = rig.allocate(producer, FRAME).unwrap();
            rig.upload(producer, ramp(number), &frame).unwrap();
            rig.mix(consumer, &frame, &sum, 1).unwrap();
            rig.flush(consumer);
            expected = mixed(ramp(number), expected, 1);
        }
        assert_eq!(rig.download(consumer, &sum).unwrap(), expected);
        assert!(rig.fake.calls("zeMemAllocDevice") <= 8);
    }
}

#[test]
fn growing_frames_leave_no_more_than_the_cap() {
    let rig = Rig::lazy(Pose::Discrete);
    for size in 1..=80 {
        drop(busy_block(&rig, stream(0), size * FRAME));
        assert!(rig.fake.bytes_in_use() <= CAP);
    }
    assert!(rig.fake.bytes_in_use() > 0);
}

#[test]
fn a_block_goes_back_after_seconds_of_work_that_has_no_use_for_it() {
    let rig = Rig::lazy(Pose::Discrete);
    drop(busy_block(&rig, stream(0), 8 * FRAME));
    let work_after = |seconds| {
        rig.device.pool.let_pass(Duration::from_secs(seconds));
        drop(busy_block(&rig, stream(0), FRAME));
        rig.sync(stream(0));
        rig.device.pool.free_idle();
        rig.fake.bytes_in_use()
    };
    assert_eq!(work_after(3600), 9 * FRAME, "a pause is not work");
    assert_eq!(work_after(1), 9 * FRAME);
    assert_eq!([1; 5].map(work_after)[2..], [FRAME; 3]);
    assert_eq!(rig.fake.calls("zeMemAllocDevice"), 2);
}

#[test]
fn the_pool_makes_room_when_the_device_is_full() {
    let rig = Rig::lazy(Pose::Discrete);
    drop(busy_block(&rig, stream(0), CAP));
    let all = rig.allocate(stream(0), MEMORY).unwrap();
    assert!(rig.allocate(stream(0), 1).is_err_and(|error| error.is_out_of_memory()));
    drop(all);
    assert_eq!(rig.fake.bytes_in_use(), 0);
}

#[test]
fn lasting_out_of_memory_loses_nothing() {
    for turns_immediate in [false, true] {
        let rig = Rig::lazy(Pose::Discrete);
        let dst = rig.block(ramp(20));
        if turns_immediate {
            rig.turn_immediate(stream(0));
        }
        let sources = [CAP / 2, CAP, 2 * CAP].map(|bytes| rig.allocate(stream(0), bytes).unwrap());
        let mut expected = ramp(20);
        for src in &sources {
            rig.mix(stream(0), src, &dst, 1).unwrap();
            expected = mixed(rig.peek(src), expected, 1);
        }
        rig.fake.run_out_of_memory(1.0);
        drop(sources);
        assert!(rig.allocate(stream(0), FRAME).is_err_and(|error| error.is_out_of_memory()));
        assert!(rig.download(stream(0), &dst).is_err_and(|error| error.is_out_of_memory()));
        rig.device.release(|_| true);

        rig.fake.run_out_of_memory(0.0);
        assert_eq!(rig.download(stream(0), &dst).unwrap(), expected);
        rig.device.pool.empty();
        assert!(rig.fake.bytes_in_use() < FRAME);
    }
}

#[test]
fn lasting_out_of_memory_loses_nothing_in_a_download_in_place() {
    let rig = Rig::lazy(Pose::Integrated);
    let src = rig.block(ramp(1));
    let frame = rig.device.allocate(Shape::Pinned(FRAME), Lifespan::Longer, stream(0)).unwrap();
    let host = Endpoint::Host(frame.memory().unwrap().host().unwrap());
    let download = || rig.transfer(stream(0), Endpoint::Device(&frame), host);
    rig.copy(stream(0), &src, &frame).unwrap();
    rig.fake.run_out_of_memory(1.0);
    assert!(download().is_err_and(|error| error.is_out_of_memory()));
    rig.fake.run_out_of_memory(0.0);
    download().unwrap();
    assert_eq!(rig.peek(&frame), ramp(1));
}
