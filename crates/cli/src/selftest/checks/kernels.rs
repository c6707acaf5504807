//! Single kernels: on whole buffers, on crops, with local memory, and against the clock.

use crate::library::Argument::{self, Word};
use crate::library::{self, Axis, Buffer, Call, Descriptor, Element, Grid, Memory, Program, Side};
use crate::selftest::outcome::{Outcome, Status, WrongBytes};
use anyhow::{Context, Result, bail};
use std::fmt::Display;
use std::time::Instant;

pub static KERNELS: Program = Program::new(include_str!("kernels.cl"));

/// The work-items of one group in [`Grid::of`].
const GROUP: usize = 64;

pub fn expect<T: PartialEq + Display>(found: &[T], right: impl Fn(usize) -> T) -> Result<()> {
    let mut wrong = (0..found.len()).filter(|&at| found[at] != right(at));
    let Some(first) = wrong.next() else { return Ok(()) };
    bail!(WrongBytes(format!(
        "{} of {} values are wrong; number {first} is {}, not {}",
        1 + wrong.count(),
        found.len(),
        found[first],
        right(first),
    )))
}

/// Holds `value(0)`, `value(1)` and so on, on both sides.
fn uploaded(count: usize, value: impl Fn(usize) -> u32) -> Result<Buffer> {
    uploaded_from(Memory::Ordinary, count, value)
}

fn uploaded_from(memory: Memory, count: usize, value: impl Fn(usize) -> u32) -> Result<Buffer> {
    let mut buffer = Buffer::of_words(count, memory)?;
    buffer.words().iter_mut().enumerate().for_each(|(at, word)| *word = value(at));
    buffer.upload()?;
    Ok(buffer)
}

/// `output[i] = input[(i + shift) % count] + amount`, where whole groups make up `count`.
#[derive(Clone, Copy)]
pub struct Rotation {
    pub count: usize,
    pub shift: usize,
    pub amount: u32,
}

impl Rotation {
    pub fn launch(self, call: &Call, input: &Descriptor, output: &Descriptor) -> Result<()> {
        let arguments = [
            Argument::Buffer(input),
            Argument::Buffer(output),
            Word(self.amount),
            Word(self.count as u32),
            Word(self.shift as u32),
        ];
        call.launch(c"rotate_and_add", Grid::of(self.count), &arguments)
    }
}

pub fn first() -> Result<Outcome> {
    let input = uploaded(GROUP, |at| 3 * at as u32)?;
    let mut output = uploaded(GROUP, |_| 0)?;
    Rotation { count: GROUP, shift: 0, amount: 1 }.launch(&KERNELS.call()?, &input, &output)?;
    output.download()?;
    expect(output.words(), |at| 3 * at as u32 + 1)?;
    Ok(Outcome::passed("a kernel compiles, and gives the right values"))
}

pub fn local_memory() -> Result<Outcome> {
    reverse_in_groups(128)
}

/// Runs a group as large as many schedules use. The library folds it on a device with a lower
/// limit.
pub fn large_group() -> Result<Outcome> {
    const ITEMS: usize = 1024;
    let fits = library::chosen_device()?.max_work_group_size as usize >= ITEMS;
    if !fits && library::describe_settings()?["HL_ZE_REPAIR"] == false {
        return Ok(Outcome::new(Status::Skipped, "the settings allow no group to be folded"));
    }
    reverse_in_groups(ITEMS)
}

fn reverse_in_groups(group: usize) -> Result<Outcome> {
    const GROUPS: usize = 37;
    let value = |at: usize| (at * at) as u32;
    let input = uploaded(GROUPS * group, value)?;
    let mut output = uploaded(GROUPS * group, |_| 0)?;
    let grid = Grid { groups: GROUPS as i32, group: group as i32, local_bytes: 4 * group as i32 };
    let arguments = [Argument::Buffer(&input), Argument::Buffer(&output), Word(group as u32)];
    KERNELS.call()?.launch(c"reverse_in_groups", grid, &arguments)?;
    output.download()?;
    let mirrored = |at: usize| at / group * group + (group - 1 - at % group);
    expect(output.words(), |at| value(mirrored(at)).wrapping_sub(value(at)))?;
    Ok(Outcome::passed(format!("groups of {group} share values across a barrier")))
}

