//! Faults in how Halide writes vectors.

use super::scope::{Scope, Temporary};
use crate::plan::source::edit::{Edits, Span};
use crate::plan::source::syntax::{ExprKind, Statement};
use crate::plan::source::unaligned::VectorAccess;

/// `((int3 *)p)[i]` steps by four elements, and a store may write the fourth. Halide means three.
pub fn three_lanes(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let access = statement.expressions().find_map(VectorAccess::of)?;
    (access.vector.lanes == 3).then(|| access.rewrite(scope.source, 3, edits))
}

/// Halide numbers lanes in decimal, but OpenCL reads `.s10` as lanes 1 and 0.
pub fn high_lanes(_: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let mut repaired = None;
    for outermost in statement.expressions() {
        outermost.walk(&mut |expr| {
            if let ExprKind::Member { member, .. } = *expr.kind
                && let Some(Ok(lane @ 10..=15)) = member.strip_prefix('s').map(str::parse::<u8>)
            {
                let name = Span { start: expr.span.end - member.len(), end: expr.span.end };
                edits.replace(name, format!("s{lane:X}"));
                repaired = Some(());
            }
        });
    }
    repaired
}

/// To do an operation lane by lane, Halide calls helpers that only its C++ back end has.
pub fn helpers(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let Temporary { name, ty, value } = Temporary::of(statement)?;
    let (function, arguments) = value.as_call()?;
    let text = match (function.split_once("_ops::")?.1, arguments) {
        ("broadcast", [scalar]) => format!("({ty})({})", scope.text(scalar)),
        ("replace", [vector, lane, scalar]) => {
            let lane: u8 = scope.text(lane).parse().ok()?;
            format!("{}; {name}.s{lane:X} = {}", scope.text(vector), scope.text(scalar))
        }
        _ => return None,
    };
    edits.replace(value.span, text);
    Some(())
}
