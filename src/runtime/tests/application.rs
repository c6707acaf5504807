//! An application on one stream, which goes through the steps that a front takes.

use super::rig::*;
use crate::error::Result;
use crate::plan::copy::layout::Layout;
use crate::runtime::buffer::{self, Place, ViewId, host_allocator};
use crate::runtime::device::Queue;
use crate::runtime::kernel::{Author, Program};
use crate::runtime::pipeline::{self, Arguments, Caller, Request};
use crate::runtime::submit::{Access, Grid};
use crate::runtime::transfer;
use std::sync::Arc;

const SOURCE: &[u8] =
    b"__kernel void mix(__global const uchar *src, __global uchar *dst, const int salt) {\n\
      dst[0] = dst[0] + src[0] + salt;\n}\n";
pub const SALT: u32 = 3;
/// The bytes of a buffer, which are one cache line.
pub const LINE: usize = 64;

struct Buffers([ViewId; 2]);

impl Arguments for Buffers {
    fn count(&self) -> usize {
        3
    }

    fn scalar(&self, at: usize) -> &[u8] {
        if at == 2 { const { &SALT.to_ne_bytes() } } else { &[] }
    }

    fn buffer(&self, at: usize) -> Option<ViewId> {
        self.0.get(at).copied()
    }

    fn span(&self, _: usize) -> std::ops::Range<i64> {
        0..LINE as i64
    }

    fn is_bfloat16(&self, _: usize) -> bool {
        false
    }

    fn restore(&self, _: &Queue, _: usize) -> Result<bool> {
        Ok(false)
    }

    fn build_options(&self) -> String {
        String::new()
    }
}

fn layout() -> Layout {
    Layout::new(1, [[0, LINE as i32, 1]].into_iter()).unwrap()
}

pub struct Application<'a> {
    rig: &'a Rig,
    queue: Queue,
    pub program: Arc<Program>,
    /// One group for each byte that its kernel mixes.
    grid: Grid,
}

impl Application<'_> {
    pub fn new(rig: &Rig) -> Application<'_> {
        Application::on_stream(rig, 0)
    }

    pub fn on_stream(rig: &Rig, number: usize) -> Application<'_> {
        let program = Program::new(SOURCE, Author::Application);
        Application { rig, queue: rig.queue(stream(number)), program, grid: GRID }
    }

    pub fn with_whole_lines(self) -> Self {
        Application { grid: Grid { groups: [LINE as u32, 1, 1], ..GRID }, ..self }
    }

    pub fn malloc(&self, pixels: Pixels) -> usize {
        let address = host_allocator::allocate(1 << 16, || Some(self.queue.clone())).unwrap();
        self.rig.fake.poke(address, &pixels);
        address
    }

    pub fn device_side(&self, address: usize) -> ViewId {
        let memory = self.rig.fake.host_memory(address, LINE);
        buffer::device_side(&self.queue, memory, &layout()).unwrap()
    }

    /// The device side of a buffer whose host memory is dirty.
    pub fn to_device(&self, address: usize) -> ViewId {
        let view = self.device_side(address);
        self.transfer(view, address, Access::Read).unwrap();
        view
    }

    pub fn to_host(&self, view: ViewId, address: usize) -> Vec<u8> {
        self.transfer(view, address, Access::Write).unwrap();
        self.rig.fake.peek(address, BYTES)
    }

    /// An upload reads the host's memory, and a download writes it.
    pub fn transfer(&self, view: ViewId, address: usize, on_host: Access) -> Result {
        let memory = self.rig.fake.host_memory(address, LINE);
        let layout = &layout();
        buffer::before_host_access(
            &|| Ok(self.queue.clone()),
            (memory, layout),
            Some(view),
            on_host,
        )?;
        let (src, dst) = match on_host {
            Access::Read => (Place::Host(memory, 0), Place::Device(view)),
            Access::Write => (Place::Device(view), Place::Host(memory, 0)),
        };
        buffer::copy_elements(&self.queue, (src, layout), (dst, layout), transfer::Pace::Blocking)
            .map(drop)
    }

    pub fn launch(&self, caller: Caller, src: ViewId, dst: ViewId) {
        let Application { queue, program, .. } = self;
        let grid = self.grid;
        let request = Request { program, index: 0, grid, arguments: &Buffers([src, dst]) };
        pipeline::launch_in_call(queue, caller, &request).unwrap();
    }

    pub fn caller(&self) -> Caller {
        Caller { pipeline: 0, user_context: std::ptr::from_ref(self.rig) as usize }
    }

    pub fn in_call(&self, work: impl FnOnce()) -> Result {
        pipeline::begin_call(&self.queue, &self.program, String::new).unwrap();
        work();
        pipeline::end_call(self.caller(), [self.queue.clone()])
    }

    pub fn call(&self, src: ViewId, dst: ViewId) {
        self.in_call(|| self.launch(self.caller(), src, dst)).unwrap();
    }

    /// A call whose kernel is launched by `helper`, on a thread that is inside a call of its own.
    /// That call goes on until `afterwards` has run.
    pub fn call_with_help(
        &self,
        helper: &Application,
        [src, dst]: [ViewId; 2],
        afterwards: impl FnOnce(),
    ) {
        let turn = std::sync::Barrier::new(2);
        let run_the_task = || {
            helper.launch(self.caller(), src, dst);
            turn.wait();
            turn.wait();
        };
        std::thread::scope(|scope| {
            scope.spawn(|| helper.in_call(run_the_task).unwrap());
            self.in_call(|| _ = turn.wait()).unwrap();
            afterwards();
            turn.wait();
        });
    }
}
