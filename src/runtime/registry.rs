//! Which device and stream a call runs on, and how long devices live.
//!
//! A device is held from its first use until a release. After that only its live buffers keep it,
//! and the next use picks it up again if they do.

use super::device::{Device, MAIN_STREAMS, THREAD_STREAMS};
use super::process;
use super::stats::STATS;
use crate::error::{Result, fail, failure};
use crate::lock;
use crate::ze::{Context, Gpu};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use ze_sys::Handle;

#[derive(Clone)]
pub struct Queue {
    pub device: Arc<Device>,
    pub stream: usize,
    /// The application chose the device.
    pub bound: bool,
}

impl Queue {
    /// The caller's stream for work on a buffer that is on `device`.
    pub fn stream_on(&self, device: &Device) -> usize {
        if std::ptr::eq(&*self.device, device) { self.stream } else { thread_stream() }
    }

    /// Whether the stream is one that the application created.
    pub fn is_created_stream(&self) -> bool {
        self.stream >= THREAD_STREAMS
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Device(&'static Gpu),
    Stream(u64),
}

struct Entry {
    gpu: &'static Gpu,
    known: Weak<Device>,
    /// Our own reference, until a release.
    held: Option<Arc<Device>>,
}

struct Registry {
    devices: Vec<Entry>,
    default: Option<&'static Gpu>,
    bindings: BTreeMap<usize, Binding>,
    streams: BTreeMap<u64, Queue>,
    streams_created: u64,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    devices: Vec::new(),
    default: None,
    bindings: BTreeMap::new(),
    streams: BTreeMap::new(),
    streams_created: 0,
});
/// Changes whenever an answer that a thread remembers may have.
static EPOCH: AtomicU64 = AtomicU64::new(1);
/// How many threads use each thread stream.
static TENANTS: Mutex<[u32; THREAD_STREAMS]> = Mutex::new([0; THREAD_STREAMS]);

/// A thread's last answer, which spares a launch the registry's lock.
struct Remembered {
    epoch: u64,
    /// Absent while nothing is bound, when every `user_context` gets the same answer.
    key: Option<usize>,
    device: Weak<Device>,
    stream: usize,
    bound: bool,
}

struct Tenancy(usize);

impl Drop for Tenancy {
    fn drop(&mut self) {
        if !process::is_forked() {
            lock(&TENANTS)[self.0] -= 1;
        }
    }
}

thread_local! {
    static LAST: RefCell<Remembered> =
        const { RefCell::new(Remembered { epoch: 0, key: None, device: Weak::new(), stream: 0, bound: false }) };
    static TENANCY: Tenancy = {
        let mut tenants = lock(&TENANTS);
        let emptiest = (0..THREAD_STREAMS).min_by_key(|&stream| tenants[stream]).unwrap_or(0);
        tenants[emptiest] += 1;
        Tenancy(emptiest)
    };
}

fn thread_stream() -> usize {
    TENANCY.try_with(|tenancy| tenancy.0).unwrap_or(0)
}

/// Takes the lock for a change that threads must notice.
fn change() -> Result<std::sync::MutexGuard<'static, Registry>> {
    process::check_running()?;
    let registry = lock(&REGISTRY);
    EPOCH.fetch_add(1, Release);
    Ok(registry)
}

impl Registry {
    /// The device in our own context, or in `context`. Devices that were looked at on the way are
    /// left in `seen`, since dropping the last reference to one must wait until the lock is free.
    fn start(
        &mut self,
        gpu: &'static Gpu,
        context: Option<Handle>,
        seen: &mut Vec<Arc<Device>>,
    ) -> Result<Arc<Device>> {
        self.devices.retain(|entry| entry.known.strong_count() > 0);
        for Entry { known, held, .. } in self.devices.iter_mut().filter(|entry| entry.gpu == gpu) {
            let Some(device) = known.upgrade() else { continue };
            seen.push(device.clone());
            let same =
                context.map_or(device.context.owned, |handle| handle == device.context.handle);
            // A lost device goes on failing until the application has released it.
            if same && (held.is_some() || !device.context.is_lost()) {
                return Ok(held.insert(device).clone());
            }
        }
        let device = Device::new(match context {
            Some(handle) => Context::borrow(gpu, handle),
            None => Context::create(gpu).inspect(|_| _ = STATS.contexts_created.add(1))?,
        });
        self.devices.push(Entry {
            gpu,
            known: Arc::downgrade(&device),
            held: Some(device.clone()),
        });
        Ok(device)
    }

