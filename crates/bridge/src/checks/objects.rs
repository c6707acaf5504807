//! The objects and allocations that clients hold.
//!
//! A driver may give a dead object's handle or address to a new one, so each has a serial of its own.

use super::call::Call;
use super::report::{lock, violation};
use crate::argument::Out;
use crate::result::Result;
use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use ze_sys::Handle;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Context,
    CommandQueue,
    CommandList,
    Fence,
    EventPool,
    Event,
    Image,
    Module,
    ModuleBuildLog,
    Kernel,
}

/// Each kind with the names that its handles have as arguments. Drivers and devices never die.
const KINDS: [(Kind, &[&str]); 10] = [
    (Kind::Context, &["context"]),
    (Kind::CommandQueue, &["queue"]),
    (Kind::CommandList, &["list"]),
    (Kind::Fence, &["fence"]),
    (Kind::EventPool, &["pool"]),
    (Kind::Event, &["event", "signal"]),
    (Kind::Image, &["image"]),
    (Kind::Module, &["module"]),
    (Kind::ModuleBuildLog, &["log"]),
    (Kind::Kernel, &["kernel"]),
];

impl Kind {
    fn of_argument(name: &str) -> Option<Kind> {
        KINDS.iter().find(|(_, names)| names.contains(&name)).map(|&(kind, _)| kind)
    }

    fn created_by(call: &Call) -> Option<Kind> {
        let (created, _) = call.name().strip_prefix("ze")?.split_once("Create")?;
        KINDS.iter().map(|&(kind, _)| kind).find(|kind| format!("{kind:?}") == created)
    }
}

pub struct Object {
    pub kind: Kind,
    pub handle: Handle,
    pub serial: usize,
    details: OnceLock<Box<dyn Any + Send + Sync>>,
}

pub struct Allocation {
    pub serial: usize,
    pub bytes: Range<usize>,
    pub context: Handle,
    pub is_on_device: bool,
}

static NEXT_SERIAL: AtomicUsize = AtomicUsize::new(0);
static OBJECTS: Mutex<BTreeMap<usize, Arc<Object>>> = Mutex::new(BTreeMap::new());
static ALLOCATIONS: Mutex<BTreeMap<usize, Arc<Allocation>>> = Mutex::new(BTreeMap::new());

/// A number above that of every object so far.
pub fn next_serial() -> usize {
    NEXT_SERIAL.fetch_add(1, SeqCst)
}

pub fn count() -> usize {
    lock(&OBJECTS).len() + lock(&ALLOCATIONS).len()
}

pub fn all() -> Vec<Arc<Object>> {
    lock(&OBJECTS).values().cloned().collect()
}

pub fn find(kind: Kind, handle: Handle) -> Option<Arc<Object>> {
    lock(&OBJECTS).get(&handle.0).filter(|object| object.kind == kind).cloned()
}

pub fn live(kind: Kind, handle: Handle) -> Result<Arc<Object>> {
    find(kind, handle).map_or_else(|| dead(kind), Ok)
}

fn dead<T>(kind: Kind) -> Result<T> {
    violation(format_args!("dead handle: not a live {kind:?}"))
}

/// The handles that a call takes as arguments of their own, apart from null ones.
pub fn named_by(call: &Call) -> impl Iterator<Item = (Kind, Handle)> {
    let handles = call.arguments::<Handle>().into_iter().filter(|&(_, it)| it != Handle::NULL);
    handles.filter_map(|(name, handle)| Some((Kind::of_argument(name)?, handle)))
}

impl Object {
    pub fn check_live(&self) -> Result {
        let now = find(self.kind, self.handle);
        if now.is_some_and(|now| now.serial == self.serial) { Ok(()) } else { dead(self.kind) }
    }

    /// Attaches what is particular to the object's kind.
    pub fn describe<T: Any + Send + Sync>(&self, details: T) {
        let _ = self.details.set(Box::new(details));
    }

    pub fn details<T: Any>(&self) -> &T {
        let details = self.details.get().and_then(|details| details.downcast_ref());
        details.expect("described when it was created")
    }
}

impl Allocation {
    /// The allocation that holds `address`.
    pub fn at(address: usize) -> Option<Arc<Allocation>> {
        let all = lock(&ALLOCATIONS);
        let (_, found) = all.range(..=address).next_back()?;
        found.bytes.contains(&address).then(|| found.clone())
    }
}

/// Comes before the driver hears of the call, since it may then give the handle to another thread.
pub fn note_release(call: &Call) {
    if let Call::zeMemFree { address, .. } = call {
        lock(&ALLOCATIONS).remove(address);
    } else if call.is_release() {
        named_by(call).for_each(|(_, handle)| drop(lock(&OBJECTS).remove(&handle.0)));
    }
}

pub fn written_to<T: Copy>(out: Out<T>) -> Option<T> {
    let mut written = None;
    out.edit(|value| written = Some(*value)).ok()?;
    written
}

/// Records what a call has created, and returns it if it is an object.
pub fn note_creation(call: &Call, outcome: Result) -> Option<Arc<Object>> {
    let insert = |kind, out: Out<Handle>| {
        let handle = written_to(out).filter(|&handle| handle != Handle::NULL)?;
        let object = Object { kind, handle, serial: next_serial(), details: OnceLock::new() };
        let object = Arc::new(object);
        lock(&OBJECTS).insert(handle.0, object.clone());
        Some(object)
    };
    let allocate = |context, size, out: Out<usize>, is_on_device| {
        let base = written_to(out)?;
        let made =
            Allocation { serial: next_serial(), bytes: base..base + size, context, is_on_device };
        lock(&ALLOCATIONS).insert(base, Arc::new(made));
        None
    };
    // A failed build leaves a log too.
    if let Call::zeModuleCreate { log, .. } = *call {
        insert(Kind::ModuleBuildLog, log);
    }
    outcome.ok()?;
    match *call {
        Call::zeMemAllocDevice { context, size, out, .. } => allocate(context, size, out, true),
        Call::zeMemAllocHost { context, size, out, .. }
        | Call::zeMemAllocShared { context, size, out, .. } => allocate(context, size, out, false),
        _ => insert(Kind::created_by(call)?, call.arguments::<Out<Handle>>().first()?.1),
    }
}
