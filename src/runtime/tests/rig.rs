//! A device on the fake driver, and short ways to give it work.

use crate::error::Result;
use crate::host_memory::HostMemory;
use crate::plan::copy::Plan;
use crate::runtime::device::{ChosenBy, Device, OwnedBlock, Queue};
use crate::runtime::memory::{Block, Lifespan, Shape};
use crate::runtime::submit::*;
use crate::runtime::transfer::{self, Endpoint};
use crate::ze::fake::{Fake, Pose, RunPolicy};
use crate::ze::{Context, Event, EventKind, EventPool, Module};
use std::borrow::Cow;
use std::sync::Arc;

/// How much of a block the commands touch.
pub const BYTES: usize = 8;
pub type Pixels = [u8; BYTES];
pub const GRID: Grid = Grid { groups: [BYTES as u32, 1, 1], group: [1; 3], local_bytes: 0 };

pub fn stream(number: usize) -> StreamId {
    StreamId::creatable().nth(number).unwrap()
}

/// Pixels that all differ.
pub fn ramp(first: u8) -> Pixels {
    std::array::from_fn(|at| first.wrapping_add(at as u8))
}

/// What `dst` holds after the kernel.
pub fn mixed(src: Pixels, mut dst: Pixels, salt: u32) -> Pixels {
    crate::ze::fake::mix(&src, &mut dst, salt);
    dst
}

/// The fake is dropped last, and then makes its checks.
pub struct Rig {
    pub kernel: Arc<Kernel>,
    pub device: Arc<Device>,
    pub fake: Fake,
}

impl Rig {
    pub fn new(pose: Pose, pace: RunPolicy, seed: u64) -> Rig {
        let fake = Fake::new(pose, pace, seed);
        let device = Device::new(Context::create(fake.gpu).unwrap());
        Rig { kernel: new_kernel(device.context()), device, fake }
    }

    /// Nothing runs until it is waited for.
    pub fn lazy(pose: Pose) -> Rig {
        Rig::new(pose, RunPolicy::Lazy, 0)
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.device.scheduler
    }

    pub fn queue(&self, stream: StreamId) -> Queue {
        Queue { device: self.device.clone(), stream, chosen_by: ChosenBy::Application }
    }

    pub fn event(&self) -> Event {
        EventPool::create(self.device.context(), EventKind::Plain).unwrap().event(0).unwrap()
    }

    pub fn allocate(&self, stream: StreamId, bytes: u64) -> Result<OwnedBlock> {
        self.device.allocate(Shape::Device(bytes), Lifespan::Longer, stream)
    }

    /// A block that holds `pixels`, put there with no command. The pool must have none to reuse.
    pub fn block(&self, pixels: Pixels) -> OwnedBlock {
        let block = self.allocate(stream(0), BYTES as u64).unwrap();
        self.fake.poke(block.address.value(), &pixels);
        block
    }

    /// What the block holds now, whatever is in flight.
    pub fn peek(&self, block: &Block) -> Pixels {
        self.fake.peek(block.address.value(), BYTES).try_into().unwrap()
    }

    pub fn mix(&self, stream: StreamId, src: &Block, dst: &Block, salt: u32) -> Result<Point> {
        self.mix_by(&self.kernel, stream, [src, dst], salt)
    }

    pub fn mix_by(
        &self,
        kernel: &Arc<Kernel>,
        stream: StreamId,
        [src, dst]: [&Block; 2],
        salt: u32,
    ) -> Result<Point> {
        let arguments =
            [Argument::buffer(src.address), Argument::buffer(dst.address), Argument::word(salt)];
        let arguments = Cow::Borrowed(&arguments[..]);
        let launch = Launch { kernel: kernel.clone(), grid: GRID, arguments, origin: None };
        self.submit(stream, src, dst, Command::Launch(launch))
    }

    pub fn copy(&self, stream: StreamId, src: &Block, dst: &Block) -> Result<Point> {
        let copy = Command::copy(src.range().part(0, BYTES as u64), dst.range());
        self.submit(stream, src, dst, copy)
    }

    fn submit(&self, stream: StreamId, src: &Block, dst: &Block, what: Command) -> Result<Point> {
        let touches = [src.touch(Access::Read), dst.touch(Access::Write)];
        self.scheduler().submit(stream, touches.into_iter(), Work::ordering(what))
    }

    /// Holds the stream until the application signals `event`.
    pub fn gate(&self, stream: StreamId, event: &Event) {
        let wait = Work::ordering(Command::Wait(event.handle));
        self.scheduler().submit(stream, std::iter::empty(), wait).unwrap();
        self.flush(stream);
    }

    pub fn upload(&self, stream: StreamId, mut pixels: Pixels, block: &OwnedBlock) -> Result {
        self.transfer(stream, Endpoint::Host(HostMemory::of(&mut pixels)), Endpoint::Device(block))
    }

    pub fn download(&self, stream: StreamId, block: &OwnedBlock) -> Result<Pixels> {
        let mut pixels = Pixels::default();
        let host = Endpoint::Host(HostMemory::of(&mut pixels));
        self.transfer(stream, Endpoint::Device(block), host).map(|()| pixels)
    }

    pub fn transfer(&self, stream: StreamId, src: Endpoint, dst: Endpoint) -> Result {
        let plan = Plan::plain(0, 0, BYTES as u64);
        transfer::run(&self.queue(stream), src, dst, plan, transfer::Pace::Blocking).map(drop)
    }

    pub fn flush(&self, stream: StreamId) {
        self.scheduler().flush(stream).unwrap();
    }

    pub fn sync(&self, stream: StreamId) {
        self.flush(stream);
        self.scheduler().finish(Streams::Only(stream)).unwrap();
    }

    /// Gives an idle stream an immediate list, as `HL_ZE_SUBMIT=immediate` would.
    pub fn turn_immediate(&self, stream: StreamId) {
        self.scheduler().turn_immediate(stream);
    }

    /// The launches that the driver has been told of. A replay tells it of none.
    pub fn launches(&self) -> usize {
        self.fake.calls("zeCommandListAppendLaunchKernel")
    }
}

/// A kernel that is all that keeps its module.
pub fn new_kernel(context: &Arc<Context>) -> Arc<Kernel> {
    let module = Module::create(context, 0, &[], c"", &mut String::new()).unwrap();
    Arc::new(Kernel::new(module.kernel(c"mix").unwrap()))
}
