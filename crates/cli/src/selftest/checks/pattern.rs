//! Bytes that show where they came from, on the host and on the device.
//!
//! A pattern repeats with a prime period, so no shift by a power of two goes unseen.

use crate::library::Argument::{self, Long, Word};
use crate::library::{Buffer, Grid, Memory, Program};
use crate::selftest::outcome::WrongBytes;
use anyhow::{Result, bail};
use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const PERIOD: usize = 65521;
const BYTES_PER_ITEM: usize = 256;

static KERNELS: Program = Program::new(include_str!("pattern.cl"));

/// The offsets of a box's bytes in their buffer.
#[derive(Clone, Copy)]
pub struct Offsets {
    pub first: i64,
    pub strides: [i64; 3],
}

impl Offsets {
    fn at(&self, x: i32, y: i32, z: i32) -> usize {
        let steps = self.strides.iter().zip([x, y, z]).map(|(stride, at)| stride * i64::from(at));
        (self.first + steps.sum::<i64>()) as usize
    }

    fn arguments(&self) -> [Argument<'static>; 4] {
        [self.first, self.strides[0], self.strides[1], self.strides[2]].map(Long)
    }
}

/// What a copy should have done to a buffer that held only a background.
pub struct Expected<'a> {
    pub extent: [i32; 3],
    pub from: Offsets,
    pub to: Offsets,
    pub source: &'a Pattern,
    pub background: &'a Pattern,
}

pub struct Pattern {
    seed: u32,
    /// Two periods, so that a whole period can be sliced from any starting offset.
    bytes: Vec<u8>,
}

impl Pattern {
    /// A pattern that differs from all earlier ones, whose bytes may linger in reused memory.
    pub fn fresh() -> Pattern {
        static SEEDS: AtomicU32 = AtomicU32::new(0);
        let seed = SEEDS.fetch_add(1, Relaxed) + std::process::id() % 256 * 256;
        let byte = |phase: u32| {
            let mixed =
                phase.wrapping_add(seed.wrapping_mul(PERIOD as u32)).wrapping_mul(2654435761);
            ((mixed ^ (mixed >> 15)).wrapping_mul(2246822519) >> 24) as u8
        };
        Pattern { seed, bytes: (0..PERIOD as u32).map(byte).collect::<Vec<_>>().repeat(2) }
    }

    /// Up to a period, from `offset` on.
    fn piece(&self, offset: usize, length: usize) -> &[u8] {
        &self.bytes[offset % PERIOD..][..length]
    }

    /// `bytes` start at `offset` in their buffer.
    pub fn write(&self, bytes: &mut [u8], offset: usize) {
        for chunk in bytes.chunks_mut(PERIOD) {
            chunk.copy_from_slice(self.piece(offset, chunk.len()));
        }
    }

    pub fn count_wrong(&self, bytes: &[u8], offset: usize) -> usize {
        let wrong_in = |chunk: &[u8]| match self.piece(offset, chunk.len()) {
            right if right == chunk => 0,
            right => right.iter().zip(chunk).filter(|(right, found)| right != found).count(),
        };
        bytes.chunks(PERIOD).map(wrong_in).sum()
    }

    pub fn fill_on_device(&self, buffer: &Buffer) -> Result<()> {
        let arguments = [Argument::Buffer(buffer), Long(buffer.size() as i64), Word(self.seed)];
        KERNELS.call()?.launch(
            c"fill",
            Grid::of(buffer.size().div_ceil(BYTES_PER_ITEM)),
            &arguments,
        )
    }
}

impl Expected<'_> {
    fn bytes(&self) -> usize {
        self.extent.iter().map(|&extent| extent as usize).product()
    }

    fn verdict(&self, inside: usize, outside: usize) -> Result<()> {
        if inside + outside > 0 {
            let all = self.bytes();
            bail!(WrongBytes(format!(
                "{inside} of {all} bytes are wrong, and {outside} around them"
            )));
        }
        Ok(())
    }

    /// Leaves only the background.
    pub fn check_on_host(&self, bytes: &mut [u8]) -> Result<()> {
        let [width, height, depth] = self.extent;
        let run =
            if self.from.strides[0] == 1 && self.to.strides[0] == 1 { width as usize } else { 1 };
        let mut inside = 0;
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            for x in (0..width).step_by(run) {
                let to = self.to.at(x, y, z);
                inside += self.source.count_wrong(&bytes[to..to + run], self.from.at(x, y, z));
                self.background.write(&mut bytes[to..to + run], to);
            }
        }
        self.verdict(inside, self.background.count_wrong(bytes, 0))
    }

    /// Leaves only the background.
    pub fn check_on_device(&self, buffer: &Buffer) -> Result<()> {
        let [width, height, depth] = self.extent.map(|extent| extent as u32);
        let mut scalars = Vec::from(self.to.arguments());
        scalars.extend(self.from.arguments());
        scalars.extend([width, height, depth, self.source.seed, self.background.seed].map(Word));
        let items = (width as usize).div_ceil(BYTES_PER_ITEM) * (height * depth) as usize;
        let inside = count_on_device(c"check_and_erase", buffer, scalars, items, self.bytes())?;

        let size = buffer.size();
        let scalars = vec![Long(size as i64), Word(self.background.seed)];
        let outside =
            count_on_device(c"check_all", buffer, scalars, size.div_ceil(BYTES_PER_ITEM), size)?;
        self.verdict(inside, outside)
    }
}

/// Counts the wrong bytes with `kernel`, and checks that it has examined all `bytes`.
fn count_on_device(
    kernel: &CStr,
    buffer: &Buffer,
    scalars: Vec<Argument>,
    items: usize,
    bytes: usize,
) -> Result<usize> {
    let mut tally = Buffer::of_words(2, Memory::Ordinary)?;
    tally.upload()?;
    let mut arguments = vec![Argument::Buffer(buffer), Argument::Buffer(&tally)];
    arguments.extend(scalars);
    KERNELS.call()?.launch(kernel, Grid::of(items), &arguments)?;
    tally.download()?;
    let [seen, wrong] = *tally.words() else { unreachable!("the tally has two words") };
    if seen != bytes as u32 {
        bail!(WrongBytes(format!("the kernel that checks {bytes} bytes saw {seen}")));
    }
    Ok(wrong as usize)
}
