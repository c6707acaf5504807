//! The boundary with C: panics stop here, and each failure is reported once.

use super::{imports, last_error};
use crate::abi::{Code, User};
use crate::error::{Cause, Error, Result, failure};
use crate::logging;
use crate::runtime::lifecycle::exit;
use crate::runtime::state;
use std::ffi::{CString, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The library's ELF destructor. Its priority puts it after the globals of a shared library that this
/// one is linked into.
#[used]
#[unsafe(link_section = ".fini_array.00101")]
static ON_UNLOAD: extern "C" fn() = {
    extern "C" fn on_unload() {
        let _ = catch_unwind(exit::on_unload);
    }
    on_unload
};

#[inline]
pub fn catch<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    state::in_library(|| catch_unwind(AssertUnwindSafe(call))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(failure!(InternalError => "internal error: {text}"))
    })
}

/// Runs the function `name`, whose failure code is `code`.
#[inline]
pub fn enter(user: User, name: &str, code: Code, call: impl FnOnce() -> Result) -> c_int {
    conclude(user, name, code, catch(call))
}

/// Called with no lock held and outside [`catch`], since a handler may abort, throw or call back in.
#[inline]
pub fn conclude(user: User, name: &str, code: Code, outcome: Result) -> c_int {
    outcome.map_or_else(|error| report(user, name, code, &error), |()| 0)
}

#[cold]
fn report(user: User, name: &str, code: Code, error: &Error) -> c_int {
    if matches!(error.cause(), Cause::Silent(_)) {
        return error.code(code);
    }
    last_error::record(error);
    match (error.cause(), imports::halide_error) {
        _ if last_error::is_quiet() => {}
        // The default handler would turn the exit status of a finished program into an abort.
        (Cause::Exiting, _) => log_once(name, error),
        _ if state::is_stopped() => write_to_log(name, error),
        (_, None) => write_to_log(name, error),
        (_, Some(handler)) => {
            let text = format!("halide_ze: {name}: {error}\n").replace('\0', " ");
            handler(user, CString::new(text).unwrap_or_default().as_ptr());
        }
    }
    error.code(code)
}

/// A thread that outlives `main` may go on trying for as long as the process lasts.
fn log_once(name: &str, error: &Error) {
    static HAS_SAID_SO: AtomicBool = AtomicBool::new(false);
    if !HAS_SAID_SO.swap(true, Relaxed) {
        write_to_log(name, error);
    }
}

/// Reports a failure that `halide_error` is not to hear of from this library.
pub fn log_error(name: &str, error: &Error) {
    last_error::record(error);
    write_to_log(name, error);
}

fn write_to_log(name: &str, error: &Error) {
    if state::is_forked() {
        logging::print(log::Level::Error, &format!("{name}: {error}"));
    } else {
        logging::start();
        log::error!("{name}: {error}");
    }
}
