//! The choice between batches and an immediate list.

use super::batches::Origin;
use super::ids::{Lane, StreamId};
use super::way::{Choice, Way};
use crate::ze::fake::{Fake, Pace, Pose};

fn initial(pose: Pose, stream: StreamId) -> Choice {
    Choice::initial(Fake::new(pose, Pace::Lazy, 0).gpu, stream)
}

fn by_cost() -> Choice {
    initial(Pose::Discrete, StreamId::of_this_thread())
}

/// Notes one call, as the stream would have submitted it.
fn note_call(choice: &mut Choice, commands: usize, origin: Origin) -> Way {
    match choice.way() {
        Way::Batched => choice.note_batch(commands, origin),
        Way::Immediate => choice.note_immediate(commands),
    }
    choice.way()
}

fn ways(choice: &mut Choice, calls: usize, commands: usize, origin: Origin) -> Vec<Way> {
    let mut ways: Vec<_> = (0..calls).map(|_| note_call(choice, commands, origin)).collect();
    ways.dedup();
    ways
}

#[test]
fn lone_launches_that_never_recur_go_to_an_immediate_list_and_long_calls_come_back() {
    let mut choice = by_cost();
    assert_eq!(ways(&mut choice, 1000, 1, Origin::Recorded), [Way::Batched, Way::Immediate]);
    assert_eq!(ways(&mut choice, 20, 16, Origin::Recorded), [Way::Immediate, Way::Batched]);
    assert_eq!(ways(&mut choice, 100, 1, Origin::Recorded), [Way::Batched, Way::Immediate]);
}

#[test]
fn calls_that_are_replayed_or_long_stay_in_batches() {
    for (commands, origin) in
        [(1, Origin::Replayed), (16, Origin::Recorded), (usize::MAX, Origin::Recorded)]
    {
        assert_eq!(ways(&mut by_cost(), 1000, commands, origin), [Way::Batched]);
    }
}

#[test]
fn a_few_lone_launches_between_long_calls_change_nothing() {
    let mut choice = by_cost();
    for _ in 0..100 {
        assert_eq!(ways(&mut choice, 1, 16, Origin::Replayed), [Way::Batched]);
        assert_eq!(ways(&mut choice, 5, 1, Origin::Recorded), [Way::Batched]);
    }
}

#[test]
fn lanes_old_drivers_and_settled_streams_keep_to_batches() {
    let main = StreamId::of_this_thread();
    let mut settled = by_cost();
    settled.settle_on_batches();
    let lane = initial(Pose::Discrete, main.lane(Lane::Upload));
    for mut choice in [lane, initial(Pose::Old, main), settled] {
        assert_eq!(ways(&mut choice, 1000, 1, Origin::Recorded), [Way::Batched]);
    }
}

#[test]
fn a_list_that_the_application_shares_stays_immediate() {
    let mut choice = Choice::Fixed(Way::Immediate);
    choice.settle_on_batches();
    assert_eq!(ways(&mut choice, 1000, 16, Origin::Replayed), [Way::Immediate]);
}
