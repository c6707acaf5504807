//! Results that go back through a pointer.

use crate::error::{Result, failure};

/// # Safety
/// `place` is null or writable.
pub unsafe fn out<'a, T>(place: *mut T) -> Result<&'a mut std::mem::MaybeUninit<T>> {
    // SAFETY: the caller vouches for it.
    unsafe { place.cast::<std::mem::MaybeUninit<T>>().as_mut() }
        .ok_or_else(|| failure!("the result pointer is null"))
}
