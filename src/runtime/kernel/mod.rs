//! From a pipeline's source to kernels that a device can launch.

mod build;
pub mod cache;
mod compile;
mod compiler;
mod dump;
mod fit;
mod modules;
mod once;
mod program;
mod support;
mod survey;
mod toolchain;
mod tunable;

pub use build::Instance;
pub use fit::Launchable;
pub use halide_ze_compiler::Form;
pub use modules::Modules;
pub use program::{Author, MAX_CONSTANT_ARGS, MAX_CONSTANT_BYTES, Program, options_with};
pub use survey::survey;
pub use tunable::{Identity, Tunable, Variant};
