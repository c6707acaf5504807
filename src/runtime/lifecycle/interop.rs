//! Memory and events that are shared with the application's own Level Zero code.

use crate::error::{Result, fail, failure};
use crate::plan::copy::layout::Layout;
use crate::runtime::buffer::{self, Allocation, Need, Pin, ViewId, Visibility, open_checked};
use crate::runtime::device::{Device, OwnedBlock, Queue};
use crate::runtime::memory::Lifespan;
use crate::runtime::pinned;
use crate::runtime::submit::{Access, Command, Lane, Point, StreamId, Work};
use crate::ze::Memory;
use crate::{lock, os};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use ze_sys::Handle;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum ExternalId {
    Memory {
        address: usize,
        size: u64,
    },
    /// File system and inode.
    File((u64, u64)),
}

impl ExternalId {
    fn of(block: &OwnedBlock) -> ExternalId {
        ExternalId::Memory { address: block.address.value(), size: block.shape.bytes() }
    }
}

/// Allocations that the application can name, by device. Two buffers over one memory must share
/// one allocation, or the commands on one would not be ordered with those on the other.
struct Named {
    by_identity: BTreeMap<(usize, ExternalId), Weak<Allocation>>,
    /// Dead entries are cleared out once there are twice as many entries as were live last time.
    last_live: usize,
}

static NAMED: Mutex<Named> = Mutex::new(Named { by_identity: BTreeMap::new(), last_live: 0 });

fn named(
    device: &Device,
    identity: ExternalId,
    make: impl FnOnce() -> Result<Arc<Allocation>>,
) -> Result<Arc<Allocation>> {
    let key = (std::ptr::from_ref(device) as usize, identity);
    let mut named = lock(&NAMED);
    if let Some(allocation) = named.by_identity.get(&key).and_then(Weak::upgrade) {
        return Ok(allocation);
    }
    let allocation = make()?;
    if named.by_identity.len() > 2 * named.last_live {
        named.by_identity.retain(|_, known| known.strong_count() > 0);
        named.last_live = named.by_identity.len();
    }
    named.by_identity.insert(key, Arc::downgrade(&allocation));
    Ok(allocation)
}

/// The block of a named allocation that holds `pointer`. It may be a small part of what the driver knows.
fn named_block_at(device: &Device, pointer: usize) -> Option<Arc<OwnedBlock>> {
    let device = std::ptr::from_ref(device) as usize;
    let at = |address, size| (device, ExternalId::Memory { address, size });
    let named = lock(&NAMED);
    let mut before = named.by_identity.range(at(0, 0)..=at(pointer, u64::MAX));
    let (_, nearest) = before.rfind(|(_, allocation)| allocation.strong_count() > 0)?;
    let nearest = nearest.upgrade();
    drop(named);
    nearest?
        .blocks()
        .into_iter()
        .find(|block| !block.is_borrowed() && block.addresses().contains(&pointer))
}

/// The allocation for a block whose address the application knows.
fn exposing(block: Arc<OwnedBlock>, origin: i64) -> Result<Arc<Allocation>> {
    let make = || Ok(Allocation::new(block.shape, origin, block.clone(), Visibility::Exposed));
    named(&block.device, ExternalId::of(&block), make)
}

/// A view of the application's memory, unless `pointer` is none that the queue's device may use.
pub fn wrap_pointer(queue: &Queue, pointer: usize, layout: &Layout) -> Result<Option<ViewId>> {
    let device = &queue.device;
    device.context().check_alive()?;
    let Some(memory) = Memory::borrow(device.context(), pointer)? else { return Ok(None) };
    // Commands on memory that is ours already must be ordered by the block that it has.
    let first_byte = memory.host().map(|host| host.within(pointer..pointer + 1));
    let known = first_byte.and_then(pinned::holding).filter(|block| block.is_on(device));
    let known = known.or_else(|| named_block_at(device, pointer));
    let block = known.unwrap_or_else(|| Arc::new(device.wrap(memory, queue.stream)));
    let offset = pointer.wrapping_sub(block.address.value()) as i64;
    let allocation = exposing(block, offset)?;
    for block in allocation.blocks() {
        block.sharing.lock().stream = Some(queue.stream);
    }
    open_checked(allocation, offset, layout).map(Some)
}

/// The address of a view's minimum element. The queue's later commands follow all work on it so far.
pub fn pointer(queue: &Queue, view: ViewId) -> Result<usize> {
    let pin = buffer::pin(view, queue, Need::Here, Access::Write)?;
    if pin.block.memory().is_none() {
        fail!("a texture has no address");
    }
    pin.allocation.expose();
    pin.block.sharing.lock().stream = Some(queue.stream);
    if !pin.block.is_host_memory() {
        named(&queue.device, ExternalId::of(&pin.block), || Ok(pin.allocation.clone()))?;
    }
    submit(queue, Some(&pin), Command::Barrier)?;
    Ok(pin.address().value())
}

