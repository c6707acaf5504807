//! OpenCL, with no knowledge of the bridge's own objects.

pub mod completion;
pub mod exit;
pub mod raw;

pub use raw::*;
