//! Which lanes of a vector a condition holds in, and which of them are active.

use crate::ir::Value;

/// A set of lanes, with bit 0 for the first.
pub(super) type LaneSet = u32;
const EVERY_LANE: LaneSet = LaneSet::MAX;

/// It holds where all three parts do.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Condition {
    pub lanes: LaneSet,
    /// The same in every lane.
    pub uniform: Option<Value>,
    pub varying: Option<Value>,
}

impl Condition {
    pub fn in_lanes(lanes: LaneSet) -> Condition {
        Condition { lanes, uniform: None, varying: None }
    }

    pub fn constant(holds: bool) -> Condition {
        Condition::in_lanes(if holds { EVERY_LANE } else { 0 })
    }

    pub fn is_known(&self) -> bool {
        self.uniform.is_none() && self.varying.is_none()
    }
}

/// The lanes whose results count.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Active {
    /// Those that stand for a role at all.
    pub existing: LaneSet,
    /// Those of them that have come this way, as far as that is known now. It is never empty.
    pub known: LaneSet,
    /// The rest of the answer. It holds in at least one lane, and only in those that are `known`.
    pub mask: Option<Value>,
}

impl Active {
    pub fn all(lanes: usize) -> Active {
        Active { existing: (1 << lanes) - 1, known: (1 << lanes) - 1, mask: None }
    }

    pub fn has(self, lane: usize) -> bool {
        self.known >> lane & 1 == 1
    }

    pub fn lanes(self) -> impl Iterator<Item = usize> {
        (0..=self.known.ilog2() as usize).filter(move |&lane| self.has(lane))
    }

    pub fn is_every_role(self) -> bool {
        self.known == self.existing && self.mask.is_none()
    }
}
