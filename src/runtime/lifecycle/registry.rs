//! Which device and stream a call runs on, and how long devices live.
//!
//! A device is held from its first use until a release. After that only its live buffers keep it,
//! and the next use picks it up again if they do.

use crate::error::{Result, fail, failure};
use crate::lock;
use crate::runtime::device::{ChosenBy, Device, Queue};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::handles::Handle;
use crate::runtime::state;
use crate::runtime::submit::{StreamId, Streams};
use crate::ze::{Context, Gpu, compiler};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

/// A `user_context`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ContextKey(pub usize);

const STREAM_TAG: u16 = 0x5a53;
/// What the application calls a stream that it has created.
pub type CreatedId = Handle<STREAM_TAG>;

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Device(&'static Gpu),
    Stream(CreatedId),
}

struct DeviceEntry {
    gpu: &'static Gpu,
    known: Weak<Device>,
    /// Our own reference, until a release.
    held: Option<Arc<Device>>,
}

struct CreatedStream {
    gpu: &'static Gpu,
    stream: StreamId,
    /// Absent once a lost device has been released. The next use starts a new one.
    device: Option<Arc<Device>>,
    is_being_destroyed: bool,
}

impl CreatedStream {
    fn is_on(&self, device: &Arc<Device>) -> bool {
        match &self.device {
            Some(own) => Arc::ptr_eq(own, device),
            None => self.gpu == device.gpu() && !device.is_adopted(),
        }
    }
}

struct Registry {
    devices: Vec<DeviceEntry>,
    /// Every GPU on which a device has been started.
    used: Vec<&'static Gpu>,
    default: Option<&'static Gpu>,
    bindings: BTreeMap<ContextKey, Binding>,
    streams: BTreeMap<CreatedId, CreatedStream>,
    streams_created: u64,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    devices: Vec::new(),
    used: Vec::new(),
    default: None,
    bindings: BTreeMap::new(),
    streams: BTreeMap::new(),
    streams_created: 0,
});
/// Changes whenever an answer that a thread remembers may have.
static EPOCH: AtomicU64 = AtomicU64::new(1);

/// Until a default has been chosen, a forked child may go on, and must not meet a held lock.
static HAS_HAD_A_DEFAULT: AtomicBool = AtomicBool::new(false);

/// The registry under its lock.
struct Locked {
    registry: MutexGuard<'static, Registry>,
    /// Devices that were looked at. Dropping the last reference to one waits, so these go after the
    /// lock, which is the field before.
    seen: Vec<Arc<Device>>,
}

fn locked() -> Locked {
    Locked { registry: lock(&REGISTRY), seen: Vec::new() }
}

/// Takes the lock for a change that threads must notice.
fn change() -> Result<Locked> {
    state::check_running()?;
    let locked = locked();
    EPOCH.fetch_add(1, Release);
    Ok(locked)
}

fn not_live(id: CreatedId) -> crate::error::Error {
    failure!("{id} is not a live stream")
}

impl Locked {
    /// The device in our own context, or in the application's.
    fn start(&mut self, gpu: &'static Gpu, adopted: Option<ze_sys::Handle>) -> Result<Arc<Device>> {
        let devices = &mut self.registry.devices;
        devices.retain(|entry| entry.known.strong_count() > 0);
        for entry in devices.iter_mut().filter(|entry| entry.gpu == gpu) {
            let Some(device) = entry.known.upgrade() else { continue };
            self.seen.push(device.clone());
            let is_wanted = match adopted {
                Some(handle) => handle == device.context().handle,
                None => !device.is_adopted(),
            };
            // A lost device goes on failing until the application has released it.
            if is_wanted && (entry.held.is_some() || !device.is_lost()) {
                return Ok(entry.held.insert(device).clone());
            }
        }
        if !self.registry.used.contains(&gpu) {
            // Exit has prepared only the GPUs that were in use for going on without a compiler.
            compiler::check_open()?;
            self.registry.used.push(gpu);
        }
        let device = Device::new(match adopted {
            Some(handle) => Context::borrow(gpu, handle),
            None => Context::create(gpu).inspect(|_| _ = STATS.contexts_created.add(1))?,
        });
        self.hold(&device);
        Ok(device)
    }

