//! Halide's runtime types, whose layout is the same from Halide 14 on. This imports nothing.

#![allow(non_camel_case_types)]

mod buffer;
mod code;
#[cfg(test)]
mod tests;
mod types;

pub use buffer::Side;
pub use code::Code;
pub use types::*;
