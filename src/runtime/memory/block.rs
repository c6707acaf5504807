//! An image, an allocation of the driver or a part of one, with the record of who uses it.

use super::planner::Receipt;
use super::slab::{Counted, Slab};
use crate::SpinLock;
use crate::host_memory::HostMemory;
use crate::runtime::submit::{Access, Address, AddressRange, Point, Serial, StreamId, Touch, Uses};
use crate::ze::{Image, ImageShape, Memory, Owner};
use std::ops::Range;
use std::sync::Arc;

/// Blocks of one shape are interchangeable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Device(u64),
    Pinned(u64),
    /// Where the device has no such image, the block is memory that holds the pixels densely.
    Image(ImageShape),
}

impl Shape {
    fn of(memory: &Memory, bytes: u64) -> Shape {
        if memory.host().is_some() { Shape::Pinned(bytes) } else { Shape::Device(bytes) }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Shape::Device(bytes) | Shape::Pinned(bytes) => *bytes,
            Shape::Image(image) => image.bytes(),
        }
    }
}

/// How long a block is expected to live. The pool has separate free lists for each: if a pipeline's
/// output took the block of an intermediate that had just been freed, the second call would have to
/// allocate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifespan {
    /// It is expected to be freed before the pipeline call ends.
    Call,
    /// It has host memory, as the application's buffers do.
    Longer,
}

pub enum Backing {
    Memory(Memory),
    Image(Image),
    Part(Arc<Slab>),
    /// Some bytes of an arena's block.
    InArena(Arc<Block>),
}

/// What is known of the application's own commands on a block.
#[derive(Clone, Copy, Default)]
pub struct Sharing {
    /// The stream to whose list the application may append commands that use the block. Work on any
    /// other stream has to wait for that whole list.
    pub stream: Option<StreamId>,
    /// The last point for which the application has been given an event.
    pub announced: Option<Point>,
}

pub struct Block {
    pub backing: Backing,
    pub shape: Shape,
    /// The first byte, or the image.
    pub address: Address,
    /// The last use by each stream. The blocks of one arena share this record, since they reuse the
    /// same bytes.
    pub uses: Arc<Uses>,
    pub sharing: SpinLock<Sharing>,
    pub serial: Serial,
    pub(super) lifespan: Lifespan,
    /// The stream that it was last allocated for.
    pub(super) home: StreamId,
    /// Present if the planner of its home stream must be told when it is freed.
    pub(super) receipt: Option<Receipt>,
    /// Absent for memory that was imported or borrowed, which never goes to the pool.
    counted: Option<Counted>,
}

impl Block {
    pub(super) fn allocated(
        backing: Backing,
        shape: Shape,
        lifespan: Lifespan,
        home: StreamId,
    ) -> Box<Block> {
        let mut block = Block::over(backing, 0, shape, home);
        block.lifespan = lifespan;
        let count = if block.is_host_memory() { Counted::on_host } else { Counted::on_device };
        block.counted = Some(count(shape.bytes()));
        block
    }

    /// Memory that was imported or borrowed.
    pub fn foreign(memory: Memory, home: StreamId) -> Box<Block> {
        let shape = Shape::of(&memory, memory.size());
        Block::over(Backing::Memory(memory), 0, shape, home)
    }

    /// Some bytes of a slab. Nothing orders the work on two parts, so live ones must not overlap.
    pub fn part(slab: &Arc<Slab>, offsets: Range<u64>, home: StreamId) -> Box<Block> {
        let shape = Shape::of(&slab.memory, offsets.end - offsets.start);
        Block::over(Backing::Part(slab.clone()), offsets.start, shape, home)
    }

    pub(super) fn in_arena(whole: &Arc<Block>, offsets: Range<u64>) -> Box<Block> {
        let shape = Shape::Device(offsets.end - offsets.start);
        Block::over(Backing::InArena(whole.clone()), offsets.start, shape, whole.home)
    }

    fn over(backing: Backing, offset: u64, shape: Shape, home: StreamId) -> Box<Block> {
        let serial = match &backing {
            Backing::Memory(_) | Backing::Image(_) => Serial::next(),
            Backing::Part(slab) => slab.serial,
            Backing::InArena(whole) => whole.serial,
        };
        let start_in = |whole: AddressRange| whole.part(offset, shape.bytes()).start();
        let address = match &backing {
            Backing::Memory(memory) => start_in(AddressRange::of_memory(memory, serial)),
            Backing::Image(image) => Address::of_image(image, serial),
            Backing::Part(slab) => start_in(AddressRange::of_memory(&slab.memory, serial)),
            Backing::InArena(whole) => start_in(whole.range()),
        };
        let uses = if let Backing::InArena(whole) = &backing {
            whole.uses.clone()
        } else {
            Arc::default()
        };
        Box::new(Block {
            backing,
            shape,
            address,
            uses,
            sharing: SpinLock::default(),
            serial,
            lifespan: Lifespan::Longer,
            home,
            receipt: None,
            counted: None,
        })
    }

    pub fn touch(&self, access: Access) -> Touch<'_> {
        Touch { uses: &self.uses, access, is_host_memory: self.is_host_memory() }
    }

    pub fn is_host_memory(&self) -> bool {
        matches!(self.shape, Shape::Pinned(_))
    }

    /// The driver's whole allocation, unless this is an image.
    pub fn memory(&self) -> Option<&Memory> {
        match &self.backing {
            Backing::Memory(memory) => Some(memory),
            Backing::Image(_) => None,
            Backing::Part(slab) => Some(&slab.memory),
            Backing::InArena(whole) => whole.memory(),
        }
    }

    pub fn slab(&self) -> Option<&Arc<Slab>> {
        if let Backing::Part(slab) = &self.backing { Some(slab) } else { None }
    }

    pub fn addresses(&self) -> Range<usize> {
        self.address.value()..self.address.value() + self.shape.bytes() as usize
    }

    /// The block's bytes, for a command. Panics for an image, which has no addresses.
    pub fn range(&self) -> AddressRange<'_> {
        let memory = self.memory().expect("the block is not an image");
        AddressRange::of_memory(memory, self.serial).within(self.addresses())
    }

    /// The block's bytes, if the host may touch them.
    pub fn host(&self) -> Option<HostMemory<'_>> {
        Some(self.memory()?.host()?.within(self.addresses()))
    }

    /// Whether indexing the driver's allocation needs more than 32 bits.
    pub fn is_large(&self) -> bool {
        self.memory().map_or(self.shape.bytes(), |memory| memory.size()) > u32::MAX.into()
    }

    /// Whether the application owns the memory, and frees it.
    pub fn is_borrowed(&self) -> bool {
        self.memory().is_some_and(|memory| memory.owner == Owner::Application)
    }

    pub(super) fn is_in_arena(&self) -> bool {
        matches!(self.backing, Backing::InArena(_))
    }

    pub(super) fn is_foreign(&self) -> bool {
        self.counted.is_none() && !self.is_in_arena()
    }

    pub fn shared_on(&self) -> Option<StreamId> {
        self.sharing.lock().stream
    }
}
