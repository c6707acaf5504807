//! Copies as arithmetic: from two layouts to a plan, and from a plan to its route and its commands.

pub mod join;
pub mod layout;
#[allow(dead_code)]
mod method;
mod plan;
#[allow(dead_code)]
pub mod route;

#[allow(unused_imports)]
pub use method::{Engine, Method};
pub use plan::{Dim, Plan};

#[cfg(test)]
mod tests;
