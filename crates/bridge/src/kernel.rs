//! Kernels. A launch takes a snapshot of the arguments, since a regular list runs later.

use crate::argument::{In, Out};
use crate::cl::{self, POISONED, call};
use crate::memory::Image;
use crate::module::{Module, kind};
use crate::testing::strict;
use crate::{Result, handles};
use std::collections::HashSet;
use std::ffi::c_void;
use std::ptr::null;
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
    pub module_handle: Handle,
    pub kinds: Vec<u8>,
    pub user: strict::Owner,
    staged: Mutex<Arc<Arguments>>,
    native: Mutex<Native>,
}

/// The OpenCL kernel, with what it has been told so far.
pub struct Native {
    pub kernel: cl::Kernel,
    values: Vec<Value>,
    /// The shapes of launch that it has run with. PoCL compiles anew for each.
    pub shapes: HashSet<([u32; 3], bool)>,
}

impl Kernel {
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

    fn stage(&self, change: impl FnOnce(&mut Arguments)) -> Result {
        self.user.claim("kernel")?;
        change(Arc::make_mut(&mut self.staged.lock().expect(POISONED)));
        Ok(())
    }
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
    let kernel = Kernel {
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
    handles::get::<Kernel>(kernel)?.stage(|arguments| arguments.group = [x, y, z])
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
    kernel.stage(|arguments| arguments.values[index as usize] = value)
}
