//! Kernels. A launch takes a snapshot of the arguments, since a regular list runs later.

use super::device::Device;
use super::handles;
use super::image::Image;
use super::module::Module;
use crate::cl::{self, *};
use crate::result::Result;
use std::collections::HashSet;
use std::ffi::{CStr, c_void};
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
    Pointer(usize),
    Image(Handle),
}

#[derive(Clone)]
pub struct Arguments {
    pub values: Vec<Value>,
    pub group: [u32; 3],
}

pub struct Kernel {
    pub module: Arc<Module>,
    pub kinds: Vec<u8>,
    /// The most items in a group.
    pub max_group: u32,
    staged: Mutex<Arc<Arguments>>,
    pub native: Mutex<Native>,
}

/// The OpenCL kernel, with what it has been told so far.
pub struct Native {
    pub kernel: cl::Kernel,
    values: Vec<Value>,
    /// Those that it has run with.
    pub shapes: HashSet<Specialisation>,
}

/// PoCL compiles a kernel anew for each shape of launch.
#[derive(PartialEq, Eq, Hash)]
pub struct Specialisation {
    group: [u32; 3],
    small_grid: bool,
}

impl Specialisation {
    pub fn of(arguments: &Arguments, groups: [u32; 3]) -> Specialisation {
        let group = arguments.group;
        let is_small = |axis: usize| u64::from(group[axis]) * u64::from(groups[axis]) < 65535;
        Specialisation { group, small_grid: (0..3).all(is_small) }
    }
}

impl Kernel {
    pub fn new(module: Arc<Module>, name: &CStr) -> Result<Kernel> {
        let kinds = module.parameters.get(&*name.to_string_lossy());
        let kinds = kinds.ok_or(Status::ERROR_INVALID_KERNEL_NAME)?.clone().into_bytes();
        let kernel = cl::Kernel::new(cl3::kernel::create_kernel(module.program.raw(), name))?;
        let values = vec![Value::Unset; kinds.len()];
        let traits = &module.device.traits;
        let own_limit: usize = group_info(&kernel, module.device, CL_KERNEL_WORK_GROUP_SIZE)?;
        Ok(Kernel {
            max_group: (own_limit as u32).min(traits.max_group).min(traits.max_kernel_group),
            module,
            kinds,
            staged: Mutex::new(Arc::new(Arguments { values: values.clone(), group: [1; 3] })),
            native: Mutex::new(Native { kernel, values, shapes: HashSet::new() }),
        })
    }

    /// Refuses a launch that PoCL would have to compile, once exit has destroyed its compiler.
    pub fn check_compiled(&self, arguments: &Arguments, groups: [u32; 3]) -> Result {
        let has_run = || {
            self.native
                .lock()
                .expect(POISONED)
                .shapes
                .contains(&Specialisation::of(arguments, groups))
        };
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
                    call!(clSetKernelArgSVMPointer(raw, at, *address as *const c_void))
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

    /// Changes what the next launch will take.
    pub fn stage(&self, change: impl FnOnce(&mut Arguments)) {
        change(Arc::make_mut(&mut self.staged.lock().expect(POISONED)));
    }
}

/// An answer of `clGetKernelWorkGroupInfo`, where `T` is the integer type that `name` has.
pub fn group_info<T: Default>(kernel: &cl::Kernel, device: &Device, name: u32) -> Result<T> {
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
pub fn simd_width(kernel: &cl::Kernel, device: &Device, group: usize) -> Result<usize> {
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
