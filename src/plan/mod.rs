//! Pure arithmetic and text: nothing here touches a driver, a lock or the application's memory.

pub mod copy;
pub mod sharing;
pub mod size_class;
pub mod source;
