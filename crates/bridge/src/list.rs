//! Command lists and command queues.

use crate::argument::{In, Out};
use crate::cl::POISONED;
use crate::command::{Command, Engine, Pitched, Work};
use crate::device::{Context, Device};
use crate::event::Fence;
use crate::kernel::Kernel;
use crate::memory::Address;
use crate::testing::{faults, strict};
use crate::{Result, handles};
use std::sync::Mutex;
use ze_sys::*;

enum Contents {
    Immediate(Engine),
    Recorded(Recording),
}

/// A regular list. Once closed it can be executed any number of times.
struct Recording {
    commands: Vec<Command>,
    closed: bool,
    in_order: bool,
    /// The queue group that may execute it.
    ordinal: u32,
}

struct CommandList {
    context: Handle,
    device: &'static Device,
    user: strict::Owner,
    contents: Mutex<Contents>,
}

pub struct CommandQueue {
    pub device: &'static Device,
    ordinal: u32,
    engine: Mutex<Engine>,
}

fn create_list(
    context: Handle,
    device: &'static Device,
    contents: Contents,
    out: &Out<Handle>,
) -> Result {
    let user = strict::Owner::default();
    handles::create(out, CommandList { context, device, user, contents: Mutex::new(contents) })
}

fn create_engine(
    context: Handle,
    desc: &ze_command_queue_desc_t,
) -> Result<(&'static Device, Engine)> {
    let device = handles::get::<Context>(context)?.device;
    if desc.ordinal > u32::from(device.traits.copy_engine) || desc.index != 0 {
        return Err(Status::ERROR_INVALID_ARGUMENT);
    }
    let in_order = desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0 && device.has_in_order_lists();
    let timeline = strict::Timeline::new(context, in_order, desc.ordinal == 0);
    Ok((device, Engine::new(device, timeline)?))
}

impl Recording {
    fn submit(&self, engine: &mut Engine) -> Result {
        for (at, command) in self.commands.iter().enumerate() {
            // The flag orders a list's own commands, and says nothing of the list before it.
            if self.in_order && at > 0 {
                engine.timeline.order_after_all();
            }
            engine.submit(command)?;
        }
        Ok(())
    }
}

pub fn zeCommandQueueCreate(
    context: Handle,
    _device: Handle,
    desc: In<ze_command_queue_desc_t>,
    out: Out<Handle>,
) -> Result {
    // The in-order flag is for immediate lists alone.
    let desc = ze_command_queue_desc_t { flags: 0, ..*desc.get()? };
    let (device, engine) = create_engine(context, &desc)?;
    handles::create(
        &out,
        CommandQueue { device, ordinal: desc.ordinal, engine: Mutex::new(engine) },
    )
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
    let lists = lists.slice(count as usize)?;
    let mut engine = queue.engine.lock().expect(POISONED);
    strict::check_unused(strict::object(fence), "submitted again", "a fence")?;
    for &handle in lists {
        let list = handles::get::<CommandList>(handle)?;
        match &*list.contents.lock().expect(POISONED) {
            Contents::Recorded(recording)
                if recording.closed && recording.ordinal == queue.ordinal =>
            {
                strict::check_unused(strict::object(handle), "executed again", "a command list")?;
                recording.submit(&mut engine)?;
            }
            _ => return Err(Status::ERROR_INVALID_COMMAND_LIST_TYPE),
        }
        engine.timeline.end_batch(handle);
    }
    let clock = engine.timeline.end_batch(fence);
    faults::note_work(&engine)?;
    match fence {
        Handle::NULL => engine.flush(),
        _ => handles::get::<Fence>(fence)?.0.attach(engine.marker()?, clock),
    }
}

pub fn zeCommandListCreate(
    context: Handle,
    _device: Handle,
    desc: In<ze_command_list_desc_t>,
    out: Out<Handle>,
) -> Result {
    let device = handles::get::<Context>(context)?.device;
    let desc = desc.get()?;
    let recording = Recording {
        commands: Vec::new(),
        closed: false,
        in_order: desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0 && device.has_in_order_lists(),
        ordinal: desc.commandQueueGroupOrdinal,
    };
    create_list(context, device, Contents::Recorded(recording), &out)
}

pub fn zeCommandListCreateImmediate(
    context: Handle,
    _device: Handle,
    desc: In<ze_command_queue_desc_t>,
    out: Out<Handle>,
) -> Result {
    let (device, engine) = create_engine(context, desc.get()?)?;
    create_list(context, device, Contents::Immediate(engine), &out)
}

pub fn zeCommandListDestroy(list: Handle) -> Result {
    let found = handles::find::<CommandList>(list)?;
    if let Contents::Immediate(engine) = &*found.contents.lock().expect(POISONED) {
        engine.timeline.check_idle()?;
    }
    handles::destroy::<CommandList>(list)
}

/// Runs one of the calls that Level Zero allows one thread at a time to make on a list.
fn edit(list: Handle, change: impl FnOnce(&mut Contents) -> Result) -> Result {
    let list = handles::get::<CommandList>(list)?;
    list.user.claim("command list")?;
    let outcome = change(&mut list.contents.lock().expect(POISONED));
    list.user.release();
    outcome
}

pub fn zeCommandListClose(list: Handle) -> Result {
    edit(list, |contents| {
        if let Contents::Recorded(recording) = contents {
            recording.closed = true;
        }
        Ok(())
    })
}

pub fn zeCommandListReset(list: Handle) -> Result {
    strict::check_unused(strict::object(list), "reset", "a command list")?;
    edit(list, |contents| {
        if let Contents::Recorded(recording) = contents {
            recording.commands.clear();
            recording.closed = false;
        }
        Ok(())
    })
}

