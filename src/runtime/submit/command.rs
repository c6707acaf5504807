//! Work for a device, as data that can be kept and compared.

use super::address::{Address, AddressRange, Serial};
use super::kernel::{Argument, ArgumentKind, Grid, Kernel, LaunchOrigin};
use super::uses::Access;
use crate::plan::copy::{Dim, Plan};
use crate::ze::ImageShape;
use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use ze_sys::Handle;

#[derive(Clone)]
pub struct Launch<'a> {
    pub kernel: Arc<Kernel>,
    pub grid: Grid,
    pub arguments: Cow<'a, [Argument]>,
    /// Present if a later launch with the same origin may replay this one on the fast path.
    pub origin: Option<LaunchOrigin>,
}

impl PartialEq for Launch<'_> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.kernel, &other.kernel)
            && self.grid == other.grid
            && self.arguments == other.arguments
            && self.origin == other.origin
    }
}

impl Hash for Launch<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.kernel).hash(state);
        self.grid.groups[0].hash(state);
        self.arguments.iter().for_each(|argument| argument.bits.hash(state));
    }
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub struct PlainCopy {
    pub(super) src: Address,
    pub(super) dst: Address,
    pub(super) bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) struct RegionSide {
    pub start: Address,
    pub row_pitch: u32,
    pub slice_pitch: u32,
}

#[derive(Clone, Copy, PartialEq, Hash)]
pub struct RegionCopy {
    pub(super) src: RegionSide,
    pub(super) dst: RegionSide,
    /// The bytes in a row, the rows and the slices.
    pub(super) extent: [u32; 3],
}

/// A box of pixels.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct ImageRegion {
    pub origin: [u32; 3],
    pub extent: [u32; 3],
}

/// A region of an image, and device memory that holds it densely.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct ImageCopy {
    pub(super) image: Address,
    pub(super) region: ImageRegion,
    pub(super) memory: Address,
}

impl ImageCopy {
    /// Panics unless the region lies within the image and fits the memory.
    pub fn new(
        image: Address,
        shape: ImageShape,
        region: ImageRegion,
        memory: AddressRange,
    ) -> Self {
        let end = |axis: usize| u64::from(region.origin[axis]) + u64::from(region.extent[axis]);
        assert!(
            (0..3).all(|axis| end(axis) <= shape.extent[axis].into()),
            "a copy leaves its image"
        );
        let memory = memory.part(0, ImageShape { extent: region.extent, ..shape }.bytes());
        ImageCopy { image, region, memory: memory.start() }
    }
}

#[derive(Clone, PartialEq, Hash)]
pub enum Command<'a> {
    Launch(Launch<'a>),
    Copy(PlainCopy),
    CopyRegion(RegionCopy),
    CopyToImage(ImageCopy),
    CopyFromImage(ImageCopy),
    /// Does nothing, in order.
    Barrier,
    /// Holds the stream until the event is signalled.
    Wait(Handle),
    /// Signals the event once all before it is complete.
    Signal(Handle),
}

impl<'a> Command<'a> {
    /// Copies all of `src` to the start of `dst`. Panics if `dst` is shorter.
    pub fn copy(src: AddressRange<'a>, dst: AddressRange<'a>) -> Self {
        let bytes = src.size();
        Command::Copy(PlainCopy { src: src.start(), dst: dst.part(0, bytes).start(), bytes })
    }

