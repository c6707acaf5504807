//! Checks what every pass must keep true: types agree, and whatever is used is in scope.

use super::{Binary, Kernel, MemoryId, Op, Parameter, Place, Space, Statement, Value};
use crate::types::{Numeric, Scalar};

/// Says what is wrong with the first statement at fault.
pub fn verify(kernel: &Kernel) -> Result<(), String> {
    let mut verifier = Verifier {
        kernel,
        is_visible: vec![false; kernel.values().len()],
        is_allocated: vec![false; kernel.memories().len()],
    };
    for parameter in &kernel.parameters {
        match *parameter {
            Parameter::Scalar(value) => verifier.is_visible[value.index()] = true,
            Parameter::Memory(memory) => verifier.is_allocated[memory.index()] = true,
        }
    }
    verifier.block(&kernel.body, None)
}

/// Builds with debug assertions check the IR after each pass.
#[track_caller]
pub fn verified(kernel: Kernel) -> Kernel {
    debug_assert_eq!(verify(&kernel), Ok(()));
    kernel
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    is_visible: Vec<bool>,
    is_allocated: Vec<bool>,
}

impl Verifier<'_> {
    /// `result` must be in scope at the end.
    fn block(&mut self, block: &[Statement], result: Option<Value>) -> Result<(), String> {
        for statement in block {
            if !self.is_in_scope(statement) || !self.is_well_typed(statement) {
                return Err(self.describe(statement));
            }
            let result = match statement {
                Statement::AtomicUpdate { new, .. } => Some(*new),
                _ => None,
            };
            statement.bound().iter().for_each(|value| self.is_visible[value.index()] = true);
            statement.blocks().try_for_each(|inner| self.block(inner, result))?;
            statement.bound().iter().for_each(|value| self.is_visible[value.index()] = false);
            self.set_scope(statement, true);
        }
        if let Some(value) = result.filter(|&value| !self.sees(value)) {
            return Err(format!("{value:?} is not in scope at the end of its block"));
        }
        block.iter().for_each(|statement| self.set_scope(statement, false));
        Ok(())
    }

    fn describe(&self, statement: &Statement) -> String {
        let mut text = match statement {
            Statement::Let(value) => format!("{value:?} = {:?}", self.kernel[*value]),
            other => format!("{:.200}", format!("{other:?}")),
        };
        self.kernel.uses_of(statement, |value| {
            let scope = if self.sees(value) { "" } else { ", out of scope" };
            text += &format!("; {value:?} is {}{scope}", self.kernel[value].ty);
        });
        text
    }

    fn set_scope(&mut self, statement: &Statement, is_open: bool) {
        match statement {
            Statement::Let(value) => self.is_visible[value.index()] = is_open,
            Statement::Allocate(memory) => self.is_allocated[memory.index()] = is_open,
            _ => {}
        }
    }

    fn sees(&self, value: Value) -> bool {
        self.is_visible[value.index()] || matches!(self.kernel[value].op, Op::Constant(_))
    }

    fn is_in_scope(&self, statement: &Statement) -> bool {
        let mut sees_all = true;
        match statement {
            Statement::AtomicUpdate { place, .. } => sees_all = self.sees(place.index),
            _ => self.kernel.uses_of(statement, |value| sees_all &= self.sees(value)),
        }
        let mut memories = self.kernel.read_by(statement).into_iter().chain(statement.written());
        sees_all && memories.all(|memory| self.is_allocated[memory.index()])
    }

    fn ty(&self, value: Value) -> Numeric {
        self.kernel[value].ty
    }

    fn are_all(&self, values: &[Value], ty: impl Into<Numeric> + Copy) -> bool {
        values.iter().all(|&value| self.ty(value) == ty.into())
    }

    fn is_place_for(&self, place: &Place, ty: Numeric) -> bool {
        let index = self.ty(place.index);
        index.scalar.is_integer()
            && !index.is_vector()
            && ty.scalar != Scalar::Bool
            && place.offsets.len() == ty.lanes
            && place.offsets.iter().any(Option::is_some)
            && !matches!(self.kernel[place.memory].space, Space::Texture(_))
    }

    fn is_texel(&self, memory: MemoryId, coordinates: &[Value]) -> bool {
        self.kernel[memory].space == Space::Texture(coordinates.len() as u8)
            && self.are_all(coordinates, Scalar::Int)
    }

    fn is_well_typed(&self, statement: &Statement) -> bool {
        let is_atomic = |place: &Place, ty: Numeric| {
            self.is_place_for(place, ty)
                && !ty.is_vector()
                && ty.size() >= 4
                && !self.kernel[place.memory].is_private()
        };
        match statement {
            Statement::Let(value) => {
                !self.is_visible[value.index()]
                    && self.gives(&self.kernel[*value].op, self.ty(*value))
            }
            Statement::Allocate(memory) => self.kernel[*memory].is_private(),
            Statement::Store { place, value } => self.is_place_for(place, self.ty(*value)),
            Statement::WriteTexel { memory, coordinates, value } => {
                self.is_texel(*memory, coordinates) && !self.ty(*value).is_vector()
            }
            Statement::AtomicAdd { place, value } => {
                is_atomic(place, self.ty(*value)) && self.ty(*value).scalar.is_integer()
            }
            Statement::AtomicUpdate { place, old, new, .. } => {
                is_atomic(place, self.ty(*old)) && self.ty(*old) == self.ty(*new)
            }
            Statement::Prefetch { place, ty } => self.is_place_for(place, (*ty).into()),
            Statement::Barrier(_) => true,
            Statement::If { condition, .. } => self.are_all(&[*condition], Scalar::Bool),
            Statement::For { counter, start, end, .. } => {
                self.are_all(&[*counter, *start, *end], Scalar::Int)
            }
            Statement::Roles { counters, counts, .. } => {
                self.are_all(counters, Scalar::Int) && self.are_all(counts, Scalar::Int)
            }
        }
    }

    fn gives(&self, op: &Op, ty: Numeric) -> bool {
        let conditions = Scalar::Bool.times(ty.lanes);
        Numeric::WIDTHS.contains(&ty.lanes)
            && match op {
                Op::Constant(_) | Op::Argument(_) | Op::Bound => false,
                Op::Id(_, axis) => ty == Scalar::Int.into() && *axis < 3,
                Op::Binary(op, pair) => {
                    let needs_integers = matches!(op, Binary::Rem | Binary::Shl | Binary::Shr);
                    let suits = match ty.scalar {
                        Scalar::Bool => op.is_logical(),
                        scalar => scalar.is_integer() || !op.is_logical() && !needs_integers,
                    };
                    suits && self.are_all(pair, ty)
                }
                Op::Compare(_, [a, b]) => {
                    let operand = self.ty(*a);
                    ty == conditions
                        && operand == self.ty(*b)
                        && operand.lanes == ty.lanes
                        && operand.scalar != Scalar::Bool
                }
                Op::Not(value) => self.ty(*value) == ty && !ty.scalar.is_float(),
                Op::Select([condition, sides @ ..]) => {
                    [conditions, Scalar::Bool.into()].contains(&self.ty(*condition))
                        && self.are_all(sides, ty)
                }
                Op::Convert(value) => self.ty(*value).lanes == ty.lanes && ty != conditions,
                Op::Reinterpret(value) => {
                    self.ty(*value).size() == ty.size()
                        && ![ty.scalar, self.ty(*value).scalar].contains(&Scalar::Bool)
                }
                Op::Call(..) => true,
                Op::Lanes(lanes) => {
                    let exists = |of: Numeric, at| of.scalar == ty.scalar && at < of.lanes;
                    lanes.len() == ty.lanes
                        && lanes.iter().all(|lane| exists(self.ty(lane.of), lane.at))
                }
                Op::Any(value) => {
                    let operand = self.ty(*value);
                    ty == Scalar::Bool.into()
                        && operand.scalar == Scalar::Bool
                        && operand.is_vector()
                }
                Op::Load(place) => self.is_place_for(place, ty),
                Op::Texel(memory, coordinates) => {
                    self.is_texel(*memory, coordinates) && ty.size() == 4 && !ty.is_vector()
                }
            }
    }
}
