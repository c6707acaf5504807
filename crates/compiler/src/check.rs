//! The checked form of a kernel, which makes no access out of bounds and reports one that it skips.
//!
//! Each item remembers its own first bad access. At the kernel's end, the first item to claim the
//! report fills it in. The claim is apart from the report, since the host reads that and some GPUs have
//! no atomics on host memory.

use crate::ir::{
    Binary, Block, Builder, Comparison, Extra, Id, Kernel, Memory, MemoryId, Op, Parameter, Place,
    Space, Statement, Value, drop_unused_lanes,
};
use crate::types::{Numeric, Scalar};
use rustc_hash::FxHashMap;
use std::mem;

/// The words of a report that tell the access. The rest tell the item.
const WORDS_OF_ACCESS: usize = 5;

/// One access in the kernel's text. A report counts them from 1.
pub(crate) struct Site {
    pub memory: MemoryId,
    pub is_write: bool,
    /// Of an element, in bytes.
    pub size: usize,
    /// What the lanes add to the index.
    pub offsets: Vec<i32>,
}

/// One index of an access, and what the first and the last lane add to it.
struct Reach {
    index: Value,
    offsets: [i32; 2],
    /// The first index that is in bounds, and the one after the last.
    bounds: [Value; 2],
}

struct Checker {
    builder: Builder,
    sites: Vec<Site>,
    /// The item's first bad access, as the first words of a report.
    first_fault: MemoryId,
    /// The counter of the innermost loop over roles.
    role: Value,
    positions: FxHashMap<MemoryId, usize>,
}

pub(crate) fn check(mut kernel: Kernel) -> (Kernel, Vec<Site>) {
    drop_unused_lanes(&mut kernel);
    let positions = kernel.parameters.iter().enumerate().filter_map(|(at, each)| match each {
        Parameter::Memory(memory) => Some((*memory, at)),
        Parameter::Scalar(_) => None,
    });
    let positions = positions.collect();
    let (mut builder, body) = Builder::rebuild(kernel);
    let first_fault = variable(&mut builder, Scalar::Long.times(WORDS_OF_ACCESS));
    let role = builder.int(0);
    for word in 0..WORDS_OF_ACCESS {
        store_word(&mut builder, first_fault, word, role);
    }
    let mut checker = Checker { builder, sites: Vec::new(), first_fault, role, positions };
    checker.block(body);
    report_first_fault(&mut checker.builder, first_fault);
    (checker.builder.finish(), checker.sites)
}

fn variable(builder: &mut Builder, ty: Numeric) -> MemoryId {
    let memory = Memory::new("a variable", Space::Private(ty.lanes as u32), ty.scalar);
    let memory = builder.kernel.add_memory(memory);
    builder.push(Statement::Allocate(memory));
    memory
}

fn place_at(builder: &mut Builder, memory: MemoryId, index: usize, ty: Numeric) -> Place {
    Place::dense(memory, builder.int(index as i64), ty)
}

fn store_word(builder: &mut Builder, memory: MemoryId, word: usize, value: Value) {
    let value = builder.convert(value, Scalar::Long);
    let place = place_at(builder, memory, word, Scalar::Long.into());
    builder.store(place, value);
}

fn load_word(builder: &mut Builder, memory: MemoryId, word: usize) -> Value {
    let place = place_at(builder, memory, word, Scalar::Long.into());
    builder.load(Scalar::Long.into(), place)
}

/// Compares the site of the item's first bad access with 0, which stands for none.
fn compare_site(builder: &mut Builder, first_fault: MemoryId, comparison: Comparison) -> Value {
    let (site, none) = (load_word(builder, first_fault, 0), builder.number(Scalar::Long, 0));
    builder.compare(comparison, site, none)
}

fn report_first_fault(builder: &mut Builder, first_fault: MemoryId) {
    let [claim, report] = [(Extra::Claim, Scalar::Int), (Extra::Report, Scalar::Long)]
        .map(|(extra, ty)| builder.kernel.extra_buffer(extra, ty));
    let token = builder.kernel.extra(Extra::Token, Scalar::Int);
    let has_failed = compare_site(builder, first_fault, Comparison::NotEqual);
    builder.when(Some(has_failed), |builder| {
        let (holder, old) = (variable(builder, Scalar::Long.into()), builder.bound(Scalar::Int));
        let body = builder.block(|builder| store_word(builder, holder, 0, old));
        let place = place_at(builder, claim, 0, Scalar::Int.into());
        builder.push(Statement::AtomicUpdate { place, old, body, new: token });
        let (holder, token) = (load_word(builder, holder, 0), builder.convert(token, Scalar::Long));
        let is_first = builder.compare(Comparison::NotEqual, holder, token);
        builder.when(Some(is_first), |builder| {
            let mut words = Vec::new();
            for word in 0..WORDS_OF_ACCESS {
                words.push(load_word(builder, first_fault, word));
            }
            for id in [Id::Local, Id::Group] {
                words.extend([0, 1, 2].map(|axis| builder.id(id, axis)));
            }
            words.push(builder.id(Id::LocalSize, 0));
            for (word, value) in words.into_iter().enumerate() {
                store_word(builder, report, word, value);
            }
        });
    });
}

