//! Command lists, immediate and regular.

use crate::argument::{In, Out};
use crate::cl::POISONED;
use crate::command::{Command, Pitched, Work};
use crate::completion::Waiting;
use crate::device::{Context, Device, QueueGroup};
use crate::engine::Engine;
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
    /// Only a queue of this group may execute it.
    group: QueueGroup,
    /// Since its last reset.
    executions: u64,
}

struct CommandList {
    context: Handle,
    device: &'static Device,
    user: strict::Owner,
    contents: Mutex<Contents>,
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

/// Submits a closed regular list.
pub fn execute(handle: Handle, engine: &mut Engine) -> Result {
    let list = handles::get::<CommandList>(handle)?;
    let mut contents = list.contents.lock().expect(POISONED);
    let recording = match &mut *contents {
        Contents::Recorded(recording) if recording.closed && recording.group == engine.group => {
            recording
        }
        _ => return Err(Status::ERROR_INVALID_COMMAND_LIST_TYPE),
    };
    strict::check_unused(strict::object(handle), "executed again", "a command list")?;
    engine.timeline.quirks.begin_list(recording.executions);
    recording.executions += 1;
    for (at, command) in recording.commands.iter().enumerate() {
        // The flag orders a list's own commands, and says nothing of the list before it.
        if recording.in_order && at > 0 {
            engine.timeline.order_after_all();
        }
        engine.submit(command)?;
    }
    engine.timeline.end_batch(handle);
    Ok(())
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
        group: device.queue_group(desc.commandQueueGroupOrdinal)?,
        executions: 0,
    };
    create_list(context, device, Contents::Recorded(recording), &out)
}

pub fn zeCommandListCreateImmediate(
    context: Handle,
    _device: Handle,
    desc: In<ze_command_queue_desc_t>,
    out: Out<Handle>,
) -> Result {
    let engine = Engine::new(context, desc.get()?)?;
    create_list(context, engine.device, Contents::Immediate(engine), &out)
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
            recording.executions = 0;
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
    marker.wait(timeout, Waiting::on(list.device))?;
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
        _ if dst == 0 || src == 0 => return Err(Status::ERROR_INVALID_NULL_POINTER),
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
    kernel.check_compiled(&arguments, groups)?;
    append(list, Work::Launch { handle, kernel, arguments, groups }, signal, count, &waits)
}
