//! Rewrites a kernel so that a work-group of any size runs on a device that takes fewer items.
//!
//! The items of the group that Halide asks for are numbered, x fastest, and the device runs a line
//! of its own items. Where Halide's items share nothing, the group is *split* over several of the
//! device's. Otherwise it is *folded* into one, in which each item plays several *roles*.
//!
//! A rewritten kernel takes the three sides of Halide's group as `uint`s, after all its other
//! arguments. So one text serves every size, which is known only at launch.

mod roles;
mod shape;
mod split;
#[cfg(test)]
mod tests;

#[allow(unused_imports)]
pub use shape::{Line, Method};

use super::edit::{Edits, Span};
use super::parser;
use super::syntax::{Block, Expr, ExprKind, Function, Module};
use super::token::is_word_char;

/// What a kernel needs when its group is too large.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    Split,
    Fold,
}

/// Why a kernel can be neither split nor folded. Halide's own kernels meet none of these.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("its text is not understood")]
    NotUnderstood,
    #[error("it uses {0} in a way that Halide's kernels do not")]
    ForeignCall(String),
    #[error("its variable {0} cannot be kept for each item")]
    Variable(String),
}

const LOCAL_ID: &str = "get_local_id";
const GROUP_ID: &str = "get_group_id";
const BARRIER: &str = "barrier";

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

/// Whether a built-in function of this name can tell how the items are grouped.
fn sees_the_group(name: &str) -> bool {
    let families = ["get_local_", "get_global_", "get_group_", "get_num_", "get_enqueued_"];
    name == BARRIER
        || name.contains("work_group")
        || name.contains("sub_group")
        || families.iter().any(|family| name.starts_with(family))
}

/// The places where a kernel depends on its group, each list in the order of the text.
#[derive(Default)]
struct GroupUses {
    /// The calls of `get_local_id`, each with its axis.
    local_ids: Vec<(Span, usize)>,
    /// The calls of `get_group_id(0)`.
    group_xs: Vec<Span>,
    barriers: Vec<Span>,
    uses_local_memory: bool,
}

fn axis(arguments: &[Expr]) -> Option<usize> {
    let [only] = arguments else { return None };
    let ExprKind::Literal(digits) = *only.kind else { return None };
    digits.parse().ok().filter(|&axis| axis < 3)
}

impl GroupUses {
    fn of(module: &Module, kernel: &Function, body: &Block) -> Result<GroupUses, Obstacle> {
        let helpers = module.functions.iter().filter(|function| !function.is_kernel);
        let texts = helpers.map(|helper| helper.span.text(module.source));
        let mut words = texts.flat_map(|text| text.split(|c| !is_word_char(c)));
        let mut foreign = words.find(|word| sees_the_group(word));

        let locals = kernel.parameters.iter().filter(|parameter| parameter.ty.is_local());
        let locals: Vec<&str> = locals.map(|parameter| parameter.name).collect();
        let mut uses = GroupUses::default();
        body.walk_expressions(&mut |expr| match &*expr.kind {
            ExprKind::Name(name) => uses.uses_local_memory |= locals.contains(name),
            ExprKind::Call { function, arguments } => match (*function, axis(arguments)) {
                (LOCAL_ID, Some(axis)) => uses.local_ids.push((expr.span, axis)),
                (GROUP_ID, Some(0)) => uses.group_xs.push(expr.span),
                (GROUP_ID, Some(_)) => {}
                (BARRIER, _) => uses.barriers.push(expr.span),
                (other, _) if sees_the_group(other) => foreign = Some(other),
                _ => {}
            },
            _ => {}
        });
        foreign.map_or(Ok(uses), |name| Err(Obstacle::ForeignCall(name.into())))
    }

    fn remedy(&self) -> Remedy {
        if self.barriers.is_empty() && !self.uses_local_memory {
            Remedy::Split
        } else {
            Remedy::Fold
        }
    }
}

/// What each of the module's kernels needs, in order.
pub fn remedies(source: &str) -> Vec<Result<Remedy, Obstacle>> {
    let module = parser::parse(source);
    let remedy = |kernel: &Function| {
        let body = kernel.body.as_ref().ok_or(Obstacle::NotUnderstood)?;
        Ok(GroupUses::of(&module, kernel, body)?.remedy())
    };
    module.kernels().map(remedy).collect()
}

/// The source with every kernel rewritten by `method`, which must suit its [`Remedy`].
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
