//! Makes forms of a kernel that give the same bytes sooner. Only a trial on the device can tell which
//! of them does, so this offers a few, and the runtime chooses. `docs/tuning.md` says what each does.

mod arrange;
mod compact;
mod cost;
mod evaluate;
mod histogram;
mod launch;
mod linear;
mod merge;
mod passes;
mod plan;
mod prefetch;
mod search;
mod tuning;
mod weights;

pub use launch::{DeviceGrid, Launch, Processor};
pub use passes::optimise;
pub use search::{any_tuning, best_tunings};
pub use tuning::{Buffers, Knowledge, Tuning};
