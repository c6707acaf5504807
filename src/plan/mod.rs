//! Pure arithmetic and text: nothing here touches a driver, a lock or the application's memory.

pub mod copy;
pub mod packing;
pub mod sharing;
pub mod size_class;

pub use halide_ze_compiler as source;
