//! Streams that wait for the application, and lists that it appends to. The fake reports a wait that
//! would never end.

use super::rig::*;
use crate::runtime::submit::Streams;
use crate::ze::fake::{MEMORY, Pose};
use std::cell::Cell;
use std::time::Duration;

#[test]
fn a_free_does_not_wait_for_work_behind_an_event() {
    let rig = Rig::lazy(Pose::Discrete);
    let event = rig.event();
    rig.gate(stream(0), &event);
    // Together the first two are over the pool's cap, and the third is so alone.
    for bytes in [MEMORY / 8, MEMORY / 4, MEMORY / 2] {
        let block = rig.allocate(stream(0), bytes).unwrap();
        rig.mix(stream(0), &block, &block, 1).unwrap();
    }
    assert_eq!(rig.fake.calls("wait"), 0);
    rig.fake.signal(event.handle);
    rig.sync(stream(0));
    drop(rig.block(ramp(0)));
    assert!(rig.fake.bytes_in_use() <= MEMORY / 4);
}

#[test]
fn hundreds_of_calls_can_queue_behind_an_event() {
    for turns_immediate in [false, true] {
        let rig = Rig::lazy(Pose::Discrete);
        let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
        if turns_immediate {
            rig.turn_immediate(stream(0));
        }
        let event = rig.event();
        rig.gate(stream(0), &event);
        for salt in 0..400 {
            rig.mix(stream(0), &src, &dst, salt).unwrap();
            rig.flush(stream(0));
        }
        rig.fake.signal(event.handle);
        let expected = (0..400).fold(ramp(20), |pixels, salt| mixed(ramp(1), pixels, salt));
        assert_eq!(rig.download(stream(0), &dst).unwrap(), expected);
    }
}

#[test]
fn another_threads_wait_never_appends_to_a_shared_list() {
    for pose in [Pose::Old, Pose::Discrete] {
        let rig = Rig::lazy(pose);
        let [src, dst, aside] = [1, 20, 40].map(|first| rig.block(ramp(first)));
        let shared = stream(0);
        rig.scheduler().share(shared).unwrap();
        let finish_from_elsewhere = || {
            let appends = rig.fake.calls("zeCommandListAppend");
            rig.scheduler().finish(Streams::All).unwrap();
            assert_eq!(rig.fake.calls("zeCommandListAppend"), appends);
        };

        rig.copy(shared, &src, &dst).unwrap();
        finish_from_elsewhere();
        assert_eq!(rig.peek(&dst), ramp(1));

        rig.copy(stream(1), &src, &aside).unwrap();
        rig.scheduler().join(shared, stream(1)).unwrap();
        finish_from_elsewhere();

        rig.fake.run_out_of_memory(1.0);
        assert!(rig.copy(shared, &src, &dst).is_err());
        rig.fake.run_out_of_memory(0.0);
        finish_from_elsewhere();
    }
}

#[test]
fn exit_gives_up_only_work_that_waits_for_the_application() {
    let rig = Rig::lazy(Pose::Discrete);
    let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
    let polls = Cell::new(0);
    let catch_up_late = || {
        polls.set(polls.get() + 1);
        if polls.get() == 50 {
            rig.fake.catch_up();
        }
    };
    let drain = || rig.scheduler().drain(Duration::ZERO, Duration::ZERO, catch_up_late);
    rig.copy(stream(0), &src, &dst).unwrap();
    assert!(drain() && rig.scheduler().is_idle());
    assert_eq!((polls.get(), rig.peek(&dst)), (50, ramp(1)));

    let event = rig.event();
    rig.gate(stream(0), &event);
    assert!(!drain() && !rig.scheduler().is_idle());
    rig.fake.signal(event.handle);
    rig.sync(stream(0));
}
