//! Rewrites the vector accesses that assume an aligned buffer, so that they do not.
//!
//! A vectorised Halide kernel reads `((__global float4 *)f)[i]`, which is undefined when `f` is a
//! crop that starts 4 bytes into its allocation. `vload4` and `vstore4` need only a float's alignment.

use super::edit::{Edits, Span};
use super::parser;
use super::syntax::{Expr, ExprKind};
use super::types::Numeric;
use std::borrow::Cow;
use std::collections::HashSet;

/// One `((space vector *)array)[index]`.
pub(super) struct VectorAccess<'a> {
    pub array: &'a str,
    pub vector: Numeric,
    space: &'a str,
    index: Span,
    whole: Span,
    /// The value that is assigned to it, unless it is a load.
    stored: Option<Span>,
}

impl<'a> VectorAccess<'a> {
    /// The access that `expr` is, or assigns to. A walk meets a store's target again as a load; the
    /// edits for that lie inside the store's, and so are dropped.
    pub fn of(expr: &Expr<'a>) -> Option<VectorAccess<'a>> {
        let (place, stored) = match &*expr.kind {
            ExprKind::Assign { target, operator: "=", value } => (target, Some(value.span)),
            _ => (expr, None),
        };
        let element = place.as_element()?;
        let cast = element.cast?;
        Some(VectorAccess {
            array: element.array,
            vector: cast.numeric().filter(|vector| vector.is_vector())?,
            space: cast.space?,
            index: element.index.span,
            whole: expr.span,
            stored,
        })
    }

    /// Makes it a `vload` or `vstore`, with `stride` elements from one vector to the next.
    pub fn rewrite(&self, source: &str, stride: usize, edits: &mut Edits) {
        let Self { array, vector, space, .. } = self;
        let Numeric { scalar, lanes } = vector;
        let base = format!("({space} {scalar} *){array} + (long)(");
        match self.stored {
            Some(value) => {
                let index = self.index.text(source);
                let after = format!("), 0, {base}{index}) * {stride})");
                edits.surround(self.whole, value, &format!("vstore{lanes}(({vector})("), &after);
            }
            None => {
                let before = format!("vload{lanes}(0, {base}");
                edits.surround(self.whole, self.index, &before, &format!(") * {stride})"));
            }
        }
    }
}

/// The source with every such access to a kernel's buffers made unaligned.
pub fn unaligned(source: &str) -> Cow<'_, str> {
    let module = parser::parse(source);
    let mut edits = Edits::default();
    for kernel in module.kernels() {
        let buffers = kernel.parameters.iter().filter(|parameter| !parameter.ty.is_local());
        let buffers: HashSet<&str> = buffers.map(|buffer| buffer.name).collect();
        let mut rewrite = |expr: &Expr| {
            if let Some(access) = VectorAccess::of(expr)
                && buffers.contains(access.array)
            {
                access.rewrite(source, access.vector.slots(), &mut edits);
            }
        };
        match &kernel.body {
            Some(body) => body.walk_expressions(&mut rewrite),
            None => kernel.fragments.iter().for_each(|fragment| fragment.walk(&mut rewrite)),
        }
    }
    edits.apply(source)
}
