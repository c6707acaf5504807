//! Makes Intel's driver load its own copy kernels before exit destroys its statics.
//!
//! The driver loads each kernel when a copy first needs it, and needs its statics for that. In a
//! global's destructor such a copy would crash or hang.

use super::memory::{self, Image, ImageShape, Memory};
use super::{Context, Engine, Gpu, List};
use crate::error::Result;
use ze_sys::{Handle, ZE_IMAGE_FORMAT_TYPE_UINT, ze_image_region_t};

const SIDE_BYTES: usize = 4096;

/// Loads the kernels for plain copies, and for images of each pixel size used so far. Appending the
/// commands loads them, so nothing is executed.
pub fn load(gpu: &'static Gpu) -> Result {
    let context = Context::create(gpu)?;
    let memory = Memory::on_device(&context, 2 * SIDE_BYTES as u64)?;
    let image_of = |pixel_bytes| {
        let format = ZE_IMAGE_FORMAT_TYPE_UINT;
        Image::create(&context, ImageShape { rank: 2, extent: [1; 3], format, pixel_bytes })
    };
    let images: Vec<_> = memory::pixel_sizes_used().map(image_of).collect::<Result<_>>()?;
    let pixel = ze_image_region_t { width: 1, height: 1, depth: 1, ..Default::default() };
    let mut list = List::regular(&context, Engine { group: gpu.compute_group })?;
    let src = memory.address();
    let dst = src + SIDE_BYTES;
    // SAFETY: the list is never executed, and is destroyed before the memory and the images.
    unsafe {
        // One kernel copies the aligned middle of a run, and another its ends.
        list.copy(src, dst, SIDE_BYTES as u64 - 1, Handle::NULL)?;
        for image in &images {
            list.copy_to_image(src, image.handle, &pixel, Handle::NULL)?;
            list.copy_from_image(image.handle, &pixel, dst, Handle::NULL)?;
        }
    }
    Ok(())
}
