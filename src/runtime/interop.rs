//! Streams, memory and events that are shared with the application's own Level Zero code.

use super::allocation::{Allocation, Need};
use super::block::{Block, Lifespan};
use super::device::{Device, Lane};
use super::engine::Engine;
use super::registry::{self, Queue};
use super::stream::Open;
use super::trace::Label;
use super::{buffer, pinned, select};
use crate::error::{Result, fail, failure};
use crate::host_memory::HostMemory;
use crate::plan::layout::Layout;
use crate::ze::{List, Memory};
use crate::{lock, os};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use ze_sys::Handle;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    /// First address and size.
    Memory(usize, u64),
    /// File system and inode.
    File((u64, u64)),
}

/// Allocations that the application can name, by device. Two buffers over one memory must share
/// one allocation, or the commands on one would not be ordered with those on the other.
static NAMED: Mutex<BTreeMap<(usize, Identity), Weak<Allocation>>> = Mutex::new(BTreeMap::new());

fn named(
    device: &Device,
    identity: Identity,
    make: impl FnOnce() -> Result<Arc<Allocation>>,
) -> Result<Arc<Allocation>> {
    let (mut all, key) = (lock(&NAMED), (std::ptr::from_ref(device) as usize, identity));
    if let Some(allocation) = all.get(&key).and_then(Weak::upgrade) {
        return Ok(allocation);
    }
    let allocation = make()?;
    all.retain(|_, known| known.strong_count() > 0);
    all.insert(key, Arc::downgrade(&allocation));
    Ok(allocation)
}

/// The allocation for a block whose address the application knows.
fn over(block: Arc<Block>, origin: i64) -> Result<Arc<Allocation>> {
    let identity = Identity::Memory(block.address, block.shape.bytes());
    named(&block.device, identity, || Ok(Allocation::new(block.shape, origin, block.clone(), true)))
}

fn open_checked(allocation: Arc<Allocation>, offset: i64, layout: &Layout) -> Result<u64> {
    let handle = buffer::open(allocation, offset, false)?;
    buffer::check_holds(handle, layout)
        .map(|()| handle)
        .or_else(|error| buffer::free(handle).and(Err(error)))
}

/// A stream in the application's context, on its list unless that is null.
pub fn adopt(device: Handle, context: Handle, list: Handle, in_order: bool) -> Result<u64> {
    let Some(gpu) = select::through_loader()?.iter().find(|gpu| gpu.handle == device) else {
        fail!("{:#x} is not a device that zeDeviceGet returns", device.0);
    };
    if context == Handle::NULL {
        fail!("the context is null");
    }
    let (id, Queue { device, stream, .. }) = registry::create_stream(gpu, Some(context))?;
    if list == Handle::NULL {
        return Ok(id);
    }
    let attached = device.context.check_list(list).and_then(|()| {
        let engine =
            Engine::over(List::borrow(&device.context, list), in_order && gpu.has_in_order_lists());
        let mut open = Open::new(&device, stream);
        open.replace(engine);
        open.share()
    });
    attached.map(|_| id).or_else(|error| destroy_stream(id).and(Err(error)))
}

/// The queue's list, which becomes an immediate one if it was not, and whether it is in order.
pub fn share(queue: &Queue) -> Result<(Handle, bool)> {
    let device = &queue.device;
    if !device.gpu().driver.through_loader {
        fail!(
            "the OpenCL bridge was opened without the Level Zero loader, which would not know its \
             handles; name the bridge in ZE_ENABLE_ALT_DRIVERS"
        );
    }
    loop {
        if let Some(list) = Open::new(device, queue.stream).share()? {
            return Ok(list);
        }
        device.finish(Some(queue.stream))?;
        let immediate = device.create_engine(queue.stream, true)?;
        let unused = Open::new(device, queue.stream).replace(immediate);
        drop(unused);
    }
}

/// After the last stream in the application's context, nothing of ours is left in that context.
pub fn destroy_stream(id: u64) -> Result {
    let queue = registry::stream(id)?;
    let (device, last) = (&queue.device, registry::check_unbound(id)?);
    let close = last && !device.context.owned;
    if close {
        let all = buffer::all_allocations();
        let here = all.iter().filter(|allocation| allocation.is_on(device));
        let (fixed, movable): (Vec<_>, Vec<_>) = here.partition(|a| a.fixed.load(Relaxed));
        let ours =
            |block: &Block| block.is_on(device) && block.memory().is_none_or(|memory| memory.owned);
        let registered = all.iter().filter_map(|allocation| lock(&allocation.pinned_host).clone());
        let mut stuck = fixed.iter().flat_map(|allocation| allocation.blocks()).chain(registered);
        if stuck.any(|block| ours(&block)) || pinned::any_lent(ours) {
            fail!(
                "a frame, an import or a buffer whose pointer was taken is still in the stream's context; free it first"
            );
        }
        movable.iter().try_for_each(|allocation| allocation.evacuate(&queue))?;
        device.release(&[]);
        device.context.lose();
    }
    device.stop(queue.stream);
    registry::remove_stream(id, close)
}

