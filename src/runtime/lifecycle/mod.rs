//! Which device a call runs on, what is shared with the application, and how all of it ends.

mod exit;
pub mod interop;
pub mod registry;
pub mod select;
mod startup;
pub mod streams;
