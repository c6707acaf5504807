//! The kinds of repair, and their names in the log and the docs.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// How many places each kind of repair has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Repairs(BTreeMap<RepairKind, usize>);

impl Repairs {
    pub fn add(&mut self, kind: RepairKind, count: usize) {
        if count > 0 {
            *self.0.entry(kind).or_default() += count;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (RepairKind, usize)> {
        self.0.iter().map(|(&kind, &count)| (kind, count))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RepairKind {
    ThreeLanes,
    HighLanes,
    VectorHelpers,
    FloatRemainder,
    DivisionByZero,
    BitCounts,
    Rounding,
    ConstantTypes,
    MissingLanes,
    ReusedConstants,
    ConditionArithmetic,
    ConditionOrder,
    OneBit,
    WideAtomics,
    SharedAtomics,
    PrivateAtomics,
    UpdatedTextures,
    ReservedNames,
    UnusableHelpers,
    StrictFloat,
    MissingFences,
    MisalignedVectors,
    StaleTexels,
    HiddenNames,
    NarrowedFloats,
    FusedProducts,
    ShiftedLoopEnds,
}

impl RepairKind {
    /// The compiler's option that it needs.
    pub(crate) fn option(self) -> Option<&'static str> {
        match self {
            Self::StrictFloat => Some("-cl-fp32-correctly-rounded-divide-sqrt"),
            Self::UpdatedTextures => Some("-cl-std=CL3.0"),
            _ => None,
        }
    }
}

impl fmt::Display for RepairKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::ThreeLanes => "three-lane access",
            Self::HighLanes => "lanes 10 to 15",
            Self::VectorHelpers => "vector built by lanes",
            Self::FloatRemainder => "float remainder",
            Self::DivisionByZero => "unsigned division by zero",
            Self::BitCounts => "bit count",
            Self::Rounding => "rounding of ties",
            Self::ConstantTypes => "constant of the wrong type",
            Self::MissingLanes => "lane of a reused constant",
            Self::ReusedConstants => "constant reused as another type",
            Self::ConditionArithmetic => "arithmetic on conditions",
            Self::ConditionOrder => "order of conditions",
            Self::OneBit => "bool as one bit",
            Self::WideAtomics => "64-bit atomic",
            Self::SharedAtomics => "atomic in shared memory",
            Self::PrivateAtomics => "atomic in private memory",
            Self::UpdatedTextures => "updated texture",
            Self::ReservedNames => "reserved name",
            Self::UnusableHelpers => "helper for a missing type",
            Self::StrictFloat => "strict float",
            Self::MissingFences => "barrier with no fence",
            Self::MisalignedVectors => "vector in a fused allocation",
            Self::StaleTexels => "texel after its store",
            Self::HiddenNames => "hidden name",
            Self::NarrowedFloats => "float to a narrow integer",
            Self::FusedProducts => "strict product",
            Self::ShiftedLoopEnds => "loop that ends at a shift",
        })
    }
}