/// A view of the application's memory, unless `pointer` is none that the queue's device may use.
pub fn wrap_pointer(queue: &Queue, pointer: usize, layout: &Layout) -> Result<Option<u64>> {
    let device = &queue.device;
    device.context.check_alive()?;
    let Some(memory) = Memory::borrow(&device.context, pointer)? else { return Ok(None) };
    let (base, known) =
        (memory.address, memory.on_host.then(|| pinned::holding(memory.host())).flatten());
    let block = known.filter(|block| block.is_on(device) && block.address == base);
    let offset = pointer.wrapping_sub(base) as i64;
    let allocation =
        over(block.unwrap_or_else(|| Arc::new(Block::foreign(device, memory))), offset)?;
    allocation.blocks().iter().for_each(|block| block.share_on(Some(queue.stream)));
    open_checked(allocation, offset, layout).map(Some)
}

/// The address of a view's minimum element. The queue's later commands follow all work on it so far.
pub fn pointer(queue: &Queue, handle: u64) -> Result<usize> {
    let (pin, allocation) =
        (buffer::pin(handle, queue, Need::Here, true)?, buffer::view(handle)?.allocation);
    if pin.block.memory().is_none() {
        fail!("a texture has no address");
    }
    allocation.fixed.store(true, Relaxed);
    pin.block.share_on(Some(queue.stream));
    let identity = Identity::Memory(pin.block.address, pin.block.shape.bytes());
    named(&queue.device, identity, || Ok(allocation.clone()))?;
    let touches = std::iter::once((&*pin.block, true));
    queue.device.submit(queue.stream, touches, Label::Ordering, false, |_, _| Ok(()))?;
    Ok(pin.block.address.wrapping_add(pin.offset as usize))
}

/// Makes the queue, and every later use of the buffer, wait for the application's event; or signals
/// that event after the queue's work and all work on the buffer.
pub fn order_with_event(queue: &Queue, handle: Option<u64>, event: Handle, signal: bool) -> Result {
    if event == Handle::NULL {
        fail!("the event is null");
    }
    queue.device.context.check_event(event)?;
    let pin = handle.map(|handle| buffer::pin(handle, queue, Need::Here, true)).transpose()?;
    let touches = pin.iter().map(|pin| (&*pin.block, true));
    let (device, main) = (&queue.device, queue.stream);
    let lanes = [Lane::Upload, Lane::Download].map(|lane| device.lane(main, lane));
    if signal {
        lanes.iter().try_for_each(|&lane| device.join(main, lane))?;
    }
    let point = device.submit(main, touches, Label::Ordering, false, |list, _| {
        if signal { list.barrier(event) } else { list.wait_for(event) }
    })?;
    match pin {
        Some(pin) if signal => *pin.block.announced.lock() = Some(point),
        None if !signal => lanes.iter().try_for_each(|&lane| device.join(lane, main))?,
        _ => {}
    }
    device.flush()
}

/// The device's side of pinned host memory: the same bytes on an integrated GPU, else its own.
fn device_side(queue: &Queue, block: Arc<Block>, host: usize, layout: &Layout) -> Result<u64> {
    if queue.device.gpu().integrated {
        let offset = (host - block.address) as i64;
        return open_checked(over(block, offset)?, offset, layout);
    }
    let handle = buffer::allocate(queue, layout.size(), -layout.span().start, Lifespan::Longer)?;
    *lock(&buffer::view(handle)?.allocation.pinned_host) = Some(block);
    Ok(handle)
}

/// Returns the frame's host pointer and its view.
pub fn allocate_frame(queue: &Queue, layout: &Layout) -> Result<(usize, u64)> {
    let host = pinned::allocate(queue, layout.size(), -layout.span().start as u64)?;
    let block = pinned::lent(host).ok_or_else(|| failure!("the frame was freed meanwhile"));
    let handle = block.and_then(|block| device_side(queue, block, host, layout));
    Ok((host, handle.inspect_err(|_| _ = pinned::free(host))?))
}

/// A view for the application's host memory, which spans `layout`.
pub fn register(queue: &Queue, memory: HostMemory, layout: &Layout) -> Result<u64> {
    let origin = -layout.span().start;
    if !queue.device.gpu().imports_host_memory || layout.is_empty() {
        log::info!("the driver cannot import host memory, so the buffer is copied as usual");
        return buffer::allocate(queue, layout.size(), origin, Lifespan::Longer);
    }
    device_side(queue, pinned::import(queue, memory)?, memory.address + origin as usize, layout)
}

/// A view of a linear dma-buf whose minimum element is `offset` bytes in.
pub fn import_dma_buf(queue: &Queue, fd: i32, offset: u64, layout: &Layout) -> Result<u64> {
    let (file, size) = os::describe_descriptor(fd)
        .map_err(|error| failure!("descriptor {fd} is not open: {error}"))?;
    let (device, end) = (&queue.device, offset.saturating_add(layout.span().end as u64));
    if end > size {
        fail!("the plane ends at byte {end}, but descriptor {fd} holds {size} bytes");
    }
    if !device.gpu().imports_dma_buf {
        fail!("{} cannot import a dma-buf", device.gpu().name);
    }
    let allocation = named(device, Identity::File(file), || {
        let memory = Memory::import_dma_buf(&device.context, fd, size).map_err(|error| {
            error.during(format_args!("the driver does not take descriptor {fd} as a dma-buf"))
        })?;
        let block = Arc::new(Block::foreign(device, memory));
        Ok(Allocation::new(block.shape, offset as i64, block, true))
    })?;
    open_checked(allocation, offset as i64, layout)
}
