//! Images of one channel.

use crate::argument::{In, Out};
use crate::cl::*;
use crate::objects::device::Context;
use crate::objects::handles;
use crate::objects::image::Image;
use crate::result::Result;
use std::ptr::null_mut;
use ze_sys::*;

pub fn zeImageCreate(
    context: Handle,
    _device: Handle,
    desc: In<ze_image_desc_t>,
    out: Out<Handle>,
) -> Result {
    let context = handles::get::<Context>(context)?.device.context()?.raw();
    let desc = desc.get()?;
    let by_width = match desc.format.r#type {
        ZE_IMAGE_FORMAT_TYPE_UINT => [CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32],
        ZE_IMAGE_FORMAT_TYPE_SINT => [CL_SIGNED_INT8, CL_SIGNED_INT16, CL_SIGNED_INT32],
        ZE_IMAGE_FORMAT_TYPE_FLOAT => [0, CL_HALF_FLOAT, CL_FLOAT],
        _ => [0; 3],
    };
    // The one-channel layouts of 8, 16 and 32 bits are numbered 0, 1 and 2.
    let channel = by_width.get(desc.format.layout as usize).filter(|&&channel| channel != 0);
    let channel = *channel.ok_or(Status::ERROR_UNSUPPORTED_IMAGE_FORMAT)?;
    let format = cl_image_format { image_channel_order: CL_R, image_channel_data_type: channel };
    let [width, height, depth] = [desc.width as usize, desc.height as usize, desc.depth as usize];
    let (image_type, extent) = match desc.r#type {
        ZE_IMAGE_TYPE_1D => (CL_MEM_OBJECT_IMAGE1D, [width, 1, 1]),
        ZE_IMAGE_TYPE_2D => (CL_MEM_OBJECT_IMAGE2D, [width, height, 1]),
        ZE_IMAGE_TYPE_3D => (CL_MEM_OBJECT_IMAGE3D, [width, height, depth]),
        _ => return Err(Status::ERROR_UNSUPPORTED_ENUMERATION),
    };
    // SAFETY: the structure is integers and a pointer, for which zero is valid.
    let mut shape: cl_image_desc = unsafe { std::mem::zeroed() };
    shape.image_type = image_type;
    [shape.image_width, shape.image_height, shape.image_depth] = extent;
    // SAFETY: the context is live, and no host pointer is passed.
    let mem = Mem::new(unsafe {
        cl3::memory::create_image(context, CL_MEM_READ_WRITE, &format, &shape, null_mut())
    })?;
    out.set(handles::insert(Image { mem }))
}

pub fn zeImageDestroy(image: Handle) -> Result {
    handles::destroy::<Image>(image)
}
