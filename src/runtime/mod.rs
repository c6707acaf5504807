//! All behaviour, shared by the fronts.
//!
//! A [`registry::Queue`] names the device and the stream that a call runs on. Streams run side by
//! side; [`order`] makes them give the answers of one in-order queue.
//!
//! Locks are taken in this order: a device's crossing lock, a stream, a kernel. None of them is held
//! while the host waits. Dropping a [`block::Block`] or a build may wait, so it is done under none.

mod allocation;
pub mod audit;
mod block;
pub mod buffer;
mod cache;
mod compile;
pub mod copy;
pub mod device;
mod device_copy;
mod engine;
mod events;
pub mod interop;
mod kept;
pub mod launch;
mod order;
pub mod pinned;
mod pool;
pub mod process;
pub mod program;
pub mod registry;
pub mod select;
mod staging;
pub mod stats;
mod stream;
pub mod table;
mod trace;
pub mod transfer;
