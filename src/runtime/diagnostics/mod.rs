//! What the library tells about its own work: counters and the trace.

pub mod stats;
pub mod trace;
