//! Runs one group of a kernel as far as its integers can be known, and shows each access to an observer.
//!
//! The items take turns between barriers. Both sides of a branch run if its condition is unknown. A loop
//! whose rounds all write the same elements runs only its first round and its last.

use super::Script;
use super::survey::Survey;
use crate::ir::{Binary, Id, Kernel, MemoryId, Op, Place, Statement, Value};
use crate::types::{Numeric, Scalar};
use std::cmp::Reverse;

/// A rehearsal gives up after so many lanes of operations, which bounds its time and its memory.
const MOST_STEPS: usize = 2_000_000;

/// Marks what is computed from an element that held something else than the kernel meant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Doubt {
    pub is_certain: bool,
    /// The element had held the right value, so it is no mere padding that nothing will use.
    pub was_overwritten: bool,
    pub memory: MemoryId,
    /// How many of the lowest bytes are right, for as long as the value is as it was loaded.
    pub right_bytes: Reverse<u8>,
}

impl Doubt {
    fn in_every_byte(self) -> Doubt {
        Doubt { right_bytes: Reverse(0), ..self }
    }

    pub fn unless(self, is_unsure: bool) -> Doubt {
        Doubt { is_certain: self.is_certain && !is_unsure, ..self }
    }
}

/// One lane of a value.
#[derive(Clone, Copy, Default)]
struct Cell {
    number: Option<i64>,
    doubt: Option<Doubt>,
}

impl Cell {
    fn known(number: impl Into<i64>) -> Cell {
        Cell { number: Some(number.into()), doubt: None }
    }
}

/// One lane of one access by one item.
pub(super) struct Access<'a> {
    pub statement: &'a Statement,
    pub lane: usize,
    pub memory: MemoryId,
    /// Absent where it depends on data, and for a texture.
    pub index: Option<i64>,
    /// Of the element, in bytes.
    pub size: usize,
    /// Numbered with x fastest.
    pub item: usize,
    /// Whether the data decide if the access is made.
    pub is_unsure: bool,
    /// How many it stands for, with the rounds that were left out.
    pub weight: f64,
}

pub(super) trait Observer {
    /// Whether it has to see every element that is written there.
    fn follows(&self, memory: MemoryId) -> bool;
    fn read(&mut self, access: &Access) -> Option<Doubt>;
    fn write(&mut self, access: &Access, doubt: Option<Doubt>);
    /// Also at the kernel's end.
    fn barrier(&mut self);
}

/// Runs `group` of the launch, or gives nothing if that takes too long.
pub(super) fn run(
    kernel: &Kernel,
    survey: &Survey,
    script: &Script,
    group: [u32; 3],
    observer: &mut impl Observer,
) -> Option<()> {
    let items =
        script.group.iter().try_fold(1usize, |all, &side| all.checked_mul(side as usize))?;
    // Each item has cells of its own only for the values that last.
    let mut lanes = [0, 0];
    let slots = kernel.values().map(|value| {
        let next = &mut lanes[usize::from(survey.is_lasting[value.index()])];
        *next += kernel[value].ty.lanes;
        *next - kernel[value].ty.lanes
    });
    let slots = slots.collect();
    let [passing, lasting] = lanes;
    let own_cells =
        lasting.max(1).checked_mul(items).filter(|&all| 0 < all && all <= MOST_STEPS)?;
    let mut machine = Machine {
        kernel,
        survey,
        script,
        group,
        observer,
        items,
        slots,
        cells: vec![Cell::default(); passing + own_cells],
        passing,
        lasting,
        item: 0,
        is_unsure: false,
        weight: 1.0,
        steps_left: MOST_STEPS,
    };
    for value in kernel.values().filter(|&value| !kernel[value].op.is_placed()) {
        machine.set(value, 0, machine.compute(value, 0));
    }
    machine.together(&kernel.body)?;
    observer.barrier();
    Some(())
}

/// The group in the middle, which is seldom at an edge of the image.
pub(super) fn middle_group(script: &Script) -> [u32; 3] {
    script.groups.map(|count| count.saturating_sub(1) / 2)
}

struct Machine<'a, O> {
    kernel: &'a Kernel,
    survey: &'a Survey,
    script: &'a Script,
    group: [u32; 3],
    observer: &'a mut O,
    items: usize,
    /// Where each value's lanes start, among the passing cells or among an item's lasting ones.
    slots: Vec<usize>,
    cells: Vec<Cell>,
    /// How many cells there are of each of those kinds.
    passing: usize,
    lasting: usize,
    item: usize,
    is_unsure: bool,
    weight: f64,
    steps_left: usize,
}

