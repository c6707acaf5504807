//! Calls that recur execute a kept list.

use super::rig::*;
use crate::runtime::memory::Block;
use crate::ze::fake::{Kind, Pose, RunPolicy};

const STAGES: usize = 5;

/// Queues one call, whose last stage takes `salt`, and returns what `dst` will hold.
fn call(rig: &Rig, src: &Block, dst: &Block, before: Pixels, salt: u32) -> Pixels {
    let salts = [1, 2, 3, 4, salt];
    salts.iter().for_each(|&salt| _ = rig.mix(stream(0), src, dst, salt).unwrap());
    rig.flush(stream(0));
    salts.iter().fold(before, |pixels, &salt| mixed(rig.peek(src), pixels, salt))
}

fn call_and_check(rig: &Rig, src: &Block, dst: &Block, salt: u32) {
    let expected = call(rig, src, dst, rig.peek(dst), salt);
    rig.sync(stream(0));
    assert_eq!(rig.peek(dst), expected);
}

#[test]
fn a_call_that_recurs_is_one_submission_and_no_append() {
    for pose in [Pose::Old, Pose::Discrete] {
        let rig = Rig::lazy(pose);
        let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
        call_and_check(&rig, &src, &dst, 9);
        let appends = rig.fake.calls("zeCommandListAppend");
        (0..50).for_each(|_| call_and_check(&rig, &src, &dst, 9));
        assert_eq!(rig.fake.calls("zeCommandListAppend"), appends);
        assert_eq!(rig.fake.calls("zeCommandQueueExecute"), 51);
    }
}

#[test]
fn outputs_that_rotate_are_replayed_from_their_third_round() {
    for count in [2, 3, 8] {
        let rig = Rig::lazy(Pose::Discrete);
        let src = rig.block(ramp(1));
        let outputs: Vec<_> = (0..count).map(|first| rig.block(ramp(first))).collect();
        let round = || outputs.iter().for_each(|dst| call_and_check(&rig, &src, dst, 9));
        (0..2).for_each(|_| round());
        let launches = rig.launches();
        (0..4).for_each(|_| round());
        assert_eq!(rig.launches(), launches, "{count} outputs");
    }
}

#[test]
fn a_scalar_that_always_changes_is_recorded_once_and_leaves_few_lists() {
    let rig = Rig::lazy(Pose::Old);
    let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
    (0..200).for_each(|salt| call_and_check(&rig, &src, &dst, salt));
    assert_eq!(rig.launches(), 200 * STAGES);
    assert!(rig.fake.calls("zeCommandListCreate") <= 8);
}

#[test]
fn a_call_that_stops_short_of_a_kept_one_runs_only_its_own_commands() {
    let rig = Rig::lazy(Pose::Old);
    let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
    for stages in [3, 3, 2, 2, 3, 4, 1, 4] {
        let mut expected = rig.peek(&dst);
        for salt in 0..stages {
            rig.mix(stream(0), &src, &dst, salt).unwrap();
            expected = mixed(ramp(1), expected, salt);
        }
        rig.sync(stream(0));
        assert_eq!(rig.peek(&dst), expected);
    }
    assert_eq!(rig.launches(), 3 + 2 + 4 + 1);
}

/// The fake reports a list that is executed in flight.
#[test]
fn calls_that_queue_up_each_get_a_list_until_enough_are_kept() {
    for pace in [RunPolicy::Lazy, RunPolicy::Chance(0.5)] {
        let rig = Rig::new(Pose::Discrete, pace, 1);
        let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
        let expected = (0..400).fold(ramp(20), |pixels, _| call(&rig, &src, &dst, pixels, 9));
        assert!(rig.launches() <= 100 * STAGES, "{}", rig.launches());
        assert_eq!(rig.download(stream(0), &dst).unwrap(), expected);
    }
}

#[test]
fn kept_lists_are_bounded() {
    let rig = Rig::lazy(Pose::Old);
    let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
    for salt in 0..200 {
        (0..3).for_each(|_| call_and_check(&rig, &src, &dst, salt));
    }
    assert_eq!(rig.launches(), 200 * STAGES);
    assert!(rig.fake.live(Kind::List) <= 80, "{}", rig.fake.live(Kind::List));
}

#[test]
fn a_list_ends_with_a_block_that_it_names_though_the_address_comes_back() {
    let rig = Rig::lazy(Pose::Old);
    let [src, dst, bystander] = [1, 20, 40].map(|first| rig.block(ramp(first)));
    call_and_check(&rig, &src, &bystander, 9);
    call(&rig, &src, &dst, ramp(20), 9);
    let address = dst.address.value();
    drop(dst);
    rig.device.pool.empty();
    assert_eq!(rig.fake.dangling_commands(), 0);

    let successor = rig.block(ramp(60));
    assert_eq!(successor.address.value(), address);
    call_and_check(&rig, &src, &successor, 9);
    call_and_check(&rig, &src, &bystander, 9);
    assert_eq!(rig.launches(), 3 * STAGES);
}

#[test]
fn intermediates_from_the_pool_do_not_spoil_a_replay() {
    let rig = Rig::lazy(Pose::Discrete);
    let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
    let call = || {
        let [first, second] = [(); 2].map(|()| rig.allocate(stream(0), 64).unwrap());
        rig.copy(stream(0), &src, &first).unwrap();
        rig.copy(stream(0), &first, &second).unwrap();
        drop(first);
        rig.copy(stream(0), &second, &dst).unwrap();
        drop(second);
        rig.sync(stream(0));
    };
    (0..2).for_each(|_| call());
    let appends = rig.fake.calls("zeCommandListAppend");
    (0..10).for_each(|_| call());
    assert_eq!(rig.fake.calls("zeCommandListAppend"), appends);
    assert_eq!(rig.peek(&dst), ramp(1));
}
