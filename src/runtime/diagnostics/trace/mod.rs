//! A Chrome trace, written as it happens with one event to a line. `docs/profile.md` has the format.
//!
//! A process has one trace at a time: that of `HL_ZE_TRACE`, or one that the application starts.

mod file;
mod host;
mod insight;
mod label;
mod session;
mod timing;

pub use host::{on_host, transfer};
pub use insight::{BufferRead, History, RequestedLaunch, habits};
pub use label::{CopyLabel, KernelLabel, Label, ProgramLabel};
pub use session::{Track, close, is_on, open, start, stop};
pub use timing::{DeviceClock, Timing};
