//! Turns a plan into a device's commands: plain copies, region copies or a kernel.

use crate::error::{Result, fail};
use crate::plan::copy::{Dim, Plan};
use crate::plan::layout::MAX_DIMENSIONS;
use crate::runtime::device::{Device, OwnedBlock};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::diagnostics::trace::{CopyLabel, Label};
use crate::runtime::kernel::{Author, Form, Program};
use crate::runtime::memory::{Block, Lifespan, Shape};
use crate::runtime::submit::*;
use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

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
    Program::new(
        (include_str!("copy.cl").to_owned() + &kernels.concat()).as_bytes(),
        Author::Library,
    )
});

/// One side of a command: a block of this device, or other host memory that it can read.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub address: Address,
    pub block: Option<&'a Block>,
}

impl<'a> From<&'a OwnedBlock> for End<'a> {
    fn from(block: &'a OwnedBlock) -> End<'a> {
        End { address: block.address, block: Some(block) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ImageDirection {
    ToImage,
    FromImage,
}

/// Where the commands of one transfer go.
#[derive(Clone, Copy)]
pub struct Copier<'a> {
    pub device: &'a Arc<Device>,
    pub stream: StreamId,
    /// What the trace calls them.
    pub name: &'static str,
}

fn copy_command(src: Address, dst: Address, piece: &Plan) -> Command<'static> {
    let src = src.offset(piece.src);
    let dst = dst.offset(piece.dst);
    let Some(&rows) = piece.dims.first() else {
        return Command::Copy { src, dst, bytes: piece.run };
    };
    let slices = piece.dims.get(1).copied().unwrap_or(Dim { extent: 1, src: 0, dst: 0 });
    Command::CopyRegion(RegionCopy {
        src: RegionSide { start: src, row_pitch: rows.src as u32, slice_pitch: slices.src as u32 },
        dst: RegionSide { start: dst, row_pitch: rows.dst as u32, slice_pitch: slices.dst as u32 },
        extent: [piece.run, rows.extent, slices.extent].map(|extent| extent as u32),
    })
}

impl Copier<'_> {
    fn submit(&self, src: Option<&Block>, dst: Option<&Block>, work: Work) -> Result<Point> {
        let touches = [src.map(|b| b.touch(Access::Read)), dst.map(|b| b.touch(Access::Write))];
        let scheduler = &self.device.scheduler;
        let point = scheduler.submit(self.stream, touches.into_iter().flatten(), work)?;
        STATS.copy_commands.add(1);
        STATS.copy_engine_commands.add(scheduler.is_on_copy_engine(self.stream).into());
        Ok(point)
    }

    /// Carries out a rectangular plan. `last` follows each command, also if a later one fails.
    pub fn rectangles(
        &self,
        src: End,
        dst: End,
        plan: Plan,
        completion: Completion,
        last: &mut Option<Point>,
    ) -> Result {
        for piece in plan.pieces(Plan::reach, COMMAND_REACH) {
            let command = copy_command(src.address, dst.address, &piece);
            let label = Label::Copy(CopyLabel {
                name: self.name,
                direction: None,
                route: "",
                bytes: piece.bytes(),
            });
            *last = Some(self.submit(src.block, dst.block, Work { command, label, completion })?);
        }
        Ok(())
    }

    /// Carries out any plan between two blocks, or within one.
    pub fn any(&self, src: &OwnedBlock, dst: &OwnedBlock, plan: Plan) -> Result {
        if std::ptr::eq(src, dst) && (!plan.dims.is_empty() || plan.overlaps(0, 0)) {
            let scratch = self.scratch(plan.bytes())?;
            let (pack, unpack) = plan.through_dense();
            self.any(src, &scratch, pack)?;
            self.any(&scratch, dst, unpack)
        } else if plan.is_rectangular() {
            self.rectangles(src.into(), dst.into(), plan, Completion::Unwatched, &mut None)
        } else {
            plan.pieces(Plan::bytes, COMMAND_REACH)
                .iter()
                .try_for_each(|piece| self.kernel(src, dst, piece))
        }
    }

    pub fn scratch(&self, bytes: u64) -> Result<OwnedBlock> {
        self.device.allocate(Shape::Device(bytes), Lifespan::Call, self.stream)
    }

    fn kernel(&self, src: &Block, dst: &Block, plan: &Plan) -> Result {
        let unit = plan.unit(src.address.value(), dst.address.value());
        let lanes = |width: usize, value: &dyn Fn(&Dim) -> i64| {
            let values =
                plan.dims.iter().map(value).chain(std::iter::repeat(0)).take(MAX_DIMENSIONS);
            Argument::Wide(values.flat_map(|v| v.to_le_bytes().into_iter().take(width)).collect())
        };
        let units = |bytes: i64| bytes / unit as i64;
        let count = (plan.bytes() / unit) as u32;
        let arguments = [
            Argument::Buffer(src.address),
            Argument::Buffer(dst.address),
            Argument::scalar(&units(plan.src).to_le_bytes()),
            Argument::scalar(&units(plan.dst).to_le_bytes()),
            Argument::scalar(&count.to_le_bytes()),
            Argument::scalar(&((plan.run / unit) as u32).to_le_bytes()),
            Argument::scalar(&(plan.dims.len() as u32).to_le_bytes()),
            lanes(4, &|dim| dim.extent as i64),
            lanes(8, &|dim| units(dim.src)),
            lanes(8, &|dim| units(dim.dst)),
        ];
        let group = GROUP.min(self.device.gpu().max_group);
        let grid =
            Grid { groups: [count.div_ceil(group), 1, 1], group: [group, 1, 1], local_bytes: 0 };
        let form = Form { large: src.is_large() || dst.is_large(), unaligned: false };
        let index = unit.ilog2() as usize;
        let kernel = self.device.modules.kernel(&HELPERS, index, form, &grid, String::new)?;
        let launch = Launch { kernel: Cow::Owned(kernel), grid, arguments: (&arguments).into() };
        let work = Work {
            command: Command::Launch(launch),
            label: Label::Copy(CopyLabel {
                name: "strided copy",
                direction: None,
                route: "",
                bytes: plan.bytes(),
            }),
            completion: Completion::Unwatched,
        };
        self.submit(Some(src), Some(dst), work)?;
        STATS.helper_launches.add(1);
        Ok(())
    }

    /// Copies between a region of an image and a block that holds it densely.
    pub fn image(
        &self,
        image: &Block,
        region: ImageRegion,
        dense: &Block,
        direction: ImageDirection,
    ) -> Result {
        let Shape::Image(shape) = image.shape else { fail!("the buffer is not a texture") };
        let pixels: u64 = region.extent.map(u64::from).iter().product();
        let bytes = pixels * u64::from(shape.pixel_bytes);
        let copy = ImageCopy { image: image.address, region, memory: dense.address };
        let (command, src, dst) = match direction {
            ImageDirection::ToImage => (Command::CopyToImage(copy), dense, image),
            ImageDirection::FromImage => (Command::CopyFromImage(copy), image, dense),
        };
        let label =
            Label::Copy(CopyLabel { name: "texture copy", direction: None, route: "", bytes });
        let work = Work { command, label, completion: Completion::Unwatched };
        self.submit(Some(src), Some(dst), work).map(drop)
    }
}
