//! The plain data and names that the library and the `halide-ze` command share.

#![allow(non_camel_case_types)]

mod buffer;
mod cause;
mod device;
mod stage;
pub mod thresholds;

pub use buffer::*;
pub use cause::*;
pub use device::*;
pub use stage::stage_of;
