//! Finds or compiles one form of many kernels, which may then lie in several modules.
//!
//! Two kinds of note in the cache say where a kernel is. A program's *index* is keyed by its text, and
//! lists all its kernels. A kernel's *record* is keyed by its identity, so it also serves a pipeline
//! that has been defined again or edited.

use super::cache::{self, CacheKey};
use super::compile::{self, CachedModule};
use super::compiler::{Compiler, Contents, LoadedKernel, Packing};
use super::parts::{Parallelism, divide, side_by_side};
use super::program::{Identity, Program};
use crate::error::Result;
use crate::ze::Module;
use halide_ze_compiler::{Extra, Form, VERSION};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Clone, Serialize, Deserialize)]
struct CachedKernel {
    module: CachedModule,
    /// How many different kernels that module holds.
    kernels: usize,
    symbol: String,
    /// The [order](super::program::Canonical::order) of the kernel that was compiled there.
    order: Vec<usize>,
    extras: Vec<Extra>,
}

/// Where the cache holds each kernel, by the kernel's index in its program.
type Locations = BTreeMap<usize, CachedKernel>;
pub(super) type Gathered = BTreeMap<usize, LoadedKernel>;

#[derive(Default)]
struct FoundKernels {
    locations: Locations,
    modules: BTreeMap<CachedModule, Arc<Module>>,
}

/// One form of some of a program's kernels, all of which the device can run as they are.
pub(super) struct Gathering<'a> {
    pub compiler: &'a Compiler,
    pub program: &'a Program,
    pub form: &'a Form,
}

