//! The walk of those repairs that look at one statement at a time.

use crate::ir::{Block, Builder, Kernel, Statement};
use std::mem;

/// Says whether it has changed the statement. What it builds goes just before that.
type Mend = fn(&mut Builder, &mut Statement) -> bool;

/// Returns how many statements `mend` has changed.
pub(super) fn mend_each(kernel: &mut Kernel, mend: Mend) -> usize {
    let (mut builder, body) = Builder::rebuild(mem::take(kernel));
    let changed = block(&mut builder, body, mend);
    *kernel = builder.finish();
    changed
}

fn block(builder: &mut Builder, statements: Block, mend: Mend) -> usize {
    let mut changed = 0;
    for mut statement in statements {
        changed += usize::from(mend(builder, &mut statement));
        for inner in statement.blocks_mut() {
            builder.open();
            changed += block(builder, mem::take(inner), mend);
            *inner = builder.close();
        }
        builder.push(statement);
    }
    changed
}
