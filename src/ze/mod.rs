//! Level Zero objects that free themselves and return `Result`.
//!
//! Each object holds its context, so the context goes last. The safety of every driver call rests on
//! the same two facts: the handles are live because their owners are, and `runtime` drops or reuses
//! nothing that the device still uses. A call that only one thread may make takes `&mut self`.

mod context;
mod event;
mod gpu;
mod list;
pub mod loader;
mod memory;
mod module;
pub mod ocloc;
mod wait;

pub use context::Context;
pub use event::{Event, EventPool};
pub use gpu::Gpu;
pub use list::{Batch, CommandQueue, List, Pitched};
pub use memory::{Image, ImageShape, Memory};
pub use module::{Kernel, Module};

use crate::error::{Cause, Result};
use ze_sys::Status;

#[inline]
fn check(call: &'static str, status: Status) -> Result {
    if status == Status::SUCCESS { Ok(()) } else { Err(Cause::Driver { call, status }.into()) }
}

/// Calls the driver through a [`Gpu`], a [`Context`] or a loader's driver, and checks the result.
macro_rules! call {
    ($through:expr, $name:ident($($arg:expr),* $(,)?)) => {{
        // SAFETY: see the module's documentation; pointers are to locals that outlive the call.
        let status = unsafe { ($through.api.$name)($($arg),*) };
        $through.check(stringify!($name), status)
    }};
}
use call;

/// Makes a query that is asked once for the count and again for the items.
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
