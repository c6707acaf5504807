//! A cell for something that is compiled at first need.

use crate::error::{Cause, Error, KernelFault, Result};
use crate::lock;
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

/// Only callers that need this value wait for its compile. A compile error is cached, since it
/// would recur in every frame. After any other failure, the next caller tries again.
pub(super) struct BuildOnce<T> {
    outcome: OnceLock<std::result::Result<T, String>>,
    building: Mutex<()>,
}

impl<T> Default for BuildOnce<T> {
    fn default() -> Self {
        BuildOnce { outcome: OnceLock::new(), building: Mutex::new(()) }
    }
}

impl<T> BuildOnce<T> {
    pub fn get(&self) -> Option<&T> {
        self.outcome.get()?.as_ref().ok()
    }

    pub fn get_or_build(&self, build: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.get().map_or_else(|| self.build(build), Ok)
    }

    #[cold]
    fn build(&self, build: impl FnOnce() -> Result<T>) -> Result<&T> {
        let _building = lock(&self.building);
        let outcome = match self.outcome.get() {
            Some(outcome) => outcome,
            None => {
                let outcome = match build() {
                    Ok(value) => Ok(value),
                    Err(error) if is_refusal(&error) => Err(error.to_string()),
                    Err(error) => return Err(error),
                };
                self.outcome.get_or_init(|| outcome)
            }
        };
        outcome.as_ref().map_err(|refusal| KernelFault::NotBuilt.error(refusal.clone()))
    }
}

/// One such cell for each key. Nothing is built under the map's lock.
pub(super) struct BuildOnceEach<K, T>(Mutex<FxHashMap<K, Arc<BuildOnce<Arc<T>>>>>);

impl<K, T> Default for BuildOnceEach<K, T> {
    fn default() -> Self {
        BuildOnceEach(Mutex::default())
    }
}

impl<K: Eq + Hash, T> BuildOnceEach<K, T> {
    pub fn get(&self, key: &K) -> Option<Arc<T>> {
        lock(&self.0).get(key)?.get().cloned()
    }

    pub fn get_or_build(&self, key: K, build: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let cell = lock(&self.0).entry(key).or_default().clone();
        cell.get_or_build(|| build().map(Arc::new)).cloned()
    }
}

/// Whether the compiler rejected the source, as opposed to a failure of the driver that may pass.
pub(super) fn is_refusal(error: &Error) -> bool {
    matches!(error.cause(), Cause::Kernel(KernelFault::NotBuilt, _))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::failure;

    #[test]
    fn only_a_value_or_a_refusal_is_kept() {
        let cell = BuildOnce::default();
        assert!(cell.get_or_build(|| Err(failure!("out of memory"))).is_err());
        assert_eq!(cell.get_or_build(|| Ok(1)).unwrap(), &1);
        assert_eq!(cell.get_or_build(|| Ok(2)).unwrap(), &1);

        let cell = BuildOnce::default();
        assert!(cell.get_or_build(|| Err(KernelFault::NotBuilt.error("bad".into()))).is_err());
        let again = cell.get_or_build(|| Ok(1)).unwrap_err();
        assert!(is_refusal(&again) && again.to_string() == "bad");
    }
}
