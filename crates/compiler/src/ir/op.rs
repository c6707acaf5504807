//! The operations that give a value. Each works lane by lane on operands of one type, with no
//! promotion, unless it says otherwise.

use super::{MemoryId, Value};
use crate::interval::Interval;
use crate::types::{Numeric, Scalar};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A scalar. Any type of float holds the bits of a `float`, as Halide writes it.
    Constant(i64),
    /// The kernel's parameter at this position.
    Argument(usize),
    /// A loop's counter or an atomic's old value, which that statement defines.
    Bound,
    /// An `int`, for an axis from 0 to 2.
    Id(Id, usize),
    Binary(Binary, [Value; 2]),
    /// Gives a `bool` for each lane.
    Compare(Comparison, [Value; 2]),
    /// Flips every bit of an integer, or a condition.
    Not(Value),
    /// The operands are a condition, the value where it holds, and the value elsewhere. The
    /// condition is a scalar or has as many lanes as the values.
    Select([Value; 3]),
    /// To another scalar type that is not `bool`. A condition becomes 1 or 0.
    Convert(Value),
    /// The same bytes as another type.
    Reinterpret(Value),
    /// One of OpenCL's functions or the module's own, which has no effect but its result.
    Call(Box<str>, Vec<Value>),
    /// Takes each lane from somewhere: a broadcast, a vector literal, a shuffle or one element.
    Lanes(Vec<Lane>),
    /// Whether any lane of a vector of conditions holds.
    Any(Value),
    Load(Place),
    /// An `int`, `uint` or `float` from a texture, at one `int` for each dimension.
    Texel(MemoryId, Vec<Value>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Local,
    Group,
    LocalSize,
    GroupCount,
}

impl Id {
    pub fn function(self) -> &'static str {
        match self {
            Id::Local => "get_local_id",
            Id::Group => "get_group_id",
            Id::LocalSize => "get_local_size",
            Id::GroupCount => "get_num_groups",
        }
    }
}

/// Division rounds towards zero, as in C. An `int` or `long` is assumed not to overflow, as in Halide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    And,
    Or,
    Xor,
    Min,
    Max,
}

impl Binary {
    /// Its operator in C, or the name of its function.
    pub fn symbol(self) -> &'static str {
        match self {
            Binary::Add => "+",
            Binary::Sub => "-",
            Binary::Mul => "*",
            Binary::Div => "/",
            Binary::Rem => "%",
            Binary::Shl => "<<",
            Binary::Shr => ">>",
            Binary::And => "&",
            Binary::Or => "|",
            Binary::Xor => "^",
            Binary::Min => "min",
            Binary::Max => "max",
        }
    }

    pub fn with_symbol(symbol: &str) -> Option<Binary> {
        use Binary::*;
        let all = [Add, Sub, Mul, Div, Rem, Shl, Shr, And, Or, Xor, Min, Max];
        all.into_iter().find(|each| each.symbol() == symbol)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Binary::And | Binary::Or | Binary::Xor)
    }

    /// The result for two integers or conditions, where that is defined and easy to tell.
    pub fn fold(self, ty: Scalar, a: i64, b: i64) -> Option<i64> {
        if ty.is_float() || ty == Scalar::ULong && (a < 0 || b < 0) {
            return None;
        }
        let amount = u32::try_from(b).ok().filter(|&amount| amount < ty.bits());
        Some(ty.wrap(match self {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::Div => a.checked_div(b)?,
            Binary::Rem => a.checked_rem(b)?,
            Binary::Shl => a << amount?,
            Binary::Shr => a >> amount?,
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
        }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
}

impl Comparison {
    pub fn symbol(self) -> &'static str {
        match self {
            Comparison::Less => "<",
            Comparison::LessOrEqual => "<=",
            Comparison::Equal => "==",
            Comparison::NotEqual => "!=",
        }
    }

    pub fn holds(self, a: i64, b: i64) -> bool {
        match self {
            Comparison::Less => a < b,
            Comparison::LessOrEqual => a <= b,
            Comparison::Equal => a == b,
            Comparison::NotEqual => a != b,
        }
    }
}

/// One lane of a value. A scalar has only lane 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub of: Value,
    pub at: usize,
}

