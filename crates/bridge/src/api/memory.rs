//! Allocations.

use crate::argument::{In, Out};
use crate::cl::CL_MEM_SVM_FINE_GRAIN_BUFFER;
use crate::objects::device::{Context, Device};
use crate::objects::handles;
use crate::objects::memory::*;
use crate::result::Result;
use ze_sys::*;

/// Checks a request before `obtain` gets the memory.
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
    out.set(0)?;
    let base = Allocation::make(context, device, kind, size, obtain)?;
    out.set(base)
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
            _ if device.traits.shares_host_pages
                && device.is_pocl
                && device.traits.reaches_host =>
            {
                shared_pages(size)
            }
            _ if device.traits.fine_grained => {
                for_kernels(device, CL_MEM_SVM_FINE_GRAIN_BUFFER, size)
            }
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
        if !device.traits.fine_grained {
            return Err(Status::ERROR_UNSUPPORTED_FEATURE);
        }
        for_kernels(device, CL_MEM_SVM_FINE_GRAIN_BUFFER, size)
    })
}

pub fn zeMemFree(context: Handle, address: usize) -> Result {
    handles::get::<Context>(context)?;
    let found = Allocation::at(address).filter(|it| it.base == address && it.context == context);
    found.ok_or(Status::ERROR_INVALID_ARGUMENT)?.free();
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
