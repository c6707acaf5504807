//! Identifies streams and the points in them.

use crate::lock;
use crate::runtime::state;
use crate::settings::SETTINGS;
use std::sync::Mutex;

/// The number of streams that are shared out among calling threads.
const THREAD_STREAMS: u8 = 16;
/// The number of main streams: the threads' streams, and those that the application creates.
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

    /// The streams that the application may create.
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

    /// The main stream of a lane. For a main stream, it is the stream itself.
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
