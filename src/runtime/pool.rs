//! Freed blocks, kept for reuse up to a cap.
//!
//! A block keeps its record of uses in the pool, so whoever takes it next is ordered after the work
//! that is still in flight, with no wait on the host.

use super::block::{Backing, Block, Lifespan, Resource, Shape};
use super::device::Device;
use super::stats::STATS;
use crate::error::{Result, fail};
use crate::lock;
use crate::plan::size_class;
use crate::settings::SETTINGS;
use crate::ze::{Gpu, Image, Memory};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

/// How many of the newest blocks of a shape are looked at for one that is free.
const SEARCH_DEPTH: usize = 64;

type Key = (Shape, Lifespan);

#[derive(Default)]
struct Shelves {
    /// Oldest first, each with the time at which it came.
    by_shape: BTreeMap<Key, VecDeque<(u64, Box<Resource>)>>,
    bytes: u64,
    time: u64,
}

pub struct Pool {
    shelves: Mutex<Shelves>,
    cap: u64,
}

impl Shelves {
    fn take(&mut self, key: Key, suits: impl Fn(&Resource) -> bool) -> Option<Box<Resource>> {
        let shelf = self.by_shape.get_mut(&key)?;
        let newest =
            shelf.iter().rev().take(SEARCH_DEPTH).position(|(_, resource)| suits(resource));
        let at = newest.map(|back| shelf.len() - 1 - back);
        let at = at.or_else(|| suits(&shelf.front()?.1).then_some(0))?;
        self.remove(key, at)
    }

    fn take_oldest(&mut self) -> Option<Box<Resource>> {
        self.by_shape.retain(|_, shelf| !shelf.is_empty());
        let (&key, _) = self.by_shape.iter().min_by_key(|(_, shelf)| shelf[0].0)?;
        self.remove(key, 0)
    }

    fn remove(&mut self, key: Key, at: usize) -> Option<Box<Resource>> {
        let (_, resource) = self.by_shape.get_mut(&key)?.remove(at)?;
        self.bytes -= key.0.bytes();
        STATS.pooled_bytes.subtract(key.0.bytes());
        Some(resource)
    }
}

impl Pool {
    pub fn new(gpu: &Gpu) -> Pool {
        let cap = SETTINGS.pool_bytes.unwrap_or((gpu.memory / 4).min(2 << 30));
        Pool { shelves: Mutex::default(), cap }
    }
}

impl Device {
    /// A block of at least `shape`'s size for `stream`. Pinned memory comes idle, for the host's use.
    pub fn allocate(
        self: &Arc<Self>,
        shape: Shape,
        lifespan: Lifespan,
        stream: usize,
    ) -> Result<Block> {
        self.context.check_alive()?;
        let gpu = self.gpu();
        let class = |bytes| {
            let small = gpu.max_allocation.min(u32::MAX.into());
            size_class::round_up(bytes, if bytes <= small { small } else { gpu.max_allocation })
        };
        let (wanted, stream) = match shape {
            Shape::Device(bytes) if bytes > gpu.memory => {
                fail!("out of memory: {bytes} bytes are more than the device's {}", gpu.memory)
            }
            Shape::Device(bytes) => (Shape::Device(class(bytes)), stream),
            Shape::Pinned(bytes) => (Shape::Pinned(class(bytes)), usize::MAX),
            Shape::Image(_) => (shape, stream),
        };
        // A block that another stream is busy with would tie this one to that stream's work.
        let free = |resource: &Resource| resource.uses.is_free_for(self, stream);
        let ended =
            |resource: &Resource| resource.uses.before(true).into_iter().all(|p| self.poll(p));
        let pooled = {
            let mut shelves = lock(&self.pool.shelves);
            shelves
                .take((wanted, lifespan), free)
                .or_else(|| shelves.take((wanted, lifespan), ended))
        };
        if let Some(resource) = pooled {
            STATS.pool_hits.add(1);
            return Ok(Block::new(self, resource));
        }
        let created = match self.create(wanted) {
            Err(error) if error.is_out_of_memory() => {
                self.trim_pool(0);
                self.create(wanted)
            }
            created => created,
        };
        let mut resource =
            created.map_err(|e| e.during(format_args!("allocating {} bytes", shape.bytes())))?;
        resource.lifespan = lifespan;
        Ok(Block::new(self, resource))
    }

    fn create(&self, shape: Shape) -> Result<Box<Resource>> {
        let backing = match shape {
            Shape::Device(bytes) => Backing::Memory(Memory::on_device(&self.context, bytes)?),
            Shape::Pinned(bytes) => Backing::Memory(Memory::pinned(&self.context, bytes)?),
            Shape::Image(image) => Backing::Image(Image::create(&self.context, image)?),
        };
        Ok(Resource::new(backing, shape, true))
    }

    pub(super) fn recycle(&self, resource: Box<Resource>) {
        let bytes = resource.shape.bytes();
        if bytes > self.pool.cap || self.context.is_lost() {
            return self.destroy(*resource);
        }
        let mut shelves = lock(&self.pool.shelves);
        STATS.pooled_bytes.add(bytes);
        (shelves.bytes, shelves.time) = (shelves.bytes + bytes, shelves.time + 1);
        let (time, over) = (shelves.time, shelves.bytes > self.pool.cap);
        shelves
            .by_shape
            .entry((resource.shape, resource.lifespan))
            .or_default()
            .push_back((time, resource));
        drop(shelves);
        if over {
            self.trim_pool(self.pool.cap);
        }
    }

    /// Gives the oldest blocks back to the driver until at most `keep` bytes are left.
    pub fn trim_pool(&self, keep: u64) {
        let next = || Some(lock(&self.pool.shelves)).filter(|s| s.bytes > keep)?.take_oldest();
        while let Some(resource) = next() {
            self.destroy(*resource);
        }
    }

    /// `zeMemFree` does not wait for work in flight.
    fn destroy(&self, resource: Resource) {
        let _ =
            resource.uses.before(true).into_iter().try_for_each(|point| self.wait_or_lose(point));
    }
}
