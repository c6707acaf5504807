//! Copies as arithmetic: from two layouts to a plan, and from a plan to its route and its commands.

pub mod join;
pub mod layout;
mod method;
mod plan;
pub mod route;

pub use method::{EngineKind, Method};
pub use plan::{Dim, Plan};

#[cfg(test)]
mod tests;
