//! Lets one item of the device play several items of a group that work together.
//!
//! The barriers, and the loops and branches round them, stay where they are and run once. OpenCL
//! requires the whole group to take those alike, so the first role decides for all. Each stretch
//! between them goes into a loop over the roles.

use super::ids::{Identity, ItemCopier};
use super::stretches::{Fate, Lifetime, Stretches};
use crate::ir::{
    Binary, Block, Builder, Comparison, Copier, Id, Memory, MemoryId, Op, Place, Space, Statement,
    Value, walk,
};
use crate::types::Scalar;
use crate::unsupported::{Result, Unsupported};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::mem;

type Identify<'a> = dyn Fn(&mut Builder, [Value; 3]) -> Identity + 'a;

/// The roles of one item of the device.
pub struct Roles<'a> {
    /// How many there are along each axis.
    pub counts: [u32; 3],
    /// Halide's group, which all of them belong to.
    pub group: [Value; 3],
    /// Maps a role's position to Halide's item. If it is `None`, the roles are the whole group: a
    /// role's position is its local id, and the barriers are removed.
    pub identify: Option<&'a Identify<'a>>,
}

/// Appends `body` as an item with these roles runs it.
pub fn play(builder: &mut Builder, roles: &Roles, body: Block) -> Result<()> {
    let stretches = Stretches::of(&builder.kernel, &body);
    let mut player = Player {
        builder,
        roles,
        total: roles.counts.iter().product(),
        stretches,
        uniform: Copier::default(),
        arrays: FxHashMap::default(),
    };
    player.block(body)
}

struct Player<'a> {
    builder: &'a mut Builder,
    roles: &'a Roles<'a>,
    total: u32,
    stretches: Stretches,
    /// The values that stay outside the loops over roles.
    uniform: Copier,
    /// Where each kept value is.
    arrays: FxHashMap<Value, MemoryId>,
}

