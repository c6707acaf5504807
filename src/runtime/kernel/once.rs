//! A value that is made when it is first needed, by one thread, and whose making may fail.

use crate::error::Result;
use crate::lock;
use std::sync::{Mutex, OnceLock};

pub struct Once<T> {
    value: OnceLock<T>,
    /// Only those who need this very value wait for it.
    making: Mutex<()>,
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Once { value: OnceLock::new(), making: Mutex::new(()) }
    }
}

impl<T> Once<T> {
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// After a failure, the next caller tries again.
    pub fn get_or_make(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let _turn = lock(&self.making);
        match self.get() {
            Some(value) => Ok(value),
            None => make().map(|made| self.value.get_or_init(|| made)),
        }
    }
}
