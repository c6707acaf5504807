//! The checked form of a kernel, which makes no access out of bounds and reports one that it skips.

mod first_fault;
mod loops;
mod variables;

use crate::ir::{
    Binary, Block, Builder, Comparison, Copier, Extra, Kernel, Memory, MemoryId, Op, Parameter,
    Place, Space, Statement, Value, drop_unused_lanes,
};
use crate::types::Scalar;
use first_fault::{no_fault_yet, note_fault, report_first_fault};
use loops::is_predictable_loop;
use rustc_hash::FxHashMap;
use std::mem;
use variables::{place_at, variable};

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
    let (first_fault, role) = (no_fault_yet(&mut builder), builder.int(0));
    let mut checker = Checker { builder, sites: Vec::new(), first_fault, role, positions };
    checker.block(body);
    report_first_fault(&mut checker.builder, first_fault);
    (checker.builder.finish(), checker.sites)
}

impl Checker {
    fn block(&mut self, block: Block) {
        for statement in block {
            if is_predictable_loop(&self.builder.kernel, &statement) {
                self.predictable_loop(statement);
            } else {
                self.statement_with_blocks(statement);
            }
        }
    }

    /// The statements that `build` appends.
    fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        self.builder.open();
        build(self);
        self.builder.close()
    }

    fn statement_with_blocks(&mut self, mut statement: Statement) {
        let outer_role = self.role;
        if let Statement::Roles { counters, .. } = statement {
            self.role = counters[0];
        }
        for inner in statement.blocks_mut() {
            *inner = self.nested(|this| this.block(mem::take(inner)));
        }
        self.role = outer_role;
        self.statement(statement);
    }

    /// Runs the loop with no tests, if a dry run finds all its accesses in bounds.
    #[inline(never)]
    fn predictable_loop(&mut self, original: Statement) {
        let builder = &mut self.builder;
        let [dry_run, checked] =
            [(); 2].map(|()| builder.block(|it| Copier::default().statement(it, original.clone())));
        let (strays, zero) = (variable(builder, Scalar::Int.into()), builder.int(0));
        let place = place_at(builder, strays, 0, Scalar::Int.into());
        builder.store(place.clone(), zero);
        self.dry_run(dry_run, &place);
        let strays = self.builder.load(Scalar::Int.into(), place);
        let condition = self.builder.compare(Comparison::Equal, strays, zero);
        let otherwise = self.nested(|this| {
            checked.into_iter().for_each(|statement| this.statement_with_blocks(statement))
        });
        self.builder.push(Statement::If { condition, then: vec![original], otherwise });
    }

    /// Appends the block with no effect but to set `strays` at an access that is out of bounds. Nothing
    /// then needs what it reads, so the reads go with the dead code.
    fn dry_run(&mut self, block: Block, strays: &Place) {
        for mut statement in block {
            for inner in statement.blocks_mut() {
                *inner = self.nested(|this| this.dry_run(mem::take(inner), strays));
            }
            if let Some((_, reaches)) = self.site_of(&statement) {
                let is_inside = self.is_inside(&reaches);
                let builder = &mut self.builder;
                let (before, one) =
                    (builder.load(Scalar::Int.into(), strays.clone()), builder.int(1));
                let after = builder.select(is_inside, before, one);
                builder.store(strays.clone(), after);
            }
            if statement.written().is_none() && !matches!(statement, Statement::Prefetch { .. }) {
                self.builder.push(statement);
            }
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

    /// Whether every index is in bounds.
    fn is_inside(&mut self, reaches: &[Reach]) -> Value {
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
        builder.all(tests).expect("an access has an index")
    }

    /// Runs `then` if every index is in bounds, and otherwise remembers the last site.
    fn guard(&mut self, reaches: &[Reach], then: Block) {
        let condition = self.is_inside(reaches);
        let builder = &mut self.builder;
        let site = builder.int(self.sites.len() as i64);
        let words = [site, self.role].into_iter().chain(reaches.iter().map(|reach| reach.index));
        let otherwise = builder.block(|builder| note_fault(builder, self.first_fault, words));
        builder.push(Statement::If { condition, then, otherwise });
    }
}

/// How many elements of `size` bytes a private memory holds.
pub(crate) fn private_length(memory: &Memory, size: usize) -> Option<i64> {
    let Space::Private(length) = memory.space else { return None };
    Some(i64::from(length) * memory.element.size() as i64 / size as i64)
}
