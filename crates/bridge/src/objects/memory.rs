//! Allocations, which are shared virtual memory, or on PoCL the process's own.

use super::chunks::{CHUNK_BYTES, Chunks, Slot};
use super::device::{DEVICES, Device};
use crate::cl::{self, *};
use crate::result::Result;
use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, RwLock};
use ze_sys::*;

/// That of the widest vector type, as in SVM.
const ALIGNMENT: usize = 128;
/// NVIDIA's driver sometimes refuses SVM while it has room, and gives it at another address when it is
/// asked again.
const SVM_ATTEMPTS: usize = 32;

pub enum Backing {
    Heap(Layout),
    Svm,
    /// A part of a larger allocation of SVM, which no client knows.
    Slot(Slot<Allocation>),
    /// A mapped OpenCL buffer: pinned for copies, but out of a kernel's reach.
    Pinned(Mem, Queue),
    /// The application's own pages.
    Imported,
    /// A mapping that this allocation has made.
    Mapped,
}

pub struct Allocation {
    pub base: usize,
    pub size: usize,
    /// A `ze_memory_type_t`.
    pub kind: u32,
    pub context: Handle,
    pub device: &'static Device,
    backing: Backing,
    buffer: Mutex<Option<Mem>>,
}

/// NVIDIA's driver crashes at a later copy if one thread gets the address that another is still freeing.
static SVM_CALLS: Mutex<()> = Mutex::new(());

static ALLOCATIONS: RwLock<BTreeMap<usize, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

