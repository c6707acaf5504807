//! What Halide asks about a device.

use super::entry::unsupported;
use super::reply::Reply;
use crate::error::Result;
use crate::runtime::kernel::{MAX_CONSTANT_ARGS, MAX_CONSTANT_BYTES};
use crate::runtime::lifecycle::select;
use crate::ze::Gpu;

// OpenCL's names, less their `CL_DEVICE_`.
const MAX_COMPUTE_UNITS: u32 = 0x1002;
const MAX_WORK_ITEM_DIMENSIONS: u32 = 0x1003;
const MAX_WORK_GROUP_SIZE: u32 = 0x1004;
const MAX_WORK_ITEM_SIZES: u32 = 0x1005;
const MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
const MEM_BASE_ADDR_ALIGN: u32 = 0x1019;
const GLOBAL_MEM_SIZE: u32 = 0x101f;
const MAX_CONSTANT_BUFFER_SIZE: u32 = 0x1020;
const MAX_CONSTANT_ARGUMENTS: u32 = 0x1021;
const LOCAL_MEM_SIZE: u32 = 0x1023;
const NAME: u32 = 0x102b;
const VENDOR: u32 = 0x102c;
const DRIVER_VERSION: u32 = 0x102d;
const PROFILE: u32 = 0x102e;
const VERSION: u32 = 0x102f;

/// Halide takes the device with the most compute units, so that number stands for our own ranking:
/// GPUs first, then discrete devices, then the order of the list.
fn ranking(gpu: &Gpu, place: u32) -> u32 {
    let is_gpu = select::type_of(gpu) == "gpu";
    2000 * u32::from(is_gpu) + 1000 * u32::from(!gpu.integrated) + 999 - place
}

/// `place` is the device's among all that have been listed.
pub fn answer(gpu: &Gpu, place: u32, question: u32, reply: Reply) -> Result {
    let narrow = u32::to_ne_bytes;
    let wide = u64::to_ne_bytes;
    match question {
        MAX_COMPUTE_UNITS => reply.bytes(&narrow(ranking(gpu, place))),
        MAX_WORK_ITEM_DIMENSIONS => reply.bytes(&narrow(3)),
        MAX_WORK_GROUP_SIZE => reply.bytes(&wide(gpu.max_group.into())),
        MAX_WORK_ITEM_SIZES => reply.bytes(&gpu.max_group_size.map(|it| wide(it.into())).concat()),
        MAX_MEM_ALLOC_SIZE => reply.bytes(&wide(gpu.max_allocation)),
        // In bits: a crop may start at any byte.
        MEM_BASE_ADDR_ALIGN => reply.bytes(&narrow(8)),
        GLOBAL_MEM_SIZE => reply.bytes(&wide(gpu.memory)),
        MAX_CONSTANT_BUFFER_SIZE => reply.bytes(&wide(MAX_CONSTANT_BYTES)),
        MAX_CONSTANT_ARGUMENTS => reply.bytes(&narrow(MAX_CONSTANT_ARGS)),
        LOCAL_MEM_SIZE => reply.bytes(&wide(gpu.local_memory.into())),
        NAME => reply.text(&gpu.name),
        VENDOR => reply.text(&format!("{:#06x}", gpu.vendor)),
        DRIVER_VERSION => reply.text(&gpu.driver_build().to_string()),
        PROFILE => reply.text("FULL_PROFILE"),
        VERSION => reply.text("OpenCL 1.2 halide-ze"),
        _ => unsupported(),
    }
}
