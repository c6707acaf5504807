//! A small compiler from the OpenCL C that Halide writes to OpenCL C. It knows no driver.
//!
//! ```text
//! text -> parse -> lower -> repair -> the passes of a form -> print -> text
//! ```
//!
//! [`Source`] does the first three once for a pipeline, and the rest for each module that is asked of
//! it. `docs/design.md` follows one kernel through.

#![forbid(unsafe_code)]

mod bad_access;
mod check;
mod form;
mod inspect;
mod interval;
pub mod ir;
mod lower;
mod optimise;
mod outline;
mod precision;
mod print;
mod rehearsal;
mod repair;
mod repair_kind;
mod reshape;
pub mod signature;
mod source;
mod storage;
mod summary;
mod syntax;
pub mod types;
mod unsupported;

pub use bad_access::{BadAccess, Report};
pub use form::{Form, Mapping};
pub use interval::Interval;
pub use ir::Extra;
pub use lower::read_back;
pub use optimise::{DeviceGrid, Knowledge, Launch, Processor, Tuning};
pub use rehearsal::{Habits, Hazard, Script, ShortHeap, Verdict};
pub use repair_kind::RepairKind;
pub use reshape::{GroupRewrite, LaunchShape, MAX_ROLES};
pub use source::{Abilities, Liberty, ModuleText, ONLY_KERNEL, Repair, Source, rewritten_name};
pub use storage::{Storage, WIDEST_ALIGNMENT};
pub use summary::{Summary, VERSION};
pub use unsupported::Unsupported;
