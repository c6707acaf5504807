//! The settings of the optimiser's passes.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub layout: Layout,
    /// How many neighbouring items make one vector.
    pub lanes: usize,
    pub lane_axis: usize,
    /// How many items or vectors run side by side along each axis, and share their loads.
    pub together: [usize; 3],
    /// The most operations that loops are unrolled to.
    pub unrolling: usize,
    pub edges: Edges,
    pub packing: Packing,
}

/// Which of Halide's items one item of the device runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Layout {
    /// On a CPU, for items that share nothing: a box of this size, whatever groups they are in.
    Tile([u32; 3]),
    /// On a CPU: so many whole groups along x, one after the other.
    Groups(u32),
    /// On a GPU, for items that share nothing: those that run together, in new groups of this shape.
    Regrouped([u32; 3]),
    /// On a GPU: those that run together, in a group that is smaller by as much.
    Coarsened,
}

/// How the items run for which the interior's assumptions fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Edges {
    /// It takes less code, and so compiles sooner.
    OneByOne,
    Lanes,
}

/// What a vector's lanes are, where an item computes several neighbouring pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Packing {
    /// One pixel of each item, which shares most between an item's pixels.
    ByItem,
    /// Neighbouring pixels, which need no shuffles.
    ByPixel,
}

impl Plan {
    pub const USUAL_UNROLLING: usize = 160;
    pub const DEEP_UNROLLING: usize = 1200;

    pub fn is_for_a_cpu(&self) -> bool {
        matches!(self.layout, Layout::Tile(_) | Layout::Groups(_))
    }

    pub fn keeps_groups(&self) -> bool {
        matches!(self.layout, Layout::Groups(_) | Layout::Coarsened)
    }

    /// How many of Halide's items one block of roles takes along an axis.
    pub fn step(&self, axis: usize) -> u32 {
        (self.together[axis] * if axis == self.lane_axis { self.lanes } else { 1 }) as u32
    }
}

/// As in `lanes16-y2` or `linear-x4-unrolled`.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const AXES: [char; 3] = ['x', 'y', 'z'];
        match (self.lanes, self.lane_axis) {
            (1, _) => write!(f, "linear")?,
            (lanes, 0) => write!(f, "lanes{lanes}")?,
            (lanes, axis) => write!(f, "lanes{lanes}{}", AXES[axis])?,
        }
        for (axis, count) in AXES.into_iter().zip(self.together).filter(|each| each.1 > 1) {
            write!(f, "-{axis}{count}")?;
        }
        if self.packing == Packing::ByPixel {
            write!(f, "-repacked")?;
        }
        if self.unrolling > Plan::USUAL_UNROLLING {
            write!(f, "-unrolled")?;
        }
        Ok(())
    }
}
