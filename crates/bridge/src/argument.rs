//! Pointer arguments, checked for null. Their lengths are those that Level Zero specifies.

use crate::result::Result;
use std::ffi::{CStr, c_char};
use ze_sys::{Handle, Status};

pub struct In<T>(*const T);
pub struct Out<T>(*mut T);

macro_rules! copyable {
    ($($pointer:ident)*) => {$(
        impl<T> Copy for $pointer<T> {}

        impl<T> Clone for $pointer<T> {
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}
copyable!(In Out);

/// Turns a C argument into the type that a safe entry point takes.
pub trait Lift {
    type Safe;
    /// # Safety
    /// A pointer is null, or valid during the call for all that its specification says.
    unsafe fn lift(self) -> Self::Safe;
    #[cfg_attr(not(feature = "testing"), expect(dead_code))]
    fn lower(safe: Self::Safe) -> Self;
}

macro_rules! by_value {
    ($($type:ty),*) => {$(
        impl Lift for $type {
            type Safe = Self;
            unsafe fn lift(self) -> Self {
                self
            }
            fn lower(safe: Self) -> Self {
                safe
            }
        }
    )*};
}
by_value!(u32, u64, usize, Handle);

impl<T> Lift for *const T {
    type Safe = In<T>;
    unsafe fn lift(self) -> In<T> {
        In(self)
    }
    fn lower(safe: In<T>) -> Self {
        safe.0
    }
}

impl<T> Lift for *mut T {
    type Safe = Out<T>;
    unsafe fn lift(self) -> Out<T> {
        Out(self)
    }
    fn lower(safe: Out<T>) -> Self {
        safe.0
    }
}

impl<T> In<T> {
    pub fn get(&self) -> Result<&T> {
        // SAFETY: null or valid, by `Lift`.
        unsafe { self.0.as_ref() }.ok_or(Status::ERROR_INVALID_NULL_POINTER)
    }

    pub fn slice(&self, count: usize) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        self.get()?;
        // SAFETY: not null, and valid for the count that came with it, by `Lift`.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    /// A pointer inside the descriptor, which is as valid as the descriptor is.
    pub fn member<U>(&self, pick: impl FnOnce(&T) -> *const U) -> Result<In<U>> {
        Ok(In(pick(self.get()?)))
    }

    /// The structure of type `stype` in this descriptor's `pNext` chain.
    pub fn extension<U>(&self, stype: u32) -> Option<&U> {
        #[repr(C)]
        struct Base(u32, *const Base);
        let mut link = self.0.cast::<Base>();
        // SAFETY: every link starts with `stype` and `pNext`, and is the structure `stype` names.
        unsafe {
            while link.as_ref()?.0 != stype {
                link = (*link).1;
            }
            link.cast::<U>().as_ref()
        }
    }
}

impl In<c_char> {
    /// The string, which is empty for null.
    pub fn text(&self) -> &CStr {
        // SAFETY: a string argument ends in NUL, by `Lift`.
        self.get().map_or(c"", |_| unsafe { CStr::from_ptr(self.0) })
    }
}

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(&self, value: T) -> Result {
        if self.is_null() {
            return Err(Status::ERROR_INVALID_NULL_POINTER);
        }
        // SAFETY: not null, so writable, by `Lift`.
        unsafe { self.0.write(value) };
        Ok(())
    }

    /// Changes a structure that the caller has initialised.
    pub fn edit(&self, change: impl FnOnce(&mut T)) -> Result {
        // SAFETY: null or valid, by `Lift`.
        unsafe { self.0.as_mut() }.map(change).ok_or(Status::ERROR_INVALID_NULL_POINTER)
    }

    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    /// Answers a query that is made once for the count and again for the items.
    pub fn list<N>(&self, count: Out<N>, items: &[T]) -> Result
    where
        T: Copy,
        N: Copy + TryFrom<usize> + TryInto<usize>,
    {
        let mut room = 0;
        count.edit(|given| room = (*given).try_into().unwrap_or(0))?;
        let mut length = items.len();
        if room > 0 && !self.is_null() {
            length = length.min(room);
            // SAFETY: the caller gave room for `room` items.
            unsafe { self.0.copy_from_nonoverlapping(items.as_ptr(), length) };
        }
        count.set(N::try_from(length).map_err(|_| Status::ERROR_INVALID_SIZE)?)
    }
}
