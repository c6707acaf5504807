//! Strings from C.

use std::ffi::{CStr, c_char};
use std::ptr::NonNull;

/// A C string from the program, valid during the call that brought it.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct CText(NonNull<c_char>);

impl CText {
    pub fn get(&self) -> &CStr {
        // SAFETY: only C can make this type, and C passes a string.
        unsafe { CStr::from_ptr(self.0.as_ptr()) }
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// Compares without measuring the string first.
    pub fn equals(self, other: &CStr) -> bool {
        // SAFETY: both are strings.
        unsafe { libc::strcmp(self.0.as_ptr(), other.as_ptr()) == 0 }
    }
}
