//! What has been built from one program on one device.
//!
//! The kernels normally share modules. A kernel gets its own when its form requires that, when its
//! doubles are emulated, or when the shared module does not compile, so that one bad kernel does
//! not stop the others.

use super::compiler::{Compiler, Contents, LoadedKernel};
use super::gather::{Gathered, Gathering};
use super::once::{BuildOnce, BuildOnceEach, is_refusal};
use super::program::{Author, Program};
use super::support::Support;
use crate::error::{KernelFault, Result};
use crate::lock;
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::submit::{Argument, Grid, Kernel};
use crate::settings::SETTINGS;
use crate::ze::{Gpu, KernelProperties};
use halide_ze_compiler::{Extra, Form, Mapping};
use rustc_hash::FxHashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex};

/// One form of one kernel, ready to launch.
pub struct Instance {
    pub kernel: Arc<Kernel>,
    pub form: Form,
    pub properties: KernelProperties,
    /// The parameters that follow Halide's.
    pub extras: Vec<Extra>,
    /// The stem of the file in which `HL_ZE_DUMP` puts its module's text.
    pub module_name: String,
}

impl Instance {
    /// The values of the leading extras, which describe Halide's original `grid`.
    pub fn extra_arguments(&self, grid: &Grid) -> impl Iterator<Item = Argument> {
        self.extras.iter().map_while(|extra| match *extra {
            Extra::GroupSide(axis) => Some(Argument::word(grid.group[axis])),
            Extra::GroupCount(axis) => Some(Argument::word(grid.groups[axis])),
            _ => None,
        })
    }
}

pub(super) struct Build {
    pub compiler: Compiler,
    shared: BuildOnceEach<Form, Gathered>,
    /// For each split or fold, the first kernel that has needed it.
    first_to_need: Mutex<FxHashMap<Form, usize>>,
    instances: BuildOnceEach<(usize, Form), Instance>,
    prepared: BuildOnce<()>,
}

impl Build {
    pub fn new(compiler: Compiler) -> Build {
        Build {
            compiler,
            shared: BuildOnceEach::default(),
            first_to_need: Mutex::default(),
            instances: BuildOnceEach::default(),
            prepared: BuildOnce::default(),
        }
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.compiler.gpu()
    }

    pub fn is_prepared(&self) -> bool {
        self.prepared.get().is_some()
    }

    /// That form of the kernel, if it has been built.
    pub fn ready(&self, kernel: usize, form: &Form) -> Option<Arc<Instance>> {
        self.instances.get(&(kernel, form.clone()))
    }

    /// Builds the default form. It fails only if none of the kernels can run.
    pub fn prepare(&self, program: &Program) -> Result {
        self.prepared.get_or_build(|| self.first_build(program)).copied()
    }

    fn first_build(&self, program: &Program) -> Result {
        let gpu = self.gpu();
        let mut native = Vec::new();
        for (at, kernel) in program.kernels.iter().enumerate() {
            let support = Support::of(program, at, gpu);
            native.extend((support == Support::Native).then_some(at));
            let name = kernel.name.to_string_lossy();
            let Some(lack) = support.lack(gpu) else {
                if let Some(why) =
                    program.source.why_unsupported(at).filter(|_| program.source.is_halides())
                {
                    log::info!("kernel {name}: compiled as it was written, with no repair: {why}");
                }
                continue;
            };
            if !SETTINGS.repair {
                return Err(KernelFault::NotBuilt.error(format!("kernel {name}: {lack}")));
            }
            log::info!("kernel {name}: left out, and fails if it is launched: {lack}");
        }
        if native.is_empty() && !program.kernels.is_empty() {
            return Ok(());
        }
        let refusal = match self.shared(program, &Form::default()) {
            Err(error) if is_refusal(&error) && native.len() > 1 && SETTINGS.repair => error,
            outcome => return outcome.map(drop),
        };
        // Find out whether the fault is in one kernel or in the text that all share. Halide's first
        // kernel is empty, so it settles that. In other text the first may itself be at fault, so a
        // second is tried.
        for &kernel in &native[..2] {
            match self.instance(program, kernel, &Form::default()) {
                Err(error) if is_refusal(&error) => {}
                outcome => {
                    log::info!("each kernel is compiled alone, because {refusal}");
                    return outcome.map(drop);
                }
            }
        }
        Err(refusal)
    }

