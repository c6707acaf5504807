//! Holds stores back until something could notice, and then writes each run of elements at once.

use super::{Merger, Row};
use crate::interval::Interval;
use crate::ir::{Block, Lane, Op, Place, Statement};
use crate::types::Scalar;
use std::collections::BTreeMap;

/// What is held back stays in registers, or else in memory of its own.
const MOST_ELEMENTS_HELD: usize = 256;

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
                    let is_full = held.iter().map(|each| each.elements.len()).sum::<usize>()
                        >= MOST_ELEMENTS_HELD;
                    let joins = |each: &Held| is_a_part && each.row == row;
                    self.release(&mut held, |each| {
                        is_full || !joins(each) && each.may_overlap(place, row.ty)
                    });
                    if is_a_part {
                        let at = held.iter().position(joins).unwrap_or(held.len());
                        if at == held.len() {
                            held.push(Held { row, reach: place.reach, elements: BTreeMap::new() });
                        }
                        held[at].reach = held[at].reach.union(place.reach);
                        let lanes = place.offsets.iter().enumerate();
                        held[at].elements.extend(lanes.filter_map(|(lane, &offset)| {
                            Some((offset?, self.lane(*value, lane)))
                        }));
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

    fn release(&mut self, held: &mut Vec<Held>, is_due: impl Fn(&Held) -> bool) {
        for Held { row, elements, .. } in held.extract_if(.., |each| is_due(each)) {
            let elements = Vec::from_iter(elements);
            let mut rest = &elements[..];
            while let Some(&(first, _)) = rest.first() {
                let run = rest
                    .iter()
                    .zip(first..)
                    .take_while(|&(element, offset)| element.0 == offset)
                    .count();
                let width = 1 << run.min(self.widest(row) as usize).ilog2();
                let is_allowed = self
                    .granule(row)
                    .is_some_and(|granule| first % granule == 0 && width >= granule as usize);
                let (part, after) = rest.split_at(if is_allowed { width } else { 1 });
                let value = self.builder.pack(part.iter().map(|element| element.1).collect());
                let place = self.place(row, part.iter().map(|element| Some(element.0)).collect());
                self.builder.store(place, value);
                rest = after;
            }
        }
    }
}
