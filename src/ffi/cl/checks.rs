//! What `HL_ZE_CHECK` does round a launch and after a copy.

use crate::abi::{Buffer, Side};
use crate::error::Result;
use crate::ffi::common::buffer_layout::host_memory;
use crate::plan::copy::Plan;
use crate::runtime::buffer::{Place, audit};
use crate::runtime::device::Queue;
use crate::runtime::pipeline::{Arguments, Request};

/// Halide's own runtime keeps the dirty flags, and has uploaded by now whatever they told it to.
/// `buffers` has the structure of each argument, as far as that is known.
#[cold]
pub(super) fn before_launch(request: &Request<impl Arguments>, buffers: &[Option<Buffer>]) {
    let Request { program, index, arguments, .. } = request;
    for (at, parameter) in program.kernels[*index].parameters.iter().enumerate() {
        let Some(view) = arguments.buffer(at) else { continue };
        if parameter.writes {
            audit::record(view, None);
            continue;
        }
        let buffer = buffers.get(at).copied().flatten();
        // Nobody can have forgotten to upload such a buffer, but a stage that is skipped leaves it blank.
        if buffer.is_some_and(|buf| buf.host() == 0) {
            continue;
        }
        let clean = buffer.filter(|buf| !buf.is_dirty(Side::Device));
        let host = clean.as_ref().and_then(|buf| host_memory(buf).ok());
        let reader =
            format_args!("{}, which {} reads,", parameter.user_name(), program.stage(*index));
        audit::before_read(view, host.map(|(memory, _)| memory), reader);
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
        (Place::Host(host, _), Place::Device(view)) => audit::record_copy(view, host, plan),
        (Place::Device(view), Place::Host(host, _)) => {
            audit::record_copy(view, host, plan.reversed());
        }
        (_, Place::Device(view)) => audit::record(view, None),
        _ => {}
    }
}
