//! One optimised form of a kernel: its plan, the launch that it was made for, and those that it admits.

use super::launch::{DeviceGrid, Launch};
use super::plan::{Layout, Plan};
use crate::interval::Interval;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A form that does not know a parameter still needs sums of a few of them not to overflow.
const USUAL_INTS: Interval = Interval::new(-1 << 27, 1 << 27);
/// It takes at least this many items along each axis.
const USUAL_EXTENT: u64 = 1 << 24;
const LARGEST_EXTENT: u64 = 1 << 30;

/// What may be assumed of the addresses of a kernel's buffers.
#[derive(Clone, Copy, PartialEq)]
pub enum Buffers {
    /// They are multiples of [`Tuning::ALIGNMENT`].
    Aligned,
    Unaligned,
}

/// How much of its sample launch a form relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Knowledge {
    /// Only the group's size, so it serves frames of any size.
    Group,
    /// The grid and every `int`, so every size, stride and offset.
    Sizes,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tuning {
    pub(super) plan: Plan,
    pub(super) sample: Launch,
    pub(super) knowledge: Knowledge,
}

impl Tuning {
    /// In bytes. Any index then fits an `int`, with room to spare.
    pub const LARGEST_BUFFER: u64 = 1 << 30;
    /// Of every buffer's address, unless the form is unaligned.
    pub const ALIGNMENT: u64 = 16;

    pub fn knowledge(&self) -> Knowledge {
        self.knowledge
    }

    /// Whether the form gives the right result for this launch, as far as its grid and scalars go.
    pub fn admits(&self, launch: &Launch) -> bool {
        let mut ints = self.sample.ints.iter().zip(&launch.ints);
        launch.group == self.sample.group
            && (0..3).all(|axis| self.group_counts(axis).contains(launch.groups[axis].into()))
            && ints.all(|(&usual, &int)| self.values_like(usual).contains(int.into()))
    }

    /// What a parameter may be that is `usual` in the sample.
    pub(super) fn values_like(&self, usual: i32) -> Interval {
        let is_free = self.knowledge == Knowledge::Group && USUAL_INTS.contains(usual.into());
        if is_free { USUAL_INTS } else { Interval::point(usual.into()) }
    }

    /// How many of Halide's groups there may be along an axis.
    pub(super) fn group_counts(&self, axis: usize) -> Interval {
        let most = (4 * self.sample.extent(axis)).clamp(USUAL_EXTENT, LARGEST_EXTENT)
            / u64::from(self.sample.group[axis]);
        let usual = i64::from(self.sample.groups[axis]);
        match self.knowledge {
            Knowledge::Group => Interval::new(1, most as i64),
            Knowledge::Sizes => Interval::new(usual, usual.min(most as i64)),
        }
    }

    pub(super) fn most_device_groups(&self, axis: usize) -> u32 {
        self.device_groups(self.group_counts(axis).high as u32, axis)
    }

    fn device_groups(&self, groups: u32, axis: usize) -> u32 {
        let extent = groups * self.sample.group[axis];
        match self.plan.layout {
            Layout::Tile(tile) => extent.div_ceil(tile[axis]),
            Layout::Groups(count) if axis == 0 => groups.div_ceil(count),
            Layout::Regrouped(group) => extent.div_ceil(group[axis] * self.plan.step(axis)),
            Layout::Groups(_) | Layout::Coarsened => groups,
        }
    }

    /// For a launch that it admits.
    pub fn device_grid(&self, launch: &Launch) -> DeviceGrid {
        let group = match self.plan.layout {
            Layout::Tile(_) | Layout::Groups(_) => [1; 3],
            Layout::Regrouped(group) => group,
            Layout::Coarsened => {
                [0, 1, 2].map(|axis| launch.group[axis].div_ceil(self.plan.step(axis)))
            }
        };
        DeviceGrid {
            groups: [0, 1, 2].map(|axis| self.device_groups(launch.groups[axis], axis)),
            group,
        }
    }
}

/// As in `lanes16-y2-sized`.
impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.plan, if self.knowledge == Knowledge::Sizes { "-sized" } else { "" })
    }
}
