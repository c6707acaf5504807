//! Moves a kernel's data to another kind of memory than the one that Halide chose.

mod arrays;
mod heap;
mod slices;
mod textures;

pub(crate) use arrays::{bytes_to_share, share_arrays};
pub(crate) use heap::spread_heap;
pub(crate) use slices::shared_to_slices;
pub(crate) use textures::textures_to_buffers;

use crate::ir::{Kernel, MemoryId, Space};
use crate::types::Scalar;
use crate::unsupported::{Result, Unsupported};

/// The size of the widest vector. An offset that is a multiple of it preserves every alignment.
pub const WIDEST_ALIGNMENT: u32 = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Storage {
    /// Private arrays whose elements pass from one item to another, and so go in shared memory.
    pub shared_arrays: Vec<MemoryId>,
    /// The position of a heap whose argument is a larger buffer, with a gap after each group's slice.
    pub spread_heap: Option<usize>,
    /// Each of the device's groups has a slice of a buffer for its shared memory, and runs several
    /// groups of the kernel in turn. The buffer takes the place of the shared memory's argument.
    pub in_slices: bool,
    /// The positions of the textures that are given as dense buffers, and the types of their elements.
    pub dense_textures: Vec<(usize, Scalar)>,
}

impl Storage {
    /// Whether everything is where Halide put it.
    pub fn is_halides(&self) -> bool {
        *self == Storage::default()
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = String> {
        let arrays = self.shared_arrays.iter().map(|array| format!("shared{}", array.index()));
        let textures = self.dense_textures.iter().map(|(at, ty)| format!("{ty}-buffer{at}"));
        let heap = self.spread_heap.map(|at| format!("spread{at}"));
        arrays.chain(heap).chain(self.in_slices.then(|| "sliced".into())).chain(textures)
    }
}

/// The kernel's shared memory. Halide gives every kernel one, whether or not it is used.
fn shared_memory(kernel: &Kernel) -> Result<MemoryId> {
    let mut shared = kernel.memories().filter(|&memory| kernel[memory].space == Space::Shared);
    match (shared.next(), shared.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(Unsupported::Form("it does not have exactly one shared memory")),
    }
}
