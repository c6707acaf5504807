//! `halide_buffer_t`s that free what they hold.

use super::api::Interface;
use super::calls::{api, call};
use anyhow::{Result, ensure};
use halide_ze_abi::{
    DEVICE_DIRTY, HOST_DIRTY, TYPE_UINT, halide_buffer_t, halide_dimension_t, halide_type_t,
};
use memmap2::MmapMut;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{null, null_mut};

/// In elements.
#[derive(Clone, Copy, PartialEq)]
pub struct Axis {
    pub extent: i32,
    pub stride: i32,
}

/// An unsigned integer of this many bytes.
#[derive(Clone, Copy)]
pub enum Element {
    Byte = 1,
    Word = 4,
}

/// Where a buffer's memory comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    DeviceOnly,
    /// Host memory, and device memory once it is uploaded.
    Ordinary,
    /// Host memory and an image.
    Texture,
    /// `halide_device_and_host_malloc`.
    Pinned,
    /// `halide_ze_frame_malloc`.
    Frame,
    /// `halide_ze_register_host`.
    Registered,
    /// Like `Ordinary`, but from `halide_ze_host_malloc`.
    Allocator,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Device,
    Both,
}

/// The structure itself. The library changes it in place, also from several threads at once.
pub struct Descriptor {
    raw: UnsafeCell<halide_buffer_t>,
    dims: Vec<halide_dimension_t>,
    interface: Interface,
}

// SAFETY: a shared descriptor is only passed to the library, which any thread may call.
unsafe impl Sync for Descriptor {}
// SAFETY: nothing that it points to belongs to a thread.
unsafe impl Send for Descriptor {}

impl Descriptor {
    fn new(element: Element, axes: &[Axis], interface: Interface) -> Descriptor {
        let dimension =
            |&Axis { extent, stride }| halide_dimension_t { min: 0, extent, stride, flags: 0 };
        let mut dims: Vec<_> = axes.iter().map(dimension).collect();
        let raw = halide_buffer_t {
            device: 0,
            device_interface: null(),
            host: null_mut(),
            flags: 0,
            r#type: halide_type_t { code: TYPE_UINT, bits: 8 * element as u8, lanes: 1 },
            dimensions: dims.len() as i32,
            dim: dims.as_mut_ptr(),
            padding: null_mut(),
        };
        Descriptor { raw: UnsafeCell::new(raw), dims, interface }
    }

    pub(super) fn raw(&self) -> *mut halide_buffer_t {
        self.raw.get()
    }

    fn mark(&mut self, flag: u64) -> *mut halide_buffer_t {
        self.raw.get_mut().flags = flag;
        self.raw()
    }

    pub fn allocate_on_device(&self) -> Result<()> {
        // SAFETY: the structure is valid.
        unsafe { call!(halide_device_malloc(self.raw(), self.interface)) }
    }

    pub fn sync(&self) -> Result<()> {
        // SAFETY: the structure is valid.
        unsafe { call!(halide_device_sync(self.raw())) }
    }

    pub fn upload(&mut self) -> Result<()> {
        // SAFETY: the structure and its host memory are valid.
        unsafe { call!(halide_copy_to_device(self.mark(HOST_DIRTY), self.interface)) }
    }

    pub fn download(&mut self) -> Result<()> {
        // SAFETY: the structure and its host memory are valid.
        unsafe { call!(halide_copy_to_host(self.mark(DEVICE_DIRTY))) }
    }

    /// The transfer borrows the buffer, and waits when it is dropped.
    pub fn start_upload(&mut self) -> Result<Transfer<'_>> {
        let mut handle = 0;
        // SAFETY: the host memory is left alone until the transfer has ended.
        unsafe { call!(halide_ze_copy_to_device_async(self.mark(HOST_DIRTY), &raw mut handle)) }?;
        Ok(Transfer { handle, buffer: self })
    }

    pub fn start_download(&mut self) -> Result<Transfer<'_>> {
        let mut handle = 0;
        // SAFETY: the host memory is left alone until the transfer has ended.
        unsafe { call!(halide_ze_copy_to_host_async(self.mark(DEVICE_DIRTY), &raw mut handle)) }?;
        Ok(Transfer { handle, buffer: self })
    }

    /// `halide_buffer_copy`, to the device side if there is one.
    pub fn copy_from(&mut self, source: &Descriptor) -> Result<()> {
        let interface = self.raw.get_mut().device_interface;
        // SAFETY: both structures and their host memory are valid.
        unsafe { call!(halide_buffer_copy(source.raw(), interface, self.raw())) }
    }
}

pub struct Transfer<'a> {
    handle: u64,
    pub buffer: &'a Descriptor,
}

impl Transfer<'_> {
    pub fn wait(&mut self) -> Result<()> {
        // SAFETY: takes no pointer. A handle of 0 is no transfer.
        unsafe { call!(halide_ze_transfer_wait(std::mem::take(&mut self.handle))) }
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}

/// All strides are positive, and the first element is at coordinate 0.
pub struct Buffer {
    descriptor: Descriptor,
    element: Element,
    memory: Memory,
    bytes: usize,
    pages: Option<MmapMut>,
}

