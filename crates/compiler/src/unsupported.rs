//! Why the compiler leaves a kernel alone, or cannot make one form of it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum Unsupported {
    #[error("its text is not understood")]
    NotUnderstood,
    #[error("it uses {0} in a way that Halide's kernels do not")]
    ForeignCall(String),
    #[error("its variable {0} cannot be kept for each item")]
    Variable(String),
    /// The text as Halide wrote it is wrong too, so the kernel must not run.
    #[error(
        "{0} stands for two things in Halide's OpenCL C; give the Func, buffer or Param behind it \
         a name of its own that starts with a letter and has only ASCII letters, digits and _"
    )]
    AmbiguousName(String),
    #[error("{0}")]
    Form(#[serde(skip)] &'static str),
}

pub type Result<T> = std::result::Result<T, Unsupported>;
