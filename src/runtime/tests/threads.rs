//! Real threads, for the locks.

use super::model::Model;
use super::rig::*;
use crate::runtime::submit::Scheduler;
use crate::ze::fake::{Pose, RunPolicy};
use fastrand::Rng;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

/// Turns a deadlock into a failure.
fn without_deadlock(test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = channel::<()>();
    let runner = thread::spawn(move || {
        let _alive = alive;
        test()
    });
    let outcome = ended.recv_timeout(Duration::from_secs(300));
    assert_eq!(outcome, Err(RecvTimeoutError::Disconnected), "the threads are stuck");
    runner.join().unwrap();
}

fn until_a_wait_stalls(rig: &Rig) {
    while rig.fake.stalls() == 0 {
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn threads_that_share_buffers_and_streams_get_the_answers_of_one_queue() {
    without_deadlock(|| {
        for (seed, pose) in [Pose::Discrete, Pose::Old, Pose::Integrated].into_iter().enumerate() {
            let rig = Rig::new(pose, RunPolicy::Chance(0.3), seed as u64);
            let model = Model::new(&rig);
            let work = |number: usize| {
                let mut dice = Rng::with_seed((seed * 100 + number) as u64);
                for _ in 0..400 {
                    model.step(stream(number % 4), stream(dice.usize(..4)), &mut dice);
                }
            };
            thread::scope(|scope| (0..6).for_each(|number| _ = scope.spawn(move || work(number))));
            model.check_all();
        }
    });
}

#[test]
fn a_thread_that_waits_holds_up_no_other() {
    without_deadlock(|| {
        let rig = Rig::new(Pose::Discrete, RunPolicy::Paused, 0);
        let [a, b, c, freed] = [1, 20, 40, 60].map(|first| rig.block(ramp(first)));
        rig.copy(stream(0), &a, &freed).unwrap();
        drop(freed);
        thread::scope(|scope| {
            scope.spawn(|| rig.device.pool.empty());
            until_a_wait_stalls(&rig);
            rig.upload(stream(0), ramp(5), &b).unwrap();
            rig.copy(stream(1), &b, &c).unwrap();
            drop(rig.allocate(stream(0), 64));
            rig.fake.set_policy(RunPolicy::Lazy);
        });
        assert_eq!(rig.download(stream(1), &c).unwrap(), ramp(5));
    });
}

#[test]
fn a_block_is_not_freed_while_another_thread_waits_for_an_abandoned_device() {
    without_deadlock(|| {
        free_beside(Scheduler::abandon);
        free_beside(|scheduler| assert!(scheduler.stop(stream(0)).is_err()));
    });
}

fn free_beside(give_up: fn(&Scheduler)) {
    let rig = Rig::new(Pose::Old, RunPolicy::Paused, 0);
    let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
    rig.copy(stream(0), &src, &dst).unwrap();
    rig.flush(stream(0));
    rig.device.context().lose();
    thread::scope(|scope| {
        scope.spawn(|| give_up(rig.scheduler()));
        until_a_wait_stalls(&rig);
        let (freeing, freed) = channel::<()>();
        scope.spawn(move || drop((src, freeing)));
        // A free that wrongly goes ahead gets this long to show itself to the fake.
        let _ = freed.recv_timeout(Duration::from_millis(200));
        rig.fake.set_policy(RunPolicy::Lazy);
    });
    assert_eq!(rig.peek(&dst), ramp(1));
}