impl Gathering<'_> {
    /// What an earlier [`Self::keep_all`] has gathered, if all of it is still in the cache.
    pub fn by_index(&self) -> Result<Option<Gathered>> {
        let locations = self.may_reuse().then(|| cache::load_note(&self.index_key())).flatten();
        let Some::<Locations>(locations) = locations else { return Ok(None) };
        let count = locations.len();
        let found = self.load(locations)?;
        Ok((found.locations.len() == count).then(|| self.hand_over(found)))
    }

    /// Finds or compiles one kernel, without writing the index.
    pub fn one(&self, kernel: usize) -> Result<Gathered> {
        Ok(self.hand_over(self.find_or_compile(&[kernel])?))
    }

    /// Finds or compiles these kernels, and writes the index. A kernel that uses no memory may be
    /// left out.
    pub fn keep_all(&self, kernels: &[usize]) -> Result<Gathered> {
        let found = self.find_or_compile(kernels)?;
        if self.program.source.is_halides() {
            cache::store_note(&self.index_key(), &found.locations);
        }
        Ok(self.hand_over(found))
    }

    fn order(&self, kernel: usize) -> &[usize] {
        self.program.canonical(kernel).map_or(&[], |it| &it.order)
    }

    fn may_reuse(&self) -> bool {
        self.program.source.is_halides() && self.compiler.packing == Packing::Quickest
    }

    fn key(&self, kind: &str, of: &Identity) -> CacheKey {
        let settings = format!("{kind} {VERSION} {:?} {}", self.form, self.compiler.options);
        CacheKey::new(self.compiler.gpu(), of, settings.as_bytes())
    }

    fn index_key(&self) -> CacheKey {
        self.key("index", &self.program.digest)
    }

    fn record_key(&self, kernel: usize) -> Option<CacheKey> {
        Some(self.key("record", self.program.identity(kernel)?))
    }

    fn find_or_compile(&self, kernels: &[usize]) -> Result<FoundKernels> {
        let Gathering { compiler, program, form } = *self;
        let working = Vec::from_iter(kernels.iter().copied().filter(|&at| program.is_working(at)));
        let records = if self.may_reuse() { self.records(&working) } else { Locations::new() };
        let mut found = self.load(records)?;
        if !working.is_empty() && found.locations.len() == working.len() {
            return Ok(found);
        }
        // Release 0.1.0 stored only whole modules, and `precompile` still does.
        if !self.may_reuse() || compiler.is_cached(program, kernels, form)? {
            return self.compile(&[kernels.into()], FoundKernels::default());
        }

        let mut first_of_its_kind = BTreeMap::new();
        let (mut missing, mut twins) = (Vec::new(), Vec::new());
        for &at in working.iter().filter(|at| !found.locations.contains_key(at)) {
            match program.identity(at).map(|it| *first_of_its_kind.entry(it).or_insert(at)) {
                Some(first) if first != at => twins.push((at, first)),
                _ => missing.push(at),
            }
        }
        let parallelism = Parallelism::for_compiling(compiler.gpu());
        let mut parts = divide(&missing, |at| program.source.length_of(at), parallelism);
        if parts.len() <= 1 && twins.len() <= missing.len() && found.locations.is_empty() {
            (parts, twins) = (vec![kernels.into()], Vec::new());
        }
        found = self.compile(&parts, found)?;
        for (at, first) in twins {
            found.locations.insert(at, found.locations[&first].clone());
        }
        Ok(found)
    }

    /// Looks up the kernels' records. A module is skipped if fewer than half of its kernels are
    /// wanted, since every start would then load mostly unused code.
    fn records(&self, kernels: &[usize]) -> Locations {
        let record = |&at: &usize| Some((at, cache::load_note(&self.record_key(at)?)?));
        let mut locations: Locations = kernels.iter().filter_map(record).collect();
        let mut uses = BTreeMap::<CachedModule, usize>::new();
        locations.values().for_each(|it| *uses.entry(it.module.clone()).or_default() += 1);
        locations.retain(|_, it| 2 * uses[&it.module] >= it.kernels);
        locations
    }

    /// Loads the modules, and drops the locations of those that are no longer in the cache.
    fn load(&self, mut locations: Locations) -> Result<FoundKernels> {
        let mut modules = BTreeMap::new();
        for wanted in BTreeSet::from_iter(locations.values().map(|it| it.module.clone())) {
            let module = compile::cached(&self.compiler.context, &wanted, self.program.author)?;
            modules.extend(module.map(|module| (wanted, module)));
        }
        locations.retain(|_, it| modules.contains_key(&it.module));
        Ok(FoundKernels { locations, modules })
    }

    fn compile(&self, parts: &[Vec<usize>], mut found: FoundKernels) -> Result<FoundKernels> {
        let Gathering { compiler, program, form } = *self;
        let results =
            side_by_side(parts, parts.len(), |part| compiler.compile(program, part, form));
        for (part, result) in parts.iter().zip(results) {
            let (compiled, extras) = result?;
            let working = part.iter().copied().filter(|&at| program.is_working(at));
            let kernels = BTreeSet::from_iter(working.map(|at| program.identity(at))).len();
            for &at in part {
                let (module, symbol) = (compiled.entry.clone(), program.symbol(part, at, form));
                let order = self.order(at).into();
                let location =
                    CachedKernel { module, kernels, symbol, order, extras: extras.clone() };
                if let Some(key) = self.record_key(at).filter(|_| compiled.cached.is_ok()) {
                    cache::store_note(&key, &location);
                }
                found.locations.insert(at, location);
            }
            found.modules.insert(compiled.entry, compiled.module);
        }
        Ok(found)
    }

    fn hand_over(&self, FoundKernels { locations, modules }: FoundKernels) -> Gathered {
        let loaded = |(at, CachedKernel { module, symbol, order, extras, .. })| {
            let mut positions = vec![0; order.len()];
            self.order(at).iter().zip(order).for_each(|(&here, there)| positions[here] = there);
            if positions.is_sorted() {
                positions.clear();
            }
            let whole = self.form.suits_a_whole_pipeline();
            let contents = if whole { Contents::Shared } else { Contents::Alone(at) };
            let name = contents.dump_name(self.program, self.form);
            (
                at,
                LoadedKernel {
                    module: Arc::clone(&modules[&module]),
                    symbol,
                    positions,
                    extras,
                    name,
                },
            )
        };
        locations.into_iter().map(loaded).collect()
    }
}
