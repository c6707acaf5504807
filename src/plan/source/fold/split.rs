//! Splitting: several groups of the device, side by side in x, share out one of Halide's.

use super::uses::GroupUses;
use crate::plan::source::edit::Edits;
use crate::plan::source::syntax::Block;

/// The last part may have items to spare. They can leave, since no barrier waits for them.
const PROLOGUE: &str = "
 const uint halide_ze_line = get_local_size(0);
 const uint halide_ze_parts = (halide_ze_items - 1) / halide_ze_line + 1;
 const uint halide_ze_group = (uint)get_group_id(0) / halide_ze_parts;
 const uint halide_ze_part = (uint)get_group_id(0) % halide_ze_parts;
 const uint halide_ze_item = halide_ze_part * halide_ze_line + (uint)get_local_id(0);
 if (halide_ze_item >= halide_ze_items) { return; }
";

pub(super) fn rewrite(body: &Block, uses: &GroupUses, edits: &mut Edits) {
    edits.insert(body.span.start + 1, PROLOGUE);
    for &call in &uses.group_xs {
        edits.replace(call, "halide_ze_group");
    }
}
