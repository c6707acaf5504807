//! The memory behind a buffer and its crops, wherever it is at the moment.
//!
//! It follows the pipelines that use it. Readers on several devices each get a copy, and a writer
//! keeps only its own. Whoever is about to queue a command holds a reference to the block, and the
//! contents move only when nobody does.

use super::audit::Audit;
use super::block::{Block, Lifespan, Shape};
use super::device::Device;
use super::device_copy::Copier;
use super::registry::Queue;
use super::transfer::{self, Pace, Side};
use crate::error::{Result, fail};
use crate::host_memory::{HostMemory, try_vec};
use crate::lock;
use crate::plan::copy::Plan;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use ze_sys::ze_image_region_t;

/// Where the contents are needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// On the queue's device, for a kernel.
    Here,
    /// On any device, for a copy.
    Anywhere,
}

struct Copies {
    /// Each holds the current contents. The newest is last.
    blocks: Vec<Arc<Block>>,
    /// Counts the times that the contents were lost with a device.
    era: u32,
}

pub struct Allocation {
    pub shape: Shape,
    /// The offset of the first buffer's minimum element, from which crop offsets are reported.
    pub origin: i64,
    copies: spin::Mutex<Copies>,
    /// Held while the contents move. It keeps them while they are on no device.
    parked: Mutex<Option<Vec<u8>>>,
    /// The application knows the address, so the contents cannot move.
    pub fixed: AtomicBool,
    pub written: AtomicBool,
    /// Imported host memory that is kept pinned for this allocation's transfers.
    pub pinned_host: Mutex<Option<Arc<Block>>>,
    /// What `halide_opencl_get_cl_mem` has returned, if anything.
    pub native: AtomicU64,
    pub audit: Mutex<Audit>,
}

impl Allocation {
    /// With `foreign`, the block's address and contents are known outside this library.
    pub fn new(shape: Shape, origin: i64, block: Arc<Block>, foreign: bool) -> Arc<Allocation> {
        Arc::new(Allocation {
            shape,
            origin,
            copies: spin::Mutex::new(Copies { blocks: vec![block], era: 0 }),
            parked: Mutex::new(None),
            fixed: foreign.into(),
            written: foreign.into(),
            pinned_host: Mutex::new(None),
            native: AtomicU64::new(0),
            audit: Mutex::default(),
        })
    }

    pub fn era(&self) -> u32 {
        self.copies.lock().era
    }

    pub fn blocks(&self) -> Vec<Arc<Block>> {
        self.copies.lock().blocks.clone()
    }

    /// The block to use and the era, unless [`Allocation::settle`] has to come first.
    #[inline(always)]
    pub fn ready(&self, queue: &Queue, need: Need, write: bool) -> Option<(Arc<Block>, u32)> {
        let copies = self.copies.lock();
        let block = match &copies.blocks[..] {
            [only] if only.is_on(&queue.device) => only,
            [_, _, ..] if write => return None,
            all => Self::pick(all, queue, need)?,
        };
        if write {
            self.written.store(true, Relaxed);
        }
        Some((block.clone(), copies.era))
    }

