//! Commands, the lists that hold them, and the OpenCL queues that run them.

pub mod command;
pub mod list;
pub mod queue;
