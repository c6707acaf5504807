//! The groups that a device runs in place of one that is too large.

/// The most items that a fold gives to one device item. With groups of 256, that allows a quarter
/// of a million.
pub const MAX_ROLES: u32 = 1024;
/// Halide's ids are `int`s.
const MAX_ITEMS: u32 = i32::MAX as u32;

/// What a kernel needs when its group is too large.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GroupRewrite {
    /// Its items share nothing, so several of the device's groups can share them out.
    Split,
    /// Each of the device's items plays several roles.
    Fold,
}

/// The device's replacement for one of Halide's groups: `parts` groups, each of `items` items along
/// x.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LaunchShape {
    pub rewrite: GroupRewrite,
    pub items: u32,
    pub parts: u32,
    /// A power of two, so that a kernel has few forms however its size changes.
    pub roles: u32,
}

impl LaunchShape {
    /// The shape for a non-empty group, with at most `limit` items in a device group. Returns
    /// `None` above [`Self::most_items`].
    pub fn new(rewrite: GroupRewrite, group: [u32; 3], limit: u32) -> Option<LaunchShape> {
        let items = group.into_iter().try_fold(1, u32::checked_mul)?;
        if items > LaunchShape::most_items(rewrite, limit) {
            return None;
        }
        let shares = items.div_ceil(limit);
        let (parts, roles) = match rewrite {
            GroupRewrite::Split => (shares, 1),
            GroupRewrite::Fold => (1, shares.next_power_of_two()),
        };
        Some(LaunchShape { rewrite, items: items.div_ceil(parts * roles), parts, roles })
    }

    pub fn most_items(rewrite: GroupRewrite, limit: u32) -> u32 {
        match rewrite {
            GroupRewrite::Split => MAX_ITEMS,
            GroupRewrite::Fold => limit.saturating_mul(MAX_ROLES).min(MAX_ITEMS),
        }
    }
}
