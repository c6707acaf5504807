//! Tells a trace what the profile's advice needs to know of a launch.

use super::precautions::script;
use super::request::{Arguments, Request};
use crate::runtime::buffer::Pin;
use crate::runtime::device;
use crate::runtime::diagnostics::trace;
use rustc_hash::FxHasher;
use std::hash::Hasher;

/// A hash of the launch's scalars.
pub(super) fn digest_of_scalars(arguments: &impl Arguments) -> u32 {
    let mut hasher = FxHasher::default();
    (0..arguments.count()).for_each(|at| hasher.write(arguments.scalar(at)));
    hasher.finish() as u32
}

/// Records a launch that has been queued and counted in the statistics.
#[cold]
pub(super) fn note(request: &Request<impl Arguments>, pins: &[Pin]) {
    let &Request { program, index, grid, .. } = request;
    let signature = &program.kernels[index];
    let launch = trace::RequestedLaunch {
        name: &signature.name,
        program: program.label,
        groups: grid.groups,
        group: grid.group,
    };
    trace::habits(&launch, index, || program.habits(index, &script(request, pins)));
    for (&at, pin) in signature.memory.iter().zip(pins) {
        let (parameter, history) = (&signature.parameters[at], &pin.allocation.extras().history);
        match parameter.writes {
            true => history.note_write(),
            false => history.note_read(trace::BufferRead {
                buffer: parameter.user_name().into(),
                kernel: signature.name.to_string_lossy().into(),
                bytes: pin.allocation.shape.bytes(),
                is_inside_call: device::is_inside_call,
            }),
        }
    }
}
