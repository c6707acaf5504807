//! What `HL_ZE_CHECK` does round a launch and after a copy.

use crate::error::Result;
use crate::plan::copy::Plan;
use crate::runtime::buffer::{Place, audit};
use crate::runtime::device::Queue;
use crate::runtime::pipeline::{Arguments, Request};

/// Halide's own runtime keeps the dirty flags, and has uploaded by now whatever they told it to.
#[cold]
pub(super) fn before_launch(Request { program, index, arguments, .. }: &Request<impl Arguments>) {
    for (at, parameter) in program.kernels[*index].parameters.iter().enumerate() {
        let Some(view) = arguments.buffer(at) else { continue };
        if parameter.writes {
            audit::record(view, None);
        } else {
            let reader =
                format_args!("{}, which {} reads,", parameter.user_name(), program.stage(*index));
            audit::before_read(view, None, reader);
        }
    }
}

/// The launch is its own wait here. Halide ignores the result of the `clFinish` after a copy, and never
/// gives up its lock if the one in its release fails.
#[cold]
pub(super) fn after_launch(queue: &Queue) -> Result {
    queue.sync()
}

/// The plan's offsets on the host are addresses.
#[cold]
pub(super) fn after_copy(src: Place, dst: Place, plan: Plan) {
    match (src, dst) {
        (Place::Host(..), Place::Device(view)) => audit::record_copy(view, plan),
        (Place::Device(view), Place::Host(..)) => audit::record_copy(view, plan.reversed()),
        (_, Place::Device(view)) => audit::record(view, None),
        _ => {}
    }
}
