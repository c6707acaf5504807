//! Allocations, which are shared virtual memory, or on PoCL the process's own.

use crate::argument::{In, Out};
use crate::cl::{self, *};
use crate::device::{Context, Device};
use crate::testing::strict;
use crate::{Result, handles};
use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, RwLock};
use ze_sys::*;

/// That of the widest vector type, as in SVM.
const ALIGNMENT: usize = 128;

enum Backing {
    Heap(Layout),
    Svm,
    /// A mapped OpenCL buffer: pinned for copies, but out of a kernel's reach.
    Pinned(Mem, Queue),
    /// The application's own pages.
    Imported,
    /// A mapping that this allocation has made.
    Mapped,
}

pub struct Allocation {
    /// Tells it from an earlier allocation at the same address.
    serial: usize,
    pub base: usize,
    pub size: usize,
    /// A `ze_memory_type_t`.
    pub kind: u32,
    pub context: Handle,
    device: &'static Device,
    backing: Backing,
    buffer: OnceLock<Mem>,
}

/// An address as a client passed it. Intel's driver looks its allocation up at that moment, so a
/// later one at the same address cannot stand in for it.
#[derive(Clone, Copy, PartialEq)]
pub struct Address {
    pub value: usize,
    /// The serial of the allocation that held it. Only the strict bridge notes this.
    holder: Option<usize>,
}

impl Address {
    pub fn new(value: usize) -> Address {
        let holder = strict::enabled().then(|| Allocation::at(value)).flatten();
        Address { value, holder: holder.map(|holder| holder.serial) }
    }

    pub fn outlived_its_allocation(self) -> bool {
        self.holder.is_some() && self != Address::new(self.value)
    }
}

static ALLOCATIONS: RwLock<BTreeMap<usize, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

pub fn allocation_count() -> usize {
    ALLOCATIONS.read().expect(POISONED).len()
}

impl Allocation {
    /// The allocation that holds `address`.
    pub fn at(address: usize) -> Option<Arc<Allocation>> {
        let all = ALLOCATIONS.read().expect(POISONED);
        let (_, found) = all.range(..=address).next_back()?;
        (address - found.base < found.size).then(|| found.clone())
    }

