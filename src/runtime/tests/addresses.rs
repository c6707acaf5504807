//! No command can be made for bytes outside the memory that it was given.

use super::rig::*;
use crate::plan::copy::{Dim, Plan};
use crate::runtime::submit::{Command, ImageCopy, ImageRegion};
use crate::ze::ImageShape;
use crate::ze::fake::Pose;
use std::panic::{AssertUnwindSafe, catch_unwind};

fn is_refused<T>(make: impl FnOnce() -> T) -> bool {
    catch_unwind(AssertUnwindSafe(make)).is_err()
}

#[test]
fn an_address_lies_within_its_block() {
    let rig = Rig::lazy(Pose::Discrete);
    let block = rig.block(ramp(0));
    let size = block.shape.bytes() as i64;
    let distance = |offset| block.range().at(offset).map(|it| it.value() - block.address.value());
    assert_eq!([0, 5, size].map(distance), [Some(0), Some(5), Some(size as usize)]);
    assert_eq!([-1, size + 1, i64::MIN, i64::MAX].map(distance), [None; 4]);
}

#[test]
fn a_copy_stays_within_both_sides() {
    let rig = Rig::lazy(Pose::Discrete);
    let blocks = [0, 1].map(|first| rig.block(ramp(first)));
    let (src, dst) = (blocks[0].range().part(0, 32), blocks[1].range().part(0, 16));
    let rows =
        |extent, src, dst| Plan { dims: vec![Dim { extent, src, dst }], ..Plan::plain(8, 0, 4) };
    for (plan, fits) in [
        (Plan::plain(16, 0, 16), true),
        (Plan::plain(17, 0, 16), false),
        (Plan::plain(0, 1, 16), false),
        (Plan::plain(-1, 0, 1), false),
        (Plan::plain(0, 0, u64::MAX), false),
        (rows(3, 10, 6), true),
        (rows(3, 11, 6), false),
        (rows(3, 10, 7), false),
        // As a 32-bit pitch, this stride would reach 4 GiB further.
        (rows(2, -4, 4), false),
    ] {
        assert_eq!(is_refused(|| Command::planned_copy(src, dst, &plan)), !fits, "{plan:?}");
    }
    assert!(is_refused(|| Command::copy(src, dst)));
}

#[test]
fn a_copy_of_an_image_stays_within_the_image_and_the_memory() {
    let rig = Rig::lazy(Pose::Discrete);
    let block = rig.block(ramp(0));
    let shape = ImageShape { rank: 2, extent: [4, 4, 1], format: 0, pixel_bytes: 2 };
    let refuses = |origin, extent| {
        let (region, memory) = (ImageRegion { origin, extent }, block.range().part(0, 16));
        is_refused(|| ImageCopy::new(block.address, shape, region, memory))
    };
    assert!(!refuses([0, 2, 0], [4, 2, 1]));
    assert!(refuses([0, 3, 0], [4, 2, 1]));
    assert!(refuses([0, 0, 0], [4, 3, 1]));
}
