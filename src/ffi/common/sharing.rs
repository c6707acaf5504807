//! Streams, bindings and shared memory apply only to pipelines that reach this library's back end.
//! Under the JIT and the preload they reach the `cl*` front instead, and this says so.

use super::imports;
use super::interface::{self, OwnInterface};
use crate::error::{Result, fail};
use crate::logging;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

const CURE: &str = "to use streams, bindings and shared memory, compile the pipelines ahead of time \
    and link the program with HalideZe::static";

static HAS_SHARED: AtomicBool = AtomicBool::new(false);
static HAS_USED_CL_FRONT: AtomicBool = AtomicBool::new(false);

/// The interface that the program's pipelines ask of a plain buffer, which has to be ours.
pub fn interface() -> Result<OwnInterface> {
    if only_the_jit_is_loaded() {
        fail!(IncompatibleDeviceInterface =>
            "Halide's JIT brings its own GPU runtime, which takes no buffer of halide-ze's; {CURE}");
    }
    let in_force = imports::halide_opencl_device_interface.and_then(|ask| ask());
    let Some(own) = OwnInterface::of(in_force) else {
        fail!(IncompatibleDeviceInterface =>
            "this program has Halide's own OpenCL runtime, which takes no buffer of halide-ze's; {CURE}");
    };
    note(&HAS_SHARED, &HAS_USED_CL_FRONT);
    Ok(own)
}

/// A program with a pipeline that was compiled ahead of time has `halide_error`, or else has asked
/// for our interface.
fn only_the_jit_is_loaded() -> bool {
    let has_libhalide = || {
        std::fs::read("/proc/self/maps")
            .is_ok_and(|maps| String::from_utf8_lossy(&maps).contains("/libHalide"))
    };
    imports::halide_error.is_none() && !interface::is_in_use() && has_libhalide()
}

pub fn note_binding() {
    note(&HAS_SHARED, &HAS_USED_CL_FRONT);
}

pub fn note_cl_context() {
    note(&HAS_USED_CL_FRONT, &HAS_SHARED);
}

/// Warns once when both have happened, in either order. It is no error, since a program may have
/// pipelines of both kinds.
fn note(this: &AtomicBool, other: &AtomicBool) {
    static WARNED: OnceLock<()> = OnceLock::new();
    this.store(true, SeqCst);
    if other.load(SeqCst) && WARNED.set(()).is_ok() {
        logging::start();
        log::warn!(
            "pipelines of this program run on Halide's own OpenCL runtime, as under the JIT or the \
             preload, which ignores bindings and takes no buffer of halide-ze's; {CURE}"
        );
    }
}
