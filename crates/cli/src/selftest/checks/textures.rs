//! Textures that are written and then read with no wait in between, which exposes a stale texture
//! cache.

use super::kernels::expect;
use crate::library::Argument::{self, Word};
use crate::library::{self, Axis, Buffer, Element, Grid, Memory, Program};
use crate::selftest::outcome::{Outcome, Status};
use anyhow::{Context, Result};

const EXTENTS: [[i32; 3]; 3] = [[1024, 1, 1], [128, 48, 1], [32, 12, 6]];
const COORDINATES: [&str; 3] = ["_x", "(int2)(_x, _y)", "(int4)(_x, _y, _z, 0)"];
const ROUNDS: u32 = 6;

pub fn check(rank: usize) -> Result<Outcome> {
    if library::describe_device()?["textures"] == false {
        return Ok(Outcome::new(Status::Skipped, "the device has no textures"));
    }
    let source = include_str!("textures.cl")
        .replace("IMAGE", &format!("image{rank}d_t"))
        .replace("COORDINATES", COORDINATES[rank - 1]);
    let program = Program::generated(source);
    let [width, height, depth] = EXTENTS[rank - 1];
    let axis = |extent, stride| Axis { extent, stride };
    let axes = [axis(width, 1), axis(height, width), axis(depth, width * height)];
    let new_texture = || Buffer::new(Element::Word, &axes[..rank], Memory::Texture);
    let count = (width * height * depth) as usize;
    let texel = |at: usize, amount: u32| 3 * at as u32 + amount;

    let mut sums = Buffer::of_words(count, Memory::Ordinary)?;
    sums.upload()?;
    let call = program.call()?;
    let launch = |kernel, texture: &Buffer, second| {
        let arguments =
            [Argument::Buffer(texture), second, Word(height as u32), Word(width as u32)];
        call.launch(kernel, Grid::of(count), &arguments)
    };
    let mut texture = new_texture()?;
    texture.words().iter_mut().enumerate().for_each(|(at, word)| *word = texel(at, 0));
    texture.upload()?;
    launch(c"add_texels", &texture, Argument::Buffer(&sums))?;
    for round in 1..ROUNDS {
        // Now and then the image goes back to the pool, and comes out again at once.
        if round % 2 == 0 {
            drop(texture);
            texture = new_texture()?;
        }
        launch(c"write_texels", &texture, Word(round))?;
        launch(c"add_texels", &texture, Argument::Buffer(&sums))?;
    }
    drop(call);

    sums.download()?;
    let sum = |at| (0..ROUNDS).fold(0, |sum, round| sum * 5 + texel(at, round));
    expect(sums.words(), sum).context("as kernels read it")?;
    texture.download()?;
    expect(texture.words(), |at| texel(at, ROUNDS - 1)).context("as downloaded")?;
    Ok(Outcome::passed(format!("uploaded, written and read {ROUNDS} times, and downloaded")))
}
