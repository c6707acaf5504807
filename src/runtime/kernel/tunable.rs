//! What the tuner can ask of one kernel on one device.

use super::build::{Build, Instance, instantiate};
use super::compiler::LoadedKernel;
use super::program::{Canonical, Identity, Program};
use crate::error::Result;
use crate::runtime::diagnostics::stats::STATS;
use crate::ze::Module;
use halide_ze_compiler::{Extra, Form, Knowledge, Launch, Processor, Tuning};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::sync::Arc;
use ze_sys::ZE_MODULE_FORMAT_NATIVE;

#[derive(Clone)]
pub struct Tunable {
    pub(super) build: Arc<Build>,
    pub(super) program: Arc<Program>,
    pub(super) index: usize,
}

/// A form that has been compiled, and is in no cache.
pub struct Variant {
    pub instance: Arc<Instance>,
    module: Arc<Module>,
}

impl Variant {
    /// The native binary. This can be slow, since PoCL compiles the kernel again to produce it.
    pub fn binary(&self) -> Result<Vec<u8>> {
        self.module.native_binary()
    }
}

impl Tunable {
    pub fn name(&self) -> Cow<'_, str> {
        self.program.kernels[self.index].name.to_string_lossy()
    }

    /// A hash of the kernel and its build options, or `None` for a kernel that cannot be tuned.
    pub fn identity(&self) -> Option<Identity> {
        let Canonical { identity, order } = self.program.canonical(self.index)?;
        let kernel = Sha256::new_with_prefix(identity).chain_update(format!("{order:?}"));
        Some(kernel.chain_update(&self.build.compiler.options).finalize().into())
    }

    pub fn tunings(&self, at: &Launch, processor: Processor, knowledge: Knowledge) -> Vec<Tuning> {
        self.program.source.tunings(self.index, at, processor, knowledge)
    }

    pub fn forced_tuning(&self, at: &Launch, processor: Processor, variety: u64) -> Option<Tuning> {
        self.program.source.forced_tuning(self.index, at, processor, variety)
    }

    pub fn compile(&self, form: &Form) -> Result<Variant> {
        let loaded = self.build.compiler.alone(&self.program, self.index, form)?;
        let instance = instantiate(&loaded, &self.program, form)?;
        Ok(Variant { instance: Arc::new(instance), module: loaded.module })
    }

    /// Loads a form from the [binary](Variant::binary) of an earlier compile.
    pub fn load(&self, form: &Form, binary: &[u8], extras: &[Extra]) -> Result<Arc<Instance>> {
        let context = &self.build.compiler.context;
        let module =
            Module::create(context, ZE_MODULE_FORMAT_NATIVE, binary, c"", &mut String::new())?;
        STATS.modules_from_cache.add(1);
        let symbol = self.program.symbol(&[self.index], self.index, form);
        let loaded = LoadedKernel {
            module,
            symbol,
            positions: Vec::new(),
            extras: extras.into(),
            name: "stored".into(),
        };
        instantiate(&loaded, &self.program, form).map(Arc::new)
    }
}
