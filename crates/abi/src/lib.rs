//! The plain data that the library and the `halide-ze` command share.

#![allow(non_camel_case_types)]

mod buffer;
mod cause;
mod device;
pub mod thresholds;

pub use buffer::*;
pub use cause::*;
pub use device::*;
