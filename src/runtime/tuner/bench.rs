//! Runs forms of a kernel on a sample, compares what they write, and times them.

use super::pacing::Pacing;
use super::sample::{Sample, SampledBuffer};
use super::scratch::{Scratch, TrialStream};
use super::workplace::Workplace;
use crate::error::{Result, fail};
use crate::runtime::kernel::Launchable;
use crate::runtime::submit::{Argument, Command, Launch};
use crate::ze::compiler;
use std::time::{Duration, Instant};

/// A short kernel is repeated until a timing lasts this long, which hides the cost of submitting it.
const SHORTEST_TIMING: Duration = Duration::from_micros(500);
const MAX_REPEATS: u32 = 16;

/// Where forms write one of the sample's buffers.
struct Output<'a> {
    buffer: &'a SampledBuffer,
    memory: Scratch,
    /// What the original has written.
    expected: Vec<u8>,
}

impl Output<'_> {
    /// For a buffer that the kernel updates in place.
    fn restoration(&self) -> Option<Command<'_>> {
        let src = self.buffer.contents.as_ref()?.range().part(0, self.buffer.bytes);
        Some(Command::copy(src, self.memory.range()))
    }
}

pub struct Bench<'a> {
    /// It comes first, so that its commands have ended when the outputs are dropped.
    stream: TrialStream,
    outputs: Vec<Output<'a>>,
    arguments: Vec<Argument>,
    sample: &'a Sample,
    workplace: &'a Workplace,
    pacing: &'a Pacing,
}

impl<'a> Bench<'a> {
    pub fn new(sample: &'a Sample, workplace: &'a Workplace, pacing: &'a Pacing) -> Result<Self> {
        sample.wait_for_copies()?;
        let context = workplace.scheduler.context();
        let mut arguments = sample.arguments.clone();
        let mut outputs = Vec::new();
        for buffer in &sample.buffers {
            let address = match &buffer.contents {
                Some(contents) if !buffer.is_written => contents.range().at(buffer.offset),
                _ => {
                    let memory = Scratch::on_device(context, buffer.bytes)?;
                    let address = memory.range().at(buffer.offset);
                    outputs.push(Output { buffer, memory, expected: Vec::new() });
                    address
                }
            };
            arguments[buffer.position] =
                Argument::buffer(address.expect("the copy holds its block"));
        }
        let stream = TrialStream::new(context)?;
        Ok(Bench { stream, outputs, arguments, sample, workplace, pacing })
    }

    fn queue(&self, form: &Launchable) -> Result {
        let mut arguments = self.arguments.clone();
        arguments.extend(form.instance.extra_arguments(&self.sample.grid));
        let kernel = form.instance.kernel.clone();
        let launch = Launch { kernel, grid: form.grid, arguments: arguments.into(), origin: None };
        self.stream.queue(Command::Launch(launch))
    }

    fn queue_restorations(&self) -> Result {
        self.outputs.iter().filter_map(Output::restoration).try_for_each(|it| self.stream.queue(it))
    }

    fn restore(&self) -> Result {
        let restored = self.outputs.iter().filter(|output| output.buffer.contents.is_some());
        let bytes = restored.map(|output| output.buffer.bytes).sum();
        self.pacing.copy(bytes, || self.queue_restorations().and_then(|()| self.stream.finish()))
    }

    /// Runs a form on outputs as they were before any. Says how long that took, which at a form's first
    /// launch includes what some drivers leave to compile until then.
    fn run_afresh(&mut self, form: &Launchable) -> Result<Duration> {
        for output in self.outputs.iter().filter(|output| output.buffer.contents.is_none()) {
            self.stream.fill(&output.memory, self.pacing)?;
        }
        self.restore()?;
        let start = Instant::now();
        // PoCL compiles at a kernel's first launch.
        compiler::run(|| self.queue(form).and_then(|()| self.stream.finish()))?;
        Ok(start.elapsed())
    }

    /// Learns what every form has to write, and gives the time of the original.
    pub fn run_original(&mut self) -> Result<Duration> {
        let original = &self.sample.original;
        let first = self.run_afresh(original)?;
        self.pacing.rest_after(first)?;
        for output in &mut self.outputs {
            output.expected = self.stream.download(&output.memory, self.pacing)?;
        }
        let once = self.time(original, Duration::MAX)?;
        if once < SHORTEST_TIMING { self.time(original, once) } else { Ok(once) }
    }

    /// Fails unless the form writes the original's bytes. Gives the time of its first launch.
    pub fn check(&mut self, form: &Launchable, original: Duration) -> Result<Duration> {
        let first = self.run_afresh(form)?;
        // The rest of the time was the compiler's.
        self.pacing.rest_after(first.min(original))?;
        for Output { buffer, memory, expected } in &self.outputs {
            if let Some(at) = self.stream.compare(memory, expected, self.pacing)? {
                fail!(
                    "byte {} of {} is not the original's",
                    at as i64 - buffer.offset,
                    buffer.name
                );
            }
        }
        Ok(first)
    }

    /// The time of one launch on an otherwise idle device. `guess` decides how often it is repeated.
    pub fn time(&self, form: &Launchable, guess: Duration) -> Result<Duration> {
        let repeats = (SHORTEST_TIMING.div_duration_f64(guess) as u32).clamp(1, MAX_REPEATS);
        self.restore()?;
        let total = self.workplace.alone(self.pacing, || {
            self.queue(form)?;
            for _ in 1..repeats {
                self.queue_restorations()?;
                self.queue(form)?;
            }
            let start = Instant::now();
            self.stream.finish().map(|()| start.elapsed())
        })?;
        self.pacing.rest_after(total).map(|()| total / repeats)
    }
}
