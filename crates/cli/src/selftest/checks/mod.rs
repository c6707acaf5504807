//! The checks, in the order in which they run: each relies only on what those before it have shown.

mod copies;
mod forms;
mod frames;
mod kernels;
mod pattern;
mod shapes;
mod textures;
mod timestamps;

use super::outcome::Outcome;
use super::setting::Setting;
use crate::library::Memory;
use anyhow::Result;
use copies::{Direction, Pace};

pub struct Check {
    pub name: String,
    /// A setting that the check's process must be started with.
    pub setting: Option<Setting>,
    pub is_large: bool,
    pub run: Box<dyn Fn() -> Result<Outcome>>,
}

fn check(name: impl Into<String>, run: impl Fn() -> Result<Outcome> + 'static) -> Check {
    Check { name: name.into(), setting: None, is_large: false, run: Box::new(run) }
}

fn copy_check(direction: Direction, shape: &shapes::CopyShape) -> Check {
    let name = format!("{}/{}", direction.name(), shape.name);
    let shape = shape.clone();
    check(name, move || copies::check(direction, &shape))
}

fn in_all_directions(shapes: &[shapes::CopyShape]) -> Vec<Check> {
    let directions = [
        Direction::Upload(Memory::Ordinary, Pace::Blocking),
        Direction::Download(Memory::Ordinary, Pace::Blocking),
        Direction::OnDevice,
    ];
    directions.iter().flat_map(|&way| shapes.iter().map(move |s| copy_check(way, s))).collect()
}

fn pinned_and_background(shapes: &[shapes::CopyShape]) -> Vec<Check> {
    let kinds = [
        (Memory::Pinned, Pace::Blocking),
        (Memory::Ordinary, Pace::Background),
        (Memory::Pinned, Pace::Background),
    ];
    let directions = kinds.into_iter().flat_map(|(memory, pace)| {
        [Direction::Upload(memory, pace), Direction::Download(memory, pace)]
    });
    directions.flat_map(|way| shapes.iter().map(move |shape| copy_check(way, shape))).collect()
}

fn with_submission(way: &'static str) -> impl Iterator<Item = Check> {
    let checks = [
        check("kernels", || frames::check(Memory::Ordinary)),
        check("background", frames::in_background),
        check("latency", kernels::launch_and_wait),
    ];
    checks.into_iter().map(move |check| Check {
        name: format!("submit/{way}/{}", check.name),
        setting: Some(Setting { name: "HL_ZE_SUBMIT", value: way }),
        ..check
    })
}

pub fn all() -> Vec<Check> {
    let mut checks = vec![
        check("kernels/first", kernels::first),
        check("kernels/dependent", || frames::check(Memory::Ordinary)),
        check("kernels/local-memory", kernels::local_memory),
        check("kernels/large-group", kernels::large_group),
        check("crops/bytes", kernels::byte_crops),
        check("crops/vectors", kernels::vector_crops),
        check("latency/queued-launch", kernels::queued_launch),
        check("latency/launch-and-wait", kernels::launch_and_wait),
        check("latency/pipeline", kernels::pipeline_call),
    ];
    checks.extend(in_all_directions(&shapes::ordinary()));
    checks.extend(pinned_and_background(&shapes::typical()));
    for way in ["immediate", "batched"] {
        checks.extend(with_submission(way));
    }
    let threads = Some(Setting { name: "HL_ZE_COPY_THREADS", value: "3" });
    checks.extend(in_all_directions(&[shapes::for_copy_threads()]).into_iter().take(2).map(
        |check| Check { name: format!("copy-threads/{}", check.name), setting: threads, ..check },
    ));
    checks.extend(
        (1..=3).map(|rank| check(format!("textures/{rank}d"), move || textures::check(rank))),
    );
    checks.extend([
        check("frames/pinned", || frames::check(Memory::Pinned)),
        check("frames/zero-copy", || frames::check(Memory::Frame)),
        check("frames/registered", || frames::check(Memory::Registered)),
        check("frames/allocator", || frames::check(Memory::Allocator)),
        check("frames/background", frames::in_background),
        check("memory/device", || kernels::on_memory(Memory::Ordinary)),
        check("memory/allocator", || kernels::on_memory(Memory::Allocator)),
        check("threads/own-buffers", frames::on_threads),
        check("threads/passed-along", frames::passed_between_threads),
        check("trace", timestamps::check),
    ]);
    let forms = [check("forms/stencil", forms::stencil), check("forms/tile", forms::tile)];
    checks.extend(forms.map(|check| Check { setting: Some(forms::FORCED), ..check }));
    let mut large = in_all_directions(&shapes::large());
    large.extend(in_all_directions(&[shapes::whole_of_large()]).into_iter().take(2));
    checks.extend(large.into_iter().map(|check| Check {
        name: format!("large/{}", check.name),
        is_large: true,
        ..check
    }));
    checks
}
