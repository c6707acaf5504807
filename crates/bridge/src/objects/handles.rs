//! The objects behind handles. A handle is never used twice, so a dead one is always noticed.

use crate::cl::POISONED;
use crate::result::Result;
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use ze_sys::{Handle, Status};

type AnyObject = Arc<dyn Any + Send + Sync>;

static OBJECTS: RwLock<BTreeMap<usize, AnyObject>> = RwLock::new(BTreeMap::new());
/// Handles start above every address, and above those of drivers and devices.
static NEXT: AtomicUsize = AtomicUsize::new(1 << 62);

pub fn insert<T: Any + Send + Sync>(object: T) -> Handle {
    let id = NEXT.fetch_add(1, Relaxed);
    OBJECTS.write().expect(POISONED).insert(id, Arc::new(object));
    Handle(id)
}

pub fn get<T: Any + Send + Sync>(handle: Handle) -> Result<Arc<T>> {
    let object = OBJECTS.read().expect(POISONED).get(&handle.0).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or(Status::ERROR_INVALID_NULL_HANDLE)
}

pub fn destroy<T: Any + Send + Sync>(handle: Handle) -> Result {
    // The object is dropped after the lock has been released.
    let _last_reference = get::<T>(handle)?;
    OBJECTS.write().expect(POISONED).remove(&handle.0);
    Ok(())
}
