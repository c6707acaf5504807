//! The memory that a device holds: blocks, the pool of freed ones, and staging memory.

mod arena;
mod block;
mod budget;
mod free_lists;
mod planner;
mod pool;
mod slab;
mod staging;

pub use block::{Block, Lifespan, Shape};
pub use pool::Pool;
pub use slab::Slab;
pub use staging::{Stage, Staging};
