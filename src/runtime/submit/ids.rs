//! Names for streams, for moments in them, and for the memory that commands use.

use crate::host_memory::HostMemory;
use crate::lock;
use crate::runtime::state;
use crate::settings::SETTINGS;
use crate::ze::{Image, Memory};
use std::num::NonZeroU64;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Streams that calling threads take in turn.
const THREAD_STREAMS: u8 = 16;
/// Those, and the ones that the application creates.
const MAIN_STREAMS: u8 = 64;

/// A stream beside a main one, for work that cannot or need not queue behind its commands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    Upload = 1,
    Download = 2,
    /// For commands that read a texture, where an immediate list would give them stale texels.
    Texture = 3,
}

impl Lane {
    pub const ALL: [Lane; 3] = [Lane::Upload, Lane::Download, Lane::Texture];
}

/// One of a device's streams. The same id names a stream on every device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamId(u8);

impl StreamId {
    pub fn all() -> impl Iterator<Item = StreamId> {
        (0..=u8::MAX).map(StreamId)
    }

    /// Those that the application may create.
    pub fn creatable() -> impl ExactSizeIterator<Item = StreamId> {
        (THREAD_STREAMS..MAIN_STREAMS).map(StreamId)
    }

    pub fn of_this_thread() -> StreamId {
        ASSIGNMENT.try_with(|assignment| assignment.0).unwrap_or(StreamId(0))
    }

    pub(super) fn index(self) -> usize {
        self.0.into()
    }

    /// Whether it is a stream that the application has created, or a lane of one.
    pub fn is_created(self) -> bool {
        self.main().0 >= THREAD_STREAMS
    }

    /// The stream that this is a lane of, or else this.
    pub fn main(self) -> StreamId {
        StreamId(self.0 % MAIN_STREAMS)
    }

    pub fn as_lane(self) -> Option<Lane> {
        Lane::ALL.into_iter().find(|&lane| self.0 / MAIN_STREAMS == lane as u8)
    }

    pub(super) fn lane(self, lane: Lane) -> StreamId {
        StreamId(self.main().0 + lane as u8 * MAIN_STREAMS)
    }
}

impl std::fmt::Display for StreamId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lane = match self.as_lane() {
            None => "",
            Some(Lane::Upload) => " uploads",
            Some(Lane::Download) => " downloads",
            Some(Lane::Texture) => " textures",
        };
        write!(formatter, "stream {}{lane}", self.main().0)
    }
}

/// How many threads use each thread stream.
static THREAD_COUNTS: Mutex<[u32; THREAD_STREAMS as usize]> =
    Mutex::new([0; THREAD_STREAMS as usize]);

/// The stream that a thread uses for as long as it lives.
struct Assignment(StreamId);

impl Assignment {
    fn of_emptiest() -> Assignment {
        let streams = if SETTINGS.safe { 1 } else { THREAD_STREAMS };
        let mut counts = lock(&THREAD_COUNTS);
        let emptiest = (0..streams).min_by_key(|&stream| counts[usize::from(stream)]);
        let stream = StreamId(emptiest.unwrap_or(0));
        counts[stream.index()] += 1;
        Assignment(stream)
    }
}

impl Drop for Assignment {
    fn drop(&mut self) {
        if !state::is_forked() {
            lock(&THREAD_COUNTS)[self.0.index()] -= 1;
        }
    }
}

thread_local! {
    static ASSIGNMENT: Assignment = Assignment::of_emptiest();
}

/// Counts a stream's commands from 1. Every stream has completed ticket 0.
pub type Ticket = u64;

/// The moment at which a stream has completed a ticket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub stream: StreamId,
    pub(super) ticket: Ticket,
}

/// Tells a driver's allocation from every other, also from a freed one at the same address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serial(NonZeroU64);

impl Serial {
    pub fn next() -> Serial {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Serial(NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Relaxed)))
    }

    pub(super) fn number(self) -> u64 {
        self.0.get()
    }
}

/// A byte that a command names, or an image.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Address {
    pub(super) value: usize,
    /// Absent for ordinary host memory, of whose life nothing is known beyond the one command.
    pub(super) allocation: Option<Serial>,
}

impl Address {
    /// The start of a driver's allocation. An address comes only from memory that is held.
    pub fn of_memory(memory: &Memory, serial: Serial) -> Address {
        Address { value: memory.address, allocation: Some(serial) }
    }

    pub fn of_image(image: &Image, serial: Serial) -> Address {
        Address { value: image.handle.0, allocation: Some(serial) }
    }

    pub fn of_host(memory: HostMemory) -> Address {
        Address { value: memory.address(), allocation: None }
    }

    /// Whether it lies in host memory that the driver did not allocate.
    pub fn is_ordinary(self) -> bool {
        self.allocation.is_none()
    }

    pub fn offset(self, bytes: i64) -> Address {
        Address { value: self.value.wrapping_add(bytes as usize), ..self }
    }

    pub fn value(self) -> usize {
        self.value
    }
}
