//! The tuner's forms, forced with no trial, against the host's own arithmetic.

use super::kernels::expect;
use crate::library::Argument::{self, Word};
use crate::library::{self, Axis, Buffer, Element, Grid, Memory, Program, Rows};
use crate::selftest::outcome::{Outcome, Status};
use crate::selftest::setting::Setting;
use crate::{profile, scratch};
use anyhow::{Context, Result, bail, ensure};

pub const FORCED: Setting = Setting { name: "HL_ZE_TUNE", value: "force" };

/// Neither is a multiple of the group's side.
const WIDTH: usize = 203;
const HEIGHT: usize = 45;
const GROUP: [usize; 2] = [16, 8];
/// The library picks a form by a hash of the kernel, so each salt draws another.
const MOST_SALTS: u8 = 24;
/// The kinds of form that must all be seen: items combined along each axis, and forms with and
/// without fixed sizes.
const KINDS: [fn(&str) -> bool; 4] = [
    |form| form.contains("-x"),
    |form| form.contains("-y"),
    |form| form.ends_with("-sized"),
    |form| !form.ends_with("-sized"),
];

fn input_at(x: usize, y: usize) -> u8 {
    let at = y.min(HEIGHT - 1) * WIDTH + x.min(WIDTH - 1);
    (at * at / 7) as u8
}

pub fn stencil() -> Result<Outcome> {
    check(include_str!("stencil.cl"), |x, y, salt| {
        let terms = [(x.saturating_sub(1), y, 1), (x + 1, y, 3), (x, y + 1, salt)];
        let term = |(x, y, weight)| input_at(x, y).wrapping_mul(weight);
        terms.map(term).into_iter().fold(0, u8::wrapping_add)
    })
}

pub fn tile() -> Result<Outcome> {
    check(include_str!("tile.cl"), |x, y, salt| {
        input_at(x, y).wrapping_add(input_at(x, y ^ (GROUP[1] - 1)).wrapping_mul(salt))
    })
}

fn check(source: &str, right: impl Fn(usize, usize, u8) -> u8) -> Result<Outcome> {
    let settings = library::describe_settings()?;
    if !settings["HL_ZE_TRACE"].is_null() {
        return Ok(Outcome::new(Status::Skipped, "HL_ZE_TRACE is set"));
    }
    let axes = [Axis { extent: (WIDTH * HEIGHT) as i32, stride: 1 }];
    let new_buffer = || Buffer::new(Element::Byte, &axes, Memory::Ordinary);
    let (mut input, mut output) = (new_buffer()?, new_buffer()?);
    for (at, byte) in input.bytes().iter_mut().enumerate() {
        *byte = input_at(at % WIDTH, at / WIDTH);
    }
    input.upload()?;
    output.upload()?;
    let mut forms: Vec<String> = Vec::new();
    for salt in 2..2 + MOST_SALTS {
        let form = launch(source.replace("SALT", &salt.to_string()), &input, &output)?;
        output.download()?;
        let checked = expect(output.bytes(), |at| right(at % WIDTH, at / WIDTH, salt));
        let Some(form) = form else {
            ensure!(settings["HL_ZE_TUNE"] == "off", "no form has been forced");
            return checked.map(|()| Outcome::passed("the original, since tuning is off"));
        };
        checked.with_context(|| format!("in the form {form}"))?;
        forms.push(form);
        if KINDS.iter().all(|is_of_kind| forms.iter().any(|form| is_of_kind(form))) {
            return Ok(Outcome::passed(format!("the forms {}", forms.join(", "))));
        }
    }
    bail!("some kind of form is not among {}", forms.join(", "))
}

/// Gives the tuned form that ran, which the trace names.
fn launch(source: String, input: &Buffer, output: &Buffer) -> Result<Option<String>> {
    let [columns, rows] = GROUP;
    let grid = Grid {
        groups: WIDTH.div_ceil(columns) as i32,
        group: columns as i32,
        local_bytes: (columns * rows) as i32,
    };
    let rows = Rows { groups: HEIGHT.div_ceil(rows) as i32, group: rows as i32 };
    let (width, height) = (Word(WIDTH as u32), Word(HEIGHT as u32));
    let arguments = [Argument::Buffer(input), Argument::Buffer(output), width, height];
    let program = Program::generated(source);
    let folder = scratch::folder()?;
    let path = folder.path().join("trace.json");
    library::traced(&path, || program.call()?.launch_in_rows(c"k", grid, rows, &arguments))?;
    let profile = profile::report(&[path])?.json;
    Ok(profile["kernels"][0]["form"].as_str().map(Into::into))
}