    fn shared(&self, program: &Program, form: &Form) -> Result<Arc<Gathered>> {
        self.shared.get_or_build(form.clone(), || {
            self.compiler.announce(program, Contents::Shared, form)?;
            program.identities();
            let gathering = Gathering { compiler: &self.compiler, program, form };
            match gathering.by_index()? {
                Some(gathered) => Ok(gathered),
                None => gathering.keep_all(&self.compiler.native_kernels(program)),
            }
        })
    }

    /// The first kernel to need a split or a fold is compiled alone. A second suggests that the whole
    /// schedule is like that, so it is compiled with all the later ones that could need the same.
    fn rewritten(&self, program: &Program, kernel: usize, form: &Form) -> Result<Arc<Gathered>> {
        self.compiler.announce(program, Contents::Alone(kernel), form)?;
        let gathering = Gathering { compiler: &self.compiler, program, form };
        if *lock(&self.first_to_need).entry(form.clone()).or_insert(kernel) == kernel {
            return match gathering.by_index()?.filter(|all| all.contains_key(&kernel)) {
                Some(all) => self.shared.get_or_build(form.clone(), || Ok(all)),
                None => gathering.one(kernel).map(Arc::new),
            };
        }
        self.shared.get_or_build(form.clone(), || {
            if let Some(gathered) = gathering.by_index()? {
                return Ok(gathered);
            }
            let rewrite = program.source.group_rewrite(kernel);
            let mut kernels = self.compiler.native_kernels(program);
            kernels.retain(|&at| {
                at >= kernel
                    && program.is_working(at)
                    && program.source.group_rewrite(at) == rewrite
            });
            gathering.keep_all(&kernels)
        })
    }

    /// Builds the kernel together with others. Returns `None` if it must be compiled alone.
    fn with_others(
        &self,
        program: &Program,
        kernel: usize,
        form: &Form,
    ) -> Result<Option<Arc<Gathered>>> {
        let only_fits = matches!(form.mapping, Mapping::Split | Mapping::Fold { .. })
            && *form == Form { mapping: form.mapping.clone(), ..Form::default() };
        let gathered = match Support::of(program, kernel, self.gpu()) {
            Support::Native if form.suits_a_whole_pipeline() => self.shared(program, form),
            Support::Native if only_fits && program.source.is_halides() => {
                self.rewritten(program, kernel, form)
            }
            _ => return Ok(None),
        };
        match gathered {
            Err(error) if is_refusal(&error) && SETTINGS.repair => Ok(None),
            gathered => gathered.map(Some),
        }
    }

    /// Returns one form of a kernel, and builds it on first use.
    pub fn instance(&self, program: &Program, kernel: usize, form: &Form) -> Result<Arc<Instance>> {
        self.instances.get_or_build((kernel, form.clone()), || {
            let instance = match self.with_others(program, kernel, form)? {
                Some(all) if all.contains_key(&kernel) => {
                    instantiate(&all[&kernel], program, form)?
                }
                _ => instantiate(&self.compiler.alone(program, kernel, form)?, program, form)?,
            };
            let name = program.kernels[kernel].name.to_string_lossy();
            match form.mapping {
                Mapping::Split => log::info!("kernel {name}: its work-groups are split"),
                Mapping::Fold { roles } => {
                    log::info!("kernel {name}: its work-groups are folded, {roles} items into one");
                }
                _ => {}
            }
            Ok(instance)
        })
    }
}

pub(super) fn instantiate(
    loaded: &LoadedKernel,
    program: &Program,
    form: &Form,
) -> Result<Instance> {
    let mut native = loaded.module.kernel(&CString::new(&*loaded.symbol).unwrap_or_default())?;
    native.positions.clone_from(&loaded.positions);
    let properties = native.properties()?;
    match program.author {
        Author::Application => STATS.kernels_created.add(1),
        Author::Library => STATS.helper_kernels_created.add(1),
    };
    Ok(Instance {
        kernel: Arc::new(Kernel::new(native)),
        form: form.clone(),
        properties,
        extras: loaded.extras.clone(),
        module_name: loaded.name.clone(),
    })
}
