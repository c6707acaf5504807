//! A stage that Halide computes for a whole block, but stores in registers, gets an array of the block's
//! size in every item, of which each item touches only its own few elements. This shrinks such an array to
//! those, which then fit in registers.

use super::linear::Linear;
use crate::interval::Interval;
use crate::ir::{
    Binary, Block, Builder, Definition, Kernel, MemoryId, Op, Place, Space, Statement, Value, walk,
};
use crate::types::Scalar;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::mem;

/// What is known of the kernel's integers.
#[derive(Default)]
struct Indices {
    forms: FxHashMap<Value, Linear>,
    /// For each value that an item never sees change, the first one that is computed in the same way.
    fixed: FxHashMap<Value, Value>,
    first_computed: FxHashMap<Definition, Value>,
    /// The ranges of the counters of loops whose lengths are constant.
    counters: FxHashMap<Value, Interval>,
}

/// The accesses to one private array, all of which add the same fixed amount to their indices.
struct Footprint {
    fixed: Linear,
    /// Of the rest.
    range: Interval,
    /// The rest, for as long as it is a constant in every access.
    elements: Option<BTreeSet<i64>>,
}

pub(super) fn compact_arrays(kernel: Kernel) -> Kernel {
    let mut indices = Indices::default();
    let mut footprints: FxHashMap<MemoryId, Option<Footprint>> = FxHashMap::default();
    walk(&kernel.body, &mut |statement| {
        indices.learn(&kernel, statement);
        if let Some((place, ty)) =
            statement.access(&kernel).filter(|(place, _)| kernel[place.memory].is_private())
        {
            let own =
                indices.footprint(place).filter(|_| ty.scalar == kernel[place.memory].element);
            let all = match footprints.remove(&place.memory) {
                Some(earlier) => earlier.zip(own).and_then(|(earlier, own)| earlier.joined(own)),
                None => own,
            };
            footprints.insert(place.memory, all);
        }
    });
    let (mut builder, body) = Builder::rebuild(kernel);
    let shrinks = |(memory, footprint): (MemoryId, Option<Footprint>)| {
        let (footprint, Space::Private(length)) = (footprint?, &mut builder.kernel[memory].space)
        else {
            return None;
        };
        *length = u32::try_from(footprint.length()).ok().filter(|needed| needed < length)?;
        Some((memory, footprint))
    };
    let footprints = footprints.into_iter().filter_map(shrinks).collect();
    indices.reindex(&mut builder, body, &footprints);
    builder.finish()
}

impl Footprint {
    fn joined(self, other: Footprint) -> Option<Footprint> {
        let elements = self.elements.zip(other.elements).map(|(mut all, more)| {
            all.extend(more);
            all
        });
        (self.fixed == other.fixed).then(|| Footprint {
            fixed: self.fixed,
            range: self.range.union(other.range),
            elements,
        })
    }

    fn length(&self) -> i64 {
        self.elements
            .as_ref()
            .map_or(self.range.high.saturating_sub(self.range.low).saturating_add(1), |all| {
                all.len() as i64
            })
    }

    /// Where the element at a constant distance from the fixed amount now is.
    fn position(&self, distance: i64) -> i64 {
        self.elements
            .as_ref()
            .map_or(distance - self.range.low, |all| all.range(..distance).count() as i64)
    }
}

impl Indices {
    fn form(&self, kernel: &Kernel, value: Value) -> Linear {
        let known = kernel
            .constant(value)
            .map(Linear::constant)
            .or_else(|| self.forms.get(&value).cloned());
        known.unwrap_or_else(|| Linear::atom(*self.fixed.get(&value).unwrap_or(&value)))
    }

    fn learn(&mut self, kernel: &Kernel, statement: &Statement) {
        kernel.uses_of(statement, |value| {
            if matches!(kernel[value].op, Op::Constant(_) | Op::Argument(_)) {
                self.fix(value, kernel[value].clone());
                self.forms
                    .extend(kernel.constant(value).map(|number| (value, Linear::constant(number))));
            }
        });
        match *statement {
            Statement::For { counter, start, end, .. } => {
                let ends = self
                    .form(kernel, start)
                    .as_constant()
                    .zip(self.form(kernel, end).as_constant());
                self.counters.extend(
                    ends.map(|(start, end)| (counter, Interval::new(start, (end - 1).max(start)))),
                );
            }
            Statement::Let(value) => {
                let mut definition = kernel[value].clone();
                if definition.op.memory().is_none()
                    && definition.op.operands().all(|each| self.fixed.contains_key(&each))
                {
                    definition.op.operands_mut().for_each(|each| *each = self.fixed[each]);
                    self.fix(value, definition);
                }
                let form = self
                    .sum(kernel, value)
                    .filter(Linear::is_modest)
                    .unwrap_or_else(|| self.form(kernel, value));
                self.forms.insert(value, form);
            }
            _ => {}
        }
    }

    fn fix(&mut self, value: Value, definition: Definition) {
        self.fixed.insert(value, *self.first_computed.entry(definition).or_insert(value));
    }

    fn sum(&self, kernel: &Kernel, value: Value) -> Option<Linear> {
        let Definition { ty, op: Op::Binary(op, operands) } = &kernel[value] else { return None };
        let [a, b] =
            (*ty == Scalar::Int.into()).then(|| operands.map(|each| self.form(kernel, each)))?;
        match op {
            Binary::Add => Some(a.plus(&b)),
            Binary::Sub => Some(a.minus(&b)),
            Binary::Mul => b.as_constant().map(|factor| a.times(factor)),
            _ => None,
        }
    }

    /// An index as the amount that is fixed for an item, and the rest.
    fn parts(&self, place: &Place) -> Option<(Linear, Linear)> {
        Some(self.forms.get(&place.index)?.partition(|atom, _| self.fixed.contains_key(&atom)))
    }

    fn footprint(&self, place: &Place) -> Option<Footprint> {
        let (fixed, rest) = self.parts(place)?;
        let distances =
            || place.offsets.iter().flatten().map(|&offset| rest.constants[0] + i64::from(offset));
        let mut range = Interval::around(distances())?;
        for (counter, factor) in &rest.terms {
            range = range + *self.counters.get(counter)? * Interval::point(*factor);
        }
        Some(Footprint {
            fixed,
            range,
            elements: rest.terms.is_empty().then(|| distances().collect()),
        })
    }

    fn reindex(
        &self,
        builder: &mut Builder,
        block: Block,
        footprints: &FxHashMap<MemoryId, Footprint>,
    ) {
        for mut statement in block {
            for inner in statement.blocks_mut() {
                *inner =
                    builder.block(|builder| self.reindex(builder, mem::take(inner), footprints));
            }
            let access = statement.access(&builder.kernel).map(|(place, _)| place.clone());
            if let Some(mut place) = access
                && let Some((footprint, (_, rest))) =
                    footprints.get(&place.memory).zip(self.parts(&place))
            {
                place.index = builder.int(0);
                for &(counter, factor) in &rest.terms {
                    let factor = builder.int(factor);
                    place.index = builder.multiply_add(counter, factor, place.index);
                }
                let position =
                    |offset: i32| footprint.position(rest.constants[0] + i64::from(offset)) as i32;
                place.offsets.iter_mut().flatten().for_each(|offset| *offset = position(*offset));
                match &mut statement {
                    Statement::Let(value) => builder.kernel[*value].op = Op::Load(place),
                    Statement::Store { place: old, .. } => *old = place,
                    _ => {}
                }
            }
            builder.push(statement);
        }
    }
}
