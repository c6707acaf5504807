//! A launch as a front asks for it.

use crate::error::Result;
use crate::runtime::buffer::{Pin, ViewId};
use crate::runtime::device::Queue;
use crate::runtime::kernel::Program;
use crate::runtime::submit::Grid;
use std::ops::Range;
use std::sync::Arc;

/// What a front knows of a launch's arguments.
pub trait Arguments {
    fn count(&self) -> usize;
    /// Empty if the argument at that position is no scalar.
    fn scalar(&self, at: usize) -> &[u8];
    /// The view, if the argument is a buffer.
    fn buffer(&self, at: usize) -> Option<ViewId>;
    /// The bytes of a buffer, counted from the address that the kernel gets.
    fn span(&self, at: usize) -> Range<i64>;
    fn is_bfloat16(&self, at: usize) -> bool;
    /// Uploads a buffer again after a lost device, if its host memory is current.
    fn restore(&self, queue: &Queue, at: usize) -> Result<bool>;
    /// The compiler's options, in case the program has to be built again.
    fn build_options(&self) -> String;
}

pub struct Request<'a, A> {
    pub program: &'a Arc<Program>,
    /// The kernel's index in the program.
    pub index: usize,
    pub grid: Grid,
    pub arguments: &'a A,
}

impl<A> Request<'_, A> {
    /// The pin of a parameter, or `None` for a scalar. `pins` has one entry for each buffer.
    pub(super) fn pin_of<'p>(&self, parameter: usize, pins: &'p [Pin]) -> Option<&'p Pin> {
        pins.get(self.program.kernels[self.index].memory.binary_search(&parameter).ok()?)
    }
}