/// The application looks on from outside, so the command is submitted at once.
fn submit(queue: &Queue, pin: Option<&Pin>, command: Command) -> Result<Point> {
    let scheduler = &queue.device.scheduler;
    let touches = pin.map(Pin::touch).into_iter();
    let point = scheduler.submit(queue.stream, touches, Work::ordering(command))?;
    scheduler.flush(queue.stream).map(|()| point)
}

/// Checks the application's event, and pins the buffer that is to be ordered with it.
fn prepare_for_event(queue: &Queue, view: Option<ViewId>, event: Handle) -> Result<Option<Pin>> {
    if event == Handle::NULL {
        fail!("the event is null");
    }
    queue.device.context().check_event(event)?;
    view.map(|view| buffer::pin(view, queue, Need::Here, Access::Write)).transpose()
}

fn transfer_lanes(queue: &Queue) -> [StreamId; 2] {
    [Lane::Upload, Lane::Download].map(|lane| queue.device.scheduler.lane(queue.stream, lane))
}

/// Makes the queue, and every later use of the buffer, wait for the application's event.
pub fn wait_for_event(queue: &Queue, view: Option<ViewId>, event: Handle) -> Result {
    let pin = prepare_for_event(queue, view, event)?;
    submit(queue, pin.as_ref(), Command::Wait(event))?;
    if pin.is_some() {
        return Ok(());
    }
    let scheduler = &queue.device.scheduler;
    transfer_lanes(queue).into_iter().try_for_each(|lane| scheduler.join(lane, queue.stream))?;
    scheduler.flush(queue.stream)
}

/// Signals the application's event after the queue's work and all work on the buffer.
pub fn signal_event(queue: &Queue, view: Option<ViewId>, event: Handle) -> Result {
    let pin = prepare_for_event(queue, view, event)?;
    let scheduler = &queue.device.scheduler;
    transfer_lanes(queue).into_iter().try_for_each(|lane| scheduler.join(queue.stream, lane))?;
    let point = submit(queue, pin.as_ref(), Command::Signal(event))?;
    if let Some(pin) = pin {
        pin.block.sharing.lock().announced = Some(point);
    }
    Ok(())
}

/// The device's side of pinned host memory: the same bytes on an integrated GPU, else its own.
fn device_side(
    queue: &Queue,
    block: Arc<OwnedBlock>,
    host: usize,
    layout: &Layout,
) -> Result<ViewId> {
    if queue.device.gpu().integrated {
        let offset = (host - block.address.value()) as i64;
        return open_checked(exposing(block, offset)?, offset, layout);
    }
    buffer::allocate(queue, layout.span(), Lifespan::Longer)
}

pub struct Frame {
    /// The minimum element.
    pub host: usize,
    pub view: ViewId,
}

pub fn allocate_frame(queue: &Queue, layout: &Layout) -> Result<Frame> {
    let host = pinned::lend(queue, layout.size(), -layout.span().start as u64)?;
    let block = pinned::lent(host).ok_or_else(|| failure!("the frame was freed meanwhile"));
    let view = block.and_then(|block| device_side(queue, block, host, layout));
    Ok(Frame { host, view: view.inspect_err(|_| _ = pinned::take_back(host))? })
}

/// A view of a linear dma-buf whose minimum element is `offset` bytes in.
pub fn import_dma_buf(queue: &Queue, fd: i32, offset: u64, layout: &Layout) -> Result<ViewId> {
    let (file, size) = os::describe_descriptor(fd)
        .map_err(|error| failure!("descriptor {fd} is not open: {error}"))?;
    let device = &queue.device;
    let end = offset.saturating_add(layout.span().end as u64);
    if end > size {
        fail!("the plane ends at byte {end}, but descriptor {fd} holds {size} bytes");
    }
    if !device.gpu().imports_dma_buf {
        fail!("{} cannot import a dma-buf", device.gpu().name);
    }
    let allocation = named(device, ExternalId::File(file), || {
        let memory = Memory::import_dma_buf(device.context(), fd, size).map_err(|error| {
            error.during(format_args!("the driver does not take descriptor {fd} as a dma-buf"))
        })?;
        let block = Arc::new(device.wrap(memory, queue.stream));
        Ok(Allocation::new(block.shape, offset as i64, block, Visibility::Exposed))
    })?;
    open_checked(allocation, offset as i64, layout)
}
