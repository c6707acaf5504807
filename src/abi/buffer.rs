//! A `halide_buffer_t *` from the application.
//!
//! Threads that share an input read its handle and flags while one of them is uploading it, so those
//! fields are accessed atomically, and no Rust reference to the structure is ever made.

use super::*;
use crate::error::{Result, fail};
use crate::host_memory::HostMemory;
use crate::plan::layout::Layout;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};

/// Valid during the call that brought it, with the dimensions and the host memory that it names.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Buffer(NonNull<halide_buffer_t>);

impl Buffer {
    /// # Safety
    /// The pointer is null, or valid as this type requires for as long as the result is used.
    pub unsafe fn new(raw: *mut halide_buffer_t) -> Option<Buffer> {
        NonNull::new(raw).map(Buffer)
    }

    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    fn handle_field(&self) -> &AtomicU64 {
        // SAFETY: the structure is valid, and the field is aligned.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.0.as_ptr()).device) }
    }

    fn flags_field(&self) -> &AtomicU64 {
        // SAFETY: as above.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.0.as_ptr()).flags) }
    }

    fn interface_field(&self) -> &AtomicPtr<halide_device_interface_t> {
        // SAFETY: as above.
        unsafe { AtomicPtr::from_ptr((&raw mut (*self.0.as_ptr()).device_interface).cast()) }
    }

    fn host_field(&self) -> &AtomicPtr<u8> {
        // SAFETY: as above.
        unsafe { AtomicPtr::from_ptr(&raw mut (*self.0.as_ptr()).host) }
    }

    #[inline]
    pub fn device(self) -> u64 {
        self.handle_field().load(Acquire)
    }

    pub fn interface(self) -> Interface {
        // SAFETY: an interface lives as long as any buffer names it.
        unsafe { self.interface_field().load(Acquire).as_ref() }
    }

    pub fn set_device(self, handle: u64, interface: Interface) {
        let interface = interface.map_or(std::ptr::null(), std::ptr::from_ref);
        self.interface_field().store(interface.cast_mut(), Release);
        self.handle_field().store(handle, Release);
    }

    pub fn host(self) -> usize {
        self.host_field().load(Relaxed) as usize
    }

    /// # Safety
    /// `host` is zero, or the minimum element of memory that holds this buffer's layout.
    pub unsafe fn set_host(self, host: usize) {
        self.host_field().store(host as *mut u8, Relaxed);
    }

    pub fn is(self, flag: u64) -> bool {
        self.flags_field().load(Acquire) & flag != 0
    }

    pub fn set(self, flag: u64, on: bool) {
        if on {
            self.flags_field().fetch_or(flag, AcqRel);
        } else if self.is(flag) {
            self.flags_field().fetch_and(!flag, AcqRel);
        }
    }

    pub fn element_type(self) -> halide_type_t {
        // SAFETY: the structure is valid.
        unsafe { (*self.0.as_ptr()).r#type }
    }

    pub fn layout(self) -> Result<Layout> {
        // SAFETY: the structure is valid.
        let (rank, dims) = unsafe { ((*self.0.as_ptr()).dimensions, (*self.0.as_ptr()).dim) };
        if rank < 0 || (rank > 0 && dims.is_null()) {
            fail!(BadDimensions => "the buffer has {rank} dimensions, at {dims:?}");
        }
        // SAFETY: `dims` holds `rank` dimensions.
        let dims = (0..rank as usize).map(|at| unsafe { dims.add(at).read() });
        Layout::new(
            self.element_type().bits.div_ceil(8).into(),
            dims.map(|d| [d.min, d.extent, d.stride]),
        )
    }

    /// Changes the stride of a dimension that the buffer has, in a buffer with no host memory.
    pub fn set_stride(self, dimension: usize, stride: i32) {
        assert!(
            self.host() == 0 && self.layout().is_ok_and(|layout| dimension < layout.axes().len())
        );
        // SAFETY: the dimension exists.
        unsafe { (*(*self.0.as_ptr()).dim.add(dimension)).stride = stride };
    }

    /// The host memory that the buffer spans, with its layout.
    pub fn host_memory(&self) -> Result<(HostMemory<'_>, Layout)> {
        let layout = self.layout()?;
        if self.host() == 0 && !layout.is_empty() {
            fail!(HostIsNull => "the buffer has no host memory");
        }
        let start = self.host().wrapping_add_signed(layout.span().start as isize);
        // SAFETY: the application vouches for the elements that its buffer describes.
        Ok((unsafe { HostMemory::new(start, layout.size()) }, layout))
    }
}
