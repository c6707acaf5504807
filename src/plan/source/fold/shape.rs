//! The groups that a device runs in place of one that is too large.

use super::uses::Remedy;

/// With groups of 256, that is a quarter of a million items.
pub const MAX_ROLES: u32 = 1024;
/// Halide's ids are `int`s.
const MAX_ITEMS: u32 = i32::MAX as u32;

/// One rewrite of a kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Split,
    /// The roles are a power of two, so that a kernel has few forms however its size changes.
    Fold {
        roles: u32,
    },
}

/// What stands in for one of Halide's groups: `parts` groups, each a line of `items` along x.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub method: Method,
    pub items: u32,
    pub parts: u32,
}

impl Line {
    /// For a group that is not empty, in lines of at most `limit`. None past [`Line::most_items`].
    pub fn new(remedy: Remedy, group: [u32; 3], limit: u32) -> Option<Line> {
        let items = group.into_iter().try_fold(1, u32::checked_mul)?;
        if items > Line::most_items(remedy, limit) {
            return None;
        }
        let shares = items.div_ceil(limit);
        Some(match remedy {
            Remedy::Split => {
                Line { method: Method::Split, items: items.div_ceil(shares), parts: shares }
            }
            Remedy::Fold => {
                let roles = shares.next_power_of_two();
                Line { method: Method::Fold { roles }, items: items.div_ceil(roles), parts: 1 }
            }
        })
    }

    pub fn most_items(remedy: Remedy, limit: u32) -> u32 {
        match remedy {
            Remedy::Split => MAX_ITEMS,
            Remedy::Fold => limit.saturating_mul(MAX_ROLES).min(MAX_ITEMS),
        }
    }
}
