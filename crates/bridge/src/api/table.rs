//! Turns the entry points into C functions.

use super::{device::*, event::*, image::*, kernel::*, list::*, memory::*, module::*, queue::*};
use crate::argument::Lift;
use crate::result::Result;
use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use ze_sys::*;

/// A panic stops here.
pub fn enter(call: impl FnOnce() -> Result) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(call));
    outcome.unwrap_or(Err(Status::ERROR_UNKNOWN)).err().unwrap_or(Status::SUCCESS)
}

macro_rules! entry_points {
    ($($table:ident[$index:literal] since $minor:literal: $name:ident($($arg:ident: $type:ty),*);)*) => {
        pub static TABLE: Api = Api {
            $($name: {
                unsafe extern "C" fn entry($($arg: $type),*) -> Status {
                    // SAFETY: Level Zero obliges the caller to pass null or valid pointers.
                    enter(|| $name($(unsafe { $arg.lift() }),*))
                }
                entry
            },)*
        };
    };
}

for_each_function!(entry_points);