impl Buffer {
    pub fn new(element: Element, axes: &[Axis], memory: Memory) -> Result<Buffer> {
        let api = api()?;
        let interface = match memory {
            Memory::Texture => api.halide_opencl_image_device_interface,
            _ => api.halide_opencl_device_interface,
        };
        // SAFETY: it takes no argument.
        let interface = unsafe { interface() };
        let last = axes.iter().map(|axis| (axis.extent as usize - 1) * axis.stride as usize);
        let bytes = (last.sum::<usize>() + 1) * element as usize;
        let descriptor = Descriptor::new(element, axes, interface);
        let mut buffer = Buffer { descriptor, element, memory, bytes, pages: None };
        if matches!(memory, Memory::Ordinary | Memory::Texture | Memory::Registered) {
            let pages = buffer.pages.insert(MmapMut::map_anon(bytes)?);
            buffer.descriptor.raw.get_mut().host = pages.as_mut_ptr();
        }
        if memory == Memory::Allocator {
            // SAFETY: it takes no pointer.
            let host = unsafe { (api.halide_ze_host_malloc)(bytes) };
            ensure!(!host.is_null(), "halide_ze_host_malloc has no memory");
            // SAFETY: just allocated with this size.
            unsafe { host.cast::<u8>().write_bytes(0, bytes) };
            buffer.descriptor.raw.get_mut().host = host.cast();
        }
        let raw = buffer.raw();
        // SAFETY: the structure is valid, and its pages last until its device side has been freed.
        unsafe {
            match memory {
                Memory::Ordinary | Memory::Allocator => Ok(()),
                Memory::DeviceOnly | Memory::Texture => buffer.allocate_on_device(),
                Memory::Pinned => call!(halide_device_and_host_malloc(raw, interface)),
                Memory::Frame => call!(halide_ze_frame_malloc(raw)),
                Memory::Registered => call!(halide_ze_register_host(raw)),
            }
        }?;
        Ok(buffer)
    }

    pub fn of_words(count: usize, memory: Memory) -> Result<Buffer> {
        Buffer::new(Element::Word, &[Axis { extent: count.try_into()?, stride: 1 }], memory)
    }

    /// The bytes from the first element to the last, including gaps.
    pub fn size(&self) -> usize {
        self.bytes
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        let host = self.descriptor.raw.get_mut().host;
        assert!(!host.is_null(), "the buffer has no host memory");
        // SAFETY: the memory is this buffer's, and no view or transfer borrows it now.
        unsafe { std::slice::from_raw_parts_mut(host, self.bytes) }
    }

    pub fn words(&mut self) -> &mut [u32] {
        // SAFETY: any four bytes are a `u32`.
        unsafe { self.bytes().align_to_mut() }.1
    }

    /// A box of the buffer, with its coordinates counted from its own corner.
    pub fn view(&mut self, corner: &[i32], extent: &[i32], side: Side) -> Result<View<'_>> {
        let mut axes = Vec::new();
        let mut offset = 0;
        for (at, dim) in self.descriptor.dims.iter().enumerate() {
            ensure!(
                corner[at] >= 0 && corner[at] + extent[at] <= dim.extent,
                "a view lies outside"
            );
            axes.push(Axis { extent: extent[at], stride: dim.stride });
            offset += corner[at] as usize * dim.stride as usize * self.element as usize;
        }
        let mut descriptor = Descriptor::new(self.element, &axes, self.descriptor.interface);
        if side != Side::Host {
            descriptor.dims.iter_mut().zip(corner).for_each(|(dim, &min)| dim.min = min);
            descriptor.raw.get_mut().dim = descriptor.dims.as_mut_ptr();
            // SAFETY: both structures are valid.
            unsafe { call!(halide_device_crop(self.raw(), descriptor.raw())) }?;
            descriptor.dims.iter_mut().for_each(|dim| dim.min = 0);
            descriptor.raw.get_mut().dim = descriptor.dims.as_mut_ptr();
        }
        if side != Side::Device {
            descriptor.raw.get_mut().host = self.bytes()[offset..].as_mut_ptr();
        }
        Ok(View { descriptor, element: self.element, parent: PhantomData })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let (Memory::Allocator, Ok(api)) = (self.memory, api()) {
            let host = std::mem::replace(&mut self.descriptor.raw.get_mut().host, null_mut());
            // SAFETY: it is null or from the allocator. `Runtime::Buffer` frees this side first too.
            unsafe { (api.halide_ze_host_free)(host.cast()) };
        }
        let raw = self.raw();
        // SAFETY: the structure is valid, and each kind of memory has its own function.
        let _ = unsafe {
            match self.memory {
                Memory::Pinned => call!(halide_device_and_host_free(raw)),
                Memory::Frame => call!(halide_ze_frame_free(raw)),
                _ => call!(halide_device_free(raw)),
            }
        };
    }
}

pub struct View<'a> {
    descriptor: Descriptor,
    element: Element,
    parent: PhantomData<&'a mut Buffer>,
}

impl View<'_> {
    /// Reverses the order of the rows, for a view of the host side.
    pub fn turn_upside_down(&mut self) {
        let Descriptor { raw, dims, .. } = &mut self.descriptor;
        let raw = raw.get_mut();
        assert_eq!(raw.device, 0, "a device's handle cannot move to the last row");
        let rows = &mut dims[1];
        let last_row = (rows.extent as isize - 1) * rows.stride as isize * self.element as isize;
        rows.stride = -rows.stride;
        raw.host = raw.host.wrapping_offset(last_row);
        raw.dim = dims.as_mut_ptr();
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        if self.descriptor.raw.get_mut().device != 0 {
            // SAFETY: the structure is valid, and holds a crop.
            let _ = unsafe { call!(halide_device_release_crop(self.raw())) };
        }
    }
}

macro_rules! acts_as_descriptor {
    ($($type:ty),*) => {$(
        impl Deref for $type {
            type Target = Descriptor;

            fn deref(&self) -> &Descriptor {
                &self.descriptor
            }
        }

        impl std::ops::DerefMut for $type {
            fn deref_mut(&mut self) -> &mut Descriptor {
                &mut self.descriptor
            }
        }
    )*};
}
acts_as_descriptor!(Buffer, View<'_>);