impl Player<'_> {
    fn block(&mut self, block: Block) -> Result<()> {
        let mut stretch = Block::new();
        for mut statement in block {
            if !statement.has_barrier() {
                stretch.extend(self.outside_the_roles(statement)?);
                continue;
            }
            self.stretch(mem::take(&mut stretch));
            match statement {
                Statement::Barrier(_) if self.roles.identify.is_none() => continue,
                Statement::AtomicUpdate { .. } => {
                    return Err(Unsupported::ForeignCall("barrier".into()));
                }
                _ => self.decide_by_first_role(&mut statement),
            }
            for inner in statement.blocks_mut() {
                self.builder.open();
                self.block(mem::take(inner))?;
                *inner = self.builder.close();
            }
            self.builder.push(statement);
        }
        self.stretch(stretch);
        Ok(())
    }

    /// Emits the part of a statement that runs once for all roles, and returns the part that is
    /// left for each role.
    #[inline(never)]
    fn outside_the_roles(&mut self, statement: Statement) -> Result<Option<Statement>> {
        match statement {
            Statement::Let(value) if self.stretches.fates[&value] == Fate::Uniform => {
                match self.builder.kernel[value].op {
                    Op::Id(Id::Group, axis) => self.uniform.replace(value, self.roles.group[axis]),
                    _ => drop(self.uniform.value(self.builder, value)),
                }
                return Ok(None);
            }
            Statement::Let(value) if self.stretches.fates[&value] == Fate::Kept => {
                let ty = self.builder.ty(value);
                let element = if ty.scalar == Scalar::Bool { Scalar::UChar } else { ty.scalar };
                let array = Memory::new("a value", Space::Private(ty.lanes as u32), element);
                let array = self.builder.kernel.add_memory(array);
                self.arrays.insert(value, array);
                self.allocate_for_all(array)?;
            }
            Statement::Allocate(memory) => {
                if self.stretches.lifetimes[&memory] == Lifetime::Kept {
                    self.allocate_for_all(memory)?;
                }
                return Ok(None);
            }
            _ => {}
        }
        Ok(Some(statement))
    }

    fn allocate_for_all(&mut self, id: MemoryId) -> Result<()> {
        let memory = &mut self.builder.kernel[id];
        if let Space::Private(length) = &mut memory.space {
            let all = length.checked_mul(self.total).filter(|&all| i32::try_from(all).is_ok());
            *length = all.ok_or_else(|| Unsupported::Variable(memory.name.clone()))?;
        }
        self.stretches.lifetimes.insert(id, Lifetime::Kept);
        self.builder.push(Statement::Allocate(id));
        Ok(())
    }

    #[inline(never)]
    fn decide_by_first_role(&mut self, statement: &mut Statement) {
        let first = [self.builder.int(0); 3];
        let needed: Vec<Value> = statement.operands().collect();
        if !needed.is_empty() {
            self.as_role(first, |this, copier| {
                needed.into_iter().for_each(|value| this.import(copier, value));
                copier.values.operands(statement);
            });
        }
    }

    /// Calls `build` with a copier for the role at `position`.
    fn as_role(&mut self, position: [Value; 3], build: impl FnOnce(&mut Self, &mut ItemCopier)) {
        let identity = match self.roles.identify {
            Some(identify) => identify(self.builder, position),
            None => Identity { local: position, group: self.roles.group, exists: None },
        };
        let [width, height, _] = self.roles.counts.map(|count| self.builder.int(count));
        let row = self.builder.multiply_add(position[2], height, position[1]);
        let role = self.builder.multiply_add(row, width, position[0]);
        // The roles' copies of one element lie side by side, so that several can be one vector.
        let (total, lifetimes) = (self.total, mem::take(&mut self.stretches.lifetimes));
        let relocate = |builder: &mut Builder, place: &mut Place| {
            if lifetimes.get(&place.memory) == Some(&Lifetime::Kept) {
                let (index, step) = (builder.convert(place.index, Scalar::Int), builder.int(total));
                place.index = builder.multiply_add(index, step, role);
                place.offsets.iter_mut().flatten().for_each(|offset| *offset *= total as i32);
            }
        };
        build(self, &mut ItemCopier { values: Copier::default(), identity, relocate: &relocate });
        self.stretches.lifetimes = lifetimes;
    }

    fn kept_place(&mut self, copier: &ItemCopier, value: Value) -> (Place, Scalar) {
        let array = self.arrays[&value];
        let element = self.builder.kernel[array].element;
        let mut place =
            Place::dense(array, self.builder.int(0), element.times(self.builder.ty(value).lanes));
        (copier.relocate)(self.builder, &mut place);
        (place, element)
    }

    /// Makes a value of an earlier stretch known to the copier.
    fn import(&mut self, copier: &mut ItemCopier, value: Value) {
        if copier.values.replacement(value).is_some() {
            return;
        }
        match self.stretches.fates.get(&value) {
            Some(Fate::Uniform) => copier.values.replace(value, self.uniform.resolve(value)),
            Some(Fate::Recomputed(_)) => {
                let operands: Vec<Value> = self.builder.kernel[value].op.operands().collect();
                operands.into_iter().for_each(|operand| self.import(copier, operand));
                copier.value(self.builder, value);
            }
            Some(Fate::Kept) => {
                let ty = self.builder.ty(value);
                let (place, element) = self.kept_place(copier, value);
                let loaded = self.builder.load(element.times(ty.lanes), place);
                copier.values.replace(value, self.builder.convert(loaded, ty.scalar));
            }
            Some(Fate::Passing) | None => {}
        }
    }

    #[inline(never)]
    fn stretch(&mut self, stretch: Block) {
        if stretch.is_empty() {
            return;
        }
        let kernel = &self.builder.kernel;
        let (mut imports, mut own_arrays, mut own_values) =
            (Vec::new(), BTreeSet::new(), BTreeSet::new());
        walk(&stretch, &mut |statement| {
            kernel.uses_of(statement, |value| {
                imports.extend((!own_values.contains(&value)).then_some(value))
            });
            if let Statement::Let(value) = statement {
                own_values.insert(*value);
            }
            let accessed = kernel.read_by(statement).into_iter().chain(statement.written());
            let lifetime = |memory: &MemoryId| self.stretches.lifetimes.get(memory);
            own_arrays.extend(
                accessed.filter(|memory| matches!(lifetime(memory), Some(Lifetime::Within(_)))),
            );
        });
        let counts = [0, 1, 2].map(|axis| self.roles_that_work(&stretch, axis));
        let counters = [0; 3].map(|_| self.builder.bound(Scalar::Int));
        self.builder.open();
        self.as_role(counters, |this, copier| {
            this.builder.open();
            own_arrays
                .into_iter()
                .for_each(|memory| this.builder.push(Statement::Allocate(memory)));
            imports.into_iter().for_each(|value| this.import(copier, value));
            stretch.into_iter().for_each(|statement| this.copy_and_keep(copier, statement));
            let body = this.builder.close();
            this.builder.when(copier.identity.exists, |builder| {
                body.into_iter().for_each(|each| builder.push(each))
            });
        });
        let body = self.builder.close();
        self.builder.push(Statement::Roles { counters, counts, body });
    }

    fn copy_and_keep(&mut self, copier: &mut ItemCopier, statement: Statement) {
        match statement {
            Statement::Let(old) if self.arrays.contains_key(&old) => {
                let new = copier.value(self.builder, old);
                let (place, element) = self.kept_place(copier, old);
                let stored = self.builder.convert(new, element);
                self.builder.store(place, stored);
            }
            other => copier.statement(self.builder, other),
        }
    }

    /// Halide sizes a group for its largest stage, and guards the others as in `if (x < 18)`. If
    /// the roles are the whole group, the loop over them can stop at that limit.
    fn roles_that_work(&mut self, stretch: &[Statement], axis: usize) -> Value {
        let all = self.builder.int(self.roles.counts[axis]);
        let limits = stretch.iter().filter_map(|statement| match statement {
            Statement::Let(value) if !self.arrays.contains_key(value) => None,
            Statement::If { condition, otherwise, .. } if otherwise.is_empty() => {
                Some(self.limit_in(*condition, axis, 4))
            }
            _ => Some(None),
        });
        let limits: Option<Vec<Value>> = limits.collect();
        let limits = limits.filter(|_| self.roles.identify.is_none()).unwrap_or_default();
        let largest = limits.into_iter().reduce(|a, b| self.builder.binary(Binary::Max, a, b));
        largest.map_or(all, |limit| self.builder.binary(Binary::Min, all, limit))
    }

    /// A value that the local id must be below for `condition` to hold, looking `depth` terms deep.
    fn limit_in(&self, condition: Value, axis: usize, depth: usize) -> Option<Value> {
        let kernel = &self.builder.kernel;
        match kernel[condition].op {
            Op::Binary(Binary::And, terms) if depth > 0 => {
                terms.into_iter().find_map(|term| self.limit_in(term, axis, depth - 1))
            }
            Op::Compare(Comparison::Less, [id, limit])
                if self.is_at_least_the_id(id, axis, depth) =>
            {
                let is_uniform =
                    matches!(self.stretches.fates.get(&limit), None | Some(Fate::Uniform));
                is_uniform.then(|| self.uniform.resolve(limit))
            }
            _ => None,
        }
    }

    /// Halide joins `x < 9 && y < 9` into `max(x, y) < 9`.
    fn is_at_least_the_id(&self, value: Value, axis: usize, depth: usize) -> bool {
        match self.builder.kernel[value].op {
            Op::Binary(Binary::Max, terms) if depth > 0 => {
                terms.into_iter().any(|term| self.is_at_least_the_id(term, axis, depth - 1))
            }
            ref op => *op == Op::Id(Id::Local, axis),
        }
    }
}
