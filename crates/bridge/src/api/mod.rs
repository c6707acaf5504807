//! The entry points. Each is a safe function of its C name, and [`table`] holds them all.

#![allow(non_snake_case, reason = "entry points keep their C names")]
#![allow(clippy::too_many_arguments, reason = "Level Zero fixes the signatures")]

mod device;
mod event;
mod image;
mod kernel;
mod list;
mod memory;
mod module;
mod queue;
pub mod table;
