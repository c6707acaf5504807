//! Kernels and their arguments.

use crate::argument::{In, Out};
use crate::cl::*;
use crate::objects::kernel::{Kernel, Value, group_info, simd_width};
use crate::objects::memory::Allocation;
use crate::objects::module::Module;
use crate::objects::{handles, kind};
use crate::result::Result;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use ze_sys::*;

pub fn zeKernelCreate(module: Handle, desc: In<ze_kernel_desc_t>, out: Out<Handle>) -> Result {
    let name = desc.member(|desc| desc.pKernelName)?;
    let module = handles::get::<Module>(module)?;
    module.is_used.store(true, Relaxed);
    out.set(handles::insert(Kernel::new(module, name.text())?))
}

pub fn zeKernelDestroy(kernel: Handle) -> Result {
    handles::destroy::<Kernel>(kernel)
}

pub fn zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32) -> Result {
    let kernel = handles::get::<Kernel>(kernel)?;
    if !(1..=kernel.max_group).contains(&x.saturating_mul(y).saturating_mul(z)) {
        return Err(Status::ERROR_INVALID_GROUP_SIZE_DIMENSION);
    }
    kernel.stage(|arguments| arguments.group = [x, y, z]);
    Ok(())
}

pub fn zeKernelGetProperties(kernel: Handle, out: Out<ze_kernel_properties_t>) -> Result {
    let kernel = handles::get::<Kernel>(kernel)?;
    let device = kernel.module.device;
    let native = &kernel.native.lock().expect(POISONED).kernel;
    let width = simd_width(native, device, kernel.max_group as usize)? as u32;
    let width = width.clamp(1, kernel.max_group);
    let local: u64 = group_info(native, device, CL_KERNEL_LOCAL_MEM_SIZE)?;
    let private: u64 = group_info(native, device, CL_KERNEL_PRIVATE_MEM_SIZE)?;
    // Only Intel's drivers know this query.
    let spill: u64 = group_info(native, device, CL_KERNEL_SPILL_MEM_SIZE_INTEL).unwrap_or(0);
    out.edit(|out| {
        *out = ze_kernel_properties_t {
            stype: out.stype,
            pNext: out.pNext,
            numKernelArgs: kernel.kinds.len() as u32,
            maxSubgroupSize: width,
            maxNumSubgroups: kernel.max_group / width,
            localMemSize: local as u32,
            privateMemSize: private as u32,
            spillMemSize: spill as u32 + device.traits.extra_spill,
            ..Default::default()
        }
    })
}

pub fn zeKernelSetArgumentValue(
    kernel: Handle,
    index: u32,
    size: usize,
    value: In<c_void>,
) -> Result {
    let kernel = handles::get::<Kernel>(kernel)?;
    let kind =
        kernel.kinds.get(index as usize).ok_or(Status::ERROR_INVALID_KERNEL_ARGUMENT_INDEX)?;
    let value = value.cast::<u8>();
    let word = || -> Result<usize> {
        let bytes = value.slice(size)?.try_into();
        Ok(usize::from_ne_bytes(bytes.map_err(|_| Status::ERROR_INVALID_KERNEL_ARGUMENT_SIZE)?))
    };
    let value = match *kind {
        kind::LOCAL => Value::Local(size),
        kind::READ_POINTER | kind::WRITE_POINTER => Value::Pointer(word()?),
        kind::READ_IMAGE | kind::WRITE_IMAGE => Value::Image(Handle(word()?)),
        _ if size > 8 => Value::Bytes(value.slice(size)?.into()),
        _ => {
            let mut bytes = [0; 8];
            bytes[..size].copy_from_slice(value.slice(size)?);
            Value::Scalar(bytes, size)
        }
    };
    let is_pinned = |address| Allocation::at(address).is_some_and(|it| it.is_pinned());
    if !kernel.module.device.traits.fine_grained
        && matches!(value, Value::Pointer(address) if is_pinned(address))
    {
        return Err(Status::ERROR_INVALID_ARGUMENT);
    }
    kernel.stage(|arguments| arguments.values[index as usize] = value);
    Ok(())
}
