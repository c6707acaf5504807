//! The answer to a query.

use super::status::INVALID_VALUE;
use crate::error::{Cause, Result};

/// The last three arguments of a `clGet*Info` call.
pub struct Reply<'a> {
    pub room: usize,
    pub value: *mut u8,
    pub size: Option<&'a mut usize>,
}

impl Reply<'_> {
    #[inline]
    pub fn bytes(self, bytes: &[u8]) -> Result {
        if !self.value.is_null() {
            if self.room < bytes.len() {
                return Err(Cause::Silent(INVALID_VALUE).into());
            }
            // SAFETY: the caller of the query has given `room` bytes there.
            unsafe { self.value.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        if let Some(size) = self.size {
            *size = bytes.len();
        }
        Ok(())
    }

    /// Cut to fit, because Halide's buffers have fixed sizes and it gives up on a longer text.
    pub fn text(self, text: &str) -> Result {
        let fits = if self.value.is_null() {
            text.len()
        } else {
            text.len().min(self.room.saturating_sub(1))
        };
        self.bytes(&[&text.as_bytes()[..fits], b"\0"].concat())
    }
}
