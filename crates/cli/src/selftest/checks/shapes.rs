//! The shapes of the copies: on both sides of each size at which the library changes its route.

use crate::library::Axis;
use halide_ze_abi::thresholds::*;

const KIB: i32 = 1 << 10;
const MIB: i32 = 1 << 20;

/// Intel's driver copies up to this much of a discrete GPU's memory on the CPU.
const DRIVERS_CPU_COPY: u64 = 10 << 20;
const SIZES: [u64; 5] =
    [STAGED_UP_TO, COPY_ENGINE_FROM, STAGED_PIECE, PARALLEL_ABOVE, DRIVERS_CPU_COPY];
const ROW_LENGTHS: [u64; 4] = [NARROWEST_REGION, NARROWEST_DIRECT_ROW, WIDEST_REGION, LONG_ROW];
const PITCH: i32 = LONGEST_REGION_PITCH as i32 + 1;

/// Where a box of bytes lies in its buffer.
#[derive(Clone, Copy)]
pub struct Place {
    pub buffer: [Axis; 3],
    pub corner: [i32; 3],
}

impl Place {
    fn inside([width, height, depth]: [i32; 3], corner: [i32; 3]) -> Place {
        let plane = if depth == 1 { width } else { width * height };
        let axis = |extent, stride| Axis { extent, stride };
        Place { buffer: [axis(width, 1), axis(height, width), axis(depth, plane)], corner }
    }

    fn all_of(extent: [i32; 3]) -> Place {
        Place::inside(extent, [0; 3])
    }

    pub fn buffer_bytes(&self) -> u64 {
        self.buffer.iter().map(|axis| axis.extent as u64).product()
    }
}

/// A box of bytes, and its two places. A copy on the device goes from the `host` one.
#[derive(Clone)]
pub struct CopyShape {
    pub name: String,
    pub extent: [i32; 3],
    pub host: Place,
    pub device: Place,
    /// The host's rows run from the bottom up.
    pub is_upside_down: bool,
}

impl CopyShape {
    fn new(name: impl Into<String>, extent: [i32; 3], place: Place) -> CopyShape {
        CopyShape { name: name.into(), extent, host: place, device: place, is_upside_down: false }
    }

    /// The same shape, cut down until it has at most `most` contiguous runs.
    pub fn with_few_runs(&self, most: u64) -> CopyShape {
        let mut shape = self.clone();
        while shape.runs() > most {
            let longer = if shape.extent[1] >= shape.extent[2] { 1 } else { 2 };
            shape.extent[longer] = (shape.extent[longer] + 1) / 2;
        }
        shape
    }

    fn runs(&self) -> u64 {
        let mut run = 1;
        for (at, extent) in self.extent.into_iter().enumerate() {
            let continues = |place: &Place| place.buffer[at].stride as u64 == run;
            if !(continues(&self.host) && continues(&self.device)) {
                break;
            }
            run *= extent as u64;
        }
        self.bytes() / run
    }

    pub fn bytes(&self) -> u64 {
        self.extent.iter().map(|&extent| extent as u64).product()
    }
}

/// Such as `1MiB` or `1MiB+64`.
fn size_name(base: i32, change: i32) -> String {
    let base = match base {
        MIB.. => format!("{}MiB", base / MIB),
        KIB.. => format!("{}KiB", base / KIB),
        _ => format!("{base}B"),
    };
    if change == 0 { base } else { format!("{base}{change:+}") }
}

/// With a margin on each side, to catch a copy that overruns.
fn dense(base: i32, change: i32) -> CopyShape {
    let bytes = base + change;
    let place = Place::inside([bytes + 8 * KIB, 1, 1], [4 * KIB, 0, 0]);
    CopyShape::new(size_name(base, change), [bytes, 1, 1], place)
}

