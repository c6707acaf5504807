//! Command lists, immediate and regular.

use crate::argument::{In, Out};
use crate::engine::command::{Command, Pitched, Work};
use crate::engine::list::{CommandList, Contents, Recording};
use crate::engine::queue::Engine;
use crate::objects::device::Context;
use crate::objects::handles;
use crate::objects::kernel::Kernel;
use crate::result::Result;
use ze_sys::*;

pub fn zeCommandListCreate(
    context: Handle,
    _device: Handle,
    desc: In<ze_command_list_desc_t>,
    out: Out<Handle>,
) -> Result {
    let device = handles::get::<Context>(context)?.device;
    let group = device.queue_group(desc.get()?.commandQueueGroupOrdinal)?;
    let recording = Recording { commands: Vec::new(), is_closed: false, group };
    out.set(handles::insert(CommandList::new(context, Contents::Recorded(recording))))
}

pub fn zeCommandListCreateImmediate(
    context: Handle,
    _device: Handle,
    desc: In<ze_command_queue_desc_t>,
    out: Out<Handle>,
) -> Result {
    let engine = Engine::new(context, desc.get()?)?;
    out.set(handles::insert(CommandList::new(context, Contents::Immediate(engine))))
}

pub fn zeCommandListDestroy(list: Handle) -> Result {
    handles::destroy::<CommandList>(list)
}

pub fn zeCommandListClose(list: Handle) -> Result {
    if let Contents::Recorded(recording) = &mut *handles::get::<CommandList>(list)?.contents() {
        recording.is_closed = true;
    }
    Ok(())
}

pub fn zeCommandListReset(list: Handle) -> Result {
    if let Contents::Recorded(recording) = &mut *handles::get::<CommandList>(list)?.contents() {
        recording.commands.clear();
        recording.is_closed = false;
    }
    Ok(())
}

pub fn zeCommandListHostSynchronize(list: Handle, timeout: u64) -> Result {
    let (marker, device) = match &mut *handles::get::<CommandList>(list)?.contents() {
        Contents::Immediate(engine) => (engine.marker()?, engine.device),
        Contents::Recorded(_) => return Err(Status::ERROR_INVALID_ARGUMENT),
    };
    marker.wait(timeout, device.waiting())
}

pub fn zeCommandListGetContextHandle(list: Handle, out: Out<Handle>) -> Result {
    out.set(handles::get::<CommandList>(list)?.context)
}

pub fn zeCommandListIsImmediate(list: Handle, out: Out<u8>) -> Result {
    let list = handles::get::<CommandList>(list)?;
    let immediate = matches!(*list.contents(), Contents::Immediate(_));
    out.set(immediate.into())
}

fn append(list: Handle, work: Work, signal: Handle, count: u32, waits: &In<Handle>) -> Result {
    let command = Command { work, signal, waits: waits.slice(count as usize)?.to_vec() };
    handles::get::<CommandList>(list)?.append(command)
}

pub fn zeCommandListAppendBarrier(
    list: Handle,
    signal: Handle,
    count: u32,
    waits: In<Handle>,
) -> Result {
    append(list, Work::Nothing, signal, count, &waits)
}

pub fn zeCommandListAppendWaitOnEvents(list: Handle, count: u32, events: In<Handle>) -> Result {
    append(list, Work::Nothing, Handle::NULL, count, &events)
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
        0 => Work::Nothing,
        _ if dst == 0 || src == 0 => return Err(Status::ERROR_INVALID_NULL_POINTER),
        _ => Work::Copy { dst, src, size },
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
        let extent = region.extent();
        let address = base + region.offset(row, slice);
        let slice = if extent[2] > 1 { slice as usize } else { 0 };
        (Pitched { address, row: row as usize, slice }, extent)
    };
    let (dst, extent) = side(dst, dst_region.get()?, dst_pitch, dst_slice_pitch);
    let (src, src_extent) = side(src, src_region.get()?, src_pitch, src_slice_pitch);
    if extent != src_extent || extent.contains(&0) {
        return Err(Status::ERROR_INVALID_ARGUMENT);
    }
    append(list, Work::Region { dst, src, extent }, signal, count, &waits)
}

fn image_copy(image: Handle, memory: usize, region: &ze_image_region_t, to_image: bool) -> Work {
    Work::Image { image, memory, origin: region.origin(), extent: region.extent(), to_image }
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
    let arguments = kernel.snapshot();
    kernel.check_compiled(&arguments, groups)?;
    append(list, Work::Launch { kernel, arguments, groups }, signal, count, &waits)
}
