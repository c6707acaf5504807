//! The OpenCL C that Halide writes, as a tree.

mod parser;
mod span;
mod token;
mod tree;

pub use parser::parse;
pub use span::Span;
pub use token::{is_word_char, split as tokens};
pub use tree::*;