pub fn byte_crops() -> Result<Outcome> {
    const OFFSETS: usize = 256;
    let whole = [Axis { extent: (OFFSETS + 2 * GROUP) as i32, stride: 1 }];
    let mut buffer = Buffer::new(Element::Byte, &whole, Memory::Ordinary)?;
    let mut right = vec![0u8; buffer.size()];
    buffer.upload()?;
    for offset in 0..OFFSETS {
        let crop = buffer.view(&[offset as i32], &[GROUP as i32], Side::Device)?;
        KERNELS.call()?.launch(c"add_to_bytes", Grid::of(GROUP), &[Argument::Buffer(&crop)])?;
        for (at, byte) in right[offset..offset + GROUP].iter_mut().enumerate() {
            *byte = byte.wrapping_add(at as u8);
        }
    }
    buffer.download()?;
    expect(buffer.bytes(), |at| right[at])?;
    Ok(Outcome::passed(format!("a kernel runs on crops at each of {OFFSETS} offsets")))
}

pub fn vector_crops() -> Result<Outcome> {
    const OFFSETS: usize = 17;
    const WIDTH: usize = 4 * GROUP;
    let mut input = uploaded(WIDTH + OFFSETS, |at| at as u32 + 1)?;
    for from in 0..OFFSETS {
        let to = from * 5 % OFFSETS;
        let mut output = uploaded(WIDTH + OFFSETS, |_| 7)?;
        {
            let source = input.view(&[from as i32], &[WIDTH as i32], Side::Device)?;
            let target = output.view(&[to as i32], &[WIDTH as i32], Side::Device)?;
            let arguments = [Argument::Buffer(&source), Argument::Buffer(&target)];
            KERNELS.call()?.launch(c"triple_vectors", Grid::of(GROUP), &arguments)?;
        }
        output.download()?;
        let right = |at: usize| match (to..to + WIDTH).contains(&at) {
            true => 3 * (at - to + from + 1) as u32,
            false => 7,
        };
        expect(output.words(), right).with_context(|| format!("from offset {from} to {to}"))?;
    }
    Ok(Outcome::passed("a vectorized kernel runs on crops that are not aligned for it"))
}

/// The median time of `rounds` calls, each of `launches` tiny kernels that count, and a wait.
fn time_calls(rounds: usize, launches: usize) -> Result<f64> {
    time_calls_on(Memory::Ordinary, GROUP, rounds, launches)
}

fn time_calls_on(memory: Memory, count: usize, rounds: usize, launches: usize) -> Result<f64> {
    let zeros = || uploaded_from(memory, count, |_| 0);
    let mut buffers = [zeros()?, zeros()?];
    let step = Rotation { count, shift: 1, amount: 1 };
    let mut microseconds = Vec::new();
    for _ in 0..rounds {
        let start = Instant::now();
        let call = KERNELS.call()?;
        for _ in 0..launches {
            step.launch(&call, &buffers[0], &buffers[1])?;
            buffers.swap(0, 1);
        }
        drop(call);
        buffers[0].sync()?;
        microseconds.push(start.elapsed().as_secs_f64() * 1e6);
    }
    buffers[0].download()?;
    expect(buffers[0].words(), |_| (rounds * launches) as u32)?;
    microseconds.sort_by(f64::total_cmp);
    Ok(microseconds[rounds / 2])
}

fn timed(microseconds: f64, detail: &str) -> Outcome {
    Outcome { microseconds: Some(microseconds), ..Outcome::passed(detail) }
}

pub fn queued_launch() -> Result<Outcome> {
    Ok(timed(time_calls(5, 200)? / 200.0, "each of 200 launches in a row"))
}

pub fn launch_and_wait() -> Result<Outcome> {
    Ok(timed(time_calls(101, 1)?, "one launch and a wait"))
}

pub fn pipeline_call() -> Result<Outcome> {
    Ok(timed(time_calls(31, 16)?, "a call of 16 launches and a wait"))
}

/// A kernel may be slower on host memory that it uses in place, which is cached and compressed by
/// other rules. The buffers are larger than a GPU's caches.
pub fn on_memory(memory: Memory) -> Result<Outcome> {
    const BYTES: usize = 32 << 20;
    // The allocator returns the driver's host memory only once a device has been chosen.
    library::chosen_device()?;
    let moved = || library::counter(c"bytes_to_host");
    let before = moved()?;
    let microseconds = time_calls_on(memory, BYTES / 4, 5, 1)?;
    let place = if moved()? == before { "host memory, in place" } else { "device memory" };
    Ok(timed(microseconds, &format!("one kernel reads and writes {} MiB of {place}", BYTES >> 20)))
}
