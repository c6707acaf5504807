//! What a kernel takes from its work-group, and so what it needs when the group is too large.

use crate::plan::source::edit::Span;
use crate::plan::source::syntax::{Block, Expr, ExprKind, Function, Module};
use crate::plan::source::token::is_word_char;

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

pub(super) const LOCAL_ID: &str = "get_local_id";
const GROUP_ID: &str = "get_group_id";
pub(super) const BARRIER: &str = "barrier";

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
pub(super) struct GroupUses {
    /// The calls of `get_local_id`, each with its axis.
    pub local_ids: Vec<(Span, usize)>,
    /// The calls of `get_group_id(0)`.
    pub group_xs: Vec<Span>,
    pub barriers: Vec<Span>,
    uses_local_memory: bool,
}

fn axis(arguments: &[Expr]) -> Option<usize> {
    let [only] = arguments else { return None };
    let ExprKind::Literal(digits) = *only.kind else { return None };
    digits.parse().ok().filter(|&axis| axis < 3)
}

impl GroupUses {
    pub(super) fn of(
        module: &Module,
        kernel: &Function,
        body: &Block,
    ) -> Result<GroupUses, Obstacle> {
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

    pub(super) fn remedy(&self) -> Remedy {
        if self.barriers.is_empty() && !self.uses_local_memory {
            Remedy::Split
        } else {
            Remedy::Fold
        }
    }
}
