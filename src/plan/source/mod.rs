//! The OpenCL C that Halide writes: its syntax, what its kernels take, and rewrites of it.
//!
//! A rewrite is a list of edits to the text, so every byte that it does not name stays as it was.

pub mod edit;
pub mod fold;
pub mod parser;
pub mod recipe;
pub mod repair;
pub mod signature;
pub mod subset;
pub mod syntax;
mod token;
pub mod types;
pub mod unaligned;

#[cfg(test)]
mod tests;
