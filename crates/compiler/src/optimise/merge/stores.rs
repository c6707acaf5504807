//! Holds stores back until something could notice, and then writes each run of elements at once.

use super::{Merger, Row};
use crate::interval::Interval;
use crate::ir::{Block, Lane, Op, Place, Statement, Value};
use crate::types::Scalar;
use std::collections::BTreeMap;
use std::mem;

/// So that looking through them takes no time.
const MOST_ROWS_HELD: usize = 64;

/// The elements of one row that wait to be stored.
struct Held {
    row: Row,
    reach: Interval,
    elements: BTreeMap<i32, Lane>,
}

impl Held {
    fn may_overlap(&self, place: &Place, ty: Scalar) -> bool {
        match Row::of(place, ty) {
            row if row == self.row => {
                place.offsets.iter().flatten().any(|offset| self.elements.contains_key(offset))
            }
            row => row.memory == self.row.memory && self.reach.overlaps(place.reach),
        }
    }
}

impl Merger {
    pub(super) fn merge_stores(&mut self, block: Block) -> Block {
        let mut held: Vec<Held> = Vec::new();
        self.builder.open();
        for statement in block {
            match &statement {
                Statement::Let(value) => {
                    let definition = self.builder.kernel[*value].clone();
                    if let Op::Load(place) = &definition.op {
                        self.release(&mut held, |each| {
                            each.may_overlap(place, definition.ty.scalar)
                        });
                    }
                }
                Statement::Store { place, value } => {
                    let row = Row::of(place, self.builder.ty(*value).scalar);
                    let is_a_part = self.is_a_part(place);
                    let is_full = held.len() >= MOST_ROWS_HELD;
                    let joins = |each: &Held| is_a_part && each.row == row;
                    self.release(&mut held, |each| {
                        is_full || !joins(each) && each.may_overlap(place, row.ty)
                    });
                    if is_a_part {
                        let at = held.iter().position(joins).unwrap_or(held.len());
                        if at == held.len() {
                            held.push(Held { row, reach: place.reach, elements: BTreeMap::new() });
                        }
                        self.hold(&mut held[at], place, *value);
                        continue;
                    }
                }
                Statement::Allocate(_) => {}
                _ => self.release(&mut held, |_| true),
            }
            self.builder.push(statement);
        }
        self.release(&mut held, |_| true);
        self.builder.close()
    }

    /// A run that has become whole is stored at once, which frees its registers.
    fn hold(&mut self, held: &mut Held, place: &Place, value: Value) {
        held.reach = held.reach.union(place.reach);
        let lanes = place.offsets.iter().enumerate();
        held.elements
            .extend(lanes.filter_map(|(lane, &offset)| Some((offset?, self.lane(value, lane)))));
        let offsets = || place.offsets.iter().flatten().copied();
        let (Some(first), Some(last)) = (offsets().min(), offsets().max()) else { return };
        let is_held = |offset: &i32| held.elements.contains_key(offset);
        let start = (i32::MIN..=first).rev().take_while(is_held).last().unwrap_or(first);
        let end = (first..).find(|offset| !is_held(offset)).unwrap_or(first);
        let is_long = end - start >= self.widest(held.row) || first < last;
        if end > last
            && is_long
            && self.granule(held.row).is_some_and(|granule| start % granule == 0)
        {
            let run =
                (start..end).filter_map(|offset| held.elements.remove_entry(&offset)).collect();
            self.store(held, run);
        }
    }

    fn release(&mut self, held: &mut Vec<Held>, is_due: impl Fn(&Held) -> bool) {
        for mut each in held.extract_if(.., |each| is_due(each)) {
            let elements = Vec::from_iter(mem::take(&mut each.elements));
            self.store(&each, elements);
        }
    }

    fn store(&mut self, &Held { row, reach, .. }: &Held, elements: Vec<(i32, Lane)>) {
        let mut rest = &elements[..];
        while let Some(&(first, _)) = rest.first() {
            let run = rest.iter().zip(first..).take(self.widest(row) as usize);
            let width =
                1 << run.take_while(|&(element, offset)| element.0 == offset).count().ilog2();
            let is_allowed = self
                .granule(row)
                .is_some_and(|granule| first % granule == 0 && width >= granule as usize);
            let (part, after) = rest.split_at(if is_allowed { width } else { 1 });
            let value = self.builder.pack(part.iter().map(|element| element.1).collect());
            let place = self.place(row, part.iter().map(|element| Some(element.0)).collect());
            self.builder.store(Place { reach, ..place }, value);
            rest = after;
        }
    }
}
