//! What has been built from each program in one context.

use super::compile::{self, Job};
use super::limits;
use super::once::Once;
use super::program::{Author, Program};
use crate::error::{Result, fail, failure};
use crate::lock;
use crate::plan::source::unaligned;
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::submit::{Grid, Kernel};
use crate::ze::{Context, Module};
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, Weak};
use ze_sys::LARGE_BUFFER_FLAG;

/// Slower forms of a module, each built only when a launch needs it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Form {
    /// For buffers above 4 GiB.
    pub large: bool,
    /// For crops that are not aligned to the kernel's vectors.
    pub unaligned: bool,
}

impl Form {
    fn index(self) -> usize {
        usize::from(self.large) * 2 + usize::from(self.unaligned)
    }
}

struct Build {
    module: Arc<Module>,
    /// One for each of the program's kernels, created at its first launch.
    kernels: Box<[Once<Arc<Kernel>>]>,
    cached: std::io::Result<()>,
}

struct Builds {
    program: Weak<Program>,
    options: String,
    forms: [Once<Build>; 4],
}

pub struct Modules {
    context: Arc<Context>,
    by_program: Mutex<BTreeMap<u64, Arc<Builds>>>,
}

impl Modules {
    pub fn new(context: &Arc<Context>) -> Modules {
        Modules { context: context.clone(), by_program: Mutex::default() }
    }

    /// `options` is asked only for a program that is new here, with no lock held.
    fn builds(&self, program: &Arc<Program>, options: impl FnOnce() -> String) -> Arc<Builds> {
        if let Some(builds) = lock(&self.by_program).get(&program.id) {
            return builds.clone();
        }
        let fresh = Builds {
            program: Arc::downgrade(program),
            options: options().trim().into(),
            forms: Default::default(),
        };
        let mut by_program = lock(&self.by_program);
        by_program.retain(|_, builds| builds.program.strong_count() > 0);
        by_program.entry(program.id).or_insert_with(|| Arc::new(fresh)).clone()
    }

    /// Builds the program's usual form, unless that has been done. After a failure the options are
    /// asked for again.
    pub fn prepare(&self, program: &Arc<Program>, options: impl FnOnce() -> String) -> Result {
        let builds = self.builds(program, options);
        let built = self.build(program, &builds, Form::default());
        built.map(drop).inspect_err(|_| _ = lock(&self.by_program).remove(&program.id))
    }

    /// The kernel that launches `grid` of the program's kernel `index`. It may have to be compiled.
    pub fn kernel(
        &self,
        program: &Arc<Program>,
        index: usize,
        form: Form,
        grid: &Grid,
        options: impl FnOnce() -> String,
    ) -> Result<Arc<Kernel>> {
        limits::check(self.context.gpu, grid)?;
        let builds = self.builds(program, options);
        let build = self.build(program, &builds, form)?;
        let create = || {
            let native = build.module.kernel(&program.kernels[index].name)?;
            match program.author {
                Author::Application => STATS.kernels_created.add(1),
                Author::Library => STATS.helper_kernels_created.add(1),
            };
            Ok(Arc::new(Kernel::new(native)))
        };
        build.kernels[index].get_or_make(create).cloned()
    }

    fn build<'a>(&self, program: &Program, builds: &'a Builds, form: Form) -> Result<&'a Build> {
        builds.forms[form.index()].get_or_make(|| self.compile(program, &builds.options, form))
    }

    #[cold]
    fn compile(&self, program: &Program, options: &str, form: Form) -> Result<Build> {
        self.context.check_alive()?;
        self.check_types(program)?;
        let c_string =
            |text: String| CString::new(text).map_err(|_| failure!("the build options hold a NUL"));
        let mut source = program.source.clone();
        if form.unaligned {
            let parameters = || program.kernels.iter().flat_map(|kernel| &kernel.parameters);
            let is_argument = |name: &str| parameters().any(|parameter| parameter.name == name);
            source = c_string(unaligned::unaligned(&source.to_string_lossy(), is_argument))?;
        }
        let flags =
            if form.large { format!("{options} {LARGE_BUFFER_FLAG}") } else { options.into() };
        let job = Job {
            source: &source,
            options: &c_string(options.into())?,
            flags: &c_string(flags)?,
            helper: program.author == Author::Library,
        };
        let (module, cached) = compile::module(&self.context, &job)?;
        let kernels = program.kernels.iter().map(|_| Once::default()).collect();
        Ok(Build { module, kernels, cached })
    }

    fn check_types(&self, program: &Program) -> Result {
        let gpu = self.context.gpu;
        for kernel in &program.kernels {
            let missing = match (kernel.uses_double && !gpu.fp64, kernel.uses_half && !gpu.fp16) {
                (true, _) => Some(("double", 64)),
                (_, true) => Some(("half", 16)),
                _ => None,
            };
            if let Some((name, bits)) = missing {
                fail!(
                    "kernel {:?} uses {name}, but {} has no fp{bits}; use float",
                    kernel.name,
                    gpu.name
                );
            }
        }
        Ok(())
    }

    /// Puts in the cache all forms of the program that buffers under 4 GiB can need.
    pub fn precompile(&self, program: &Arc<Program>, options: String) -> Result {
        let builds = self.builds(program, || options);
        let mut parameters = program.kernels.iter().flat_map(|kernel| &kernel.parameters);
        let has_vectors = parameters.any(|parameter| parameter.alignment > parameter.element);
        for unaligned in [false, has_vectors] {
            if let Err(why) =
                &self.build(program, &builds, Form { large: false, unaligned })?.cached
            {
                fail!("the cache cannot be written: {why}");
            }
        }
        Ok(())
    }

    /// Forgets a program. Commands that are still queued keep their kernels.
    pub fn remove(&self, program: &Program) {
        let removed = lock(&self.by_program).remove(&program.id);
        drop(removed);
    }

    pub fn clear(&self) {
        let all = std::mem::take(&mut *lock(&self.by_program));
        drop(all);
    }
}