    fn hold(&mut self, device: &Arc<Device>) {
        let known = Arc::downgrade(device);
        let entry = DeviceEntry { gpu: device.gpu(), known, held: Some(device.clone()) };
        self.registry.devices.push(entry);
    }

    fn created(&mut self, id: CreatedId) -> Result<&mut CreatedStream> {
        let found = self.registry.streams.get_mut(&id);
        found.filter(|created| !created.is_being_destroyed).ok_or_else(|| not_live(id))
    }

    fn queue_of(&mut self, id: CreatedId) -> Result<Queue> {
        let &mut CreatedStream { gpu, stream, ref device, .. } = self.created(id)?;
        let device = match device.clone() {
            Some(device) => device,
            None => self.start(gpu, None)?,
        };
        self.created(id)?.device = Some(device.clone());
        Ok(Queue { device, stream, chosen_by: ChosenBy::Application })
    }

    /// The queue for `key`, unless it needs the default device and none has been chosen.
    fn queue_for(&mut self, key: ContextKey) -> Result<Option<Queue>> {
        let (gpu, chosen_by) = match (self.registry.bindings.get(&key), self.registry.default) {
            (Some(&Binding::Stream(id)), _) => return self.queue_of(id).map(Some),
            (Some(&Binding::Device(gpu)), _) => (gpu, ChosenBy::Application),
            (None, Some(gpu)) => (gpu, ChosenBy::Settings),
            (None, None) => return Ok(None),
        };
        let stream = StreamId::of_this_thread();
        Ok(Some(Queue { device: self.start(gpu, None)?, stream, chosen_by }))
    }

    /// Stops holding the devices on one GPU, or on all.
    fn let_go(&mut self, only: Option<&Gpu>) -> Vec<Arc<Device>> {
        let entries = self.registry.devices.iter_mut();
        let leaving = entries.filter(|entry| only.is_none_or(|gpu| gpu == entry.gpu));
        leaving.filter_map(|entry| entry.held.take().or_else(|| entry.known.upgrade())).collect()
    }
}

/// A thread's last answer, which spares a launch the registry's lock.
struct Remembered {
    epoch: u64,
    /// Absent while nothing is bound, when every `user_context` gets the same answer.
    key: Option<ContextKey>,
    device: Weak<Device>,
    stream: StreamId,
    chosen_by: ChosenBy,
}

thread_local! {
    static LAST: RefCell<Option<Remembered>> = const { RefCell::new(None) };
}

#[inline(always)]
fn remembered(key: ContextKey) -> Option<Queue> {
    let recall = |last: &RefCell<Option<Remembered>>| {
        let last = last.borrow();
        let last = last.as_ref()?;
        if last.epoch != EPOCH.load(Acquire) || last.key.is_some_and(|known| known != key) {
            return None;
        }
        let device = last.device.upgrade()?;
        Some(Queue { device, stream: last.stream, chosen_by: last.chosen_by })
    };
    LAST.try_with(recall).ok()?
}

/// The queue for `key`. `choose` picks the default device when there is none yet.
pub fn queue(key: ContextKey, choose: impl FnOnce() -> Result<&'static Gpu>) -> Result<Queue> {
    state::check_running()?;
    remembered(key).map_or_else(|| look_up(key, choose), Ok)
}

#[cold]
fn look_up(key: ContextKey, choose: impl FnOnce() -> Result<&'static Gpu>) -> Result<Queue> {
    state::watch_this_thread();
    if let Some(queue) = resolve(locked(), key)? {
        return Ok(queue);
    }
    // Choosing calls the application, and may load a driver, so no lock is held.
    let gpu = choose()?;
    log::info!("running on {}", gpu.name);
    let mut locked = locked();
    locked.registry.default.get_or_insert(gpu);
    HAS_HAD_A_DEFAULT.store(true, Relaxed);
    resolve(locked, key).map(|queue| queue.expect("there is a default now"))
}

