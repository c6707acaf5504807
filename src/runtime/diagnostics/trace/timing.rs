//! A command's place on the trace's clock, from the device's own timestamps.

use super::label::{Label, ProgramLabel};
use super::session::{Introduction, emit, introduce, is_on, microseconds};
use crate::lock;
use crate::ze::{Event, Gpu, Ticks};
use serde_json::{Value, json};
use std::sync::Mutex;

/// The two clocks drift, so they are compared anew after this many microseconds.
const COMPARISON_LASTS: f64 = 10e6;

#[derive(Clone, Copy)]
struct Comparison {
    microseconds: f64,
    ticks: Option<u64>,
}

/// Ties a device's clock to the trace's.
#[derive(Default)]
pub struct DeviceClock(Option<Comparison>);

impl DeviceClock {
    fn ticks_at(&mut self, gpu: &Gpu, time: f64) -> Option<u64> {
        self.0.take_if(|last| time - last.microseconds > COMPARISON_LASTS);
        let compare = || Comparison { microseconds: microseconds(), ticks: gpu.now().ok() };
        let last = *self.0.get_or_insert_with(compare);
        let elapsed = (time - last.microseconds) * gpu.ticks_per_second as f64 / 1e6;
        Some(last.ticks?.wrapping_add_signed(elapsed as i64))
    }
}

/// A command whose timestamps are read once it is known to have ended.
pub struct Timing {
    event: Value,
    program: Option<ProgramLabel>,
    submitted: f64,
    submitted_ticks: Option<u64>,
}

impl Timing {
    pub fn new(label: Label, gpu: &Gpu, clock: &mut DeviceClock) -> Timing {
        let program = match label {
            Label::Kernel(kernel) => Some(kernel.program),
            _ => None,
        };
        let submitted = microseconds();
        let submitted_ticks = clock.ticks_at(gpu, submitted);
        Timing { event: label.event(), program, submitted, submitted_ticks }
    }

    /// Writes the command's event. Without timestamps, it is shown at the time of its submission,
    /// with no duration.
    pub fn emit(mut self, event: &Event, gpu: &Gpu, track: u64) {
        if !is_on() {
            return;
        }
        introduce(Introduction::Device(address_of(gpu)), track, || {
            let args = json!({"name": gpu.name, "integrated": gpu.integrated});
            Some(json!({"ph": "M", "name": "device", "args": args}))
        });
        if let Some(program) = self.program {
            introduce(Introduction::Program(program.fingerprint), track, || program.origin());
        }
        let mut start = self.submitted;
        let mut duration = 0.0;
        match ticks_of(event, gpu) {
            Some(ticks) => {
                start += self.submitted_ticks.map_or(0.0, |then| between(gpu, then, ticks.start));
                duration = between(gpu, ticks.start, ticks.end);
            }
            None => self.event["args"]["untimed"] = true.into(),
        }
        self.event["ts"] = start.max(0.0).into();
        self.event["dur"] = duration.max(0.0).into();
        emit(track, self.submitted, self.event);
    }
}

fn address_of(gpu: &Gpu) -> usize {
    std::ptr::from_ref(gpu).addr()
}

/// The time between two timestamps, in microseconds. They wrap within minutes, so they must be
/// close.
fn between(gpu: &Gpu, from: u64, to: u64) -> f64 {
    let unused = 64 - gpu.timestamp_bits;
    let ticks = (to.wrapping_sub(from) << unused) as i64 >> unused;
    ticks as f64 * 1e6 / gpu.ticks_per_second as f64
}

/// Intel's driver polls for five seconds for timestamps that were never written, so a device that
/// has lacked them once is not asked again.
fn ticks_of(event: &Event, gpu: &Gpu) -> Option<Ticks> {
    static WITHOUT_TIMESTAMPS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    if lock(&WITHOUT_TIMESTAMPS).contains(&address_of(gpu)) {
        return None;
    }
    let ticks = event.ticks().ok()?;
    if ticks.is_none() {
        let mut known = lock(&WITHOUT_TIMESTAMPS);
        if !known.contains(&address_of(gpu)) {
            known.push(address_of(gpu));
            drop(known);
            log::warn!(
                "{} gives no timestamps, so the trace shows its commands without times",
                gpu.name
            );
        }
    }
    ticks
}
