//! From the text that a pipeline holds to the text of one module: every rewrite, in its order.

use super::fold::{self, Method, Obstacle};
use super::repair::{self, Abilities, Repair};
use super::subset::retain_kernels;
use super::unaligned::unaligned;
use std::borrow::Cow;

pub struct Recipe<'a> {
    /// For each kernel, whether the module holds it.
    pub kernels: &'a [bool],
    /// What to repair the text for, if it is to be repaired.
    pub repair: Option<Abilities>,
    /// Whether buffers may be less aligned than their vectors.
    pub unaligned: bool,
    pub method: Option<Method>,
}

pub struct ModuleText<'a> {
    /// Borrowed where it is unchanged.
    pub text: Cow<'a, str>,
    /// What to add to the compiler's options.
    pub options: Vec<&'static str>,
    pub repairs: Vec<Repair>,
}

impl Recipe<'_> {
    pub fn apply<'s>(&self, source: &'s str) -> Result<ModuleText<'s>, Obstacle> {
        let mut module =
            ModuleText { text: source.into(), options: Vec::new(), repairs: Vec::new() };
        if self.kernels.contains(&false) {
            module.text = retain_kernels(source, |at| self.kernels[at]);
        }
        if let Some(abilities) = self.repair {
            let repaired = repair::repair(&module.text, abilities);
            module.options = repaired.options;
            module.repairs = repaired.repairs;
            if let Cow::Owned(text) = repaired.text {
                module.text = text.into();
            }
        }
        if self.unaligned {
            module.text = unaligned(&module.text).into_owned().into();
        }
        if let Some(method) = self.method {
            module.text = fold::rewrite(&module.text, method)?.into();
        }
        Ok(module)
    }
}