fn resolve(mut locked: Locked, key: ContextKey) -> Result<Option<Queue>> {
    let Some(queue) = locked.queue_for(key)? else { return Ok(None) };
    let answer = Remembered {
        epoch: EPOCH.load(Acquire),
        key: (!locked.registry.bindings.is_empty()).then_some(key),
        device: Arc::downgrade(&queue.device),
        stream: queue.stream,
        chosen_by: queue.chosen_by,
    };
    drop(locked);
    let _ = LAST.try_with(|last| last.replace(Some(answer)));
    Ok(Some(queue))
}

pub fn has_had_a_default() -> bool {
    HAS_HAD_A_DEFAULT.load(Relaxed)
}

/// The queue on the default device, if that has been chosen. It chooses none.
pub fn default_queue() -> Option<Queue> {
    if !has_had_a_default() {
        return None;
    }
    let mut locked = locked();
    let gpu = locked.registry.default?;
    let device = locked.start(gpu, None).ok()?;
    Some(Queue { device, stream: StreamId::of_this_thread(), chosen_by: ChosenBy::Settings })
}

/// The queues on which a call with `key` may have run. It starts no device.
pub fn queues_in_use(key: ContextKey) -> impl Iterator<Item = Queue> {
    let usual = remembered(key);
    let mut possible = Vec::new();
    if usual.is_none() {
        let stream = match lock(&REGISTRY).stream_bound_to(key) {
            Some(created) => created.stream,
            None => StreamId::of_this_thread(),
        };
        let on = |device| Queue { device, stream, chosen_by: ChosenBy::Settings };
        possible.extend(devices().into_iter().map(on));
    }
    usual.into_iter().chain(possible)
}

impl Registry {
    fn stream_bound_to(&self, key: ContextKey) -> Option<&CreatedStream> {
        match self.bindings.get(&key)? {
            Binding::Stream(id) => self.streams.get(id),
            Binding::Device(_) => None,
        }
    }
}

/// The calling thread's queue on a device that the caller has chosen.
pub fn queue_on(gpu: &'static Gpu) -> Result<Queue> {
    // No `user_context` can be bound at the address of one of our own statics.
    let key = ContextKey(std::ptr::from_ref(gpu) as usize);
    let found = queue(key, || Ok(gpu))?;
    if found.device.gpu() == gpu {
        return Ok(found);
    }
    change()?.registry.bindings.insert(key, Binding::Device(gpu));
    queue(key, || Ok(gpu))
}

/// Every device that is alive.
pub fn devices() -> Vec<Arc<Device>> {
    lock(&REGISTRY).devices.iter().filter_map(|entry| entry.known.upgrade()).collect()
}

pub(super) fn gpus_used() -> Vec<&'static Gpu> {
    lock(&REGISTRY).used.clone()
}

/// Waits for every device, and writes the times of all commands so far to the trace.
pub fn finish_all() -> Result {
    let mut outcome = Ok(());
    for device in devices() {
        outcome = outcome.and(device.scheduler.finish(Streams::All));
        device.scheduler.retire_all();
    }
    outcome
}

/// Releases the device that `key` is bound to, or else all of them. Created streams stay valid.
pub fn release(key: ContextKey) -> Result {
    // Modules that were released now could not be built again, and other threads may need them.
    if compiler::is_closed() && !devices().iter().any(|device| device.is_lost()) {
        return finish_all();
    }
    let mut locked = change()?;
    let only = match locked.registry.bindings.get(&key) {
        Some(&Binding::Device(gpu)) => Some(gpu),
        Some(&Binding::Stream(id)) => Some(locked.created(id)?.gpu),
        None => None,
    };
    locked.registry.default.take_if(|default| only.is_none_or(|gpu| gpu == *default));
    let leaving = locked.let_go(only);
    let can_start_afresh = |device: &mut Arc<Device>| {
        device.is_lost()
            && !device.is_adopted()
            && leaving.iter().any(|other| Arc::ptr_eq(other, device))
    };
    for created in locked.registry.streams.values_mut() {
        created.device.take_if(can_start_afresh);
    }
    drop(locked);
    for device in &leaving {
        device.release(|stream| !stream.is_created());
    }
    Ok(())
}

pub(super) fn let_go_of_all() -> Vec<Arc<Device>> {
    locked().let_go(None)
}

