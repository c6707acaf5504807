//! One copy: its bytes, the bytes around it, its route and its speed.

use super::pattern::{Expected, Offsets, Pattern};
use super::shapes::{CopyShape, Place};
use crate::library::{self, Buffer, Element, Memory, Side};
use crate::selftest::outcome::{Outcome, Status};
use crate::units;
use anyhow::{Context, Result};
use std::time::{Duration, Instant};

/// A copy is timed this many times, or as often as fits in the time limit, and the best time
/// counts.
const TIMED_COPIES: usize = 8;
const TIMING_BUDGET: Duration = Duration::from_millis(30);
/// Under `HL_ZE_SAFE`, each contiguous run takes a command and a wait.
const MOST_RUNS_WHEN_SAFE: u64 = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Blocking,
    /// The shape has the same place on both sides, since one buffer holds both.
    Background,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Upload(Memory, Pace),
    Download(Memory, Pace),
    OnDevice,
}

impl Direction {
    pub fn name(self) -> String {
        let (way, memory, pace) = match self {
            Direction::Upload(memory, pace) => ("upload", memory, pace),
            Direction::Download(memory, pace) => ("download", memory, pace),
            Direction::OnDevice => return "on-device".into(),
        };
        let pace = if pace == Pace::Background { "background-" } else { "" };
        let memory = if memory == Memory::Pinned { "pinned-" } else { "" };
        format!("{pace}{memory}{way}")
    }
}

/// The buffers at the two ends of a copy.
struct Ends<'a> {
    direction: Direction,
    shape: &'a CopyShape,
    /// The buffer at the shape's `host` place. For a background copy, the other end is this
    /// buffer's own device side.
    near: Buffer,
    far: Option<Buffer>,
}

impl<'a> Ends<'a> {
    fn new(direction: Direction, shape: &'a CopyShape) -> Result<Ends<'a>> {
        let (memory, pace) = match direction {
            Direction::Upload(memory, pace) | Direction::Download(memory, pace) => (memory, pace),
            Direction::OnDevice => (Memory::DeviceOnly, Pace::Blocking),
        };
        let near = Buffer::new(Element::Byte, &shape.host.buffer, memory)?;
        let far = match pace {
            Pace::Blocking => {
                Some(Buffer::new(Element::Byte, &shape.device.buffer, Memory::DeviceOnly)?)
            }
            Pace::Background => near.allocate_on_device().map(|()| None)?,
        };
        Ok(Ends { direction, shape, near, far })
    }

    fn on_device(&self) -> &Buffer {
        self.far.as_ref().unwrap_or(&self.near)
    }

    fn is_upside_down(&self) -> bool {
        self.shape.is_upside_down && self.direction != Direction::OnDevice
    }

    /// Fills the source with one pattern, and the destination with the other.
    fn prepare(&mut self, source: &Pattern, background: &Pattern) -> Result<()> {
        let (near, far) = match self.direction {
            Direction::Download(..) => (background, source),
            _ => (source, background),
        };
        match self.direction {
            Direction::OnDevice => near.fill_on_device(&self.near)?,
            _ => near.write(self.near.bytes(), 0),
        }
        far.fill_on_device(self.on_device())
    }

    /// Work on the device may go on after this returns, so that a missing dependency shows.
    fn copy(&mut self) -> Result<()> {
        let CopyShape { extent, host, device, .. } = self.shape;
        let is_download = matches!(self.direction, Direction::Download(..));
        let is_upside_down = self.is_upside_down();
        let Some(far) = &mut self.far else {
            let mut both = self.near.view(&host.corner, extent, Side::Both)?;
            return if is_download { both.start_download() } else { both.start_upload() }?.wait();
        };
        let side = if self.direction == Direction::OnDevice { Side::Device } else { Side::Host };
        let mut near = self.near.view(&host.corner, extent, side)?;
        let mut far = far.view(&device.corner, extent, Side::Device)?;
        if is_upside_down {
            near.turn_upside_down();
        }
        if is_download { near.copy_from(&far) } else { far.copy_from(&near) }
    }

    fn verify(&mut self, source: &Pattern, background: &Pattern) -> Result<()> {
        let extent = self.shape.extent;
        let far = offsets(&self.shape.device);
        let mut near = offsets(&self.shape.host);
        if self.is_upside_down() {
            near.first += i64::from(extent[1] - 1) * near.strides[1];
            near.strides[1] *= -1;
        }
        match self.direction {
            Direction::Download(..) => Expected { extent, from: far, to: near, source, background }
                .check_on_host(self.near.bytes()),
            _ => Expected { extent, from: near, to: far, source, background }
                .check_on_device(self.on_device()),
        }
    }

    fn best_time(&mut self) -> Result<Duration> {
        let started = Instant::now();
        let mut best = Duration::MAX;
        for _ in 0..TIMED_COPIES {
            let start = Instant::now();
            self.copy()?;
            self.on_device().sync()?;
            best = best.min(start.elapsed());
            if started.elapsed() > TIMING_BUDGET {
                break;
            }
        }
        Ok(best)
    }
}

fn offsets(place: &Place) -> Offsets {
    let strides = place.buffer.map(|axis| i64::from(axis.stride));
    let first = strides.iter().zip(place.corner).map(|(stride, at)| stride * i64::from(at)).sum();
    Offsets { first, strides }
}

/// Runs `copy`, and tells from the library's counters which way it went.
fn route_of(copy: impl FnOnce() -> Result<()>) -> Result<String> {
    const SIGNS: [(&std::ffi::CStr, &str); 3] = [
        (c"bytes_staged", "staged"),
        (c"copy_engine_commands", "copy engine"),
        (c"helper_launches", "kernel"),
    ];
    let read = || SIGNS.iter().map(|(name, _)| library::counter(name)).collect::<Result<Vec<_>>>();
    let before = read()?;
    let commands_before = library::counter(c"copy_commands")?;
    copy()?;
    let commands = library::counter(c"copy_commands")? - commands_before;
    let after = read()?;
    let grown = (0..SIGNS.len()).filter(|&at| after[at] > before[at]);
    let mut words: Vec<_> = grown.map(|at| SIGNS[at].1.to_owned()).collect();
    if words.is_empty() {
        words.push("direct".into());
    }
    words.push(format!("{commands} command{}", if commands == 1 { "" } else { "s" }));
    Ok(words.join(", "))
}

pub fn check(direction: Direction, shape: &CopyShape) -> Result<Outcome> {
    let needed = shape.device.buffer_bytes();
    if needed > library::chosen_device()?.memory_bytes / 5 * 4 {
        let reason = format!("the device has no room for {}", units::size(needed));
        return Ok(Outcome::new(Status::Skipped, reason));
    }
    let is_safe = library::describe_settings()?["HL_ZE_SAFE"] == true;
    let shape = &shape.with_few_runs(if is_safe { MOST_RUNS_WHEN_SAFE } else { u64::MAX });
    let source = Pattern::fresh();
    let background = Pattern::fresh();
    let mut ends = Ends::new(direction, shape)?;
    ends.prepare(&source, &background)?;
    let route = route_of(|| ends.copy())?;
    ends.verify(&source, &background).with_context(|| route.clone())?;
    let seconds = ends.best_time()?.as_secs_f64();
    Ok(Outcome {
        microseconds: Some(seconds * 1e6),
        bytes_per_second: Some(shape.bytes() as f64 / seconds),
        ..Outcome::passed(route)
    })
}
