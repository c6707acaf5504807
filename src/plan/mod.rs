//! Pure arithmetic and text: nothing here touches a driver, a lock or the application's memory.

pub mod copy;
pub mod sharing;
pub mod size_class;
#[allow(dead_code)]
pub mod source;

pub use copy::{join, layout};
