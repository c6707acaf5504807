//! What has been built from each program in one context.

use super::build::Build;
use super::compiler::{Compiler, Packing};
use super::fit::{self, Launchable};
use super::once::is_refusal;
use super::program::Program;
use super::tunable::Tunable;
use crate::error::{Result, fail};
use crate::lock;
use crate::runtime::submit::{Grid, Kernel};
use crate::ze::Context;
use halide_ze_compiler::Form;
use std::sync::{Arc, Mutex, Weak};

/// The table is sharded by the program's sequential id, so threads that run different programs
/// seldom share a lock.
const SHARDS: usize = 64;

struct ProgramBuild {
    program: Weak<Program>,
    build: Arc<Build>,
}

impl ProgramBuild {
    /// Comparing addresses is safe, because the weak pointer keeps the address from being reused.
    fn is_of(&self, program: &Program) -> bool {
        std::ptr::eq(self.program.as_ptr(), program)
    }
}

pub struct Modules {
    context: Arc<Context>,
    /// Nothing is compiled or dropped under these locks.
    shards: [Mutex<Vec<ProgramBuild>>; SHARDS],
}

impl Modules {
    pub fn new(context: &Arc<Context>) -> Modules {
        Modules { context: context.clone(), shards: [const { Mutex::new(Vec::new()) }; SHARDS] }
    }

    fn shard(&self, program: &Program) -> &Mutex<Vec<ProgramBuild>> {
        &self.shards[program.id % SHARDS]
    }

    fn look<T>(&self, program: &Program, at: impl FnOnce(&Arc<Build>) -> Option<T>) -> Option<T> {
        let shard = lock(self.shard(program));
        at(&shard.iter().find(|entry| entry.is_of(program))?.build)
    }

    /// `options` is asked only for a program that is new here, with no lock held.
    fn build(&self, program: &Arc<Program>, options: impl FnOnce() -> String) -> Arc<Build> {
        if let Some(build) = self.look(program, |build| Some(build.clone())) {
            return build;
        }
        self.remove_all(|entry| entry.program.strong_count() == 0);
        let build = Arc::new(Build::new(Compiler::new(
            self.context.clone(),
            &options(),
            Packing::Quickest,
        )));
        let mut shard = lock(self.shard(program));
        if let Some(entry) = shard.iter().find(|entry| entry.is_of(program)) {
            return entry.build.clone();
        }
        shard.push(ProgramBuild { program: Arc::downgrade(program), build: build.clone() });
        build
    }

    /// Builds the program's usual form, unless that has been done. After a failure the options are
    /// asked for again.
    pub fn prepare(&self, program: &Arc<Program>, options: impl FnOnce() -> String) -> Result {
        if self.look(program, |build| build.is_prepared().then_some(())).is_some() {
            return Ok(());
        }
        self.build(program, options).prepare(program).inspect_err(|_| self.remove(program))
    }

    /// Returns the form of kernel `index` and the device grid with which to launch `grid`. It may
    /// have to compile.
    pub fn launchable(
        &self,
        program: &Arc<Program>,
        index: usize,
        form: &Form,
        grid: &Grid,
        options: impl FnOnce() -> String,
    ) -> Result<Launchable> {
        match self.look(program, |build| fit::ready(build, index, form, grid)) {
            Some(launchable) => Ok(launchable),
            None => fit::launchable(&self.build(program, options), program, index, form, grid),
        }
    }

    /// Like [`Self::launchable`], for one of the library's own kernels, which are never split or
    /// folded.
    pub fn kernel(
        &self,
        program: &Arc<Program>,
        index: usize,
        form: Form,
        grid: &Grid,
        options: impl FnOnce() -> String,
    ) -> Result<Arc<Kernel>> {
        Ok(self.launchable(program, index, &form, grid, options)?.instance.kernel.clone())
    }

    pub fn tunable(
        &self,
        program: &Arc<Program>,
        index: usize,
        options: impl FnOnce() -> String,
    ) -> Tunable {
        Tunable { build: self.build(program, options), program: program.clone(), index }
    }

    /// Puts in the cache all forms of the program that buffers under 4 GiB can need.
    pub fn precompile(&self, program: &Arc<Program>, options: String) -> Result {
        let build = Build::new(Compiler::new(self.context.clone(), &options, Packing::Whole));
        build.prepare(program)?;
        for (index, kernel) in program.working_kernels() {
            let forms = [false, kernel.assumes_alignment()]
                .map(|unaligned| Form { unaligned, ..Form::default() });
            match forms.iter().try_for_each(|form| fit::precompile(&build, program, index, form)) {
                Err(error) if is_refusal(&error) => {
                    let name = kernel.name.to_string_lossy();
                    log::warn!("kernel {name} will fail if it is launched: {error}");
                }
                outcome => outcome?,
            }
        }
        if let Some(why) = build.compiler.uncached.get() {
            fail!("the cache cannot be written: {why}");
        }
        Ok(())
    }

    /// Forgets a program. Commands that are still queued keep their kernels.
    pub fn remove(&self, program: &Program) {
        self.remove_all(|entry| entry.is_of(program));
    }

    pub fn clear(&self) {
        self.remove_all(|_| true);
    }

    fn remove_all(&self, chosen: impl Fn(&ProgramBuild) -> bool) {
        for shard in &self.shards {
            let removed: Vec<_> = lock(shard).extract_if(.., |entry| chosen(entry)).collect();
            drop(removed);
        }
    }
}