    fn stream(&self, id: u64) -> Result<&Queue> {
        self.streams.get(&id).ok_or_else(|| failure!("{id:#x} is not a live stream"))
    }

    /// Stops holding the devices on one GPU, or on all. Returns each with its application's streams.
    fn let_go(&mut self, only: Option<&Gpu>) -> Vec<(Arc<Device>, Vec<usize>)> {
        let mut leaving = Vec::new();
        for Entry { known, held, .. } in
            self.devices.iter_mut().filter(|entry| only.is_none_or(|gpu| gpu == entry.gpu))
        {
            let Some(device) = known.upgrade() else { continue };
            let own = self.streams.values().filter(|queue| Arc::ptr_eq(&queue.device, &device));
            *held = None;
            leaving.push((device.clone(), own.map(|queue| queue.stream).collect()));
        }
        leaving
    }
}

/// The queue for `key`, a `user_context`. `choose` picks the default device when there is none yet.
#[inline(always)]
pub fn queue(key: usize, choose: impl FnOnce() -> Result<&'static Gpu>) -> Result<Queue> {
    process::check_running()?;
    remembered(key).map_or_else(|| look_up(key, choose), Ok)
}

#[inline(always)]
fn remembered(key: usize) -> Option<Queue> {
    let remembered = LAST.try_with(|last| {
        let last = last.borrow();
        let valid = last.epoch == EPOCH.load(Acquire) && last.key.is_none_or(|known| known == key);
        Some(Queue {
            device: valid.then(|| last.device.upgrade())??,
            stream: last.stream,
            bound: last.bound,
        })
    });
    remembered.ok()?
}

/// Submits what a pipeline called with `key` has left in batches. It starts no device.
pub fn flush(key: usize) -> Result {
    match remembered(key) {
        Some(queue) => queue.device.flush(),
        None => devices().iter().try_for_each(|device| device.flush()),
    }
}

#[cold]
fn look_up(key: usize, choose: impl FnOnce() -> Result<&'static Gpu>) -> Result<Queue> {
    let (mut seen, stream) = (Vec::new(), thread_stream());
    let mut registry = lock(&REGISTRY);
    let mut chosen = None;
    if registry.default.is_none() && !registry.bindings.contains_key(&key) {
        // Choosing calls the application, and may load a driver.
        drop(registry);
        chosen = Some(choose()?);
        registry = lock(&REGISTRY);
        registry.default = registry.default.or(chosen);
    }
    let queue = match (registry.bindings.get(&key).copied(), registry.default) {
        (Some(Binding::Stream(id)), _) => registry.stream(id)?.clone(),
        (Some(Binding::Device(gpu)), _) => {
            Queue { device: registry.start(gpu, None, &mut seen)?, stream, bound: true }
        }
        (None, Some(gpu)) => {
            Queue { device: registry.start(gpu, None, &mut seen)?, stream, bound: false }
        }
        (None, None) => unreachable!("chosen above"),
    };
    let (epoch, key) = (EPOCH.load(Acquire), (!registry.bindings.is_empty()).then_some(key));
    drop(registry);
    let (device, stream, bound) = (Arc::downgrade(&queue.device), queue.stream, queue.bound);
    let _ = LAST.try_with(|last| last.replace(Remembered { epoch, key, device, stream, bound }));
    if let Some(gpu) = chosen {
        log::info!(
            "running on {}, with {} lists",
            gpu.name,
            if queue.device.immediate { "immediate" } else { "batched" }
        );
    }
    Ok(queue)
}

/// The calling thread's queue on a device that the caller has chosen.
pub fn queue_on(gpu: &'static Gpu) -> Result<Queue> {
    // No `user_context` can be bound at the address of one of our own statics.
    let key = std::ptr::from_ref(gpu) as usize;
    let found = queue(key, || Ok(gpu))?;
    if found.device.gpu() == gpu {
        return Ok(found);
    }
    change()?.bindings.insert(key, Binding::Device(gpu));
    queue(key, || Ok(gpu))
}

