//! From a pipeline's source to kernels that a device can launch.

mod build;
pub mod cache;
mod compile;
mod compiler;
mod dump;
mod fit;
mod gather;
mod inspected;
mod inspection;
mod modules;
mod once;
mod parts;
mod program;
mod rehearsals;
mod support;
mod survey;
mod toolchain;
mod tunable;

pub use build::Instance;
pub use fit::Launchable;
pub use halide_ze_compiler::Form;
pub use modules::Modules;
pub use parts::{COMPILER_STACK, side_by_side};
pub use program::{Author, Identity, MAX_CONSTANT_ARGS, MAX_CONSTANT_BYTES, Program, options_with};
pub use survey::survey;
pub use tunable::{Tunable, Variant};
