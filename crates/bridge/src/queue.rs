//! Command queues, which execute regular lists, and their fences.

use crate::argument::{In, Out};
use crate::cl::POISONED;
use crate::device::Device;
use crate::engine::Engine;
use crate::event::Signal;
use crate::testing::{faults, strict};
use crate::{Result, handles, list};
use std::sync::Mutex;
use ze_sys::*;

struct CommandQueue {
    device: &'static Device,
    engine: Mutex<Engine>,
}

struct Fence(Signal);

pub fn zeCommandQueueCreate(
    context: Handle,
    _device: Handle,
    desc: In<ze_command_queue_desc_t>,
    out: Out<Handle>,
) -> Result {
    // The in-order flag is for immediate lists alone.
    let engine = Engine::new(context, &ze_command_queue_desc_t { flags: 0, ..*desc.get()? })?;
    handles::create(&out, CommandQueue { device: engine.device, engine: Mutex::new(engine) })
}

pub fn zeCommandQueueDestroy(queue: Handle) -> Result {
    handles::find::<CommandQueue>(queue)?.engine.lock().expect(POISONED).timeline.check_idle()?;
    handles::destroy::<CommandQueue>(queue)
}

pub fn zeCommandQueueExecuteCommandLists(
    queue: Handle,
    count: u32,
    lists: In<Handle>,
    fence: Handle,
) -> Result {
    let queue = handles::get::<CommandQueue>(queue)?;
    let mut engine = queue.engine.lock().expect(POISONED);
    strict::check_unused(strict::object(fence), "submitted again", "a fence")?;
    for &handle in lists.slice(count as usize)? {
        list::execute(handle, &mut engine)?;
    }
    let clock = engine.timeline.end_batch(fence);
    faults::note_work(&mut engine)?;
    match fence {
        Handle::NULL => engine.flush(),
        _ => handles::get::<Fence>(fence)?.0.attach(engine.marker()?, clock),
    }
}

pub fn zeFenceCreate(queue: Handle, _desc: In<ze_fence_desc_t>, out: Out<Handle>) -> Result {
    handles::create(&out, Fence(Signal::new(handles::get::<CommandQueue>(queue)?.device)))
}

pub fn zeFenceDestroy(fence: Handle) -> Result {
    handles::destroy::<Fence>(fence)
}

pub fn zeFenceHostSynchronize(fence: Handle, timeout: u64) -> Result {
    handles::get::<Fence>(fence)?.0.wait(timeout)
}

pub fn zeFenceReset(fence: Handle) -> Result {
    handles::get::<Fence>(fence)?.0.reset(fence)
}
