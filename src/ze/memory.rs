//! Allocations and images.

use super::context::{Context, Owner};
use super::{call, destroy, ended_imports};
use crate::error::{Result, fail, failure};
use crate::host_memory::{HostMemory, Pages};
use crate::os;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use ze_sys::*;

/// Enough for OpenCL's widest vector.
const ALIGNMENT: usize = 128;

pub struct Memory {
    context: Arc<Context>,
    address: usize,
    size: u64,
    pub owner: Owner,
    location: Location,
    /// Imported pages, which are freed after the import has ended.
    pages: Option<Arc<Pages>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Location {
    /// The host may read and write it.
    Host,
    Device,
}

fn link<T>(next: &T) -> *const c_void {
    std::ptr::from_ref(next).cast()
}

impl Memory {
    /// Allocates with `extension` chained to the descriptor, and the relaxed limits if they are needed.
    fn allocate(
        context: &Arc<Context>,
        location: Location,
        size: u64,
        extension: *const c_void,
    ) -> Result<Memory> {
        let gpu = context.gpu;
        let relaxed = ze_relaxed_allocation_limits_exp_desc_t {
            stype: gpu.relaxed_limits.unwrap_or_default(),
            pNext: extension,
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
        };
        let large = size > gpu.max_allocation;
        if large && gpu.relaxed_limits.is_none() {
            fail!(
                "{size} bytes are over the device's limit of {} for one buffer",
                gpu.max_allocation
            );
        }
        let next = if large { link(&relaxed) } else { extension };
        let (bytes, mut address) = (size as usize, 0);
        if location == Location::Host {
            let desc = ze_host_mem_alloc_desc_t { pNext: next, ..Default::default() };
            call!(
                context,
                zeMemAllocHost(context.handle, &desc, bytes, ALIGNMENT, &raw mut address)
            )?;
        } else {
            let desc = ze_device_mem_alloc_desc_t { pNext: next, ..Default::default() };
            call!(
                context,
                zeMemAllocDevice(
                    context.handle,
                    &desc,
                    bytes,
                    ALIGNMENT,
                    gpu.handle,
                    &raw mut address
                )
            )?;
        }
        Ok(Memory {
            context: context.clone(),
            address,
            size,
            owner: Owner::Library,
            location,
            pages: None,
        })
    }

    pub fn on_device(context: &Arc<Context>, size: u64) -> Result<Memory> {
        Memory::allocate(context, Location::Device, size, std::ptr::null())
    }

    pub fn pinned(context: &Arc<Context>, size: u64) -> Result<Memory> {
        Memory::allocate(context, Location::Host, size, std::ptr::null())
    }

    /// Makes whole pages visible to the device, at the same address. They must outlive the result.
    pub fn import_host(context: &Arc<Context>, pages: HostMemory) -> Result<Memory> {
        let (address, size) = (pages.address(), pages.size());
        if context.knows(address)? || context.knows(pages.addresses().end - 1)? {
            fail!("the memory at {address:#x} is the driver's already");
        }
        let import = ze_external_memmap_sysmem_ext_desc_t {
            pSystemMemory: address,
            size,
            ..Default::default()
        };
        let memory = Memory::allocate(context, Location::Host, size, link(&import))?;
        if memory.address != address {
            fail!("the driver returned other memory instead of importing {address:#x}");
        }
        Ok(memory)
    }

    pub fn import_pages(context: &Arc<Context>, pages: &Arc<Pages>) -> Result<Memory> {
        let mut memory = Memory::import_host(context, pages.memory())?;
        memory.pages = Some(pages.clone());
        Ok(memory)
    }

    pub fn import_dma_buf(context: &Arc<Context>, fd: i32, size: u64) -> Result<Memory> {
        // Intel's driver closes the descriptor from March 2026 on, and leaves it open before.
        let imported = os::lend_duplicate(fd, |fd| {
            let flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
            let import = ze_external_memory_import_fd_t { flags, fd, ..Default::default() };
            Memory::allocate(context, Location::Device, size, link(&import))
        });
        imported.map_err(|error| failure!("descriptor {fd} cannot be duplicated: {error}"))?
    }