pub fn zeCommandListHostSynchronize(list: Handle, timeout: u64) -> Result {
    let list = handles::get::<CommandList>(list)?;
    let (marker, clock) = match &mut *list.contents.lock().expect(POISONED) {
        Contents::Immediate(engine) => (engine.marker()?, engine.timeline.end_batch(Handle::NULL)),
        Contents::Recorded(_) => return Err(Status::ERROR_INVALID_ARGUMENT),
    };
    marker.wait(timeout, !list.device.is_cpu)?;
    strict::host_has_seen(&clock)
}

pub fn zeCommandListGetContextHandle(list: Handle, out: Out<Handle>) -> Result {
    out.set(handles::get::<CommandList>(list)?.context)
}

pub fn zeCommandListIsImmediate(list: Handle, out: Out<u8>) -> Result {
    let list = handles::get::<CommandList>(list)?;
    let immediate = matches!(*list.contents.lock().expect(POISONED), Contents::Immediate(_));
    out.set(immediate.into())
}

fn append(list: Handle, work: Work, signal: Handle, count: u32, waits: &In<Handle>) -> Result {
    let command = Command { work, signal, waits: waits.slice(count as usize)?.to_vec() };
    edit(list, |contents| match contents {
        Contents::Immediate(engine) => {
            engine.submit(&command)?;
            faults::note_work(engine)?;
            engine.flush()
        }
        Contents::Recorded(Recording { closed: true, .. }) => Err(Status::ERROR_INVALID_ARGUMENT),
        Contents::Recorded(recording) => {
            recording.commands.push(command);
            Ok(())
        }
    })
}

pub fn zeCommandListAppendBarrier(
    list: Handle,
    signal: Handle,
    count: u32,
    waits: In<Handle>,
) -> Result {
    // With events to wait for, a barrier does not wait for the commands before it.
    append(list, if count == 0 { Work::Barrier } else { Work::Wait }, signal, count, &waits)
}

pub fn zeCommandListAppendWaitOnEvents(list: Handle, count: u32, events: In<Handle>) -> Result {
    append(list, Work::Wait, Handle::NULL, count, &events)
}

pub fn zeCommandListAppendMemoryCopy(
    list: Handle,
    dst: usize,
    src: usize,
    size: usize,
    signal: Handle,
    count: u32,
    waits: In<Handle>,
) -> Result {
    let work = match size {
        0 => Work::Wait,
        _ => Work::Copy { dst: Address::new(dst), src: Address::new(src), size },
    };
    append(list, work, signal, count, &waits)
}

pub fn zeCommandListAppendMemoryCopyRegion(
    list: Handle,
    dst: usize,
    dst_region: In<ze_copy_region_t>,
    dst_pitch: u32,
    dst_slice_pitch: u32,
    src: usize,
    src_region: In<ze_copy_region_t>,
    src_pitch: u32,
    src_slice_pitch: u32,
    signal: Handle,
    count: u32,
    waits: In<Handle>,
) -> Result {
    let side = |base: usize, region: &ze_copy_region_t, row: u32, slice: u32| {
        let [x, y, z, row, slice] =
            [region.originX, region.originY, region.originZ, row, slice].map(|n| n as usize);
        let extent = [region.width, region.height, region.depth.max(1)].map(|n| n as usize);
        let address = Address::new(base + x + y * row + z * slice);
        (Pitched { address, row, slice: if extent[2] > 1 { slice } else { 0 } }, extent)
    };
    let (dst, extent) = side(dst, dst_region.get()?, dst_pitch, dst_slice_pitch);
    let (src, src_extent) = side(src, src_region.get()?, src_pitch, src_slice_pitch);
    if extent != src_extent || extent.contains(&0) {
        return Err(Status::ERROR_INVALID_ARGUMENT);
    }
    append(list, Work::Region { dst, src, extent }, signal, count, &waits)
}

fn image_copy(image: Handle, memory: usize, region: &ze_image_region_t, to_image: bool) -> Work {
    let origin = [region.originX, region.originY, region.originZ].map(|n| n as usize);
    let extent = [region.width, region.height, region.depth].map(|n| n.max(1) as usize);
    Work::Image { image, memory: Address::new(memory), origin, extent, to_image }
}

pub fn zeCommandListAppendImageCopyToMemory(
    list: Handle,
    dst: usize,
    image: Handle,
    region: In<ze_image_region_t>,
    signal: Handle,
    count: u32,
    waits: In<Handle>,
) -> Result {
    append(list, image_copy(image, dst, region.get()?, false), signal, count, &waits)
}

pub fn zeCommandListAppendImageCopyFromMemory(
    list: Handle,
    image: Handle,
    src: usize,
    region: In<ze_image_region_t>,
    signal: Handle,
    count: u32,
    waits: In<Handle>,
) -> Result {
    append(list, image_copy(image, src, region.get()?, true), signal, count, &waits)
}

pub fn zeCommandListAppendLaunchKernel(
    list: Handle,
    handle: Handle,
    groups: In<ze_group_count_t>,
    signal: Handle,
    count: u32,
    waits: In<Handle>,
) -> Result {
    let kernel = handles::get::<Kernel>(handle)?;
    let groups = groups.get().map(|g| [g.groupCountX, g.groupCountY, g.groupCountZ])?;
    kernel.user.claim("kernel")?;
    let arguments = kernel.snapshot();
    kernel.user.release();
    append(list, Work::Launch { handle, kernel, arguments, groups }, signal, count, &waits)
}