impl Checker {
    fn block(&mut self, block: Block) {
        for mut statement in block {
            let outer_role = self.role;
            if let Statement::Roles { counters, .. } = statement {
                self.role = counters[0];
            }
            for inner in statement.blocks_mut() {
                self.builder.open();
                self.block(mem::take(inner));
                *inner = self.builder.close();
            }
            self.role = outer_role;
            self.statement(statement);
        }
    }

    #[inline(never)]
    fn statement(&mut self, statement: Statement) {
        let Some((site, reaches)) = self.site_of(&statement) else {
            return self.builder.push(statement);
        };
        self.sites.push(site);
        let Statement::Let(value) = statement else { return self.guard(&reaches, vec![statement]) };
        // The load gives zero where it is skipped.
        let builder = &mut self.builder;
        let ty = builder.ty(value);
        let loaded = variable(builder, ty);
        let (place, zero) = (place_at(builder, loaded, 0, ty), builder.number(ty, 0));
        builder.store(place.clone(), zero);
        let load = mem::replace(&mut builder.kernel[value].op, Op::Load(place.clone()));
        let then = builder.block(|builder| {
            let value = builder.emit(ty, load);
            builder.store(place, value);
        });
        self.guard(&reaches, then);
        self.builder.push(statement);
    }

    /// Nothing for a statement that makes no access, or one that is sure to be in bounds.
    fn site_of(&mut self, statement: &Statement) -> Option<(Site, Vec<Reach>)> {
        let kernel = &self.builder.kernel;
        let memory = kernel.read_by(statement).or(statement.written())?;
        let is_write = statement.written().is_some();
        let Some((place, ty)) = kernel.access(statement) else {
            let mut coordinates = Vec::new();
            kernel.uses_of(statement, |value| coordinates.push(value));
            // A write names its value first.
            let axes = coordinates.into_iter().skip(is_write.into()).enumerate();
            let reaches = axes.map(|(axis, index)| {
                let side = Extra::TextureSide { parameter: self.positions[&memory], axis };
                let bounds = [self.builder.int(0), self.builder.kernel.extra(side, Scalar::Int)];
                Reach { index, offsets: [0, 0], bounds }
            });
            return Some((Site { memory, is_write, size: 1, offsets: vec![0] }, reaches.collect()));
        };
        let offsets: Vec<i32> = place.offsets.iter().flatten().copied().collect();
        let ends = [*offsets.iter().min()?, *offsets.iter().max()?];
        let (index, size) = (place.index, ty.scalar.size());
        if let (Some(index), Some(length)) =
            (kernel.constant(index), private_length(&kernel[memory], size))
            && ends.iter().all(|&end| (0..length).contains(&index.saturating_add(end.into())))
        {
            return None;
        }
        let reach = Reach { index, offsets: ends, bounds: self.bounds(memory, size) };
        Some((Site { memory, is_write, size, offsets }, vec![reach]))
    }

    fn bounds(&mut self, memory: MemoryId, size: usize) -> [Value; 2] {
        let builder = &mut self.builder;
        if let Some(length) = private_length(&builder.kernel[memory], size) {
            return [0, length].map(|end| builder.number(Scalar::Long, end));
        }
        let bytes = match builder.kernel[memory].space {
            Space::Shared => {
                [builder.int(0), builder.kernel.extra(Extra::SharedBytes, Scalar::Int)]
            }
            _ => [Extra::FirstByte, Extra::EndByte]
                .map(|end| builder.kernel.extra(end(self.positions[&memory]), Scalar::Long)),
        };
        bytes.map(|end| builder.by_constant(Binary::Shr, end, size.ilog2()))
    }

    /// Runs `then` if every index is in bounds, and otherwise remembers the last site.
    fn guard(&mut self, reaches: &[Reach], then: Block) {
        let builder = &mut self.builder;
        let mut tests = Vec::new();
        for &Reach { index, offsets, bounds } in reaches {
            let index = builder.convert(index, Scalar::Long);
            let [first, end] =
                [0, 1].map(|side| match builder.convert(bounds[side], Scalar::Long) {
                    bound if offsets[side] == 0 => bound,
                    bound => builder.by_constant(Binary::Sub, bound, offsets[side]),
                });
            tests.push(builder.compare(Comparison::LessOrEqual, first, index));
            tests.push(builder.compare(Comparison::Less, index, end));
        }
        let condition = builder.all(tests).expect("an access has an index");
        let site = builder.int(self.sites.len() as i64);
        let words = [site, self.role].into_iter().chain(reaches.iter().map(|reach| reach.index));
        let otherwise = builder.block(|builder| {
            let is_first = compare_site(builder, self.first_fault, Comparison::Equal);
            builder.when(Some(is_first), |builder| {
                for (word, value) in words.enumerate() {
                    store_word(builder, self.first_fault, word, value);
                }
            });
        });
        builder.push(Statement::If { condition, then, otherwise });
    }
}

/// How many elements of `size` bytes a private memory holds.
pub(crate) fn private_length(memory: &Memory, size: usize) -> Option<i64> {
    let Space::Private(length) = memory.space else { return None };
    Some(i64::from(length) * memory.element.size() as i64 / size as i64)
}
