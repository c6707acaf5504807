//! Command queues, which execute regular lists, and their fences.

use crate::argument::{In, Out};
use crate::cl::POISONED;
use crate::engine::list::CommandList;
use crate::engine::queue::Engine;
use crate::objects::event::{Fence, Signal};
use crate::objects::handles;
use crate::result::Result;
use std::sync::Mutex;
use ze_sys::*;

type CommandQueue = Mutex<Engine>;

pub fn zeCommandQueueCreate(
    context: Handle,
    _device: Handle,
    desc: In<ze_command_queue_desc_t>,
    out: Out<Handle>,
) -> Result {
    out.set(handles::insert(CommandQueue::new(Engine::new(context, desc.get()?)?)))
}

pub fn zeCommandQueueDestroy(queue: Handle) -> Result {
    handles::destroy::<CommandQueue>(queue)
}

pub fn zeCommandQueueExecuteCommandLists(
    queue: Handle,
    count: u32,
    lists: In<Handle>,
    fence: Handle,
) -> Result {
    let queue = handles::get::<CommandQueue>(queue)?;
    let mut engine = queue.lock().expect(POISONED);
    for &list in lists.slice(count as usize)? {
        handles::get::<CommandList>(list)?.execute(&mut engine)?;
    }
    match fence {
        Handle::NULL => engine.flush(),
        _ => handles::get::<Fence>(fence)?.0.attach(engine.marker()?),
    }
}

pub fn zeFenceCreate(queue: Handle, _desc: In<ze_fence_desc_t>, out: Out<Handle>) -> Result {
    let device = handles::get::<CommandQueue>(queue)?.lock().expect(POISONED).device;
    out.set(handles::insert(Fence(Signal::new(device))))
}

pub fn zeFenceDestroy(fence: Handle) -> Result {
    handles::destroy::<Fence>(fence)
}

pub fn zeFenceHostSynchronize(fence: Handle, timeout: u64) -> Result {
    handles::get::<Fence>(fence)?.0.wait(timeout)
}

pub fn zeFenceReset(fence: Handle) -> Result {
    handles::get::<Fence>(fence).map(|fence| fence.0.reset())
}
