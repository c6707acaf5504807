//! Evaluates loads, stores and atomics. An access whose lanes lie at constant distances stays one
//! access, whatever those are; a later pass makes wide loads and stores of it.

use super::{Evaluator, Frame, Symbol, Write};
use crate::interval::Interval;
use crate::ir::{
    Binary, Block, Definition, Memory, MemoryId, Op, Place, Space, Statement, Value, walk,
};
use crate::optimise::linear::Linear;
use crate::types::{Numeric, Scalar};
use crate::unsupported::{Result, Unsupported};
use std::rc::Rc;

/// How many writes a load looks back past for an earlier load of the same place.
const WRITES_LOOKED_PAST: usize = 48;
/// A place's offsets stay below about this, and the rest of a constant goes into its index.
const OFFSET_LIMIT: i64 = 1 << 28;

/// One element in each lane.
struct Elements {
    memory: MemoryId,
    index: Linear,
    ty: Scalar,
    /// Whether each lane has a copy of its own, which it may read whether or not it is at work.
    is_own: bool,
}

impl Evaluator<'_> {
    pub(super) fn allocate(&mut self, frame: &mut Frame, id: MemoryId) -> Result<()> {
        let mut memory: Memory = self.source[id].clone();
        if let Space::Private(length) = &mut memory.space {
            *length = length
                .checked_mul(self.lanes as u32)
                .ok_or(Unsupported::Form("an array is too long"))?;
        }
        let own = self.out.builder.kernel.add_memory(memory);
        self.out.builder.push(Statement::Allocate(own));
        frame.arrays.insert(id, own);
        Ok(())
    }

    /// Says that a memory may have changed anywhere.
    pub(super) fn forget(&mut self, memory: MemoryId) {
        self.writes.entry(memory).or_default().push(None);
    }

    /// Before a loop, whose later rounds see what its earlier ones wrote.
    pub(super) fn forget_writes_of(&mut self, block: &[Statement], frames: &[Frame]) {
        let mut written = std::collections::BTreeSet::new();
        let mut has_barrier = false;
        walk(block, &mut |statement| {
            written.extend(statement.written());
            has_barrier |= matches!(statement, Statement::Barrier(_));
        });
        for memory in written {
            frames.iter().for_each(|frame| self.forget(self.memory_in(frame, memory)));
        }
        if has_barrier {
            self.forget_what_items_share();
        }
    }

    pub(super) fn forget_what_items_share(&mut self) {
        let source = self.source;
        let is_shared =
            |memory: &MemoryId| !source[*memory].is_read_only && !source[*memory].is_private();
        source.memories().filter(is_shared).for_each(|memory| self.forget(memory));
    }

    fn memory_in(&self, frame: &Frame, memory: MemoryId) -> MemoryId {
        *frame.arrays.get(&memory).or(self.outer.arrays.get(&memory)).unwrap_or(&memory)
    }

    /// For each of the source's lanes of an access, the elements that it reaches.
    fn elements(&mut self, frame: &Frame, place: &Place, ty: Scalar) -> Vec<Elements> {
        let (memory, first) =
            (self.memory_in(frame, place.memory), self.read_int(frame, place.index));
        let (is_own, lanes) = (frame.arrays.contains_key(&place.memory), self.lanes);
        let at = |offset: &Option<i32>| {
            let index = first.offset(offset.unwrap_or_default().into());
            let index = if is_own {
                Linear::lane_numbers(lanes).plus_times(lanes as i64, &index)
            } else {
                index
            };
            Elements { memory, index, ty, is_own }
        };
        place.offsets.iter().map(at).collect()
    }

    /// The place of the chosen lanes, of which the first stands for the terms that vary.
    fn place(&mut self, elements: &Elements, lanes: &[Option<usize>]) -> Place {
        let Elements { memory, index, ty, .. } = elements;
        let used = || lanes.iter().flatten().copied();
        let first = used().next().unwrap_or_default();
        let (varying, uniform) =
            index.without_constants().partition(|atom, _| self.out.ty(atom).is_vector());
        let distant = index.constant_in(first) / OFFSET_LIMIT * OFFSET_LIMIT;
        let mut base = self.out.compute(&uniform.offset(distant));
        if !varying.terms.is_empty() {
            let all = self.out.compute(&varying);
            let own = self.out.extract(all, first);
            base = if self.out.kernel().constant(base) == Some(0) {
                own
            } else {
                self.out.binary(Binary::Add, base, own)
            };
        }
        let constants =
            Interval::around(used().map(|lane| index.constant_in(lane))).unwrap_or(Interval::ALL);
        let size = ty.size() as i64;
        let reach = (self.out.range_of_terms(index) + constants) * Interval::point(size)
            + Interval::new(0, size - 1);
        let offsets = lanes
            .iter()
            .map(|lane| lane.map(|lane| (index.constant_in(lane) - distant) as i32))
            .collect();
        Place { memory: *memory, index: base, offsets, alignment: ty.size(), reach }
    }

    /// The place of all lanes at once, if their distances are constant.
    fn joint_place(&mut self, elements: &Elements) -> Option<Place> {
        let index = &elements.index;
        if index.terms.iter().any(|term| self.out.ty(term.0).is_vector()) {
            return None;
        }
        let is_an_own_row =
            elements.is_own && index.minus(&Linear::lane_numbers(self.lanes)).constants.len() == 1;
        if !self.out.varies(index) {
            Some(self.place(elements, &[Some(0)]))
        } else if is_an_own_row || self.active.mask.is_none() {
            let is_used = |lane: &usize| is_an_own_row || self.active.has(*lane);
            let lanes = Vec::from_iter((0..self.lanes).map(|lane| Some(lane).filter(is_used)));
            Some(self.place(elements, &lanes))
        } else {
            None
        }
    }

    /// The operation that loads a place, and how many writes to its memory have a bearing on it.
    fn load_key(&self, place: Place, ty: Numeric) -> (Definition, usize) {
        let writes = self.writes.get(&place.memory).map_or(&[][..], Vec::as_slice);
        let is_elsewhere = |write: &&Write| {
            write.as_ref().is_some_and(|(to, of)| !place.may_overlap(ty.scalar, to, *of))
        };
        let harmless =
            writes.iter().rev().take(WRITES_LOOKED_PAST).take_while(is_elsewhere).count();
        (Definition { ty, op: Op::Load(place) }, writes.len() - harmless)
    }

    fn load_place(&mut self, place: Place, scalar: Scalar) -> Value {
        let ty = scalar.times(place.offsets.len());
        let (definition, writes_before) = self.load_key(place, ty);
        self.out.emit(definition, writes_before)
    }

    pub(super) fn load(&mut self, frame: &Frame, place: &Place, ty: Scalar) -> Rc<[Symbol]> {
        self.elements(frame, place, ty)
            .into_iter()
            .map(|elements| self.load_elements(elements))
            .collect()
    }

    fn load_elements(&mut self, mut elements: Elements) -> Symbol {
        if let Some(place) = self.joint_place(&elements) {
            let value = self.load_place(place, elements.ty);
            return self.symbol(value);
        }
        elements.index = self.zero_where_masked(&elements.index);
        let values = self.in_each_lane(|this, lane| {
            let place = this.place(&elements, &[Some(lane)]);
            this.load_place(place, elements.ty)
        });
        self.gathered(&values, 0)
    }

    /// A lane that a mask has switched off reads element 0, which every memory has.
    fn zero_where_masked(&mut self, index: &Linear) -> Linear {
        let Some(mask) = self.active.mask.filter(|_| self.out.varies(index)) else {
            return index.clone();
        };
        let (wanted, zero) = (self.out.compute(index), self.out.int(0));
        let safe = self.out.select(mask, wanted, zero);
        self.out.linear(safe, self.out.range(index).union(Interval::point(0)))
    }

    fn store_place(&mut self, place: Place, value: Value) {
        let ty = self.out.ty(value);
        self.writes.entry(place.memory).or_default().push(Some((place.clone(), ty.scalar)));
        // Where two lanes share an element, only the last one's value is there to load.
        if place.start().is_some() {
            self.out.remember(self.load_key(place.clone(), ty), value);
        }
        self.out.builder.store(place, value);
    }

    pub(super) fn store(&mut self, frame: &Frame, place: &Place, stored: Value) {
        let symbols = self.read(frame, stored);
        for (elements, symbol) in
            self.elements(frame, place, self.source[stored].ty.scalar).iter().zip(&*symbols)
        {
            let mut value = self.value(symbol);
            match self.joint_place(elements) {
                Some(place) if place.offsets.len() == self.lanes => {
                    let covers_idle_lanes = place.uses_every_lane() && !self.active.is_every_role();
                    if let Some(mask) = self.active_mask().filter(|_| covers_idle_lanes) {
                        let old = self.load_place(place.clone(), elements.ty);
                        value = self.out.select(mask, value, old);
                    }
                    let value = self.out.widen(value, self.lanes);
                    self.store_place(place, value);
                }
                _ => self.for_each_active_lane(|this, lane| {
                    let (place, own) =
                        (this.place(elements, &[Some(lane)]), this.out.extract(value, lane));
                    this.store_place(place, own);
                }),
            }
        }
    }

    /// In the order of the lanes, and under the mask if there is one.
    fn for_each_active_lane(&mut self, mut effect: impl FnMut(&mut Self, usize)) {
        for lane in self.active.lanes() {
            let Some(mask) = self.active.mask else {
                effect(self, lane);
                continue;
            };
            let condition = self.out.extract(mask, lane);
            self.out.open();
            effect(self, lane);
            let then = self.out.close();
            self.out.builder.push(Statement::If { condition, then, otherwise: Block::new() });
        }
    }

    pub(super) fn atomic_add(&mut self, frame: &Frame, place: &Place, amount: Value) {
        let elements = self.elements(frame, place, self.source[amount].ty.scalar).remove(0);
        let amount = self.read(frame, amount);
        let amount = self.value(&amount[0]);
        // On a CPU one item runs the whole group, so nothing can interfere in shared memory.
        let is_alone =
            self.tuning.plan.is_for_a_cpu() && self.source[place.memory].space == Space::Shared;
        self.for_each_active_lane(|this, lane| {
            let (place, value) =
                (this.place(&elements, &[Some(lane)]), this.out.extract(amount, lane));
            if is_alone {
                let old = this.load_place(place.clone(), elements.ty);
                let sum = this.out.binary(Binary::Add, old, value);
                this.store_place(place, sum);
            } else {
                this.forget(place.memory);
                this.out.builder.push(Statement::AtomicAdd { place, value });
            }
        });
    }

    pub(super) fn atomic_update(&mut self, frame: &mut Frame, statement: &Statement) -> Result<()> {
        let (Statement::AtomicUpdate { place, old, body, new }, 1) = (statement, self.lanes) else {
            return Err(Unsupported::Form("an atomic exchange has no lanes"));
        };
        let ty = self.source[*old].ty.scalar;
        let elements = self.elements(frame, place, ty).remove(0);
        let place = self.place(&elements, &[Some(0)]);
        self.forget(place.memory);
        self.out.open();
        let seen = self.out.bound(ty);
        frame.values.insert(*old, [self.symbol(seen)].into());
        self.block(std::slice::from_mut(frame), body)?;
        let new = self.read(frame, *new);
        let new = self.value(&new[0]);
        let body = self.out.close();
        self.forget(place.memory);
        self.out.builder.push(Statement::AtomicUpdate { place, old: seen, body, new });
        Ok(())
    }

    fn coordinates(&mut self, symbols: &[Rc<[Symbol]>]) -> Vec<Value> {
        let safe = |symbols: &Rc<[Symbol]>| match &symbols[0] {
            Symbol::Int(coordinate) => {
                let safe = self.zero_where_masked(coordinate);
                self.out.compute(&safe)
            }
            other => self.value(other),
        };
        symbols.iter().map(safe).collect()
    }

    pub(super) fn texel(
        &mut self,
        memory: MemoryId,
        coordinates: &[Rc<[Symbol]>],
        ty: Scalar,
    ) -> Symbol {
        let coordinates = self.coordinates(coordinates);
        let writes_before = self.writes.get(&memory).map_or(0, Vec::len);
        let values = self.in_each_lane(|this, lane| {
            let own = coordinates.iter().map(|&each| this.out.extract(each, lane)).collect();
            this.out.emit(Definition { ty: ty.into(), op: Op::Texel(memory, own) }, writes_before)
        });
        self.gathered(&values, 0)
    }

    pub(super) fn write_texel(
        &mut self,
        frame: &Frame,
        memory: MemoryId,
        coordinates: &[Value],
        value: Value,
    ) {
        let coordinates: Vec<_> = coordinates.iter().map(|&each| self.read(frame, each)).collect();
        let (coordinates, value) = (self.coordinates(&coordinates), self.read(frame, value));
        let value = self.value(&value[0]);
        self.forget(memory);
        self.for_each_active_lane(|this, lane| {
            let coordinates =
                coordinates.iter().map(|&each| this.out.extract(each, lane)).collect();
            let value = this.out.extract(value, lane);
            this.out.builder.push(Statement::WriteTexel { memory, coordinates, value });
        });
    }
}
