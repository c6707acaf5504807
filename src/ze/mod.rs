//! Level Zero objects that free themselves and return `Result`.
//!
//! Each object holds a reference to its context, so the context is destroyed last, and a handle is
//! valid for as long as the object that owns it. A call that gives the device an address is
//! `unsafe`. A call that is not thread-safe in Level Zero takes `&mut self`.

pub mod compiler;
mod context;
pub mod copy_kernels;
pub mod ended_imports;
mod event;
#[cfg(test)]
pub mod fake;
pub mod gate;
mod gpu;
pub mod igc;
mod list;
pub mod loader;
mod memory;
mod module;
pub mod ocloc;
mod wait;

pub use context::{Context, NOT_AN_IMMEDIATE_LIST, Owner};
pub use event::{Event, EventKind, EventPool, Ticks};
pub use gpu::Gpu;
pub use list::{CommandQueue, Engine, Fence, List, ListOrder, Pitched};
pub use memory::{Image, ImageShape, Memory};
pub use module::{Kernel, KernelProperties, Module};

use crate::error::{Cause, Result};
use ze_sys::Status;

#[inline]
fn check(call: &'static str, status: Status) -> Result {
    match status {
        Status::SUCCESS => Ok(()),
        ze_sys::COMPILER_HAS_ENDED => Err(Cause::Exiting.into()),
        _ => Err(Cause::Driver { call, status }.into()),
    }
}

/// Calls the driver through a [`Gpu`], a [`Context`] or a loader's driver, and checks the result.
macro_rules! call {
    ($through:expr, $name:ident($($arg:expr),* $(,)?)) => {
        $crate::ze::gate::enter().and_then(|_permit| {
            // SAFETY: see the module's documentation; pointers are to locals that outlive the call.
            let status = unsafe { ($through.api.$name)($($arg),*) };
            $through.check(stringify!($name), status)
        })
    };
}
use call;

/// A [`call`] in a destructor.
macro_rules! destroy {
    ($($call:tt)+) => {
        $crate::ze::log_cleanup_error($crate::ze::call!($($call)+))
    };
}
use destroy;

/// Logs the failure of a clean-up that has no caller to return it to. It ignores a lost device,
/// which another call reports, and an exit, after which nothing needs cleaning.
pub fn log_cleanup_error(outcome: Result) {
    match outcome {
        Err(error) if !error.is_device_lost() && !matches!(error.cause(), Cause::Exiting) => {
            log::warn!("while cleaning up, {error}");
        }
        _ => {}
    }
}

/// Runs a query in Level Zero's two steps: first for the count, and then for the items.
fn list_of<T: Clone + Default>(query: impl Fn(*mut u32, *mut T) -> Result) -> Result<Vec<T>> {
    let mut count = 0;
    query(&raw mut count, std::ptr::null_mut())?;
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        query(&raw mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// The text before the first NUL.
fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)).into()
}
