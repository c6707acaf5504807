//! Kernels. A launch takes a snapshot of the arguments, since a regular list runs later.

use crate::argument::{In, Out};
use crate::cl::{self, *};
use crate::device::Device;
use crate::image::Image;
use crate::memory::Address;
use crate::module::{Module, kind};
use crate::testing::strict;
use crate::{Result, exit, handles};
use std::collections::HashSet;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, MutexGuard};
use ze_sys::*;

#[derive(Clone, PartialEq)]
pub enum Value {
    Unset,
    /// Up to eight bytes, and how many.
    Scalar([u8; 8], usize),
    Bytes(Arc<[u8]>),
    Local(usize),
    Pointer(Address),
    Image(Handle),
}

#[derive(Clone)]
pub struct Arguments {
    pub values: Vec<Value>,
    pub group: [u32; 3],
}

pub struct Kernel {
    pub module: Arc<Module>,
    pub module_handle: Handle,
    pub kinds: Vec<u8>,
    pub user: strict::Owner,
    /// The most items in a group.
    max_group: u32,
    staged: Mutex<Arc<Arguments>>,
    native: Mutex<Native>,
}

/// The OpenCL kernel, with what it has been told so far.
pub struct Native {
    pub kernel: cl::Kernel,
    values: Vec<Value>,
    /// Those that it has run with.
    pub shapes: HashSet<Shape>,
}

/// PoCL compiles a kernel anew for each shape of launch.
#[derive(PartialEq, Eq, Hash)]
pub struct Shape {
    group: [u32; 3],
    small_grid: bool,
}

impl Shape {
    pub fn of(arguments: &Arguments, groups: [u32; 3]) -> Shape {
        let group = arguments.group;
        let is_small = |axis: usize| u64::from(group[axis]) * u64::from(groups[axis]) < 65535;
        Shape { group, small_grid: (0..3).all(is_small) }
    }
}

impl Kernel {
    /// Refuses a launch that PoCL would have to compile, once exit has destroyed its compiler.
    pub fn check_compiled(&self, arguments: &Arguments, groups: [u32; 3]) -> Result {
        let has_run =
            || self.native.lock().expect(POISONED).shapes.contains(&Shape::of(arguments, groups));
        match exit::check_compiler() {
            Err(ended) if self.module.device.is_pocl && !has_run() => Err(ended),
            _ => Ok(()),
        }
    }

    pub fn snapshot(&self) -> Arc<Arguments> {
        self.staged.lock().expect(POISONED).clone()
    }

    /// Hands OpenCL the arguments that differ from the last launch's.
    pub fn prepare(&self, arguments: &Arguments) -> Result<MutexGuard<'_, Native>> {
        let mut native = self.native.lock().expect(POISONED);
        let raw = native.kernel.raw();
        for ((at, held), value) in (0..).zip(&mut native.values).zip(&arguments.values) {
            match value {
                Value::Unset => return Err(Status::ERROR_INVALID_ARGUMENT),
                // An address may have been freed and allocated again, so it is always set.
                Value::Pointer(address) => {
                    call!(clSetKernelArgSVMPointer(raw, at, address.value as *const c_void))
                }
                _ if held == value => continue,
                Value::Scalar(bytes, size) => {
                    call!(clSetKernelArg(raw, at, *size, bytes.as_ptr().cast()))
                }
                Value::Bytes(bytes) => {
                    call!(clSetKernelArg(raw, at, bytes.len(), bytes.as_ptr().cast()))
                }
                Value::Local(size) => call!(clSetKernelArg(raw, at, *size, null())),
                Value::Image(image) => {
                    let mem = handles::get::<Image>(*image)?.mem.raw();
                    call!(clSetKernelArg(raw, at, size_of_val(&mem), (&raw const mem).cast()))
                }
            }?;
            held.clone_from(value);
        }
        Ok(native)
    }

    fn stage(&self, change: impl FnOnce(&mut Arguments)) -> Result {
        self.user.claim("kernel")?;
        change(Arc::make_mut(&mut self.staged.lock().expect(POISONED)));
        Ok(())
    }
}

/// An answer of `clGetKernelWorkGroupInfo`, where `T` is the integer type that `name` has.
fn group_info<T: Default>(kernel: &cl::Kernel, device: &Device, name: u32) -> Result<T> {
    let mut value = T::default();
    let out = (&raw mut value).cast();
    call!(clGetKernelWorkGroupInfo(
        kernel.raw(),
        device.id(),
        name,
        size_of::<T>(),
        out,
        null_mut()
    ))?;
    Ok(value)
}

/// How many items of a group of `group` run in step.
fn simd_width(kernel: &cl::Kernel, device: &Device, group: usize) -> Result<usize> {
    // Where Intel's GPUs pair their execution units, the preferred multiple is twice the width.
    if device.is_cpu || !device.has_extension("cl_intel_subgroups") {
        return group_info(kernel, device, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
    }
    let width = cl3::kernel::get_kernel_sub_group_info(
        kernel.raw(),
        device.id(),
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
        size_of_val(&group),
        (&raw const group).cast(),
    );
    width.map(usize::from).map_err(status)
}

pub fn zeKernelCreate(
    module_handle: Handle,
    desc: In<ze_kernel_desc_t>,
    out: Out<Handle>,
) -> Result {
    let module = handles::get::<Module>(module_handle)?;
    let name = desc.member(|desc| desc.pKernelName)?;
    let kinds = module.parameters.get(&*name.text().to_string_lossy());
    let kinds = kinds.ok_or(Status::ERROR_INVALID_KERNEL_NAME)?.clone().into_bytes();
    let kernel = cl::Kernel::new(cl3::kernel::create_kernel(module.program.raw(), name.text()))?;
    let values = vec![Value::Unset; kinds.len()];
    let traits = &module.device.traits;
    let own_limit = group_info::<usize>(&kernel, module.device, CL_KERNEL_WORK_GROUP_SIZE)? as u32;
    let kernel = Kernel {
        max_group: own_limit.min(traits.max_group).min(traits.max_kernel_group),
        module,
        module_handle,
        kinds,
        user: strict::Owner::default(),
        staged: Mutex::new(Arc::new(Arguments { values: values.clone(), group: [1; 3] })),
        native: Mutex::new(Native { kernel, values, shapes: HashSet::new() }),
    };
    handles::create(&out, kernel)
}

pub fn zeKernelDestroy(kernel: Handle) -> Result {
    handles::destroy::<Kernel>(kernel)
}

pub fn zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32) -> Result {
    let kernel = handles::get::<Kernel>(kernel)?;
    if !(1..=kernel.max_group).contains(&x.saturating_mul(y).saturating_mul(z)) {
        // The client has nothing to launch, so another thread may take the kernel.
        kernel.user.release();
        return Err(Status::ERROR_INVALID_GROUP_SIZE_DIMENSION);
    }
    kernel.stage(|arguments| arguments.group = [x, y, z])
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
        kind::READ_POINTER | kind::WRITE_POINTER => Value::Pointer(Address::new(word()?)),
        kind::READ_IMAGE | kind::WRITE_IMAGE => Value::Image(Handle(word()?)),
        _ if size > 8 => Value::Bytes(value.slice(size)?.into()),
        _ => {
            let mut bytes = [0; 8];
            bytes[..size].copy_from_slice(value.slice(size)?);
            Value::Scalar(bytes, size)
        }
    };
    kernel.stage(|arguments| arguments.values[index as usize] = value)
}
