//! The forms of a kernel. A form is a value: it says which passes run, and with what settings.

use crate::check::check;
use crate::ir::{Kernel, Space, remove_dead_code, verified};
use crate::optimise::{Buffers, Tuning, optimise};
use crate::reshape;
use crate::storage::{Storage, share_arrays, shared_to_slices, spread_heap, textures_to_buffers};
use crate::unsupported::Result;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Form {
    /// A buffer is larger than 4 GiB. That changes the compiler's options, and not the text.
    pub large: bool,
    /// A buffer is less aligned than the vectors that the kernel moves.
    pub unaligned: bool,
    pub mapping: Mapping,
    /// It makes no access out of bounds, and reports one that it skips.
    pub checked: bool,
    pub storage: Storage,
}

/// Which of the device's work-items does the work of which of Halide's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mapping {
    #[default]
    OneToOne,
    Split,
    Fold {
        roles: u32,
    },
    Tuned(Arc<Tuning>),
}

impl Form {
    /// Whether all of a pipeline's kernels can share a module of this form. In any other, a kernel is
    /// compiled alone.
    pub fn suits_a_whole_pipeline(&self) -> bool {
        self.mapping == Mapping::OneToOne && !self.needs_provisions()
    }

    /// Whether a launch needs memory or arguments beyond those that Halide's grid gives.
    pub fn needs_provisions(&self) -> bool {
        self.checked || !self.storage.is_halides()
    }

    /// The words that describe how it differs from the default form, such as `fold4` and
    /// `unaligned`.
    pub fn words(&self) -> Vec<String> {
        let mapping = match &self.mapping {
            Mapping::OneToOne => None,
            Mapping::Split => Some("split".into()),
            Mapping::Fold { roles } => Some(format!("fold{roles}")),
            Mapping::Tuned(tuning) => Some(tuning.to_string()),
        };
        let words = mapping.into_iter().chain(self.unaligned.then(|| "unaligned".into()));
        words.chain(self.checked.then(|| "checked".into())).chain(self.storage.words()).collect()
    }

    /// Runs the form's passes in order. The storage passes come after the bounds check, because
    /// moving a memory hides its bounds.
    pub(crate) fn apply(&self, kernel: Kernel) -> Result<Kernel> {
        let mut kernel = self.mapped(kernel)?;
        if self.checked {
            kernel = verified(check(kernel).0);
        }
        if !self.storage.dense_textures.is_empty() {
            kernel = verified(textures_to_buffers(kernel, &self.storage.dense_textures)?);
        }
        if self.storage.in_slices {
            kernel = verified(shared_to_slices(kernel)?);
        }
        if self.needs_provisions() {
            remove_dead_code(&mut kernel);
        }
        Ok(kernel)
    }

    /// Runs the passes before the check.
    pub(crate) fn mapped(&self, mut kernel: Kernel) -> Result<Kernel> {
        if !self.storage.shared_arrays.is_empty() {
            kernel = verified(share_arrays(kernel, &self.storage.shared_arrays)?);
        }
        if self.unaligned {
            kernel = verified(distrust_buffers(kernel));
        }
        kernel = verified(match &self.mapping {
            Mapping::OneToOne => kernel,
            Mapping::Split => reshape::split(kernel),
            Mapping::Fold { roles } => reshape::fold(kernel, *roles)?,
            Mapping::Tuned(tuning) if self.unaligned => {
                optimise(kernel, tuning, Buffers::Unaligned)?
            }
            Mapping::Tuned(tuning) => optimise(kernel, tuning, Buffers::Aligned)?,
        });
        if let Some(position) = self.storage.spread_heap {
            kernel = verified(spread_heap(kernel, position));
        }
        remove_dead_code(&mut kernel);
        Ok(verified(kernel))
    }
}

/// A vectorised kernel reads `((float4 *)f)[i]`, which is undefined when `f` is a crop that starts 4
/// bytes into its allocation. This leaves each access to a buffer only its elements' alignment.
fn distrust_buffers(mut kernel: Kernel) -> Kernel {
    kernel.change_places(|place, ty, memory| {
        if memory.space == Space::Global {
            place.alignment = ty.scalar.size();
        }
    });
    kernel
}
