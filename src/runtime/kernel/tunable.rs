//! What the tuner can ask of one kernel on one device.

use super::build::{Build, Instance, instantiate};
use super::compiler::{Contents, Loaded};
use super::program::Program;
use super::support::Support;
use crate::error::Result;
use crate::runtime::diagnostics::stats::STATS;
use crate::ze::Module;
use halide_ze_compiler::{Extra, Form, Knowledge, Launch, Mapping, Processor, Tuning};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::sync::Arc;
use ze_sys::ZE_MODULE_FORMAT_NATIVE;

/// Kernels with the same identity compile alike in every form, whatever their names and pipelines.
pub type Identity = [u8; 32];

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
    /// PoCL compiles the kernel again to answer.
    pub fn binary(&self) -> Result<Vec<u8>> {
        self.module.native_binary()
    }
}

impl Tunable {
    pub fn name(&self) -> Cow<'_, str> {
        self.program.kernels[self.index].name.to_string_lossy()
    }

    /// Nothing, for a kernel that can have no other form.
    pub fn identity(&self) -> Option<Identity> {
        let (source, gpu) = (&self.program.source, self.build.gpu());
        let kernel = source.canonical_text(self.index).ok()?;
        // A module for a kernel that stands alone, without that kernel, is what surrounds it.
        let alone = Form { mapping: Mapping::Split, ..Form::default() };
        let abilities = Support::of(&self.program, self.index, gpu).abilities(gpu);
        let surroundings = source.module(&[], &alone, abilities).ok()?.text;
        let parts = [self.build.compiler.options.as_str(), &surroundings, &kernel];
        Some(Sha256::digest(parts.join("\0")).into())
    }

    pub fn tunings(&self, at: &Launch, processor: Processor, knowledge: Knowledge) -> Vec<Tuning> {
        self.program.source.tunings(self.index, at, processor, knowledge)
    }

    pub fn forced_tuning(&self, at: &Launch, processor: Processor, variety: u64) -> Option<Tuning> {
        self.program.source.forced_tuning(self.index, at, processor, variety)
    }

    pub fn compile(&self, form: &Form) -> Result<Variant> {
        let loaded =
            self.build.compiler.module(&self.program, Contents::Alone(self.index), form)?;
        let instance = instantiate(&loaded, &self.program, self.index, form)?;
        Ok(Variant { instance: Arc::new(instance), module: loaded.module })
    }

    /// From the [binary](Variant::binary) of an earlier compile.
    pub fn load(&self, form: &Form, binary: &[u8], extras: &[Extra]) -> Result<Arc<Instance>> {
        let context = &self.build.compiler.context;
        let module =
            Module::create(context, ZE_MODULE_FORMAT_NATIVE, binary, c"", &mut String::new())?;
        STATS.modules_from_cache.add(1);
        let loaded = Loaded { module, extras: extras.into(), name: "stored".into() };
        instantiate(&loaded, &self.program, self.index, form).map(Arc::new)
    }
}