    /// Borrows the application's allocation that contains `pointer`. Returns `None` if there is
    /// none that this device may use.
    pub fn borrow(context: &Arc<Context>, pointer: usize) -> Result<Option<Memory>> {
        let (mut found, mut device) = (ze_memory_allocation_properties_t::default(), Handle::NULL);
        call!(
            context,
            zeMemGetAllocProperties(context.handle, pointer, &raw mut found, &raw mut device)
        )?;
        let elsewhere = found.r#type == ZE_MEMORY_TYPE_DEVICE && device != context.gpu.handle;
        if found.r#type == ZE_MEMORY_TYPE_UNKNOWN || elsewhere {
            return Ok(None);
        }
        let (mut address, mut size) = (0, 0);
        call!(
            context,
            zeMemGetAddressRange(context.handle, pointer, &raw mut address, &raw mut size)
        )?;
        let location =
            if found.r#type == ZE_MEMORY_TYPE_DEVICE { Location::Device } else { Location::Host };
        Ok(Some(Memory {
            context: context.clone(),
            address,
            size: size as u64,
            owner: Owner::Application,
            location,
            pages: None,
        }))
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The bytes, if the host may touch them.
    pub fn host(&self) -> Option<HostMemory<'_>> {
        // SAFETY: the memory is the host's, and lives as long as `self`.
        (self.location == Location::Host)
            .then(|| unsafe { HostMemory::new(self.address, self.size) })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.owner == Owner::Library {
            destroy!(self.context, zeMemFree(self.context.handle, self.address));
        }
        if let Some(pages) = self.pages.take() {
            ended_imports::free_when_forgotten(&self.context, pages);
        }
    }
}

impl Context {
    /// Whether the address lies in memory that the driver has allocated or imported.
    pub(super) fn knows(&self, address: usize) -> Result<bool> {
        let mut found = ze_memory_allocation_properties_t::default();
        let no_device = std::ptr::null_mut();
        call!(self, zeMemGetAllocProperties(self.handle, address, &raw mut found, no_device))?;
        Ok(found.r#type != ZE_MEMORY_TYPE_UNKNOWN)
    }
}

/// An image of one channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageShape {
    pub rank: u8,
    /// The size of each dimension, which is 1 for those beyond the rank.
    pub extent: [u32; 3],
    /// A `ze_image_format_type_t`.
    pub format: u32,
    /// 1, 2, 4 or 8.
    pub pixel_bytes: u8,
}

impl ImageShape {
    /// Whether the device has such images.
    pub fn suits(&self, gpu: &super::Gpu) -> bool {
        let limit = gpu.max_image[usize::from(self.rank) - 1];
        self.pixel_bytes <= 4 && self.extent.iter().all(|&side| side <= limit)
    }

    pub fn bytes(&self) -> u64 {
        self.extent
            .iter()
            .fold(self.pixel_bytes.into(), |bytes, &n| u64::saturating_mul(bytes, n.into()))
    }
}

pub struct Image {
    context: Arc<Context>,
    pub handle: Handle,
}

/// A bit set of the pixel sizes of all images created so far.
static PIXEL_SIZES: AtomicU8 = AtomicU8::new(0);

pub(super) fn pixel_sizes_used() -> impl Iterator<Item = u8> {
    [1, 2, 4].into_iter().filter(|size| PIXEL_SIZES.load(Relaxed) & size != 0)
}

impl Image {
    pub fn create(context: &Arc<Context>, shape: ImageShape) -> Result<Image> {
        // Intel's driver has copy kernels for each pixel size, and cannot load new ones late in
        // exit.
        if context.gpu.is_intel_gpu() && !pixel_sizes_used().any(|size| size == shape.pixel_bytes) {
            super::compiler::check_open()?;
            PIXEL_SIZES.fetch_or(shape.pixel_bytes, Relaxed);
        }
        let layouts =
            [ZE_IMAGE_FORMAT_LAYOUT_8, ZE_IMAGE_FORMAT_LAYOUT_16, ZE_IMAGE_FORMAT_LAYOUT_32];
        let desc = ze_image_desc_t {
            flags: ZE_IMAGE_FLAG_KERNEL_WRITE,
            r#type: [ZE_IMAGE_TYPE_1D, ZE_IMAGE_TYPE_2D, ZE_IMAGE_TYPE_3D]
                [usize::from(shape.rank) - 1],
            format: ze_image_format_t {
                layout: layouts[shape.pixel_bytes.ilog2() as usize],
                r#type: shape.format,
                x: ZE_IMAGE_FORMAT_SWIZZLE_R,
                y: ZE_IMAGE_FORMAT_SWIZZLE_0,
                z: ZE_IMAGE_FORMAT_SWIZZLE_0,
                w: ZE_IMAGE_FORMAT_SWIZZLE_1,
            },
            width: shape.extent[0].into(),
            height: shape.extent[1],
            depth: shape.extent[2],
            ..Default::default()
        };
        let mut handle = Handle::NULL;
        call!(context, zeImageCreate(context.handle, context.gpu.handle, &desc, &raw mut handle))?;
        Ok(Image { context: context.clone(), handle })
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        destroy!(self.context, zeImageDestroy(self.handle));
    }
}
