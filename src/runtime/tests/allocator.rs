//! Buffers in the allocator's memory give the answers of separate memories, through whole calls.

use super::rig::*;
use crate::error::Result;
use crate::plan::copy::layout::Layout;
use crate::runtime::buffer::{self, Place, ViewId, host_allocator};
use crate::runtime::device::Queue;
use crate::runtime::kernel::{Author, Program};
use crate::runtime::memory::Lifespan;
use crate::runtime::pipeline::{self, Arguments, Caller, Request};
use crate::runtime::transfer;
use crate::ze::fake::{Kind, Pose};
use std::sync::Arc;

const SOURCE: &[u8] =
    b"__kernel void mix(__global const uchar *src, __global uchar *dst, const int salt) {\n\
      dst[0] = dst[0] + src[0] + salt;\n}\n";
const SALT: u32 = 3;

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

    fn restore(&self, _: &Queue, _: usize) -> Result<bool> {
        Ok(false)
    }

    fn build_options(&self) -> String {
        String::new()
    }
}

fn layout() -> Layout {
    Layout::new(1, [[0, BYTES as i32, 1]].into_iter()).unwrap()
}

/// An application on one stream.
struct Application<'a> {
    rig: &'a Rig,
    queue: Queue,
    program: Arc<Program>,
}

impl Application<'_> {
    fn new(rig: &Rig) -> Application<'_> {
        let program = Program::new(SOURCE, Author::Application);
        Application { rig, queue: rig.queue(stream(0)), program }
    }

    fn malloc(&self, pixels: Pixels) -> usize {
        let address = host_allocator::allocate(1 << 16, || Some(self.queue.clone())).unwrap();
        self.rig.fake.poke(address, &pixels);
        address
    }

    /// The device side of a buffer whose host memory is dirty, as a front makes it.
    fn to_device(&self, address: usize) -> ViewId {
        let memory = self.rig.fake.host_memory(address, BYTES);
        let in_place = host_allocator::view_in_place(&self.queue, memory, &layout());
        let view = in_place.unwrap().unwrap_or_else(|| {
            buffer::allocate(&self.queue, layout().span(), Lifespan::Longer).unwrap()
        });
        self.copy(Place::Host(memory, 0), Place::Device(view));
        view
    }

    fn to_host(&self, view: ViewId, address: usize) -> Vec<u8> {
        self.copy(Place::Device(view), Place::Host(self.rig.fake.host_memory(address, BYTES), 0));
        self.rig.fake.peek(address, BYTES)
    }

    fn copy(&self, src: Place, dst: Place) {
        let pace = transfer::Pace::Blocking;
        buffer::copy_elements(&self.queue, (src, &layout()), (dst, &layout()), pace).unwrap();
    }

    fn launch(&self, caller: Caller, src: ViewId, dst: ViewId) {
        let Application { queue, program, .. } = self;
        let request = Request { program, index: 0, grid: GRID, arguments: &Buffers([src, dst]) };
        pipeline::launch_in_call(queue, caller, &request).unwrap();
    }

    fn caller(&self) -> Caller {
        Caller { pipeline: 0, user_context: std::ptr::from_ref(self.rig) as usize }
    }

    fn in_call(&self, work: impl FnOnce()) -> Result {
        pipeline::begin_call(&self.queue, &self.program, String::new).unwrap();
        work();
        pipeline::end_call(self.caller(), [self.queue.clone()])
    }

    fn call(&self, src: ViewId, dst: ViewId) {
        self.in_call(|| self.launch(self.caller(), src, dst)).unwrap();
    }
}

#[test]
fn an_input_may_be_rewritten_and_freed_as_soon_as_the_call_returns() {
    for pose in [Pose::Integrated, Pose::Discrete] {
        let rig = Rig::lazy(pose);
        let application = Application::new(&rig);
        let run_frame = |frame| {
            let [input, output] = [frame, 20].map(|first| application.malloc(ramp(first)));
            let [src, dst] = [input, output].map(|address| application.to_device(address));
            application.call(src, dst);
            rig.fake.poke(input, &ramp(100));
            assert!(host_allocator::free(input));
            buffer::free(src).unwrap();
            assert_eq!(application.to_host(dst, output), mixed(ramp(frame), ramp(20), SALT));
            assert!(host_allocator::free(output));
            buffer::free(dst).unwrap();
        };
        run_frame(0);
        let allocations = rig.fake.calls("zeMemAlloc");
        (1..10).for_each(run_frame);
        let appended = rig.fake.calls("zeCommandListAppendMemoryCopy");
        assert_eq!(appended == 0, pose == Pose::Integrated);
        assert_eq!(rig.fake.calls("zeMemAlloc"), allocations);
    }
}

/// An output is host-dirty too, once it has been filled.
#[test]
fn a_kernel_does_not_read_what_it_writes_to_another_buffer_over_the_same_memory() {
    let rig = Rig::lazy(Pose::Integrated);
    let application = Application::new(&rig);
    let address = application.malloc(ramp(1));
    let [src, dst] = [address; 2].map(|address| application.to_device(address));
    application.call(src, dst);
    let pixels = application.to_host(dst, address);
    assert!(host_allocator::free(address));
    [src, dst].into_iter().try_for_each(buffer::free).unwrap();
    assert_eq!(pixels, mixed(ramp(1), ramp(1), SALT));
}

#[test]
fn a_launch_outlives_the_removal_of_its_program() {
    let rig = Rig::lazy(Pose::Discrete);
    let application = Application::new(&rig);
    let [input, output] = [1, 20].map(|first| application.malloc(ramp(first)));
    let [src, dst] = [input, output].map(|address| application.to_device(address));
    application.call(src, dst);
    rig.device.modules.remove(&application.program);
    assert!(rig.fake.is_busy());
    assert_eq!(application.to_host(dst, output), mixed(ramp(1), ramp(20), SALT));
    assert!([input, output].into_iter().all(host_allocator::free));
    [src, dst].into_iter().try_for_each(buffer::free).unwrap();
    rig.device.release(|_| true);
    assert_eq!(rig.fake.live(Kind::Module), 1);
}

#[test]
fn a_call_waits_for_its_task_that_another_caller_has_run() {
    let rig = Rig::lazy(Pose::Integrated);
    let owner = Application::new(&rig);
    let other = Application { queue: rig.queue(stream(1)), ..Application::new(&rig) };
    let [input, output] = [1, 20].map(|first| owner.malloc(ramp(first)));
    let [src, dst] = [input, output].map(|address| owner.to_device(address));
    let turn = std::sync::Barrier::new(2);
    std::thread::scope(|scope| {
        let run_the_owners_task = || {
            other.launch(owner.caller(), src, dst);
            turn.wait();
            turn.wait();
        };
        let other = &other;
        scope.spawn(move || other.in_call(run_the_owners_task).unwrap());
        owner.in_call(|| _ = turn.wait()).unwrap();
        rig.fake.poke(input, &ramp(100));
        turn.wait();
    });
    assert_eq!(owner.to_host(dst, output), mixed(ramp(1), ramp(20), SALT));
    assert!([input, output].into_iter().all(host_allocator::free));
    [src, dst].into_iter().try_for_each(buffer::free).unwrap();
}
