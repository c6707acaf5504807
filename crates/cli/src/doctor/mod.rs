//! `halide-ze doctor`.

pub mod file;
pub mod machine;
mod versions;
