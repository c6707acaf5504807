//! What has been built from one program on one device.
//!
//! The kernels share one module. A kernel gets a module of its own when it is split, folded or
//! emulated, or when the shared one does not compile, so that no kernel's fault stops another.

use super::compiler::Compiler;
use super::form::{ByForm, ByMethod, Contents, Form};
use super::once::{BuildOnce, is_refusal};
use super::program::{Author, Program};
use super::support::Support;
use crate::error::{KernelFault, Result};
use crate::plan::source::fold::Method;
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::submit::Kernel;
use crate::settings::SETTINGS;
use crate::ze::{Gpu, KernelProperties, Module};
use std::sync::{Arc, OnceLock};

/// One form of one kernel, ready to launch.
pub(super) struct Instance {
    pub kernel: Arc<Kernel>,
    pub properties: KernelProperties,
}

#[derive(Default)]
struct Instances {
    as_written: BuildOnce<Instance>,
    /// Boxed, since few kernels have any.
    rewritten: OnceLock<Box<ByMethod<BuildOnce<Instance>>>>,
}

pub(super) struct Build {
    pub compiler: Compiler,
    shared: ByForm<BuildOnce<Arc<Module>>>,
    kernels: Box<[ByForm<Instances>]>,
    prepared: BuildOnce<()>,
}

impl Build {
    pub fn new(program: &Program, compiler: Compiler) -> Build {
        Build {
            compiler,
            shared: ByForm::default(),
            kernels: program.kernels.iter().map(|_| ByForm::default()).collect(),
            prepared: BuildOnce::default(),
        }
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.compiler.gpu()
    }

    pub fn is_prepared(&self) -> bool {
        self.prepared.get().is_some()
    }

    /// The kernel as it is written, if that has been built.
    pub fn ready(&self, kernel: usize, form: Form) -> Option<&Instance> {
        self.kernels[kernel][form].as_written.get()
    }

    /// Builds the plainest form. It fails only where no kernel could run.
    pub fn prepare(&self, program: &Program) -> Result {
        self.prepared.get_or_build(|| self.first_build(program)).copied()
    }

    fn first_build(&self, program: &Program) -> Result {
        let gpu = self.gpu();
        let mut native = Vec::new();
        for (at, kernel) in program.kernels.iter().enumerate() {
            let support = Support::of(kernel, gpu);
            native.extend((support == Support::Native).then_some(at));
            let Some(lack) = support.lack(gpu) else { continue };
            let name = kernel.name.to_string_lossy();
            if !SETTINGS.repair {
                return Err(KernelFault::NotBuilt.error(format!("kernel {name}: {lack}")));
            }
            log::info!("kernel {name}: left out, and fails if it is launched: {lack}");
        }
        if native.is_empty() && !program.kernels.is_empty() {
            return Ok(());
        }
        let refusal = match self.shared(program, Form::default()) {
            Err(error) if is_refusal(&error) && native.len() > 1 && SETTINGS.repair => error,
            outcome => return outcome.map(drop),
        };
        // Halide's first kernel is empty, so it fails only if the fault is in what all of them share.
        // For any other text, a second kernel may show that the fault is the first one's own.
        for &kernel in &native[..2] {
            match self.as_written(program, kernel, Form::default()) {
                Err(error) if is_refusal(&error) => {}
                outcome => {
                    log::info!("each kernel is compiled alone, because {refusal}");
                    return outcome.map(drop);
                }
            }
        }
        Err(refusal)
    }

    fn shared(&self, program: &Program, form: Form) -> Result<&Arc<Module>> {
        self.shared[form].get_or_build(|| self.compiler.module(program, Contents::Shared, form))
    }

    pub fn as_written(&self, program: &Program, kernel: usize, form: Form) -> Result<&Instance> {
        self.kernels[kernel][form].as_written.get_or_build(|| {
            if Support::of(&program.kernels[kernel], self.gpu()) == Support::Native {
                match self.shared(program, form) {
                    Err(error) if is_refusal(&error) && SETTINGS.repair => {}
                    shared => return instantiate(shared?, program, kernel),
                }
            }
            let alone = self.compiler.module(program, Contents::Alone(kernel, None), form)?;
            instantiate(&alone, program, kernel)
        })
    }

    pub fn rewritten(
        &self,
        program: &Program,
        kernel: usize,
        form: Form,
        method: Method,
    ) -> Result<&Instance> {
        let cells = self.kernels[kernel][form].rewritten.get_or_init(Box::default);
        cells[method].get_or_build(|| {
            let contents = Contents::Alone(kernel, Some(method));
            let module = self.compiler.module(program, contents, form)?;
            let name = program.kernels[kernel].name.to_string_lossy();
            match method {
                Method::Split => log::info!("kernel {name}: its work-groups are split"),
                Method::Fold { roles } => {
                    log::info!("kernel {name}: its work-groups are folded, {roles} items into one");
                }
            }
            instantiate(&module, program, kernel)
        })
    }
}

fn instantiate(module: &Arc<Module>, program: &Program, kernel: usize) -> Result<Instance> {
    let native = module.kernel(&program.kernels[kernel].name)?;
    let properties = native.properties()?;
    match program.author {
        Author::Application => STATS.kernels_created.add(1),
        Author::Library => STATS.helper_kernels_created.add(1),
    };
    Ok(Instance { kernel: Arc::new(Kernel::new(native)), properties })
}
