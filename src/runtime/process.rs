//! First use, fork and exit: when the driver may be touched at all.

use super::{registry, stats, trace};
use crate::error::{Cause, Result, fail};
use crate::os;
use crate::settings::SETTINGS;
use std::sync::Once;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const RUNNING: u8 = 0;
const EXITING: u8 = 1;
const FORKED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);

/// After exit has begun, and in a forked child, memory is left for the system to take back.
#[inline]
pub fn is_running() -> bool {
    STATE.load(Relaxed) == RUNNING
}

pub fn is_forked() -> bool {
    STATE.load(Relaxed) == FORKED
}

/// Comes before any lock, which a forked child may have inherited held.
#[inline]
pub fn check_running() -> Result {
    match STATE.load(Relaxed) {
        RUNNING => Ok(()),
        EXITING => Err(Cause::Exiting.into()),
        _ => fail!(
            "the GPU cannot be used in the child of a fork, once the parent has used it; \
             fork before the first pipeline, or exec"
        ),
    }
}

/// Runs `load`, which may open a driver, and arranges to leave before that driver does.
pub fn load_driver<T>(load: impl FnOnce() -> T) -> T {
    static FIRST_USE: Once = Once::new();
    FIRST_USE.call_once(|| {
        extern "C" fn forked() {
            STATE.store(FORKED, Relaxed);
        }
        os::in_forked_child(forked);
        if let Some(marker) = &SETTINGS.marker {
            let _ = std::fs::File::create_new(marker);
        }
        trace::open();
    });
    let loaded = load();
    // Handlers run newest first, so this one precedes the destructors of the driver's statics.
    os::at_exit(exit);
    loaded
}

extern "C" fn exit() {
    if STATE.compare_exchange(RUNNING, EXITING, Relaxed, Relaxed).is_ok() {
        let _ = std::panic::catch_unwind(|| {
            registry::leave();
            trace::close();
            if SETTINGS.stats {
                stats::print();
            }
        });
    }
}