impl<O: Observer> Machine<'_, O> {
    fn slot(&self, value: Value, lane: usize) -> usize {
        let is_lasting = self.survey.is_lasting[value.index()];
        let first = if is_lasting { self.passing + self.item * self.lasting } else { 0 };
        first + self.slots[value.index()] + lane
    }

    /// A scalar has the same cell in every lane.
    fn get(&self, value: Value, lane: usize) -> Cell {
        self.cells[self.slot(value, lane.min(self.kernel[value].ty.lanes - 1))]
    }

    fn set(&mut self, value: Value, lane: usize, cell: Cell) {
        let slot = self.slot(value, lane);
        self.cells[slot] = cell;
    }

    /// Runs a block for the whole group. The first item decides on what lies round a barrier.
    fn together(&mut self, block: &[Statement]) -> Option<()> {
        for part in block.split_inclusive(Statement::has_barrier) {
            let (stretch, last) =
                part.split_at(part.len() - usize::from(part.last()?.has_barrier()));
            for item in (0..self.items).filter(|_| !stretch.is_empty()) {
                self.item = item;
                self.alone(stretch)?;
            }
            self.item = 0;
            last.iter().try_for_each(|statement| self.statement(statement, Self::together))?;
        }
        Some(())
    }

    fn alone(&mut self, block: &[Statement]) -> Option<()> {
        block.iter().try_for_each(|statement| self.statement(statement, Self::alone))
    }

    fn statement(
        &mut self,
        statement: &Statement,
        run: fn(&mut Self, &[Statement]) -> Option<()>,
    ) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        let (was_unsure, weight) = (self.is_unsure, self.weight);
        match statement {
            Statement::Barrier(_) => self.observer.barrier(),
            Statement::If { condition, then, otherwise } => {
                let holds = self.get(*condition, 0).number;
                self.is_unsure |= holds.is_none();
                for (side, skipped) in [(then, Some(0)), (otherwise, Some(1))] {
                    if holds != skipped {
                        run(self, side)?;
                    }
                }
            }
            Statement::For { counter, start, end, body } => {
                for round in self.rounds(*counter, *start, *end) {
                    self.set_counter(*counter, round)?;
                    run(self, body)?;
                }
            }
            _ => {
                statement.blocks().try_for_each(|inner| run(self, inner))?;
                self.simple_statement(statement);
            }
        }
        (self.is_unsure, self.weight) = (was_unsure, weight);
        Some(())
    }

    fn rounds(
        &mut self,
        counter: Value,
        start: Value,
        end: Value,
    ) -> Box<dyn Iterator<Item = Option<i64>>> {
        let (Some(start), Some(end)) = (self.get(start, 0).number, self.get(end, 0).number) else {
            self.is_unsure = true;
            return Box::new([None].into_iter());
        };
        let mut swept = self.survey.swept.get(&counter).into_iter().flatten();
        if end - start <= 2 || swept.any(|&memory| self.observer.follows(memory)) {
            return Box::new((start..end).map(Some));
        }
        self.weight *= (end - start) as f64 / 2.0;
        Box::new([Some(start), Some(end - 1)].into_iter())
    }

    /// The counter of a loop with barriers is set for every item.
    fn set_counter(&mut self, counter: Value, number: Option<i64>) -> Option<()> {
        let is_for_all = self.survey.is_lasting[counter.index()];
        for item in if is_for_all { 0..self.items } else { self.item..self.item + 1 } {
            self.steps_left = self.steps_left.checked_sub(1)?;
            self.item = item;
            self.set(counter, 0, Cell { number, doubt: None });
        }
        Some(())
    }

    #[inline(never)]
    fn simple_statement(&mut self, statement: &Statement) {
        let kernel = self.kernel;
        let memory = kernel.read_by(statement).or(statement.written());
        let (Statement::Let(value)
        | Statement::Store { value, .. }
        | Statement::WriteTexel { value, .. }
        | Statement::AtomicAdd { value, .. }
        | Statement::AtomicUpdate { new: value, .. }) = *statement
        else {
            return;
        };
        let ty = kernel[value].ty;
        self.steps_left = self.steps_left.saturating_sub(ty.lanes - 1);
        for lane in 0..ty.lanes {
            let Some(memory) = memory else {
                self.set(value, lane, self.compute(value, lane));
                continue;
            };
            let index = match kernel.access(statement) {
                Some((Place { index, offsets, .. }, _)) => {
                    let Some(offset) = offsets[lane] else { continue };
                    let index = self.get(*index, 0);
                    Cell {
                        number: index.number.and_then(|at| at.checked_add(offset.into())),
                        doubt: index.doubt.map(Doubt::in_every_byte),
                    }
                }
                None => Cell::default(),
            };
            let Machine { item, is_unsure, weight, .. } = *self;
            let size = ty.scalar.size();
            let access = Access {
                statement,
                lane,
                memory,
                index: index.number,
                size,
                item,
                is_unsure,
                weight,
            };
            if statement.written().is_some() {
                let doubt = self.get(value, lane).doubt.max(index.doubt);
                self.observer.write(&access, doubt.map(|doubt| doubt.unless(is_unsure)));
            } else {
                let doubt = self.observer.read(&access).max(index.doubt);
                self.set(value, lane, Cell { number: None, doubt });
            }
        }
    }

    fn id(&self, id: Id, axis: usize) -> u32 {
        let sides = self.script.group;
        match id {
            Id::Local => self.item as u32 / sides[..axis].iter().product::<u32>() % sides[axis],
            Id::Group => self.group[axis],
            Id::LocalSize => sides[axis],
            Id::GroupCount => self.script.groups[axis],
        }
    }

    /// One lane of an operation that reads no memory.
    fn compute(&self, value: Value, lane: usize) -> Cell {
        let (op, Numeric { scalar, lanes }) = (&self.kernel[value].op, self.kernel[value].ty);
        let of = |operand: &Value| self.get(*operand, lane).number;
        let number = match op {
            Op::Lanes(lanes) => return self.get(lanes[lane].of, lanes[lane].at),
            Op::Select(operands) => return choose(operands.map(|each| self.get(each, lane))),
            Op::Binary(Binary::And | Binary::Mul, pair)
                if pair.iter().any(|each| of(each) == Some(0)) =>
            {
                return Cell::known(0);
            }
            Op::Binary(Binary::Or, pair)
                if scalar == Scalar::Bool && pair.iter().any(|each| of(each) == Some(1)) =>
            {
                return Cell::known(1);
            }
            // A `ulong` may not fit the arithmetic here.
            _ if scalar.is_float() || scalar == Scalar::ULong => None,
            Op::Constant(number) => Some(*number),
            Op::Argument(at) => self.script.arguments.get(*at).copied().filter(|_| lanes == 1),
            Op::Id(id, axis) => Some(self.id(*id, *axis).into()),
            Op::Binary(op, [a, b]) => of(a).zip(of(b)).and_then(|(a, b)| op.fold(scalar, a, b)),
            Op::Compare(test, [a, b]) => of(a).zip(of(b)).map(|(a, b)| test.holds(a, b).into()),
            Op::Not(a) => of(a).map(|a| if scalar == Scalar::Bool { 1 - a } else { !a }),
            Op::Convert(a) => of(a),
            Op::Reinterpret(a) if self.kernel[*a].ty.lanes == lanes => of(a),
            Op::Call(name, operands) if **name == *"abs" => of(&operands[0]).map(i64::wrapping_abs),
            _ => None,
        };
        let doubt = op.operands().map(|operand| self.get(operand, lane).doubt).max().flatten();
        let keeps_only_right_bytes = |doubt: &Doubt| {
            matches!(op, Op::Convert(a) if !self.kernel[*a].ty.scalar.is_float() && !scalar.is_float())
                && scalar.size() <= doubt.right_bytes.0.into()
        };
        let doubt = doubt.filter(|doubt| !keeps_only_right_bytes(doubt));
        Cell {
            number: number.map(|number| scalar.wrap(number)),
            doubt: doubt.map(Doubt::in_every_byte),
        }
    }
}

fn choose([condition, then, otherwise]: [Cell; 3]) -> Cell {
    match condition.number {
        Some(0) => otherwise,
        Some(_) => then,
        None => {
            let either = then.doubt.max(otherwise.doubt).map(|doubt| doubt.unless(true));
            let both = then.doubt.min(otherwise.doubt);
            Cell { number: None, doubt: condition.doubt.max(either).max(both) }
        }
    }
}
