//! All behaviour, shared by the fronts. Each module imports only those listed above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`state`], [`handles`], [`diagnostics`] | Running, exiting or forked; handles for C; counters and the trace |
//! | [`submit`] | Streams, the order between them, commands and replay. It knows uses, not memory |
//! | [`memory`] | Blocks, the pool and staging memory |
//! | [`kernel`] | Programs, their modules on a device, and the disk cache |
//! | [`tuner`] | Finds the quickest form of each kernel |
//! | [`reports`] | What checked launches have found |
//! | [`device`] | The scheduler, memory, modules and tuner of one context |
//! | [`pinned`] | Host memory that a device knows |
//! | [`transfer`] | Carries out a copy's plan |
//! | [`buffer`] | Allocations and views, and the dirty-flag check |
//! | [`pipeline`] | A call, from its start to its end, and its launches |
//! | [`lifecycle`] | Which device a call runs on, sharing with the application, release and exit |
//!
//! Locks are taken in this order: the pool or the staging memory, the scheduler's crossing lock, a
//! stream, a kernel. None of them is held while the host waits for a device. Dropping a
//! [`device::OwnedBlock`] may wait, so that is done under none.

pub mod buffer;
pub mod device;
pub mod diagnostics;
pub mod handles;
pub mod kernel;
pub mod lifecycle;
pub mod memory;
pub mod pinned;
pub mod pipeline;
pub mod reports;
pub mod state;
pub mod submit;
#[cfg(test)]
mod tests;
pub mod transfer;
pub mod tuner;
