//! The fake driver itself notices what the other tests rely on it to notice.

use super::rig::*;
use crate::runtime::submit::{AddressRange, Command, Serial, Work};
use crate::ze::Memory;
use crate::ze::fake::{Fake, Kind, Pose, RunPolicy};
use std::collections::HashSet;

#[test]
fn the_seed_orders_commands_that_nothing_else_does() {
    let outcome = |seed| {
        let rig = Rig::new(Pose::Discrete, RunPolicy::Lazy, seed);
        let [one, other, dst] = [1, 2, 0].map(|first| rig.block(ramp(first)));
        for (stream, src) in [(stream(0), &one), (stream(1), &other)] {
            let copy = Command::copy(src.range().part(0, BYTES as u64), dst.range());
            rig.scheduler().submit(stream, std::iter::empty(), Work::ordering(copy)).unwrap();
            rig.flush(stream);
        }
        assert_eq!(rig.peek(&dst), ramp(0));
        rig.fake.catch_up();
        rig.peek(&dst)
    };
    assert_eq!((0..16).map(outcome).collect::<HashSet<_>>(), [ramp(1), ramp(2)].into());
}

#[test]
fn freeing_memory_in_flight_is_misuse() {
    let rig = Rig::lazy(Pose::Discrete);
    let memory = Memory::on_device(rig.device.context(), 64).unwrap();
    let range = AddressRange::of_memory(&memory, Serial::next());
    let copy = Command::copy(range.part(0, 8), range.part(8, 8));
    rig.scheduler().submit(stream(0), std::iter::empty(), Work::ordering(copy)).unwrap();
    rig.flush(stream(0));
    drop(memory);
    assert_eq!(rig.fake.take_misuse(), ["zeMemFree: the Memory is in flight"]);
    rig.sync(stream(0));
}

#[test]
#[should_panic(expected = "is left with [Context]")]
fn an_object_that_is_left_fails_the_test() {
    let fake = Fake::new(Pose::Old, RunPolicy::Lazy, 0);
    std::mem::forget(crate::ze::Context::create(fake.gpu));
    assert_eq!(fake.live(Kind::Context), 1);
}