    #[cold]
    fn pick<'a>(blocks: &'a [Arc<Block>], queue: &Queue, need: Need) -> Option<&'a Arc<Block>> {
        let own = blocks.iter().find(|block| block.is_on(&queue.device));
        let newest = blocks.last().filter(|block| !block.device.context.is_lost());
        // `Buffer`'s own copies carry no `user_context`, and go where the buffer was last needed.
        match need {
            Need::Here => own,
            Need::Anywhere if queue.bound => own.or(newest),
            Need::Anywhere => newest,
        }
    }

    /// Lets `change` rearrange the copies, once no other thread is between choosing and using one.
    fn rearrange(
        &self,
        change: impl FnOnce(&mut Copies, &mut Option<Vec<u8>>) -> Result,
    ) -> Result {
        let mut parked = lock(&self.parked);
        let mut copies = {
            let mut shared = self.copies.lock();
            Copies { blocks: std::mem::take(&mut shared.blocks), era: shared.era }
        };
        while copies.blocks.iter().any(|block| Arc::strong_count(block) > 1) {
            std::thread::sleep(Duration::from_micros(50));
        }
        copies.blocks.retain(|block| !block.device.context.is_lost());
        let outcome = change(&mut copies, &mut parked);
        *self.copies.lock() = copies;
        outcome
    }

    /// Makes [`Allocation::ready`] succeed, unless another thread gets in between. The caller must
    /// hold no block that it got from there.
    #[cold]
    pub fn settle(&self, queue: &Queue, need: Need, write: bool) -> Result {
        if self.fixed.load(Relaxed) {
            // Another thread may have taken the copies out just before the address was given away.
            drop(lock(&self.parked));
            if self.ready(queue, need, write).is_some() {
                return Ok(());
            }
            fail!(
                "the buffer's memory belongs to another context or to one that is gone, and cannot \
                 move because the application holds its address"
            );
        }
        self.rearrange(|copies, parked| {
            if self.fixed.load(Relaxed) {
                return Ok(());
            }
            if Self::pick(&copies.blocks, queue, need).is_none() {
                let fresh = queue.device.allocate(self.shape, Lifespan::Longer, queue.stream)?;
                match (copies.blocks.last(), parked.as_mut()) {
                    _ if !self.written.load(Relaxed) => {}
                    (Some(old), _) => {
                        self.write_all(queue, &fresh, &mut self.read_all(queue, old)?)?
                    }
                    (None, Some(bytes)) => self.write_all(queue, &fresh, bytes)?,
                    (None, None) => copies.era += 1,
                }
                *parked = None;
                copies.blocks.push(Arc::new(fresh));
            }
            if write {
                copies.blocks =
                    Self::pick(&copies.blocks, queue, need).cloned().into_iter().collect();
            }
            Ok(())
        })
    }

    /// Leaves the queue's device, whose context is about to go.
    pub fn evacuate(&self, queue: &Queue) -> Result {
        self.rearrange(|copies, parked| {
            if let [only] = &copies.blocks[..]
                && only.is_on(&queue.device)
                && self.written.load(Relaxed)
            {
                *parked = Some(self.read_all(queue, only)?);
            }
            copies.blocks.retain(|block| !block.is_on(&queue.device));
            Ok(())
        })
    }

    pub fn is_on(&self, device: &Device) -> bool {
        self.copies.lock().blocks.iter().any(|block| block.is_on(device))
    }

    fn read_all(&self, queue: &Queue, block: &Block) -> Result<Vec<u8>> {
        let mut bytes = try_vec(self.shape.bytes())?;
        self.transfer_all(queue, block, &mut bytes, false).map(|()| bytes)
    }

    fn write_all(&self, queue: &Queue, block: &Block, bytes: &mut [u8]) -> Result {
        self.transfer_all(queue, block, bytes, true)
    }

    fn transfer_all(&self, queue: &Queue, block: &Block, bytes: &mut [u8], upload: bool) -> Result {
        let (plan, host) =
            (Plan::plain(0, 0, bytes.len() as u64), Side::Host(HostMemory::of(bytes)));
        let linear = |block| {
            let (src, dst) =
                if upload { (host, Side::Device(block)) } else { (Side::Device(block), host) };
            transfer::run(queue, src, dst, plan.clone(), Pace::Blocking).map(drop)
        };
        let Shape::Image(image) = self.shape else {
            return if plan.run == 0 { Ok(()) } else { linear(block) };
        };
        let copier =
            Copier { device: &block.device, stream: queue.stream_on(&block.device), name: "move" };
        let ([width, height, depth], dense) = (image.extent, copier.scratch(plan.run)?);
        let region = ze_image_region_t { width, height, depth, ..Default::default() };
        if upload {
            linear(&dense).and_then(|()| copier.image(block, &region, &dense, true))
        } else {
            copier.image(block, &region, &dense, false).and_then(|()| linear(&dense))
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        super::buffer::forget_native(*self.native.get_mut());
    }
}