    /// Panics unless the plan stays within both sides, and is a single run or a region that a driver
    /// takes: at most two loops, with strides that are not negative and fit 32 bits.
    pub fn planned_copy(src: AddressRange<'a>, dst: AddressRange<'a>, plan: &Plan) -> Self {
        let (rows, slices) = match plan.dims[..] {
            [] => {
                let src = src.part(plan.src as u64, plan.run);
                return Command::copy(src, dst.part(plan.dst as u64, plan.run));
            }
            [rows] => (rows, Dim { extent: 1, src: 0, dst: 0 }),
            [rows, slices] => (rows, slices),
            _ => panic!("a region has at most three dimensions"),
        };
        let narrow = |number: i64| u32::try_from(number).expect("a region's numbers fit 32 bits");
        let side = |memory: AddressRange, span: Range<i64>, row: i64, slice: i64| RegionSide {
            start: memory.part(span.start as u64, span.end.abs_diff(span.start)).start(),
            row_pitch: narrow(row),
            slice_pitch: narrow(slice),
        };
        let [read, written] = plan.spans();
        Command::CopyRegion(RegionCopy {
            src: side(src, read, rows.src, slices.src),
            dst: side(dst, written, rows.dst, slices.dst),
            extent: [plan.run, rows.extent, slices.extent].map(|extent| narrow(extent as i64)),
        })
    }

    pub(super) fn to_kept(&self) -> Command<'static> {
        match *self {
            Command::Launch(ref launch) => Command::Launch(Launch {
                kernel: launch.kernel.clone(),
                grid: launch.grid,
                origin: launch.origin.clone(),
                arguments: Cow::Owned(launch.arguments.to_vec()),
            }),
            Command::Copy(copy) => Command::Copy(copy),
            Command::CopyRegion(copy) => Command::CopyRegion(copy),
            Command::CopyToImage(copy) => Command::CopyToImage(copy),
            Command::CopyFromImage(copy) => Command::CopyFromImage(copy),
            Command::Barrier => Command::Barrier,
            Command::Wait(event) => Command::Wait(event),
            Command::Signal(event) => Command::Signal(event),
        }
    }

    /// Whether the command is a copy, one of whose ends `matches`.
    fn copies(&self, matches: impl Fn(Address) -> bool) -> bool {
        match self {
            Command::Copy(copy) => matches(copy.src) || matches(copy.dst),
            Command::CopyRegion(copy) => matches(copy.src.start) || matches(copy.dst.start),
            Command::CopyToImage(copy) | Command::CopyFromImage(copy) => {
                matches(copy.image) || matches(copy.memory)
            }
            Command::Launch(_) | Command::Barrier | Command::Wait(_) | Command::Signal(_) => false,
        }
    }

    pub(super) fn accesses_image(&self, how: Access) -> bool {
        match self {
            Command::Launch(launch) => (launch.arguments.iter())
                .any(|argument| argument.kind() == ArgumentKind::image(how)),
            Command::CopyToImage(_) => how == Access::Write,
            Command::CopyFromImage(_) => how == Access::Read,
            _ => false,
        }
    }

    pub(super) fn names(&self, allocation: Serial) -> bool {
        match self {
            Command::Launch(launch) => launch.arguments.iter().any(|value| value.names(allocation)),
            _ => self.copies(|address| address.allocation == Some(allocation)),
        }
    }

    /// Whether a list with this command may be executed again. It may not if the command uses an
    /// event, since events are reset and reused. Nor may it with ordinary host memory, which the
    /// driver would keep mapped after the application has freed it.
    pub(super) fn is_repeatable(&self) -> bool {
        match self {
            Command::Wait(_) | Command::Signal(_) => false,
            _ => !self.copies(|address| address.allocation.is_none()),
        }
    }
}

/// A command with the event that it signals itself, which is usually null.
#[derive(Clone, PartialEq)]
pub(super) struct Step<'a> {
    pub command: Command<'a>,
    pub signal: Handle,
}

impl<'a> Step<'a> {
    pub fn plain(command: Command<'a>) -> Step<'a> {
        Step { command, signal: Handle::NULL }
    }

    pub fn to_kept(&self) -> Step<'static> {
        Step { command: self.command.to_kept(), signal: self.signal }
    }

    pub fn is_repeatable(&self) -> bool {
        self.signal == Handle::NULL && self.command.is_repeatable()
    }
}