/// Binds `key`, or unbinds it. A stream that it leaves must be idle.
pub fn bind(key: ContextKey, binding: Option<Binding>) -> Result {
    let leaving = {
        let registry = change()?.registry;
        let changes = registry.bindings.get(&key).copied() != binding;
        let created = registry.stream_bound_to(key).filter(|_| changes);
        created.and_then(|created| Some((created.device.clone()?, created.stream)))
    };
    // Work that has ended unobserved still takes the driver a moment to confirm.
    if let Some((device, stream)) = leaving
        && !device.scheduler.finishes_within(Streams::Only(stream), Duration::from_millis(50))
    {
        fail!("the stream is busy, and stays bound; call halide_ze_stream_sync first");
    }
    let mut locked = change()?;
    if let Some(Binding::Stream(id)) = binding {
        locked.created(id)?;
    }
    match binding {
        Some(binding) => locked.registry.bindings.insert(key, binding),
        None => locked.registry.bindings.remove(&key),
    };
    Ok(())
}

/// Unbinds `key`, and waits for the work so far on the stream that it leaves.
pub fn end_binding(key: ContextKey) -> Result {
    let mut locked = change()?;
    let Some(Binding::Stream(id)) = locked.registry.bindings.remove(&key) else { return Ok(()) };
    let queue = locked.queue_of(id);
    drop(locked);
    queue?.sync()
}

/// Reserves a stream in our own context, or in the application's.
pub(super) fn create_stream(
    gpu: &'static Gpu,
    adopted: Option<ze_sys::Handle>,
) -> Result<(CreatedId, Queue)> {
    let mut locked = change()?;
    let device = locked.start(gpu, adopted)?;
    let registry = &mut *locked.registry;
    let is_taken = |stream| {
        registry.streams.values().any(|created| created.stream == stream && created.is_on(&device))
    };
    let Some(stream) = StreamId::creatable().find(|&stream| !is_taken(stream)) else {
        fail!("a device has room for {} streams, and all are in use", StreamId::creatable().len());
    };
    registry.streams_created += 1;
    let id = Handle(u64::from(STREAM_TAG) << 48 | registry.streams_created);
    let created =
        CreatedStream { gpu, stream, device: Some(device.clone()), is_being_destroyed: false };
    registry.streams.insert(id, created);
    Ok((id, Queue { device, stream, chosen_by: ChosenBy::Application }))
}

pub(super) fn stream(id: CreatedId) -> Result<Queue> {
    state::check_running()?;
    locked().queue_of(id)
}

/// A stream that is being destroyed. No other call finds it, until this is dropped unfinished.
pub(super) struct Departure {
    id: CreatedId,
    pub queue: Queue,
    /// It is the last stream in the application's context, which goes with it.
    pub closes_context: bool,
}

impl Departure {
    /// Of any number of streams that depart at once, exactly one closes their context.
    pub fn begin(id: CreatedId) -> Result<Departure> {
        let mut locked = change()?;
        let mut bindings = locked.registry.bindings.iter();
        if let Some((ContextKey(key), _)) =
            bindings.find(|(_, bound)| **bound == Binding::Stream(id))
        {
            fail!(
                "the stream is still bound to user_context {key:#x}; call halide_ze_unbind first"
            );
        }
        let queue = locked.queue_of(id)?;
        locked.created(id)?.is_being_destroyed = true;
        let device = &queue.device;
        let stays = |created: &CreatedStream| created.is_on(device) && !created.is_being_destroyed;
        let closes_context = device.is_adopted() && !locked.registry.streams.values().any(stays);
        if closes_context {
            locked.registry.devices.retain(|entry| entry.known.as_ptr() != Arc::as_ptr(device));
        }
        Ok(Departure { id, queue, closes_context })
    }

    pub fn finish(self) {
        lock(&REGISTRY).streams.remove(&self.id);
    }
}

impl Drop for Departure {
    fn drop(&mut self) {
        let mut locked = locked();
        if let Some(created) = locked.registry.streams.get_mut(&self.id) {
            created.is_being_destroyed = false;
            if self.closes_context {
                locked.hold(&self.queue.device);
            }
        }
    }
}
