//! What a command needs lasts until it has run, and no longer.

use super::rig::*;
use crate::host_memory::HostMemory;
use crate::runtime::submit::{Access, AddressRange, Command, Completion, Work};
use crate::ze::Memory;
use crate::ze::fake::{Kind, Pose};

#[test]
fn a_release_leaves_only_live_buffers_which_go_on_working() {
    let rig = Rig::lazy(Pose::Discrete);
    let [a, b, freed] = [1, 20, 40].map(|first| rig.block(ramp(first)));
    rig.turn_immediate(stream(1));
    rig.upload(stream(0), ramp(5), &a).unwrap();
    rig.mix(stream(1), &a, &b, 1).unwrap();
    rig.copy(stream(2), &b, &freed).unwrap();
    drop(freed);
    rig.device.release(|_| true);

    let kinds = [Kind::Queue, Kind::List, Kind::Fence, Kind::EventPool, Kind::Event, Kind::Memory];
    assert_eq!(kinds.map(|kind| rig.fake.live(kind)), [0, 0, 0, 0, 0, 2]);
    assert_eq!(rig.download(stream(2), &b).unwrap(), mixed(ramp(5), ramp(20), 1));
}

#[test]
fn a_queued_launch_keeps_its_kernel_and_module() {
    let rig = Rig::lazy(Pose::Discrete);
    rig.turn_immediate(stream(1));
    for stream in [stream(0), stream(1)] {
        let [src, dst] = [1, 20].map(|first| rig.block(ramp(first)));
        rig.mix_by(&new_kernel(rig.device.context()), stream, [&src, &dst], 3).unwrap();
        rig.flush(stream);
        rig.scheduler().forget_all();
        assert_eq!(rig.fake.live(Kind::Module), 2);

        rig.sync(stream);
        assert_eq!(rig.peek(&dst), mixed(ramp(1), ramp(20), 3));
        rig.scheduler().forget_all();
        assert_eq!(rig.fake.live(Kind::Module), 1);
    }
}

#[test]
fn imported_memory_is_freed_after_the_work_on_it() {
    let rig = Rig::lazy(Pose::Discrete);
    let dst = rig.block(ramp(20));
    let memory = Memory::pinned(rig.device.context(), 64).unwrap();
    rig.fake.poke(memory.address(), &ramp(1));
    rig.copy(stream(0), &rig.device.wrap(memory, stream(0)), &dst).unwrap();
    assert_eq!(rig.peek(&dst), ramp(1));
    assert_eq!(rig.fake.live(Kind::Memory), 1);
    assert_eq!(rig.fake.dangling_commands(), 0);
}

/// A driver keeps such memory mapped until the list is reset.
#[test]
fn no_list_names_ordinary_memory_once_its_copy_has_been_waited_for() {
    let rig = Rig::lazy(Pose::Old);
    let src = rig.block(ramp(1));
    let mut pixels = Pixels::default();
    let dst = AddressRange::of_host(HostMemory::of(&mut pixels));
    let copy = Command::copy(src.range().part(0, BYTES as u64), dst);
    let work = Work { completion: Completion::Watched, ..Work::ordering(copy) };
    let touches = std::iter::once(src.touch(Access::Read));
    let point = rig.scheduler().submit(stream(0), touches, work).unwrap();
    assert_eq!(rig.fake.dangling_commands(), 1);
    rig.scheduler().wait(point).unwrap();
    assert_eq!(pixels, ramp(1));
    assert_eq!(rig.fake.dangling_commands(), 0);
}

#[test]
fn an_abandoned_device_ends_what_it_has_and_starts_nothing_more() {
    let rig = Rig::lazy(Pose::Old);
    let [src, started, never] = [1, 20, 40].map(|first| rig.block(ramp(first)));
    rig.copy(stream(0), &src, &started).unwrap();
    rig.flush(stream(0));
    let point = rig.copy(stream(0), &src, &never).unwrap();
    rig.fake.run_out_of_memory(1.0);
    assert!(rig.scheduler().wait_or_lose(point).is_err());
    rig.fake.run_out_of_memory(0.0);

    assert!(!rig.fake.is_busy());
    assert!(rig.scheduler().wait(point).is_err_and(|error| error.is_device_lost()));
    rig.device.release(|_| true);
    assert_eq!([rig.peek(&started), rig.peek(&never)], [ramp(1), ramp(40)]);
}

#[test]
fn events_are_reused() {
    let rig = Rig::lazy(Pose::Old);
    let [a, b] = [1, 20].map(|first| rig.block(ramp(first)));
    for _ in 0..100 {
        rig.copy(stream(0), &a, &b).unwrap();
        rig.copy(stream(1), &b, &a).unwrap();
        rig.sync(stream(1));
    }
    assert!(rig.fake.calls("zeCommandListAppendWaitOnEvents") >= 100);
    assert!(rig.fake.live(Kind::Event) <= 4, "{}", rig.fake.live(Kind::Event));
}
