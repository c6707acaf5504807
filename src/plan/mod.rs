//! Pure arithmetic and text: nothing here touches a driver, a lock or the application's memory.

pub mod copy;
pub mod join;
pub mod layout;
pub mod size_class;
#[allow(dead_code)]
pub mod source;

pub use source::{signature, unaligned as vector_access};

#[cfg(test)]
mod tests;
