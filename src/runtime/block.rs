//! One allocation or image on a device, with the record of who uses it.

use super::device::Device;
use super::order::Uses;
use super::stats::STATS;
use super::stream::Point;
use crate::ze::{Image, ImageShape, Memory};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Memory of one shape is interchangeable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Device(u64),
    Pinned(u64),
    Image(ImageShape),
}

impl Shape {
    pub fn bytes(&self) -> u64 {
        match self {
            Shape::Device(bytes) | Shape::Pinned(bytes) => *bytes,
            Shape::Image(image) => image.bytes(),
        }
    }
}

/// The pool keeps the two apart. If a pipeline's output took the block of an intermediate that had
/// just been freed, the pipeline's second call would have to allocate.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifespan {
    /// Within one call, as far as is known.
    #[default]
    Call,
    /// It has host memory, as the application's buffers do.
    Longer,
}

pub enum Backing {
    Memory(Memory),
    Image(Image),
}

pub struct Resource {
    pub backing: Backing,
    pub shape: Shape,
    /// What a kernel takes: the first byte's address, or the image's handle.
    pub address: usize,
    /// Tells a new allocation from a freed one at the same address.
    pub serial: u64,
    /// Indexing it needs more than 32 bits.
    pub large: bool,
    pub uses: Uses,
    pub lifespan: Lifespan,
    /// It is ours to pool and to count.
    allocated: bool,
    /// The stream, plus one, on whose list the application may use it unseen.
    shared_on: AtomicUsize,
    /// The last point of which the application has been told by an event.
    pub announced: spin::Mutex<Option<Point>>,
}

impl Resource {
    pub fn new(backing: Backing, shape: Shape, allocated: bool) -> Box<Resource> {
        static SERIALS: AtomicU64 = AtomicU64::new(1 << 32);
        let address = match &backing {
            Backing::Memory(memory) => memory.address,
            Backing::Image(image) => image.handle.0,
        };
        if allocated {
            count_allocation(shape.bytes());
        }
        let (serial, large) = (SERIALS.fetch_add(1, Relaxed), shape.bytes() > u32::MAX.into());
        let (uses, lifespan, shared_on, announced) = Default::default();
        Box::new(Resource {
            backing,
            shape,
            address,
            serial,
            large,
            uses,
            lifespan,
            allocated,
            shared_on,
            announced,
        })
    }

    #[inline]
    pub fn shared_on(&self) -> Option<usize> {
        self.shared_on.load(Relaxed).checked_sub(1)
    }

    pub fn share_on(&self, stream: Option<usize>) {
        self.shared_on.store(stream.map_or(0, |stream| stream + 1), Relaxed);
    }

    pub fn memory(&self) -> Option<&Memory> {
        match &self.backing {
            Backing::Memory(memory) => Some(memory),
            Backing::Image(_) => None,
        }
    }
}

pub fn count_allocation(bytes: u64) {
    STATS.driver_allocations.add(1);
    STATS.peak_allocated_bytes.raise_to(STATS.allocated_bytes.add(bytes));
}

pub fn count_free(bytes: u64) {
    STATS.driver_frees.add(1);
    STATS.allocated_bytes.subtract(bytes);
}

impl Drop for Resource {
    fn drop(&mut self) {
        if self.allocated {
            count_free(self.shape.bytes());
        }
    }
}

/// A resource that somebody holds. It may be dropped while commands that use it are still queued.
pub struct Block {
    resource: Option<Box<Resource>>,
    pub device: Arc<Device>,
}

impl Block {
    pub fn new(device: &Arc<Device>, resource: Box<Resource>) -> Block {
        Block { resource: Some(resource), device: device.clone() }
    }

    /// Memory that was imported or borrowed, and so never goes to the pool.
    pub fn foreign(device: &Arc<Device>, memory: Memory) -> Block {
        let shape =
            if memory.on_host { Shape::Pinned(memory.size) } else { Shape::Device(memory.size) };
        Block::new(device, Resource::new(Backing::Memory(memory), shape, false))
    }

    pub fn is_on(&self, device: &Device) -> bool {
        std::ptr::eq(&*self.device, device)
    }
}

impl Deref for Block {
    type Target = Resource;

    #[inline]
    fn deref(&self) -> &Resource {
        self.resource.as_ref().expect("present until dropped")
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.allocated && self.shared_on().is_some() {
            let _ = self.device.catch_up(self, usize::MAX);
            self.share_on(None);
        }
        let Some(resource) = self.resource.take() else { return };
        if resource.allocated {
            return self.device.recycle(resource);
        }
        // The application may free its own memory next, unless it can tell when our work ends.
        let borrowed = resource.memory().is_some_and(|memory| !memory.owned);
        let announced = *resource.announced.lock();
        let points = resource.uses.before(true);
        let visible = |point: &Point| borrowed && self.device.streams[point.stream].is_shared();
        if !(borrowed && announced.is_some_and(|last| points.first() == Some(&last))) {
            for point in points.into_iter().filter(|point| !visible(point)) {
                let _ = self.device.wait_or_lose(point);
            }
        }
    }
}
