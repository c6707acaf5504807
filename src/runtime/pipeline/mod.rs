//! A pipeline's call and its launches.

mod call;
mod call_end;
mod in_place;
mod insight;
mod launch;
mod precautions;
mod provisions;
mod request;
mod unseen_call;

pub use call::{begin_call, end_call, launch_in_call};
pub use call_end::CallEndPredictor;
pub use in_place::Caller;
pub use request::{Arguments, Request};
pub use unseen_call::{before_launch, launch_in_unseen_call, note_wait};

use super::device::Queue;
use super::kernel::Program;
use super::transfer::HELPERS;
use crate::error::Result;
use std::sync::Arc;

/// Compiles into the cache every form that the program can need for buffers under 4 GiB, and the
/// library's own kernels.
pub fn precompile(queue: &Queue, program: &Arc<Program>, options: String) -> Result {
    let modules = &queue.device.modules;
    let outcome = modules.precompile(program, options);
    modules.remove(program);
    outcome.and_then(|()| modules.precompile(&HELPERS, String::new()))
}