/// Rows of the given length: enough bytes for a copy engine, and too many rows for a command each.
fn rows(base: i32, change: i32) -> CopyShape {
    let length = base + change;
    let count = ((MIB + MIB / 4) / length).max(20);
    let place = Place::inside([base + 192, count + 2, 1], [32, 1, 0]);
    CopyShape::new(format!("rows-of-{}", size_name(base, change)), [length, count, 1], place)
}

fn pitched(change: i32) -> CopyShape {
    let place = Place::inside([PITCH + change, 42, 1], [64, 1, 0]);
    CopyShape::new(format!("pitch-{}", size_name(PITCH, change)), [8 * KIB, 40, 1], place)
}

fn frame() -> CopyShape {
    CopyShape::new("1080p-frame", [1920, 1080, 1], Place::all_of([1920, 1080, 1]))
}

fn half_of_planar_frame() -> CopyShape {
    CopyShape::new("half-of-planar-rgb", [1920, 540, 3], Place::all_of([1920, 1080, 3]))
}

fn volume() -> CopyShape {
    CopyShape::new("3d-crop", [1100, 200, 6], Place::inside([1280, 256, 8], [5, 9, 1]))
}

fn rgb_of_rgba() -> CopyShape {
    CopyShape::new("rgb-of-rgba", [3, 320, 240], Place::all_of([4, 320, 240]))
}

fn interleaved_to_planar() -> CopyShape {
    let extent = [320, 240, 3];
    let mut shape = CopyShape::new("interleaved-to-planar", extent, Place::all_of(extent));
    for (axis, stride) in shape.host.buffer.iter_mut().zip([3, 3 * extent[0], 1]) {
        axis.stride = stride;
    }
    shape
}

pub fn ordinary() -> Vec<CopyShape> {
    let mut shapes = vec![dense(4 * KIB, 0)];
    shapes.extend(
        SIZES
            .map(|size| size as i32)
            .into_iter()
            .flat_map(|size| [dense(size, -64), dense(size, 64)]),
    );
    shapes.push(dense(32 * MIB, 0));
    shapes.extend(
        ROW_LENGTHS
            .map(|length| length as i32)
            .into_iter()
            .flat_map(|length| [rows(length, -1), rows(length, 1)]),
    );
    shapes.extend([
        pitched(-64),
        pitched(64),
        CopyShape::new("unaligned", [3 * MIB + 1, 1, 1], Place::inside([4 * MIB, 1, 1], [3, 0, 0])),
        CopyShape::new("small-crop", [100, 100, 1], Place::inside([256, 128, 1], [7, 3, 0])),
        frame(),
        half_of_planar_frame(),
        volume(),
        rgb_of_rgba(),
        interleaved_to_planar(),
        CopyShape { name: "bottom-up".into(), is_upside_down: true, ..frame() },
    ]);
    shapes
}

/// One shape of each kind, laid out alike on the host and on the device.
pub fn typical() -> Vec<CopyShape> {
    vec![
        dense(4 * KIB, 0),
        frame(),
        dense(16 * MIB, 0),
        half_of_planar_frame(),
        volume(),
        rgb_of_rgba(),
    ]
}

pub fn for_copy_threads() -> CopyShape {
    dense(32 * MIB, 0)
}

/// Row 65,536 starts at 4 GiB.
const LARGE: [i32; 3] = [64 * KIB, 66_000, 1];

/// Small boxes of a large buffer on the device.
pub fn large() -> Vec<CopyShape> {
    let shape = |name, extent, corner| CopyShape {
        device: Place::inside(LARGE, corner),
        ..CopyShape::new(name, extent, Place::all_of(extent))
    };
    vec![
        shape("across-4GiB", [LARGE[0], 64, 1], [0, 65_500, 0]),
        shape("crop-beyond-4GiB", [4 * KIB, 400, 1], [64, 65_590, 0]),
        shape("column", [128, LARGE[1], 1], [KIB, 0, 0]),
    ]
}

pub fn whole_of_large() -> CopyShape {
    CopyShape::new("whole", LARGE, Place::all_of(LARGE))
}