impl Allocation {
    /// Lets `obtain` get the memory, records it, and returns its address.
    pub fn make(
        context: Handle,
        device: &'static Device,
        kind: u32,
        size: usize,
        obtain: impl FnOnce(&'static Device) -> Result<(usize, Backing)>,
    ) -> Result<usize> {
        // SVM is committed lazily on some devices, where only this count makes a full device say so.
        let used = device.allocated.load(Relaxed);
        if kind == ZE_MEMORY_TYPE_DEVICE && used.saturating_add(size) as u64 > device.traits.memory
        {
            return Err(Status::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        let (base, backing) = obtain(device)?;
        if kind == ZE_MEMORY_TYPE_DEVICE {
            device.allocated.fetch_add(size, Relaxed);
        }
        let buffer = Mutex::default();
        let made = Allocation { base, size, kind, context, device, backing, buffer };
        ALLOCATIONS.write().expect(POISONED).insert(base, Arc::new(made));
        Ok(base)
    }

    /// The memory goes with the last reference to it.
    pub fn free(&self) {
        ALLOCATIONS.write().expect(POISONED).remove(&self.base);
    }

    /// The allocation that holds `address`.
    pub fn at(address: usize) -> Option<Arc<Allocation>> {
        let all = ALLOCATIONS.read().expect(POISONED);
        let (_, found) = all.range(..=address).next_back()?;
        (address - found.base < found.size).then(|| found.clone())
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.backing, Backing::Pinned(..))
    }

    /// An OpenCL buffer over the same memory and the offset of `address` in it, for the copies that SVM
    /// has no call for.
    pub fn in_buffer(&self, address: usize) -> Result<Option<(cl_mem, usize)>> {
        match &self.backing {
            Backing::Pinned(..) => return Ok(None),
            Backing::Slot(slot) => return slot.chunk().in_buffer(address),
            _ => {}
        }
        // Only one thread makes it, so that the driver never knows of two.
        let mut buffer = self.buffer.lock().expect(POISONED);
        if buffer.is_none() {
            let context = self.device.context()?.raw();
            let base = self.base as *mut c_void;
            // SAFETY: the memory outlives the buffer, which `drop` releases first.
            *buffer = Some(Mem::new(unsafe {
                cl3::memory::create_buffer(context, CL_MEM_USE_HOST_PTR, self.size, base)
            })?);
        }
        Ok(buffer.as_ref().map(|buffer| (buffer.raw(), address - self.base)))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.buffer = Mutex::default();
        if self.kind == ZE_MEMORY_TYPE_DEVICE {
            self.device.allocated.fetch_sub(self.size, Relaxed);
        }
        let base = self.base as *mut c_void;
        match (&self.backing, self.device.context()) {
            (&Backing::Heap(layout), _) => {
                // SAFETY: allocated with this layout; the client has promised that it is unused.
                unsafe { std::alloc::dealloc(base.cast(), layout) };
            }
            (Backing::Svm, Ok(context)) => {
                let _alone = SVM_CALLS.lock().expect(POISONED);
                // SAFETY: allocated in this context; the client has promised that it is unused.
                let _ = unsafe { cl3::memory::svm_free(context.raw(), base) };
            }
            (Backing::Pinned(mem, queue), _) => {
                let queue = queue.raw();
                let _ =
                    call!(clEnqueueUnmapMemObject(queue, mem.raw(), base, 0, null(), null_mut()));
                let _ = call!(clFinish(queue));
            }
            (Backing::Mapped, _) => {
                // SAFETY: this allocation made the mapping.
                unsafe { libc::munmap(base, self.size) };
            }
            _ => {}
        }
    }
}

/// Memory that kernels can address. `flags` are SVM's.
pub fn for_kernels(device: &'static Device, flags: u64, size: usize) -> Result<(usize, Backing)> {
    // PoCL searches a list of all its SVM at each free, and its CPU device needs none. Intel's driver
    // for CPUs is the opposite: it takes a slower path to copy anything else.
    if device.is_pocl && device.traits.kind == ZE_DEVICE_TYPE_CPU && device.traits.fine_grained {
        heap(size)
    } else if !device.traits.fine_grained && size <= CHUNK_BYTES / 2 {
        slot(device, size)
    } else {
        svm(device, flags, size)
    }
}

fn heap(size: usize) -> Result<(usize, Backing)> {
    let layout =
        Layout::from_size_align(size, ALIGNMENT).map_err(|_| Status::ERROR_UNSUPPORTED_SIZE)?;
    // SAFETY: the caller has refused a size of zero.
    match unsafe { std::alloc::alloc(layout) } as usize {
        0 => Err(Status::ERROR_OUT_OF_DEVICE_MEMORY),
        base => Ok((base, Backing::Heap(layout))),
    }
}

fn slot(device: &'static Device, size: usize) -> Result<(usize, Backing)> {
    static CHUNKS: LazyLock<Vec<Chunks<Allocation>>> =
        LazyLock::new(|| DEVICES.iter().map(|_| Chunks::new()).collect());
    let slot = CHUNKS[device.position()].slot(size, || {
        let (base, backing) = svm(device, 0, CHUNK_BYTES)?;
        let (kind, context, buffer) = (ZE_MEMORY_TYPE_UNKNOWN, Handle::NULL, Mutex::default());
        Ok(Allocation { base, size: CHUNK_BYTES, kind, context, device, backing, buffer })
    })?;
    Ok((slot.chunk().base + slot.offset, Backing::Slot(slot)))
}

fn svm(device: &Device, flags: u64, size: usize) -> Result<(usize, Backing)> {
    let context = device.context()?.raw();
    let _alone = SVM_CALLS.lock().expect(POISONED);
    // An alignment of 0 asks for that of the widest vector type.
    // SAFETY: the context is live.
    let ask =
        |_| unsafe { cl3::memory::svm_alloc(context, CL_MEM_READ_WRITE | flags, size, 0) }.ok();
    let base = (0..SVM_ATTEMPTS).find_map(ask);
    Ok((base.ok_or(Status::ERROR_OUT_OF_DEVICE_MEMORY)? as usize, Backing::Svm))
}

pub fn pinned(device: &Device, size: usize) -> Result<(usize, Backing)> {
    let context = device.context()?;
    let queue = Queue::create(context, device.id(), 0)?;
    // SAFETY: the context is live, and no host pointer is passed.
    let mem = Mem::new(unsafe {
        cl3::memory::create_buffer(context.raw(), CL_MEM_ALLOC_HOST_PTR, size, null_mut())
    })?;
    let mut base = null_mut();
    let access = CL_MAP_READ | CL_MAP_WRITE;
    // SAFETY: the range is the whole buffer, and the wait list is empty.
    cl::Event::new(unsafe {
        let map = cl3::command_queue::enqueue_map_buffer;
        map(queue.raw(), mem.raw(), CL_TRUE, access, 0, size, &mut base, 0, null())
    })?;
    Ok((base as usize, Backing::Pinned(mem, queue)))
}

/// Host memory as Intel's driver maps it, which a forked child shares with its parent.
pub fn shared_pages(size: usize) -> Result<(usize, Backing)> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    match unsafe { libc::mmap(null_mut(), size, access, flags, -1, 0) } {
        libc::MAP_FAILED => Err(Status::ERROR_OUT_OF_HOST_MEMORY),
        base => Ok((base as usize, Backing::Mapped)),
    }
}

pub fn map_descriptor(device: &Device, fd: i32, size: usize) -> Result<(usize, Backing)> {
    if !device.traits.reaches_host {
        return Err(Status::ERROR_UNSUPPORTED_FEATURE);
    }
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    match unsafe { libc::mmap(null_mut(), size, access, libc::MAP_SHARED, fd, 0) } {
        libc::MAP_FAILED => Err(Status::ERROR_INVALID_ARGUMENT),
        base => {
            if device.traits.api_minor >= 10 {
                // SAFETY: like Intel's current driver, this one takes the descriptor over.
                unsafe { libc::close(fd) };
            }
            Ok((base as usize, Backing::Mapped))
        }
    }
}
