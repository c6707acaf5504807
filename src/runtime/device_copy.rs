//! Turns a plan into a device's commands: plain copies, region copies or a kernel.

use super::block::{Backing, Block, Lifespan, Shape};
use super::device::{Device, MAIN_STREAMS};
use super::launch::{self, Grid, Operand};
use super::program::{Program, Variant};
use super::stats::STATS;
use super::stream::Point;
use super::trace::Label;
use crate::error::{Result, fail};
use crate::plan::copy::{Dim, Plan};
use crate::plan::layout::MAX_DIMENSIONS;
use crate::ze::Pitched;
use std::sync::{Arc, LazyLock};
use ze_sys::ze_image_region_t;

/// Keeps every size, pitch and work-item number of one command within 31 bits.
const COMMAND_REACH: u64 = 1 << 30;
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
    Program::new((include_str!("copy.cl").to_owned() + &kernels.concat()).as_bytes(), true)
});

/// One side of a command: a block of this device, or other host memory that it can read.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub address: usize,
    pub block: Option<&'a Block>,
}

impl<'a> From<&'a Block> for End<'a> {
    fn from(block: &'a Block) -> End<'a> {
        End { address: block.address, block: Some(block) }
    }
}

/// Where the commands of one transfer go.
#[derive(Clone, Copy)]
pub struct Copier<'a> {
    pub device: &'a Arc<Device>,
    pub stream: usize,
    /// What the trace calls them.
    pub name: &'static str,
}

impl Copier<'_> {
    /// Carries out a rectangular plan. `last` follows each command, also if a later one fails.
    pub fn rectangles(
        &self,
        src: End,
        dst: End,
        plan: Plan,
        marked: bool,
        last: &mut Option<Point>,
    ) -> Result {
        let touches = [(src.block, false), (dst.block, true)];
        let touches = touches.iter().filter_map(|&(block, write)| Some((block?, write)));
        for piece in plan.pieces(Plan::reach, COMMAND_REACH) {
            let from = src.address.wrapping_add(piece.src as usize);
            let to = dst.address.wrapping_add(piece.dst as usize);
            let label = Label::Copy(self.name, piece.bytes());
            *last = Some(self.device.submit(
                self.stream,
                touches.clone(),
                label,
                marked,
                |list, signal| {
                    let Some(&rows) = piece.dims.first() else {
                        return list.copy(from, to, piece.run, signal);
                    };
                    let slices =
                        piece.dims.get(1).copied().unwrap_or(Dim { extent: 1, src: 0, dst: 0 });
                    list.copy_region(
                        Pitched { address: from, pitch: [rows.src as u32, slices.src as u32] },
                        Pitched { address: to, pitch: [rows.dst as u32, slices.dst as u32] },
                        [piece.run, rows.extent, slices.extent].map(|extent| extent as u32),
                        signal,
                    )
                },
            )?);
            STATS.copy_commands.add(1);
            if self.stream >= MAIN_STREAMS && self.device.copy_group().is_some() {
                STATS.copy_engine_commands.add(1);
            }
        }
        Ok(())
    }

    /// Carries out any plan between two blocks, or within one.
    pub fn any(&self, src: &Block, dst: &Block, plan: Plan) -> Result {
        if std::ptr::eq(src, dst) && (!plan.dims.is_empty() || plan.overlaps(0, 0)) {
            let (scratch, (pack, unpack)) = (self.scratch(plan.bytes())?, plan.through_dense());
            self.any(src, &scratch, pack)?;
            self.any(&scratch, dst, unpack)
        } else if plan.is_rectangular() {
            self.rectangles(src.into(), dst.into(), plan, false, &mut None)
        } else {
            plan.pieces(Plan::bytes, COMMAND_REACH)
                .iter()
                .try_for_each(|piece| self.kernel(src, dst, piece))
        }
    }

    pub fn scratch(&self, bytes: u64) -> Result<Block> {
        self.device.allocate(Shape::Device(bytes), Lifespan::Call, self.stream)
    }

    fn kernel(&self, src: &Block, dst: &Block, plan: &Plan) -> Result {
        let unit = plan.unit(src.address, dst.address);
        let lanes = |width: usize, value: &dyn Fn(&Dim) -> i64| {
            let values =
                plan.dims.iter().map(value).chain(std::iter::repeat(0)).take(MAX_DIMENSIONS);
            values.flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect::<Vec<_>>()
        };
        let (units, count) = (|bytes: i64| bytes / unit as i64, (plan.bytes() / unit) as u32);
        let scalars = [
            Vec::new(),
            Vec::new(),
            units(plan.src).to_le_bytes().into(),
            units(plan.dst).to_le_bytes().into(),
            count.to_le_bytes().into(),
            ((plan.run / unit) as u32).to_le_bytes().into(),
            (plan.dims.len() as u32).to_le_bytes().into(),
            lanes(4, &|dim| dim.extent as i64),
            lanes(8, &|dim| units(dim.src)),
            lanes(8, &|dim| units(dim.dst)),
        ];
        let group = GROUP.min(self.device.gpu().max_group);
        let grid =
            Grid { groups: [count.div_ceil(group), 1, 1], group: [group, 1, 1], local_bytes: 0 };
        let build = HELPERS
            .build(self.device, Variant { large: src.large || dst.large, unaligned: false })?;
        let operands =
            [(src, false), (dst, true)].map(|(block, writes)| Operand { block, offset: 0, writes });
        let target =
            launch::Target { build: &build, kernel: unit.ilog2() as usize, program: &HELPERS };
        let label = Label::Copy("strided copy", plan.bytes());
        launch::dispatch(
            self.device,
            self.stream,
            target,
            &grid,
            label,
            operands.into_iter(),
            &scalars[..],
        )?;
        STATS.helper_launches.add(1);
        STATS.copy_commands.add(1);
        Ok(())
    }

    /// Copies between a region of an image and a block that holds it densely.
    pub fn image(
        &self,
        image: &Block,
        region: &ze_image_region_t,
        dense: &Block,
        to_image: bool,
    ) -> Result {
        let (Backing::Image(native), Shape::Image(shape)) = (&image.backing, image.shape) else {
            fail!("the buffer is not a texture");
        };
        let pixels: u64 =
            [region.width, region.height, region.depth].map(u64::from).iter().product();
        let label = Label::Copy("texture copy", pixels * u64::from(shape.pixel_bytes));
        let touches = [(image, to_image), (dense, !to_image)].into_iter();
        self.device.submit(self.stream, touches, label, false, |list, signal| {
            list.copy_image(native, region, dense.address, to_image, signal)
        })?;
        STATS.copy_commands.add(1);
        Ok(())
    }
}
