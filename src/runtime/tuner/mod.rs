//! Finds the quickest form of each kernel that matters. A form is used only after it has given the
//! original's bytes, and a better time, on this device and the program's own data.
//!
//! From the bottom up:
//!
//! - [`site`] says what a form depends on in a launch, and [`planned`] works that out.
//! - [`sample`] copies a launch's buffers to [`scratch`] memory, where a [`bench`] runs and times forms.
//!   [`pacing`] keeps both out of the program's way.
//! - A [`contest`] among forms ends in a [`verdict`], which is stored.
//! - A kernel's [`record`] holds its verdicts, and the [`usage`] that says which contest comes next.
//! - [`background`] holds contests on a thread of its own, and [`forced`] picks forms with none.
//! - [`advice`] answers each launch.

mod advice;
mod background;
mod bench;
mod contest;
mod forced;
mod pacing;
mod planned;
mod record;
mod report;
mod sample;
mod scratch;
mod site;
mod usage;
mod verdict;
mod workplace;

pub use advice::{Advice, Tuner, begin_tuning_now, end_tuning_now};
pub use planned::Planned;
