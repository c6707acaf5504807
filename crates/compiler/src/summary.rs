//! The results of analysing a text, without the kernels' IR.
//!
//! A summary can be cached. A source that is made from one lowers a kernel only when a form needs
//! that.

use crate::ir::{Binary, Kernel, Op, Statement, walk};
use crate::lower::Dialect;
use crate::outline::Part;
use crate::repair_kind::Repairs;
use crate::signature::Signature;
use crate::syntax::Span;
use crate::types::Scalar;
use crate::unsupported::Result;
use serde::{Deserialize, Serialize};

/// Changes with any line of the compiler. What another version has stored must not be used.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("SOURCE_FINGERPRINT"));

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    /// `None` if the text may not be changed.
    pub(crate) dialect: Option<Dialect>,
    pub(crate) parts: Vec<(Span, Part)>,
    pub(crate) signatures: Vec<Signature>,
    pub(crate) kernels: Vec<Result<KernelSummary>>,
}

/// The summary of a kernel that can be lowered.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct KernelSummary {
    pub function: Span,
    pub repairs: Repairs,
    /// How many float divisions and square roots it has, which OpenCL may approximate unless asked.
    pub approximations: usize,
    /// How many products of floats it has, which OpenCL may fuse with a sum unless asked.
    pub products: usize,
}

impl KernelSummary {
    pub fn new(function: Span, kernel: &Kernel, repairs: Repairs) -> KernelSummary {
        let mut summary = KernelSummary { function, repairs, approximations: 0, products: 0 };
        walk(&kernel.body, &mut |statement| {
            let Statement::Let(value) = *statement else { return };
            let ty = kernel[value].ty.scalar;
            match &kernel[value].op {
                Op::Binary(Binary::Mul, _) if ty.is_float() => summary.products += 1,
                _ if ty != Scalar::Float => {}
                Op::Binary(Binary::Div, _) => summary.approximations += 1,
                Op::Call(function, _) if **function == *"sqrt" => summary.approximations += 1,
                _ => {}
            }
        });
        summary
    }
}
