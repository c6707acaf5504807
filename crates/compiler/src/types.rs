//! OpenCL C's built-in scalars and vectors.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scalar {
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

impl Scalar {
    const ALL: [Scalar; 12] = {
        use Scalar::*;
        [Int, Float, Bool, Char, UChar, Short, UShort, UInt, Long, ULong, Half, Double]
    };

    pub fn name(self) -> &'static str {
        match self {
            Scalar::Bool => "bool",
            Scalar::Char => "char",
            Scalar::UChar => "uchar",
            Scalar::Short => "short",
            Scalar::UShort => "ushort",
            Scalar::Int => "int",
            Scalar::UInt => "uint",
            Scalar::Long => "long",
            Scalar::ULong => "ulong",
            Scalar::Half => "half",
            Scalar::Float => "float",
            Scalar::Double => "double",
        }
    }

    pub fn size(self) -> usize {
        match self {
            Scalar::Bool | Scalar::Char | Scalar::UChar => 1,
            Scalar::Short | Scalar::UShort | Scalar::Half => 2,
            Scalar::Int | Scalar::UInt | Scalar::Float => 4,
            Scalar::Long | Scalar::ULong | Scalar::Double => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Half | Scalar::Float | Scalar::Double)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Scalar::Bool
    }

    pub fn is_unsigned(self) -> bool {
        self == self.unsigned()
    }

    pub fn bits(self) -> u32 {
        8 * self.size() as u32
    }

    /// The vector of `lanes` of these, or with one lane the scalar itself.
    pub const fn times(self, lanes: usize) -> Numeric {
        Numeric { scalar: self, lanes }
    }

    /// An integer as this type holds it. A `ulong` keeps its bits.
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64 - self.bits();
        match self {
            Scalar::Bool => (value != 0).into(),
            _ if self.is_unsigned() => ((value as u64) << unused >> unused) as i64,
            _ => value << unused >> unused,
        }
    }

    /// The signed integer of the same size.
    pub fn signed(self) -> Scalar {
        match self.size() {
            1 => Scalar::Char,
            2 => Scalar::Short,
            4 => Scalar::Int,
            _ => Scalar::Long,
        }
    }

    /// The unsigned integer of the same size.
    pub fn unsigned(self) -> Scalar {
        match self.size() {
            1 => Scalar::UChar,
            2 => Scalar::UShort,
            4 => Scalar::UInt,
            _ => Scalar::ULong,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A scalar, which has one lane, or a vector. It displays as its name in OpenCL C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Numeric {
    pub scalar: Scalar,
    pub lanes: usize,
}

impl From<Scalar> for Numeric {
    fn from(scalar: Scalar) -> Numeric {
        scalar.times(1)
    }
}

impl Numeric {
    /// The numbers of lanes that OpenCL has types for.
    pub const WIDTHS: [usize; 6] = [1, 2, 3, 4, 8, 16];

    pub fn named(word: &str) -> Option<Numeric> {
        let name = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let scalar = Scalar::ALL.into_iter().find(|scalar| scalar.name() == name)?;
        let lanes = match &word[name.len()..] {
            "" => 1,
            "2" => 2,
            "3" => 3,
            "4" => 4,
            "8" => 8,
            "16" => 16,
            _ => return None,
        };
        Some(Numeric { scalar, lanes })
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The elements that it occupies in memory, where three lanes take the room of four.
    pub fn slots(self) -> usize {
        self.lanes.next_power_of_two()
    }

    /// Its size, which is also its alignment.
    pub fn size(self) -> usize {
        self.scalar.size() * self.slots()
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.lanes {
            1 => write!(f, "{}", self.scalar),
            lanes => write!(f, "{}{lanes}", self.scalar),
        }
    }
}
