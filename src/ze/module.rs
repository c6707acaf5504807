//! Modules and kernels.

use super::context::Context;
use super::{call, compiler, destroy, text_of};
use crate::error::Result;
use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use ze_sys::*;

pub struct Module {
    context: Arc<Context>,
    handle: Handle,
}

impl Module {
    /// On failure the build log, if the driver wrote one, is left in `log`.
    pub fn create(
        context: &Arc<Context>,
        format: u32,
        input: &[u8],
        flags: &CStr,
        log: &mut String,
    ) -> Result<Arc<Module>> {
        let desc = ze_module_desc_t {
            format,
            inputSize: input.len(),
            pInputModule: input.as_ptr(),
            pBuildFlags: flags.as_ptr(),
            ..Default::default()
        };
        let (device, mut handle, mut build_log) = (context.gpu.handle, Handle::NULL, Handle::NULL);
        let create = || {
            call!(
                context,
                zeModuleCreate(context.handle, device, &desc, &raw mut handle, &raw mut build_log)
            )
        };
        let created = match format {
            ZE_MODULE_FORMAT_NATIVE => compiler::may_run(create),
            _ => compiler::run(create),
        };
        if build_log != Handle::NULL {
            if created.is_err() {
                let text = sized(|size, out| {
                    call!(context, zeModuleBuildLogGetString(build_log, size, out.cast()))
                });
                *log = text_of(&text.unwrap_or_default());
            }
            destroy!(context, zeModuleBuildLogDestroy(build_log));
        }
        created.map(|()| Arc::new(Module { context: context.clone(), handle }))
    }

    pub fn native_binary(&self) -> Result<Vec<u8>> {
        let query =
            |size, out| call!(self.context, zeModuleGetNativeBinary(self.handle, size, out));
        // PoCL compiles every kernel to produce the binary.
        compiler::run(|| sized(query))
    }

    pub fn kernel(self: &Arc<Self>, name: &CStr) -> Result<Kernel> {
        let desc = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
        let mut handle = Handle::NULL;
        call!(self.context, zeKernelCreate(self.handle, &desc, &raw mut handle))?;
        Ok(Kernel { module: self.clone(), handle, positions: Vec::new() })
    }
}

/// Runs a query in Level Zero's two steps: first for the size, and then for the bytes.
fn sized(query: impl Fn(*mut usize, *mut u8) -> Result) -> Result<Vec<u8>> {
    let mut size = 0;
    query(&raw mut size, null_mut())?;
    let mut bytes = vec![0; size];
    if size > 0 {
        query(&raw mut size, bytes.as_mut_ptr())?;
    }
    Ok(bytes)
}

impl Drop for Module {
    fn drop(&mut self) {
        destroy!(self.context, zeModuleDestroy(self.handle));
    }
}

pub struct Kernel {
    module: Arc<Module>,
    pub(super) handle: Handle,
    /// Maps each of the first arguments to its index in the compiled kernel. Later ones keep their
    /// own index.
    pub positions: Vec<usize>,
}

/// What the driver's compiler has made of a kernel.
#[derive(Clone, Copy)]
pub struct KernelProperties {
    /// The most items in a work-group, from 1 to the device's limit. It is lower for a kernel that
    /// needs many registers.
    pub largest_group: u32,
    pub simd_width: u32,
    pub spill_bytes: u32,
}

impl Kernel {
    pub fn properties(&self) -> Result<KernelProperties> {
        let context = &self.module.context;
        let mut found = ze_kernel_properties_t::default();
        call!(context, zeKernelGetProperties(self.handle, &raw mut found))?;
        let largest_group = match found.maxSubgroupSize.saturating_mul(found.maxNumSubgroups) {
            0 => context.gpu.max_group,
            items => items.min(context.gpu.max_group),
        };
        Ok(KernelProperties {
            largest_group: largest_group.max(1),
            simd_width: found.maxSubgroupSize,
            spill_bytes: found.spillMemSize,
        })
    }

    fn position(&self, index: usize) -> u32 {
        *self.positions.get(index).unwrap_or(&index) as u32
    }

    pub fn set_group_size(&mut self, [x, y, z]: [u32; 3]) -> Result {
        call!(self.module.context, zeKernelSetGroupSize(self.handle, x, y, z))
    }

    /// # Safety
    /// For a buffer or an image, the value is an address or a handle that is live.
    pub unsafe fn set_argument(&mut self, index: usize, value: &[u8]) -> Result {
        let (index, size, bytes) = (self.position(index), value.len(), value.as_ptr().cast());
        call!(self.module.context, zeKernelSetArgumentValue(self.handle, index, size, bytes))
    }

    pub fn set_local_size(&mut self, index: usize, bytes: u32) -> Result {
        let (index, size) = (self.position(index), bytes as usize);
        call!(self.module.context, zeKernelSetArgumentValue(self.handle, index, size, null()))
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        destroy!(self.module.context, zeKernelDestroy(self.handle));
    }
}