/// Every device that is alive.
pub fn devices() -> Vec<Arc<Device>> {
    lock(&REGISTRY).devices.iter().filter_map(|entry| entry.known.upgrade()).collect()
}

/// Releases the device that `key` is bound to, or else all of them.
pub fn release(key: usize) -> Result {
    let mut registry = change()?;
    let only = match registry.bindings.get(&key).copied() {
        Some(Binding::Device(gpu)) => Some(gpu),
        Some(Binding::Stream(id)) => Some(registry.stream(id)?.device.gpu()),
        None => None,
    };
    registry.default = registry.default.filter(|&default| only.is_some_and(|gpu| gpu != default));
    let leaving = registry.let_go(only);
    drop(registry);
    for (device, streams) in &leaving {
        device.release(streams);
    }
    Ok(())
}

/// At exit. The application's own context may be gone already, and work may wait for an event that
/// nobody will signal now; such devices are left as they are.
pub fn leave() {
    let leaving = lock(&REGISTRY).let_go(None);
    for (device, streams) in leaving {
        if device.context.owned && device.finishes_within(None, Duration::from_secs(10)) {
            device.release(&streams);
        } else {
            std::mem::forget(device);
        }
    }
}

/// Binds `key`, or unbinds it. A stream that it leaves must be idle.
pub fn bind(key: usize, binding: Option<Binding>) -> Result {
    let leaving = {
        let registry = change()?;
        match registry.bindings.get(&key) {
            Some(&old @ Binding::Stream(id)) if Some(old) != binding => {
                Some(registry.stream(id)?.clone())
            }
            _ => None,
        }
    };
    // Work that has ended unobserved still takes the driver a moment to confirm.
    if leaving.is_some_and(|queue| {
        !queue.device.finishes_within(Some(queue.stream), Duration::from_millis(50))
    }) {
        fail!("the stream is busy, and stays bound; call halide_ze_stream_sync first");
    }
    let mut registry = change()?;
    if let Some(Binding::Stream(id)) = binding {
        registry.stream(id)?;
    }
    match binding {
        Some(binding) => registry.bindings.insert(key, binding),
        None => registry.bindings.remove(&key),
    };
    Ok(())
}

/// Reserves a stream in our own context, or in the application's.
pub fn create_stream(gpu: &'static Gpu, context: Option<Handle>) -> Result<(u64, Queue)> {
    let mut seen = Vec::new();
    let mut registry = change()?;
    let device = registry.start(gpu, context, &mut seen)?;
    let taken = |stream| {
        registry.streams.values().any(|q| Arc::ptr_eq(&q.device, &device) && q.stream == stream)
    };
    let Some(stream) = (THREAD_STREAMS..MAIN_STREAMS).find(|&stream| !taken(stream)) else {
        fail!(
            "a device has room for {} streams, and all are in use",
            MAIN_STREAMS - THREAD_STREAMS
        );
    };
    registry.streams_created += 1;
    let (id, queue) =
        (0x5a53 << 48 | registry.streams_created, Queue { device, stream, bound: true });
    registry.streams.insert(id, queue.clone());
    Ok((id, queue))
}

pub fn stream(id: u64) -> Result<Queue> {
    process::check_running()?;
    lock(&REGISTRY).stream(id).cloned()
}

/// Whether the stream is the last on its device. One that is bound is refused.
pub fn check_unbound(id: u64) -> Result<bool> {
    let registry = lock(&REGISTRY);
    if let Some((key, _)) =
        registry.bindings.iter().find(|(_, binding)| **binding == Binding::Stream(id))
    {
        fail!("the stream is still bound to user_context {key:#x}; call halide_ze_unbind first");
    }
    let device = &registry.stream(id)?.device;
    Ok(registry.streams.values().filter(|queue| Arc::ptr_eq(&queue.device, device)).count() == 1)
}

/// Forgets the stream and, with `close`, its device.
pub fn remove_stream(id: u64, close: bool) -> Result {
    let mut registry = change()?;
    registry.bindings.retain(|_, binding| *binding != Binding::Stream(id));
    let removed = registry.streams.remove(&id);
    if let Some(queue) = removed.as_ref().filter(|_| close) {
        registry.devices.retain(|entry| !std::ptr::eq(entry.known.as_ptr(), &*queue.device));
    }
    drop(registry);
    Ok(())
}
