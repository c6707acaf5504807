//! A device in use: its context, its streams and what they share.

use super::engine::Engine;
use super::events::Events;
use super::pool::Pool;
use super::program::Program;
use super::staging::Staging;
use super::stream::{Open, Point, Stream};
use crate::error::Result;
use crate::lock;
use crate::settings::SETTINGS;
use crate::ze::{Context, Gpu};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

/// Streams that calling threads take in turn.
pub const THREAD_STREAMS: usize = 16;
/// Those, and the ones that the application creates.
pub const MAIN_STREAMS: usize = 64;

/// Each main stream has two beside it, for transfers that overlap its kernels.
#[derive(Clone, Copy)]
pub enum Lane {
    Upload = 1,
    Download = 2,
}

pub struct Device {
    pub context: Arc<Context>,
    pub immediate: bool,
    pub(super) streams: Box<[Stream]>,
    pub(super) crossing: Mutex<()>,
    /// Plain events, and ones with timestamps.
    pub(super) events: [Arc<Events>; 2],
    pub(super) pool: Pool,
    pub(super) staging: Staging,
    /// The programs that have a build for this device.
    pub(super) programs: Mutex<Vec<Weak<Program>>>,
}

pub fn prefers_immediate(gpu: &Gpu) -> bool {
    SETTINGS.immediate.unwrap_or(gpu.suits_immediate_lists())
}

impl Device {
    pub fn new(context: Arc<Context>) -> Arc<Device> {
        Arc::new(Device {
            immediate: prefers_immediate(context.gpu),
            streams: (0..3 * MAIN_STREAMS).map(|_| Stream::default()).collect(),
            crossing: Mutex::new(()),
            events: [Events::new(false), Events::new(true)],
            pool: Pool::new(context.gpu),
            staging: Staging::new(),
            programs: Mutex::default(),
            context,
        })
    }

    #[inline]
    pub fn gpu(&self) -> &'static Gpu {
        self.context.gpu
    }

    /// The stream for a transfer beside `main`. One that the application shares keeps all its work.
    pub(super) fn lane(&self, main: usize, lane: Lane) -> usize {
        if self.streams[main].is_shared() { main } else { main + lane as usize * MAIN_STREAMS }
    }

    /// An integrated GPU's compute engine copies faster than its copy engine, from the same memory.
    pub(super) fn copy_group(&self) -> Option<u32> {
        self.gpu().copy_group.filter(|_| !self.gpu().integrated)
    }

    pub(super) fn create_engine(&self, stream: usize, immediate: bool) -> Result<Engine> {
        let copy_group = self.copy_group().filter(|_| stream >= MAIN_STREAMS);
        Engine::create(&self.context, copy_group.unwrap_or(self.gpu().compute_group), immediate)
    }

    pub(super) fn stream_name(&self, stream: usize) -> String {
        let lane = ["", " uploads", " downloads"][stream / MAIN_STREAMS];
        format!("stream {}{lane} on {}", stream % MAIN_STREAMS, self.gpu().name)
    }

    /// Submits every batch, since a pipeline may have launched from any of Halide's threads.
    pub fn flush(&self) -> Result {
        if self.immediate {
            return Ok(());
        }
        let mut unflushed = (0..self.streams.len()).filter(|&at| self.streams[at].is_unflushed());
        unflushed.try_for_each(|stream| Open::new(self, stream).flush())
    }

    pub(super) fn end(&self, stream: usize) -> Point {
        Open::new(self, stream).end()
    }

    /// The ends of a main stream and its lanes, or of every stream.
    fn ends(&self, main: Option<usize>) -> Vec<Point> {
        let step = main.map_or(1, |_| MAIN_STREAMS);
        let streams = (main.unwrap_or(0)..self.streams.len()).step_by(step);
        streams.map(|stream| self.end(stream)).collect()
    }

    pub fn finish(&self, main: Option<usize>) -> Result {
        self.context.check_alive()?;
        self.ends(main).into_iter().try_for_each(|end| self.wait(end))
    }

    pub fn finishes_within(&self, main: Option<usize>, limit: Duration) -> bool {
        self.ends(main).into_iter().all(|end| self.wait_at_most(end, limit).unwrap_or(true))
    }

    pub(super) fn finish_or_lose(&self, main: Option<usize>) {
        let _ = self.ends(main).into_iter().try_for_each(|end| self.wait_or_lose(end));
    }

    /// Finishes a main stream and its lanes, and gives up their lists.
    pub(super) fn stop(&self, main: usize) {
        self.finish_or_lose(Some(main));
        for stream in (main..self.streams.len()).step_by(MAIN_STREAMS) {
            let engine = Open::new(self, stream).stop();
            drop(engine);
        }
    }

    /// Frees all that no live buffer needs. The lists of `kept` streams stay valid.
    pub fn release(&self, kept: &[usize]) {
        self.finish_or_lose(None);
        let programs = std::mem::take(&mut *lock(&self.programs));
        programs.iter().filter_map(Weak::upgrade).for_each(|program| program.forget(self));
        self.trim_pool(0);
        self.staging.clear(self);
        kept.iter().for_each(|&main| Open::new(self, main).retire());
        (0..MAIN_STREAMS).filter(|main| !kept.contains(main)).for_each(|main| self.stop(main));
        self.events.iter().for_each(|events| events.clear());
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.release(&[]);
    }
}
