//! A pipeline of dependent kernels, run frame after frame as applications do.

use super::kernels::{KERNELS, Rotation, expect};
use crate::library::{self, Buffer, Descriptor, Memory};
use crate::selftest::outcome::Outcome;
use crate::units;
use anyhow::{Context, Result};
use std::sync::mpsc;
use std::thread::{self, ScopedJoinHandle};

/// 1 MiB, so that a copy engine takes part.
const WORDS: usize = 1 << 18;
/// Each kernel reads what a distant group of the last one wrote.
const SHIFT: usize = WORDS / 2 + 65;
const STAGES: usize = 6;
const FRAMES: u32 = 9;
/// The frames that are under way at once, and so the buffers that take turns.
const IN_FLIGHT: usize = 3;
const THREADS: u32 = 4;

/// A frame's number decides its input and its scalar.
#[derive(Clone, Copy)]
struct Frame(u32);

impl Frame {
    fn pixel(self, at: usize) -> u32 {
        (at as u32).wrapping_mul(2654435761) ^ (self.0 + 1)
    }

    /// The frame's scalar. It seldom changes, so that calls repeat exactly and are replayed.
    fn amount(self) -> u32 {
        1 + self.0 / 7
    }

    fn write(self, input: &mut Buffer) {
        input.words().iter_mut().enumerate().for_each(|(at, word)| *word = self.pixel(at));
    }

    /// Like generated code, it frees each intermediate buffer while its kernels are still queued.
    fn run(self, input: &Descriptor, output: &Descriptor) -> Result<()> {
        let call = KERNELS.call()?;
        let stage = Rotation { count: WORDS, shift: SHIFT, amount: self.amount() };
        output.allocate_on_device()?;
        let mut previous: Option<Buffer> = None;
        for _ in 1..STAGES {
            let next = Buffer::of_words(WORDS, Memory::DeviceOnly)?;
            stage.launch(&call, previous.as_deref().unwrap_or(input), &next)?;
            previous = Some(next);
        }
        stage.launch(&call, previous.as_deref().unwrap_or(input), output)
    }

    fn verify(self, output: &mut Buffer) -> Result<()> {
        let added = STAGES as u32 * self.amount();
        let right = |at| self.pixel((at + STAGES * SHIFT) % WORDS).wrapping_add(added);
        expect(output.words(), right).with_context(|| format!("frame {}", self.0))
    }
}

fn buffers(count: usize, memory: Memory) -> Result<Vec<Buffer>> {
    (0..count).map(|_| Buffer::of_words(WORDS, memory)).collect()
}

fn run_frames(frames: std::ops::Range<u32>, memory: Memory) -> Result<()> {
    let mut input = Buffer::of_words(WORDS, memory)?;
    let mut outputs = buffers(IN_FLIGHT, memory)?;
    for frame in frames.map(Frame) {
        let output = &mut outputs[frame.0 as usize % IN_FLIGHT];
        frame.write(&mut input);
        input.upload()?;
        frame.run(&input, output)?;
        if matches!(memory, Memory::Frame | Memory::Registered) {
            input.sync()?;
        }
        // The upload has returned, so the input may be overwritten, and no kernel may see this
        // write.
        input.bytes().fill(0);
        output.download()?;
        frame.verify(output)?;
    }
    Ok(())
}

pub fn check(memory: Memory) -> Result<Outcome> {
    let moved = || {
        Ok::<_, anyhow::Error>(
            library::counter(c"bytes_to_device")? + library::counter(c"bytes_to_host")?,
        )
    };
    let before = moved()?;
    run_frames(0..FRAMES, memory)?;
    let each = units::size((moved()? - before) / u64::from(FRAMES));
    Ok(Outcome::passed(format!("{FRAMES} frames of {STAGES} kernels, with {each} copied for each")))
}

pub fn in_background() -> Result<Outcome> {
    let mut inputs = buffers(IN_FLIGHT, Memory::Pinned)?;
    let mut outputs = buffers(IN_FLIGHT, Memory::Pinned)?;
    for first in (0..FRAMES).step_by(IN_FLIGHT) {
        let frames = || (first..).map(Frame);
        frames().zip(&mut inputs).for_each(|(frame, input)| frame.write(input));
        let mut transfers = Vec::new();
        for (frame, (input, output)) in frames().zip(inputs.iter_mut().zip(&mut outputs)) {
            let upload = input.start_upload()?;
            frame.run(upload.buffer, output)?;
            transfers.extend([upload, output.start_download()?]);
        }
        transfers.into_iter().try_for_each(|mut transfer| transfer.wait())?;
        frames().zip(&mut outputs).try_for_each(|(frame, output)| frame.verify(output))?;
    }
    Ok(Outcome::passed(format!("{FRAMES} frames, {IN_FLIGHT} at a time")))
}

fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub fn on_threads() -> Result<Outcome> {
    const EACH: u32 = 4;
    thread::scope(|scope| {
        let start =
            |at: u32| scope.spawn(move || run_frames(at * EACH..(at + 1) * EACH, Memory::Ordinary));
        let threads: Vec<_> = (0..THREADS).map(start).collect();
        threads.into_iter().try_for_each(join)
    })?;
    Ok(Outcome::passed(format!("{THREADS} threads run {EACH} frames each")))
}

/// One thread uploads, a second runs the pipeline and frees the input, and a third downloads.
pub fn passed_between_threads() -> Result<Outcome> {
    let (send_input, inputs) = mpsc::channel();
    let (send_output, outputs) = mpsc::channel();
    let upload = move || {
        (0..FRAMES).map(Frame).try_for_each(|frame| -> Result<()> {
            let mut input = Buffer::of_words(WORDS, Memory::Ordinary)?;
            frame.write(&mut input);
            input.upload()?;
            // If the next thread has stopped, it has an error to report.
            let _ = send_input.send((frame, input));
            Ok(())
        })
    };
    let compute = move || {
        inputs.iter().try_for_each(|(frame, input): (Frame, Buffer)| -> Result<()> {
            let output = Buffer::of_words(WORDS, Memory::Ordinary)?;
            frame.run(&input, &output)?;
            let _ = send_output.send((frame, output));
            Ok(())
        })
    };
    thread::scope(|scope| {
        let threads = [scope.spawn(upload), scope.spawn(compute)];
        for (frame, mut output) in outputs {
            output.download()?;
            frame.verify(&mut output)?;
        }
        threads.into_iter().try_for_each(join)
    })?;
    Ok(Outcome::passed(format!("{FRAMES} frames pass through three threads with no wait")))
}
