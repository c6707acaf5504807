//! Where the parts of a module's text lie, so that each can be kept, dropped or replaced whole.

use crate::syntax::{Module, Span};
use crate::types::Scalar;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Part {
    /// `at` is the kernel's index in the module. `function` excludes the macros that Halide puts
    /// round it.
    Kernel { at: usize, function: Span },
    /// A helper that needs this type. `cl_half` and `cl_doubles` add some whether or not they are used.
    Helper(Scalar),
    /// The pragma that enables this type.
    Pragma(Scalar),
    /// The pragma that lets a product and a sum be fused.
    Contraction,
}

/// The target that Halide names in its first line, such as `x86-64-linux-opencl-strict_float`.
pub(crate) fn halide_target(text: &str) -> Option<&str> {
    Some(text.strip_prefix("/*OpenCL C ")?.split_once("*/")?.0)
}

/// The module's parts in source order. They do not overlap.
pub(crate) fn outline(module: &Module) -> Vec<(Span, Part)> {
    let mut parts = Vec::new();
    let (mut kernels, mut end_of_last) = (0, 0);
    let mut directives = module.directives.iter().peekable();
    let is_halides = halide_target(module.source).is_some();
    for function in &module.functions {
        let mut span = function.span;
        while let Some(before) = directives.next_if(|line| line.span.start < function.span.start) {
            let extensions = [("cl_khr_fp16", Scalar::Half), ("cl_khr_fp64", Scalar::Double)];
            if let Some((_, ty)) =
                extensions.into_iter().find(|(name, _)| before.rest.contains(name))
            {
                parts.push((before.span, Part::Pragma(ty)));
                end_of_last = before.span.end;
            } else if before.rest == "FP_CONTRACT ON" {
                parts.push((before.span, Part::Contraction));
                end_of_last = before.span.end;
            }
        }
        if function.is_kernel {
            if is_halides && kernels > 0 {
                span.start = end_of_last;
                while let Some(after) = directives
                    .next_if(|line| line.keyword == "undef" && is_blank(module, span, line.span))
                {
                    span.end = after.span.end;
                }
            }
            parts.push((span, Part::Kernel { at: kernels, function: function.span }));
            kernels += 1;
        } else if function.uses_half || function.uses_double {
            parts.push((
                span,
                Part::Helper(if function.uses_half { Scalar::Half } else { Scalar::Double }),
            ));
        }
        end_of_last = span.end;
    }
    parts
}

/// Whether only blanks and comments lie between two places.
fn is_blank(module: &Module, before: Span, after: Span) -> bool {
    module
        .source
        .get(before.end..after.start)
        .is_some_and(|gap| crate::syntax::tokens(gap).is_empty())
}