    /// An OpenCL buffer over the same memory, for the copies that SVM has no call for.
    pub fn buffer(&self) -> Result<Option<cl_mem>> {
        if matches!(self.backing, Backing::Pinned(..)) {
            return Ok(None);
        }
        if self.buffer.get().is_none() {
            let context = self.device.context()?.raw();
            let base = self.base as *mut c_void;
            // SAFETY: the memory outlives the buffer, which `drop` releases first.
            let made = unsafe {
                cl3::memory::create_buffer(context, CL_MEM_USE_HOST_PTR, self.size, base)
            };
            let _ = self.buffer.set(Mem::new(made)?);
        }
        Ok(self.buffer.get().map(Mem::raw))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.buffer.take();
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

/// Checks a request, lets `obtain` get the memory, and records it.
fn allocate<Desc>(
    context: Handle,
    desc: &In<Desc>,
    kind: u32,
    size: usize,
    out: &Out<usize>,
    obtain: impl FnOnce(&'static Device) -> Result<(usize, Backing)>,
) -> Result {
    let device = handles::get::<Context>(context)?.device;
    type Relaxed = ze_relaxed_allocation_limits_exp_desc_t;
    let relaxed = desc.extension::<Relaxed>(device.relaxed_limits().1).is_some();
    if size == 0 || (size as u64 > device.traits.max_allocation && !relaxed) {
        return Err(Status::ERROR_UNSUPPORTED_SIZE);
    }
    // SVM is committed lazily on some devices, where only this count makes a full device say so.
    let used = device.allocated.load(Relaxed);
    if kind == ZE_MEMORY_TYPE_DEVICE && used.saturating_add(size) as u64 > device.traits.memory {
        return Err(Status::ERROR_OUT_OF_DEVICE_MEMORY);
    }
    out.set(0)?;
    let (base, backing) = obtain(device)?;
    if kind == ZE_MEMORY_TYPE_DEVICE {
        device.allocated.fetch_add(size, Relaxed);
    }
    let serial = handles::take_id();
    let buffer = OnceLock::new();
    let made = Allocation { serial, base, size, kind, context, device, backing, buffer };
    ALLOCATIONS.write().expect(POISONED).insert(base, Arc::new(made));
    out.set(base)
}

/// Memory that kernels can address. `flags` are SVM's.
fn for_kernels(device: &Device, flags: u64, size: usize) -> Result<(usize, Backing)> {
    // PoCL searches a list of all its SVM at each free, and its CPU device needs none. Intel's driver
    // for CPUs is the opposite: it takes a slower path to copy anything else.
    if device.is_pocl && device.traits.kind == ZE_DEVICE_TYPE_CPU && device.fine_grained {
        heap(size)
    } else {
        svm(device, flags, size)
    }
}

fn heap(size: usize) -> Result<(usize, Backing)> {
    let layout =
        Layout::from_size_align(size, ALIGNMENT).map_err(|_| Status::ERROR_UNSUPPORTED_SIZE)?;
    // SAFETY: `allocate` has refused a size of zero.
    match unsafe { std::alloc::alloc(layout) } as usize {
        0 => Err(Status::ERROR_OUT_OF_DEVICE_MEMORY),
        base => Ok((base, Backing::Heap(layout))),
    }
}

fn svm(device: &Device, flags: u64, size: usize) -> Result<(usize, Backing)> {
    let context = device.context()?.raw();
    // An alignment of 0 asks for that of the widest vector type.
    // SAFETY: the context is live.
    let base = unsafe { cl3::memory::svm_alloc(context, CL_MEM_READ_WRITE | flags, size, 0) };
    Ok((base.map_err(|_| Status::ERROR_OUT_OF_DEVICE_MEMORY)? as usize, Backing::Svm))
}

fn pinned(device: &Device, size: usize) -> Result<(usize, Backing)> {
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
fn shared_pages(size: usize) -> Result<(usize, Backing)> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    match unsafe { libc::mmap(null_mut(), size, access, flags, -1, 0) } {
        libc::MAP_FAILED => Err(Status::ERROR_OUT_OF_HOST_MEMORY),
        base => Ok((base as usize, Backing::Mapped)),
    }
}

fn map_descriptor(device: &Device, fd: i32, size: usize) -> Result<(usize, Backing)> {
    if !device.reaches_host {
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

pub fn zeMemAllocDevice(
    context: Handle,
    desc: In<ze_device_mem_alloc_desc_t>,
    size: usize,
    _alignment: usize,
    _device: Handle,
    out: Out<usize>,
) -> Result {
    type Import = ze_external_memory_import_fd_t;
    allocate(context, &desc, ZE_MEMORY_TYPE_DEVICE, size, &out, |device| {
        match desc.extension::<Import>(Import::STYPE) {
            Some(import) => map_descriptor(device, import.fd, size),
            None => for_kernels(device, 0, size),
        }
    })
}

pub fn zeMemAllocHost(
    context: Handle,
    desc: In<ze_host_mem_alloc_desc_t>,
    size: usize,
    _alignment: usize,
    out: Out<usize>,
) -> Result {
    type Import = ze_external_memmap_sysmem_ext_desc_t;
    allocate(context, &desc, ZE_MEMORY_TYPE_HOST, size, &out, |device| {
        match desc.extension::<Import>(Import::STYPE) {
            Some(import) if device.imports_host_memory() => {
                let base = import.pSystemMemory;
                let last = base + size - 1;
                if !(base | size).is_multiple_of(4096)
                    || Allocation::at(base).or(Allocation::at(last)).is_some()
                {
                    return Err(Status::ERROR_INVALID_ARGUMENT);
                }
                Ok((base, Backing::Imported))
            }
            _ if strict::enabled() && device.is_pocl && device.reaches_host => shared_pages(size),
            _ if device.fine_grained => for_kernels(device, CL_MEM_SVM_FINE_GRAIN_BUFFER, size),
            _ => pinned(device, size),
        }
    })
}

pub fn zeMemAllocShared(
    context: Handle,
    desc: In<ze_device_mem_alloc_desc_t>,
    _host_desc: In<ze_host_mem_alloc_desc_t>,
    size: usize,
    _alignment: usize,
    _device: Handle,
    out: Out<usize>,
) -> Result {
    allocate(context, &desc, ZE_MEMORY_TYPE_SHARED, size, &out, |device| {
        if !device.fine_grained {
            return Err(Status::ERROR_UNSUPPORTED_FEATURE);
        }
        for_kernels(device, CL_MEM_SVM_FINE_GRAIN_BUFFER, size)
    })
}

pub fn zeMemFree(context: Handle, address: usize) -> Result {
    handles::find::<Context>(context)?;
    let Some(found) = Allocation::at(address).filter(|a| a.base == address && a.context == context)
    else {
        strict::report(format_args!("dead handle: {address:#x} is no allocation of this context"));
        return Err(Status::ERROR_INVALID_ARGUMENT);
    };
    strict::check_unused(address..address + found.size, "freed", "memory")?;
    ALLOCATIONS.write().expect(POISONED).remove(&address);
    Ok(())
}

pub fn zeMemGetAllocProperties(
    context: Handle,
    address: usize,
    out: Out<ze_memory_allocation_properties_t>,
    device: Out<Handle>,
) -> Result {
    handles::get::<Context>(context)?;
    let found = Allocation::at(address).filter(|found| found.context == context);
    if !device.is_null() {
        let owner = found.as_ref().filter(|found| found.kind != ZE_MEMORY_TYPE_HOST);
        device.set(owner.map_or(Handle::NULL, |found| found.device.handle()))?;
    }
    out.edit(|out| out.r#type = found.map_or(ZE_MEMORY_TYPE_UNKNOWN, |found| found.kind))
}

pub fn zeMemGetAddressRange(
    context: Handle,
    address: usize,
    base: Out<usize>,
    size: Out<usize>,
) -> Result {
    handles::get::<Context>(context)?;
    let found = Allocation::at(address).ok_or(Status::ERROR_INVALID_ARGUMENT)?;
    // Both results are optional.
    let _ = base.set(found.base);
    let _ = size.set(found.size);
    Ok(())
}
