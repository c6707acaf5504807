//! What splitting and folding share: the new arguments, and Halide's local ids made from them.

use super::shape::Method;
use super::uses::{GroupUses, Obstacle, Remedy};
use super::{roles, split};
use crate::plan::source::edit::Edits;
use crate::plan::source::parser;
use crate::plan::source::syntax::Function;

const SIDES: &str =
    "const uint halide_ze_width, const uint halide_ze_height, const uint halide_ze_depth";
const COUNT_ITEMS: &str =
    "const uint halide_ze_items = halide_ze_width * halide_ze_height * halide_ze_depth;";
/// Halide's local id on each axis, from the item's number.
const LOCAL_IDS: [&str; 3] = [
    "(halide_ze_item % halide_ze_width)",
    "(halide_ze_item / halide_ze_width % halide_ze_height)",
    "(halide_ze_item / (halide_ze_width * halide_ze_height))",
];

/// What each of the module's kernels needs, in order.
pub fn remedies(source: &str) -> Vec<Result<Remedy, Obstacle>> {
    let module = parser::parse(source);
    let remedy = |kernel: &Function| {
        let body = kernel.body.as_ref().ok_or(Obstacle::NotUnderstood)?;
        let uses = GroupUses::of(&module, kernel, body)?;
        if uses.remedy() == Remedy::Fold {
            // Only a trial shows whether every variable can be kept.
            roles::rewrite(source, kernel, body, &uses.barriers, 2, &mut Edits::default())?;
        }
        Ok(uses.remedy())
    };
    module.kernels().map(remedy).collect()
}

/// The source with every kernel rewritten by `method`, which must suit its remedy.
pub fn rewrite(source: &str, method: Method) -> Result<String, Obstacle> {
    let module = parser::parse(source);
    let mut edits = Edits::default();
    for kernel in module.kernels() {
        let body = kernel.body.as_ref().ok_or(Obstacle::NotUnderstood)?;
        let uses = GroupUses::of(&module, kernel, body)?;
        let separator = if kernel.parameters.is_empty() { "" } else { ",\n " };
        edits.insert(kernel.parameter_list.end - 1, format!("{separator}{SIDES}"));
        edits.insert(body.span.start + 1, format!("\n {COUNT_ITEMS}"));
        for &(call, axis) in &uses.local_ids {
            edits.replace(call, LOCAL_IDS[axis]);
        }
        match method {
            Method::Split => split::rewrite(body, &uses, &mut edits),
            Method::Fold { roles } => {
                roles::rewrite(source, kernel, body, &uses.barriers, roles, &mut edits)?;
            }
        }
    }
    Ok(edits.apply(source).into_owned())
}
