//! From a pipeline's source to kernels that a device can launch.

mod cache;
mod compile;
mod limits;
mod modules;
mod once;
mod program;

pub use modules::{Form, Modules};
pub use program::{Author, MAX_CONSTANT_ARGS, MAX_CONSTANT_BYTES, Program, options_with};
