//! The objects behind handles. A handle is never used twice, so a dead one is always noticed.

use crate::argument::Out;
use crate::testing::{faults, strict};
use crate::{Result, cl};
use std::any::{Any, type_name};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use ze_sys::{Handle, Status};

type Object = Arc<dyn Any + Send + Sync>;

static OBJECTS: RwLock<BTreeMap<usize, Object>> = RwLock::new(BTreeMap::new());
/// Handles start above every address, so that the rule checks can treat one as a range.
static NEXT: AtomicUsize = AtomicUsize::new(1 << 62);

/// The handle that the next object will get.
pub fn next() -> usize {
    NEXT.load(Relaxed)
}

/// A number that nothing else has had.
pub fn take_id() -> usize {
    NEXT.fetch_add(1, Relaxed)
}

pub fn count() -> usize {
    OBJECTS.read().expect(cl::POISONED).len()
}

pub fn create<T: Any + Send + Sync>(out: &Out<Handle>, object: T) -> Result {
    let id = take_id();
    out.set(Handle(id))?;
    OBJECTS.write().expect(cl::POISONED).insert(id, Arc::new(object));
    Ok(())
}

/// The object, whether or not its device has been lost.
pub fn find<T: Any + Send + Sync>(handle: Handle) -> Result<Arc<T>> {
    let object = OBJECTS.read().expect(cl::POISONED).get(&handle.0).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or_else(|| {
        strict::report(format_args!("dead handle: not a live {}", type_name::<T>()));
        Status::ERROR_INVALID_NULL_HANDLE
    })
}

pub fn get<T: Any + Send + Sync>(handle: Handle) -> Result<Arc<T>> {
    let object = find(handle)?;
    faults::check_lost(handle)?;
    Ok(object)
}

pub fn destroy<T: Any + Send + Sync>(handle: Handle) -> Result {
    let _last_reference = find::<T>(handle)?;
    strict::check_unused(strict::object(handle), "destroyed", type_name::<T>())?;
    OBJECTS.write().expect(cl::POISONED).remove(&handle.0);
    Ok(())
}
