//! Which device a call runs on, what is shared with the application, and how all of it ends.

pub mod exit;
pub mod interop;
pub mod registry;
pub mod select;
mod startup;
mod stop;
pub mod streams;
