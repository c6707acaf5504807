//! Changes which of the device's work-items does the work of which of Halide's.
//!
//! One item of the device may play several of Halide's, which are then its *roles*. Splitting and
//! folding fit a group to a device that takes fewer items, and the optimiser uses the same means.

mod fit;
mod ids;
mod line;
mod roles;
mod stretches;

pub use fit::{fold, split};
pub use ids::{Identity, copy_as};
pub use line::{GroupRewrite, LaunchShape, MAX_ROLES};
pub use roles::{Roles, play};
