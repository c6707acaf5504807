//! Level Zero's objects, each over one of OpenCL's.

pub mod chunks;
pub mod device;
pub mod event;
pub mod handles;
pub mod image;
pub mod kernel;
pub mod kind;
pub mod memory;
pub mod module;
mod ptx;
mod spirv;
