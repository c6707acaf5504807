//! What this process inherited, and the program must inherit in its turn.
//!
//! Before `main`, Rust ignores SIGPIPE and opens `/dev/null` on each closed standard descriptor. So
//! the original state is recorded earlier still.

use crate::signals;
use std::ffi::c_int;
use std::sync::OnceLock;

/// The signals whose action this process changes.
const CHANGED: [c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];
const STANDARD: [c_int; 3] = [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO];

struct Original {
    ignored: [Option<c_int>; 2],
    closed: [Option<c_int>; 3],
}

static ORIGINAL: OnceLock<Original> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = record;

extern "C" fn record() {
    ORIGINAL.get_or_init(|| Original {
        ignored: CHANGED.map(|signal| signals::is_ignored(signal).then_some(signal)),
        closed: STANDARD.map(|descriptor| flags_of(descriptor).is_none().then_some(descriptor)),
    });
}

fn flags_of(descriptor: c_int) -> Option<c_int> {
    // SAFETY: `fcntl` accepts any number as a descriptor.
    Some(unsafe { libc::fcntl(descriptor, libc::F_GETFD) }).filter(|&flags| flags >= 0)
}

/// Restores the inherited state in the child, just before `exec`.
pub fn restore() {
    let Some(original) = ORIGINAL.get() else { return };
    for signal in original.ignored.into_iter().flatten() {
        signals::ignore(signal);
    }
    for descriptor in original.closed.into_iter().flatten() {
        // SAFETY: nothing uses the descriptor again before `exec`.
        unsafe { libc::close(descriptor) };
    }
}

/// Closes the inherited descriptors, so that a pipe's reader sees its end when the program closes
/// it.
pub fn close_descriptors_except(kept: c_int) {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    for descriptor in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        if descriptor != kept && flags_of(descriptor) == Some(0) {
            // SAFETY: nothing here owns it, since all that Rust opens is marked close-on-exec.
            unsafe { libc::close(descriptor) };
        }
    }
}
