//! The forms of a module. Any but the plainest is built only when a launch needs it.

use crate::plan::source::fold::{MAX_ROLES, Method};
use std::ops::Index;

/// What a launch's buffers ask of the module. Each is slower than the default.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Form {
    /// A buffer is larger than 4 GiB.
    pub large: bool,
    /// A buffer is less aligned than the vectors that the kernel moves.
    pub unaligned: bool,
}

/// One value for each [`Form`].
#[derive(Default)]
pub(super) struct ByForm<T>([[T; 2]; 2]);

impl<T> Index<Form> for ByForm<T> {
    type Output = T;

    fn index(&self, form: Form) -> &T {
        &self.0[usize::from(form.large)][usize::from(form.unaligned)]
    }
}

/// One value for each [`Method`]: the split, and a fold for each power of two.
#[derive(Default)]
pub(super) struct ByMethod<T> {
    split: T,
    folds: [T; MAX_ROLES.ilog2() as usize + 1],
}

impl<T> Index<Method> for ByMethod<T> {
    type Output = T;

    fn index(&self, method: Method) -> &T {
        match method {
            Method::Split => &self.split,
            Method::Fold { roles } => &self.folds[roles.ilog2() as usize],
        }
    }
}

/// The kernels that one module holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    /// All that the device can run as they are.
    Shared,
    /// The kernel at this position, as it is or rewritten.
    Alone(usize, Option<Method>),
}
