//! Several streams give the answers of one in-order queue, however the device interleaves them.

use super::model::Model;
use super::rig::*;
use crate::ze::fake::{Pose, RunPolicy};
use fastrand::Rng;

const STREAMS: usize = 3;
const SEEDS: u64 = 9;
const STEPS: usize = 250;

fn run_seeds(pose: Pose, prepare: impl Fn(&Rig)) {
    let paces = [RunPolicy::Lazy, RunPolicy::Chance(0.2), RunPolicy::Chance(0.9)];
    for (seed, pace) in (0..SEEDS).zip(paces.into_iter().cycle()) {
        let rig = Rig::new(pose, pace, seed);
        let model = Model::new(&rig);
        prepare(&rig);
        let mut dice = Rng::with_seed(seed);
        for _ in 0..STEPS {
            let own = stream(dice.usize(..STREAMS));
            let other = stream(dice.usize(..STREAMS));
            let was_immediate = rig.scheduler().is_immediate(own);
            model.step(own, other, &mut dice);
            assert!(was_immediate || !rig.scheduler().is_immediate(own), "{own} has left batches");
        }
        rig.fake.run_out_of_memory(0.0);
        model.check_all();
    }
}

#[test]
fn in_batches() {
    run_seeds(Pose::Old, |_| ());
    run_seeds(Pose::Discrete, |_| ());
}

#[test]
fn with_an_immediate_list_beside_batches() {
    run_seeds(Pose::Discrete, |rig| rig.turn_immediate(stream(0)));
}

#[test]
fn with_lists_that_the_application_shares() {
    for pose in [Pose::Old, Pose::Integrated] {
        run_seeds(pose, |rig| {
            rig.scheduler().share(stream(0)).unwrap();
            rig.scheduler().share(stream(1)).unwrap();
        });
    }
}

/// A command that is refused has no effect, and one that is accepted runs once.
#[test]
fn while_calls_fail_for_want_of_memory() {
    run_seeds(Pose::Discrete, |rig| {
        rig.turn_immediate(stream(0));
        rig.fake.run_out_of_memory(0.03);
    });
    run_seeds(Pose::Old, |rig| {
        rig.scheduler().share(stream(0)).unwrap();
        rig.fake.run_out_of_memory(0.03);
    });
}

#[test]
fn passing_a_buffer_to_another_stream_costs_the_host_no_wait() {
    let rig = Rig::lazy(Pose::Discrete);
    let [a, b, c] = [1, 20, 40].map(|first| rig.block(ramp(first)));
    rig.mix(stream(0), &a, &b, 1).unwrap();
    rig.mix(stream(1), &b, &c, 2).unwrap();
    rig.flush(stream(1));
    assert_eq!(rig.fake.calls("wait"), 0);
    rig.sync(stream(1));
    assert_eq!(rig.peek(&c), mixed(mixed(ramp(1), ramp(20), 1), ramp(40), 2));
}

#[test]
fn readers_do_not_wait_for_each_other() {
    let rig = Rig::lazy(Pose::Discrete);
    let [src, held_up, dst] = [1, 20, 40].map(|first| rig.block(ramp(first)));
    let event = rig.event();
    rig.gate(stream(0), &event);
    rig.copy(stream(0), &src, &held_up).unwrap();
    rig.copy(stream(1), &src, &dst).unwrap();
    assert_eq!(rig.download(stream(1), &dst).unwrap(), ramp(1));
    rig.fake.signal(event.handle);
    rig.sync(stream(0));
}

#[test]
fn the_host_stays_a_bounded_way_ahead_of_the_device() {
    let rig = Rig::lazy(Pose::Discrete);
    rig.turn_immediate(stream(1));
    for stream in [stream(0), stream(1)] {
        let block = rig.block(ramp(0));
        let first = rig.mix(stream, &block, &block, 0).unwrap();
        (1..1100).for_each(|salt| _ = rig.mix(stream, &block, &block, salt).unwrap());
        assert!(rig.scheduler().has_completed(first), "{stream}");
    }
}
