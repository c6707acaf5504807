//! Each thread's last failure, and whether the thread wants its failures reported.

use crate::error::Error;
use halide_ze_abi::halide_ze_cause_t::{self, HALIDE_ZE_CAUSE_NONE};
use std::cell::Cell;
use std::ffi::{CString, c_char};
use std::sync::LazyLock;

thread_local! {
    static CAUSE: Cell<halide_ze_cause_t> = const { Cell::new(HALIDE_ZE_CAUSE_NONE) };
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
}

/// Holds a string from `malloc`. A `thread_local!` would be dropped before the application's globals,
/// whose destructors may still fail and ask why.
static MESSAGE: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: the key is writable, and `free` suits every value that is stored under it.
    (unsafe { libc::pthread_key_create(&raw mut key, Some(libc::free)) } == 0).then_some(key)
});

pub fn record(error: &Error) {
    CAUSE.set(error.public_cause());
    let Some(key) = *MESSAGE else { return };
    let text = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    // SAFETY: the key is live, and its value is null or a string from `strdup` that this thread owns.
    unsafe {
        libc::free(libc::pthread_getspecific(key));
        libc::pthread_setspecific(key, libc::strdup(text.as_ptr()).cast());
    }
}

pub fn cause() -> halide_ze_cause_t {
    CAUSE.get()
}

/// Never null. It lasts until this thread's next failure.
pub fn message() -> *const c_char {
    // SAFETY: the key is live.
    let stored = MESSAGE.map(|key| unsafe { libc::pthread_getspecific(key) });
    stored.filter(|text| !text.is_null()).map_or(c"".as_ptr(), |text| text.cast())
}

pub fn is_quiet() -> bool {
    IS_QUIET.get()
}

/// Returns what it was before.
pub fn set_quiet(quiet: bool) -> bool {
    IS_QUIET.replace(quiet)
}
