//! A texture with an update definition is both read and written by one kernel.

use super::scope::Scope;
use crate::plan::source::edit::Edits;
use crate::plan::source::syntax::{Statement, StatementKind};

const FENCE: &str =
    " atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);";

/// OpenCL C 1.2, the default, forbids that. Later versions allow it, but a work-item reads what it
/// has written only after a fence.
pub fn read_and_written(scope: &Scope, statement: &Statement, edits: &mut Edits) -> Option<()> {
    let StatementKind::Expr(call) = &statement.kind else { return None };
    let (_, arguments) = call.as_call().filter(|(name, _)| name.starts_with("write_image"))?;
    let image = scope.declaration(arguments.first()?.as_name()?)?;
    let is_both = image.ty.span.text(scope.source).starts_with("__read_write");
    is_both.then(|| edits.insert(statement.span.end, FENCE))
}
