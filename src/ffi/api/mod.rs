//! The functions of `halide_ze.h`, whose comments become the header's.

#![allow(non_camel_case_types)]
#![allow(clippy::missing_safety_doc, reason = "the header's opening comment states the one rule")]

pub mod info;
pub mod memory;
pub mod streams;

use crate::error::{Result, failure};

/// # Safety
/// `place` is null or writable.
unsafe fn out<'a, T>(place: *mut T) -> Result<&'a mut std::mem::MaybeUninit<T>> {
    // SAFETY: the caller vouches for it.
    unsafe { place.cast::<std::mem::MaybeUninit<T>>().as_mut() }
        .ok_or_else(|| failure!("the result pointer is null"))
}