/// Where an access goes. It counts in scalars of the type that is loaded or stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub memory: MemoryId,
    /// A scalar integer.
    pub index: Value,
    /// What each lane adds to `index`. A lane with none is not stored, and loads anything.
    pub offsets: Vec<Option<i32>>,
    /// The alignment in bytes of lane 0's address, even if that lane is unused.
    pub alignment: usize,
    /// The bytes that it can touch.
    pub reach: Interval,
}

impl Place {
    /// Consecutive elements from `index` on, of which no more alignment is known than their own.
    pub fn dense(memory: MemoryId, index: Value, ty: Numeric) -> Place {
        let offsets = (0..ty.lanes as i32).map(Some).collect();
        Place { memory, index, offsets, alignment: ty.scalar.size(), reach: Interval::ALL }
    }

    /// The offset of lane 0, if the lanes that are used lie as a vector's do.
    pub fn start(&self) -> Option<i32> {
        let mut starts = self.offsets.iter().zip(0..).filter_map(|(&at, lane)| Some(at? - lane));
        let first = starts.next()?;
        starts.all(|start| start == first).then_some(first)
    }

    pub fn uses_every_lane(&self) -> bool {
        self.offsets.iter().all(Option::is_some)
    }

    /// Whether its elements, of type `ty`, can share a byte with those of another place.
    pub fn may_overlap(&self, ty: Scalar, other: &Place, other_ty: Scalar) -> bool {
        let is_in_both = |offset: &Option<i32>| offset.is_some() && other.offsets.contains(offset);
        match self.index == other.index && ty.size() == other_ty.size() {
            _ if self.memory != other.memory => false,
            true => self.offsets.iter().any(is_in_both),
            false => self.reach.overlaps(other.reach),
        }
    }
}

/// The operands of an operation, by shared or by exclusive reference.
macro_rules! operands {
    ($op:expr, $slice:path, $iter:ident, $($borrow:tt)+) => {{
        let (values, lanes): ($($borrow)+ [Value], $($borrow)+ [Lane]) = match $op {
            Op::Constant(_) | Op::Argument(_) | Op::Bound | Op::Id(..) => Default::default(),
            Op::Binary(_, pair) | Op::Compare(_, pair) => (pair, Default::default()),
            Op::Select(three) => (three, Default::default()),
            Op::Call(_, list) | Op::Texel(_, list) => (list, Default::default()),
            Op::Lanes(lanes) => (Default::default(), lanes),
            Op::Not(only)
            | Op::Convert(only)
            | Op::Reinterpret(only)
            | Op::Any(only)
            | Op::Load(Place { index: only, .. }) => ($slice(only), Default::default()),
        };
        values.$iter().chain(lanes.$iter().map(|lane| $($borrow)+ lane.of))
    }};
}

impl Op {
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        operands!(self, std::slice::from_ref, iter, &).copied()
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        operands!(self, std::slice::from_mut, iter_mut, &mut)
    }

    /// Whether a [`Statement::Let`](super::Statement::Let) says where it is computed.
    pub fn is_placed(&self) -> bool {
        !matches!(self, Op::Constant(_) | Op::Argument(_) | Op::Bound)
    }

    /// Constant-folds a scalar integer or condition, given the operands' values from `number`.
    pub fn fold(&self, ty: Numeric, number: impl Fn(Value) -> Option<i64>) -> Option<i64> {
        if ty.is_vector() || ty.scalar.is_float() {
            return None;
        }
        match *self {
            Op::Constant(held) => Some(held),
            Op::Binary(op, [a, b]) => op.fold(ty.scalar, number(a)?, number(b)?),
            Op::Compare(comparison, [a, b]) => {
                Some(comparison.holds(number(a)?, number(b)?).into())
            }
            Op::Not(a) if ty.scalar == Scalar::Bool => Some(1 - number(a)?),
            Op::Not(a) => Some(ty.scalar.wrap(!number(a)?)),
            Op::Select([condition, a, b]) => number(if number(condition)? != 0 { a } else { b }),
            Op::Convert(a) | Op::Reinterpret(a) => Some(ty.scalar.wrap(number(a)?)),
            _ => None,
        }
    }

    /// The memory that it reads.
    pub fn memory(&self) -> Option<MemoryId> {
        match self {
            Op::Load(Place { memory, .. }) | Op::Texel(memory, _) => Some(*memory),
            _ => None,
        }
    }
}
