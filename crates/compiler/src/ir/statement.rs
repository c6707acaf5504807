//! What a kernel does, in order.

use super::{Definition, Kernel, MemoryId, Op, Place, Value};
use crate::types::{Numeric, Scalar};

pub type Block = Vec<Statement>;

#[derive(Clone, Debug)]
pub enum Statement {
    /// Computes a value, which the rest of the block may use.
    Let(Value),
    /// Starts a private memory, which lasts to the end of the block.
    Allocate(MemoryId),
    Store {
        place: Place,
        value: Value,
    },
    /// The value is a scalar of any type, and is converted to the texture's.
    WriteTexel {
        memory: MemoryId,
        coordinates: Vec<Value>,
        value: Value,
    },
    AtomicAdd {
        place: Place,
        value: Value,
    },
    /// A compare-and-swap loop: `body` computes `new` from `old`, until the exchange succeeds.
    AtomicUpdate {
        place: Place,
        old: Value,
        body: Block,
        new: Value,
    },
    /// Hints that an element of a buffer will be needed soon. It may lie outside the buffer.
    Prefetch {
        place: Place,
        ty: Scalar,
    },
    Barrier(Fence),
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// Counts up to `end`, which it leaves out.
    For {
        counter: Value,
        start: Value,
        end: Value,
        body: Block,
    },
    /// Runs the body once for each role of a box, x first, in any order or several at once. The
    /// counters are `int`s that start at 0.
    Roles {
        counters: [Value; 3],
        counts: [Value; 3],
        body: Block,
    },
}

/// The memories in which what was written before a barrier can be read after it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fence {
    pub shared: bool,
    pub global: bool,
}

/// The operands of a statement, by shared or by exclusive reference.
macro_rules! operands {
    ($statement:expr, $iter:ident, $($borrow:tt)+) => {{
        use Statement as S;
        let (two, list): ([Option<$($borrow)+ Value>; 2], $($borrow)+ [Value]) = match $statement {
            S::Let(_) | S::Allocate(_) | S::Barrier(_) => Default::default(),
            S::Store { place: Place { index: first, .. }, value: second }
            | S::AtomicAdd { place: Place { index: first, .. }, value: second }
            | S::AtomicUpdate { place: Place { index: first, .. }, new: second, .. }
            | S::For { start: first, end: second, .. } => {
                ([Some(first), Some(second)], Default::default())
            }
            S::WriteTexel { coordinates, value, .. } => ([Some(value), None], coordinates),
            S::If { condition: only, .. } | S::Prefetch { place: Place { index: only, .. }, .. } => {
                ([Some(only), None], Default::default())
            }
            S::Roles { counts, .. } => ([None, None], counts),
        };
        two.into_iter().flatten().chain(list.$iter())
    }};
}

/// The blocks directly inside a statement, by shared or by exclusive reference.
macro_rules! blocks {
    ($statement:expr) => {{
        use Statement as S;
        let blocks = match $statement {
            S::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            S::For { body, .. } | S::Roles { body, .. } | S::AtomicUpdate { body, .. } => {
                [Some(body), None]
            }
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }};
}

impl Statement {
    /// The statement's direct operands. For a `Let`, the operands belong to its operation instead.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        operands!(self, iter, &).copied()
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        operands!(self, iter_mut, &mut)
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        blocks!(self)
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        blocks!(self)
    }

    /// The values that it defines for its own block.
    pub fn bound(&self) -> &[Value] {
        match self {
            Statement::For { counter: only, .. } | Statement::AtomicUpdate { old: only, .. } => {
                std::slice::from_ref(only)
            }
            Statement::Roles { counters, .. } => counters,
            _ => &[],
        }
    }

    /// The place of a plain load or store, and the type that it moves.
    pub fn access<'a>(&'a self, kernel: &'a Kernel) -> Option<(&'a Place, Numeric)> {
        match self {
            Statement::Store { place, value } => Some((place, kernel[*value].ty)),
            Statement::Let(value) => match &kernel[*value] {
                Definition { ty, op: Op::Load(place) } => Some((place, *ty)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The memory that it changes, without those of its blocks.
    pub fn written(&self) -> Option<MemoryId> {
        match self {
            Statement::Store { place, .. }
            | Statement::AtomicAdd { place, .. }
            | Statement::AtomicUpdate { place, .. } => Some(place.memory),
            Statement::WriteTexel { memory, .. } => Some(*memory),
            _ => None,
        }
    }

    /// Whether it is a barrier or holds one.
    pub fn has_barrier(&self) -> bool {
        matches!(self, Statement::Barrier(_)) || self.blocks().flatten().any(Self::has_barrier)
    }
}

/// Visits the statements at every depth, each before those inside it.
pub fn walk<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        statement.blocks().for_each(|inner| walk(inner, visit));
    }
}

pub fn walk_mut(block: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in block {
        visit(statement);
        statement.blocks_mut().for_each(|inner| walk_mut(inner, visit));
    }
}
