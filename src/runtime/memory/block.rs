//! One allocation or image of the driver, with the record of who uses it.

use crate::SpinLock;
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::submit::{Access, Address, Point, Serial, StreamId, Touch, Uses};
use crate::ze::{Image, ImageShape, Memory, Owner};

/// Blocks of one shape are interchangeable.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifespan {
    /// Within one call, as far as is known.
    Call,
    /// It has host memory, as the application's buffers do.
    Longer,
}

pub enum Backing {
    Memory(Memory),
    Image(Image),
}

/// Counts memory of the driver in the statistics for as long as it lives.
pub(super) struct Counted(u64);

impl Counted {
    pub fn new(bytes: u64) -> Counted {
        STATS.driver_allocations.add(1);
        STATS.peak_allocated_bytes.raise_to(STATS.allocated_bytes.add(bytes));
        Counted(bytes)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        STATS.driver_frees.add(1);
        STATS.allocated_bytes.subtract(self.0);
    }
}

/// What is known of the application's own commands on a block.
#[derive(Clone, Copy, Default)]
pub struct Sharing {
    /// The stream to whose list the application may append commands that use the block. Work on any
    /// other stream has to wait for that whole list.
    pub stream: Option<StreamId>,
    /// The last point of which the application has been told by an event.
    pub announced: Option<Point>,
}

pub struct Block {
    pub backing: Backing,
    pub shape: Shape,
    /// The first byte, or the image.
    pub address: Address,
    pub uses: Uses,
    pub sharing: SpinLock<Sharing>,
    pub serial: Serial,
    pub(super) lifespan: Lifespan,
    /// The stream that it was last allocated for.
    pub(super) home: StreamId,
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
        let mut block = Block::over(backing, shape, home);
        block.lifespan = lifespan;
        block.counted = Some(Counted::new(shape.bytes()));
        block
    }

    /// Memory that was imported or borrowed.
    pub fn foreign(memory: Memory, home: StreamId) -> Box<Block> {
        let shape = match memory.host() {
            Some(_) => Shape::Pinned(memory.size),
            None => Shape::Device(memory.size),
        };
        Block::over(Backing::Memory(memory), shape, home)
    }

    fn over(backing: Backing, shape: Shape, home: StreamId) -> Box<Block> {
        let serial = Serial::next();
        let start = match &backing {
            Backing::Memory(memory) => memory.address,
            Backing::Image(image) => image.handle.0,
        };
        Box::new(Block {
            backing,
            shape,
            address: Address::of_allocation(start, serial),
            uses: Uses::default(),
            sharing: SpinLock::default(),
            serial,
            lifespan: Lifespan::Longer,
            home,
            counted: None,
        })
    }

    pub fn touch(&self, access: Access) -> Touch<'_> {
        Touch { uses: &self.uses, access, is_host_memory: self.is_host_memory() }
    }

    pub fn is_host_memory(&self) -> bool {
        matches!(self.shape, Shape::Pinned(_))
    }

    pub fn memory(&self) -> Option<&Memory> {
        match &self.backing {
            Backing::Memory(memory) => Some(memory),
            Backing::Image(_) => None,
        }
    }

    /// Whether indexing it needs more than 32 bits.
    pub fn is_large(&self) -> bool {
        self.shape.bytes() > u32::MAX.into()
    }

    /// Whether it is the application's to free.
    pub fn is_borrowed(&self) -> bool {
        self.memory().is_some_and(|memory| memory.owner == Owner::Application)
    }

    pub(super) fn is_foreign(&self) -> bool {
        self.counted.is_none()
    }

    pub fn shared_on(&self) -> Option<StreamId> {
        self.sharing.lock().stream
    }
}
