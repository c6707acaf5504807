//! The fields of a `halide_buffer_t` from the application.
//!
//! Threads that share an input read its handle and flags while one of them is uploading it, so those
//! fields are accessed atomically, and no Rust reference to the structure is ever made.

use super::types::*;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};

/// Where a buffer keeps a copy of its elements.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Device,
}

impl Side {
    pub fn other(self) -> Side {
        match self {
            Side::Host => Side::Device,
            Side::Device => Side::Host,
        }
    }

    /// The flag that says that this side is newer than the other.
    pub fn dirty_flag(self) -> u64 {
        match self {
            Side::Host => HOST_DIRTY,
            Side::Device => DEVICE_DIRTY,
        }
    }
}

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

    pub fn is_dirty(self, side: Side) -> bool {
        self.flags_field().load(Acquire) & side.dirty_flag() != 0
    }

    pub fn mark_dirty(self, side: Side) {
        self.flags_field().fetch_or(side.dirty_flag(), AcqRel);
    }

    /// Writes nothing to a buffer that is clean already, which other threads may be sharing.
    pub fn mark_clean(self, side: Side) {
        if self.is_dirty(side) {
            self.flags_field().fetch_and(!side.dirty_flag(), AcqRel);
        }
    }

    pub fn element_type(self) -> halide_type_t {
        // SAFETY: the structure is valid.
        unsafe { (*self.0.as_ptr()).r#type }
    }

    pub fn rank(self) -> i32 {
        // SAFETY: the structure is valid.
        unsafe { (*self.0.as_ptr()).dimensions }
    }

    pub fn dim(self) -> *mut halide_dimension_t {
        // SAFETY: the structure is valid.
        unsafe { (*self.0.as_ptr()).dim }
    }

    /// None if their number is negative, or their array is missing.
    pub fn dimensions(self) -> Option<impl ExactSizeIterator<Item = halide_dimension_t> + Clone> {
        let rank = usize::try_from(self.rank()).ok()?;
        let first = self.dim();
        // SAFETY: the array holds `rank` dimensions.
        let read = move |at| unsafe { first.add(at).read() };
        (rank == 0 || !first.is_null()).then(|| (0..rank).map(read))
    }

    /// Changes the stride of a dimension that the buffer has, in a buffer with no host memory.
    pub fn set_stride(self, dimension: usize, stride: i32) {
        assert!(self.host() == 0 && self.dimensions().is_some_and(|all| dimension < all.len()));
        // SAFETY: the dimension exists.
        unsafe { (*self.dim().add(dimension)).stride = stride };
    }
}
