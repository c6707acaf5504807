//! A driver for tests, behind the same function table as a real one.
//!
//! It runs copies and one kernel, [`mix`], on heap memory. A command runs only when a seeded die or a
//! wait lets it, in any order that the barriers, events and fences allow. Misuse is
//! recorded, and fails the test when the [`Fake`] is dropped, as does any object that is left.

mod engines;
mod functions;
mod heap;
mod machine;

pub use engines::mix;
pub use machine::{Kind, MEMORY, RunPolicy};

use super::Gpu;
use super::loader::Driver;
use crate::host_memory::HostMemory;
use machine::Machine;
use std::sync::MutexGuard;
use ze_sys::{Handle, ZE_DEVICE_TYPE_GPU, api_version};

/// What kind of device a fake is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pose {
    /// With in-order lists and a copy engine.
    Discrete,
    /// With in-order lists.
    Integrated,
    /// Discrete, with a driver that has no in-order lists.
    Old,
}

pub struct Fake {
    pub gpu: &'static Gpu,
}

impl Fake {
    pub fn new(pose: Pose, policy: RunPolicy, seed: u64) -> Fake {
        let handle = machine::start(policy, seed);
        let driver = Driver { api: &functions::API, handle, through_loader: true };
        let blank = Gpu::enumerate(driver).unwrap().remove(0);
        let gpu = Gpu {
            name: format!("the fake {pose:?} device, {policy:?} with seed {seed}"),
            kind: ZE_DEVICE_TYPE_GPU,
            integrated: pose == Pose::Integrated,
            api_version: api_version(if pose == Pose::Old { 3 } else { 10 }),
            memory: MEMORY,
            max_allocation: 1 << 30,
            max_group: 256,
            max_group_size: [256; 3],
            max_group_count: [u32::MAX; 3],
            copy_group: (pose != Pose::Integrated).then_some(1),
            ..blank
        };
        Fake { gpu: Box::leak(Box::new(gpu)) }
    }

    fn machine(&self) -> MutexGuard<'static, Machine> {
        machine::of(self.gpu.handle)
    }

    pub fn set_policy(&self, policy: RunPolicy) {
        self.machine().policy = policy;
    }

    /// Fails this share of the calls that need memory, from 0 to 1. Waits, resets and frees go on.
    pub fn run_out_of_memory(&self, share: f64) {
        self.machine().share_failing = share;
    }

    /// Fails each copy of memory that is not the driver's, as Intel's driver does a camera's.
    pub fn refuse_ordinary_memory(&self) {
        self.machine().pins_ordinary_memory = false;
    }

    /// Runs all that can run, unobserved by the library.
    pub fn catch_up(&self) {
        let mut machine = self.machine();
        while machine.step() {}
    }

    /// As `zeEventHostSignal` does.
    pub fn signal(&self, event: Handle) {
        self.machine().engines.signalled.insert(event);
    }

    /// The number of calls to functions whose names start with `name`.
    pub fn calls(&self, name: &str) -> usize {
        let machine = self.machine();
        machine.calls.iter().filter(|(called, _)| called.starts_with(name)).map(|(_, n)| n).sum()
    }

    pub fn live(&self, kind: Kind) -> usize {
        self.machine().live().filter(|&live| live == kind).count()
    }

    /// Whether any command has been submitted and has not run.
    pub fn is_busy(&self) -> bool {
        self.machine().engines.pending().next().is_some()
    }

    /// How often a wait has found the device [`RunPolicy::Paused`].
    pub fn stalls(&self) -> usize {
        self.machine().stalls
    }

    /// How many commands in regular lists name a dead object, or memory that is not the driver's.
    pub fn dangling_commands(&self) -> usize {
        self.machine().dangling_commands()
    }

    pub fn bytes_in_use(&self) -> u64 {
        self.machine().heap.device_bytes()
    }

    /// What the driver's memory holds now, whatever is in flight.
    pub fn peek(&self, address: usize, bytes: usize) -> Vec<u8> {
        self.machine().heap.bytes_at(address, bytes).to_vec()
    }

    pub fn host_memory(&self, address: usize, bytes: usize) -> HostMemory<'_> {
        assert!(self.machine().heap.holding(address, bytes).is_some());
        // SAFETY: the heap keeps all its memory until `self` is dropped.
        unsafe { HostMemory::new(address, bytes as u64) }
    }

    pub fn poke(&self, address: usize, bytes: &[u8]) {
        self.machine().heap.bytes_at(address, bytes.len()).copy_from_slice(bytes);
    }

    /// Takes the reports of misuse so far, which then no longer fail the test.
    pub fn take_misuse(&self) -> Vec<String> {
        std::mem::take(&mut self.machine().misuse)
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        let misuse = self.take_misuse();
        let left: Vec<_> = self.machine().live().collect();
        if std::thread::panicking() {
            eprintln!("on {}; misuse: {misuse:#?}", self.gpu.name);
            return;
        }
        assert!(misuse.is_empty(), "{} was misused: {misuse:#?}", self.gpu.name);
        assert!(left.is_empty(), "{} is left with {left:?}", self.gpu.name);
        self.machine().heap = heap::Heap::default();
    }
}
