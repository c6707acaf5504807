//! Transfers between the host and a device that the driver does not take as they come.

use super::rig::*;
use crate::host_memory::HostMemory;
use crate::plan::copy::Plan;
use crate::runtime::transfer::{self, Endpoint, Pace};
use crate::ze::fake::Pose;

#[test]
fn memory_that_cannot_be_pinned_is_staged() {
    const SIZE: u64 = 512 << 10;
    for pace in [Pace::Blocking, Pace::Background] {
        let rig = Rig::lazy(Pose::Discrete);
        rig.fake.refuse_ordinary_memory();
        let block = rig.allocate(stream(0), SIZE).unwrap();
        let mut sent: Vec<_> = (0..SIZE).map(|at| (at % 251) as u8).collect();
        let mut received = vec![0; sent.len()];
        let copy = |src, dst| {
            let pending =
                transfer::run(&rig.queue(stream(0)), src, dst, Plan::plain(0, 0, SIZE), pace);
            pending.unwrap().wait().unwrap();
        };
        copy(Endpoint::Host(HostMemory::of(&mut sent)), Endpoint::Device(&block));
        copy(Endpoint::Device(&block), Endpoint::Host(HostMemory::of(&mut received)));
        assert!(received == sent);
    }
}
