//! Runs OpenCL C as Halide's generated code does.

use super::buffer::Descriptor;
use super::calls::{api, call};
use anyhow::Result;
use std::borrow::Cow;
use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A pipeline's source, and the slot in which the runtime keeps its state.
pub struct Program {
    source: Cow<'static, str>,
    state: AtomicUsize,
}

pub enum Argument<'a> {
    Buffer(&'a Descriptor),
    Word(u32),
    Long(i64),
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub groups: c_int,
    pub group: c_int,
    pub local_bytes: c_int,
}

/// A grid's second dimension.
#[derive(Clone, Copy)]
pub struct Rows {
    pub groups: c_int,
    pub group: c_int,
}

impl Grid {
    /// At least this many work-items.
    pub fn of(items: usize) -> Grid {
        const GROUP: usize = 64;
        Grid { groups: items.div_ceil(GROUP) as c_int, group: GROUP as c_int, local_bytes: 0 }
    }
}

impl Program {
    pub const fn new(source: &'static str) -> Program {
        Program { source: Cow::Borrowed(source), state: AtomicUsize::new(0) }
    }

    pub fn generated(source: String) -> Program {
        Program { source: Cow::Owned(source), state: AtomicUsize::new(0) }
    }

    /// Starts one call of the pipeline. The first compiles it.
    pub fn call(&self) -> Result<Call> {
        let size = self.source.len() as c_int;
        // SAFETY: the library uses the slot atomically, and the source has the size given with it.
        unsafe {
            call!(halide_opencl_initialize_kernels(self.state.as_ptr(), self.source.as_ptr(), size))
        }?;
        Ok(Call { state: self.state.load(Relaxed) })
    }
}

/// The call ends when this is dropped.
pub struct Call {
    state: usize,
}

impl Call {
    /// The kernel must stay within its buffers.
    pub fn launch(&self, kernel: &CStr, grid: Grid, arguments: &[Argument]) -> Result<()> {
        self.launch_in_rows(kernel, grid, Rows { groups: 1, group: 1 }, arguments)
    }

    pub fn launch_in_rows(
        &self,
        kernel: &CStr,
        grid: Grid,
        rows: Rows,
        arguments: &[Argument],
    ) -> Result<()> {
        const MOST: usize = 16;
        // The list ends at a size of 0.
        let mut sizes = [0; MOST + 1];
        let mut values = [std::ptr::null::<c_void>(); MOST];
        let mut is_buffer = [0; MOST];
        for (at, argument) in arguments.iter().enumerate() {
            (sizes[at], values[at]) = match argument {
                Argument::Buffer(buffer) => (size_of::<u64>(), buffer.raw().cast_const().cast()),
                Argument::Word(word) => (size_of_val(word), std::ptr::from_ref(word).cast()),
                Argument::Long(long) => (size_of_val(long), std::ptr::from_ref(long).cast()),
            };
            is_buffer[at] = matches!(argument, Argument::Buffer(_)).into();
        }
        let Grid { groups, group, local_bytes } = grid;
        // SAFETY: the three lists agree, and each value outlives the call.
        #[rustfmt::skip]
        let launched = unsafe {
            call!(halide_opencl_run(
                self.state, kernel.as_ptr(), groups, rows.groups, 1, group, rows.group, 1,
                local_bytes, sizes.as_ptr(), values.as_ptr(), is_buffer.as_ptr()
            ))
        };
        launched
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if let Ok(api) = api() {
            // SAFETY: the state comes from `halide_opencl_initialize_kernels`.
            unsafe { (api.halide_opencl_finalize_kernels)(std::ptr::null_mut(), self.state) };
        }
    }
}
