//! Rewrites a kernel so that a work-group of any size runs on a device that takes fewer items.
//!
//! The items of the group that Halide asks for are numbered, x fastest, and the device runs a line
//! of its own items. Where Halide's items share nothing, the group is *split* over several of the
//! device's. Otherwise it is *folded* into one, in which each item plays several *roles*.
//!
//! A rewritten kernel takes the three sides of Halide's group as `uint`s, after all its other
//! arguments. So one text serves every size, which is known only at launch.

mod rewrite;
mod roles;
mod shape;
mod split;
#[cfg(test)]
mod tests;
mod uses;

pub use rewrite::{remedies, rewrite};
pub use shape::{Line, MAX_ROLES, Method};
pub use uses::{Obstacle, Remedy};
