//! The library's own kernel, which copies any shape between two allocations of a device.

use crate::error::Result;
use crate::plan::copy::layout::MAX_DIMENSIONS;
use crate::plan::copy::{Dim, Plan};
use crate::runtime::device::Device;
use crate::runtime::kernel::{Author, Form, Program};
use crate::runtime::memory::Block;
use crate::runtime::submit::{Argument, Grid, Launch};
use std::sync::{Arc, LazyLock};

const GROUP: u32 = 128;

/// One kernel for each unit from 1 to 16 bytes.
pub static HELPERS: LazyLock<Arc<Program>> = LazyLock::new(|| {
    let kernels = ["uchar", "ushort", "uint", "uint2", "uint4"].map(|unit| {
        format!(
            "__kernel void halide_ze_copy_{unit}(__global const {unit} *src, __global {unit} *dst, \
             long src_start, long dst_start, uint count, uint run, uint rank, uint16 extent, \
             long16 src_stride, long16 dst_stride) {{ BODY }}\n"
        )
    });
    let source = include_str!("strided_kernel.cl").to_owned() + &kernels.concat();
    Program::new(source.as_bytes(), Author::Library)
});

/// The launch for a plan of less than 2 GiB.
pub fn launch(device: &Device, src: &Block, dst: &Block, plan: &Plan) -> Result<Launch<'static>> {
    assert!(plan.fits(src.range().size(), dst.range().size()), "a copy leaves its memory");
    let unit = plan.unit(src.address.value(), dst.address.value());
    let in_units = |bytes: i64| bytes / unit as i64;
    let count = (plan.bytes() / unit) as u32;
    let mut arguments = vec![Argument::buffer(src.address), Argument::buffer(dst.address)];
    arguments.extend(Argument::scalar(&in_units(plan.src).to_le_bytes()));
    arguments.extend(Argument::scalar(&in_units(plan.dst).to_le_bytes()));
    arguments.extend([count, (plan.run / unit) as u32, plan.dims.len() as u32].map(Argument::word));
    arguments.extend(Argument::scalar(&vector(plan, |dim| (dim.extent as u32).to_le_bytes())));
    arguments.extend(Argument::scalar(&vector(plan, |dim| in_units(dim.src).to_le_bytes())));
    arguments.extend(Argument::scalar(&vector(plan, |dim| in_units(dim.dst).to_le_bytes())));
    let group = GROUP.min(device.gpu().max_group);
    let grid = Grid { groups: [count.div_ceil(group), 1, 1], group: [group, 1, 1], local_bytes: 0 };
    let form = Form { large: src.is_large() || dst.is_large(), ..Form::default() };
    let index = unit.ilog2() as usize;
    let kernel = device.modules.kernel(&HELPERS, index, form, &grid, String::new)?;
    Ok(Launch { kernel, grid, origin: None, arguments: arguments.into() })
}

/// An OpenCL vector with a lane for each of the plan's loops, and zeros after them.
fn vector<const BYTES: usize>(plan: &Plan, lane: impl Fn(&Dim) -> [u8; BYTES]) -> Vec<u8> {
    let lanes = plan.dims.iter().map(lane).chain(std::iter::repeat([0; BYTES]));
    lanes.take(MAX_DIMENSIONS).flatten().collect()
}
