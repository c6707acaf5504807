//! Queues the commands of one copy on a stream.

use super::strided_kernel;
use crate::error::{Result, fail};
use crate::plan::copy::route::{self, Addressing, Direction, Route};
use crate::plan::copy::{Dim, EngineKind, Method, Plan};
use crate::runtime::device::{Device, OwnedBlock, Queue};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::diagnostics::trace::{CopyLabel, Label};
use crate::runtime::memory::{Block, Lifespan, Shape};
use crate::runtime::submit::*;
use crate::settings::SETTINGS;
use crate::ze::ImageShape;
use crate::ze::compiler;
use std::sync::Arc;

/// One side of a command: the memory that a plan's offsets count in, and its block if it has one.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub range: AddressRange<'a>,
    pub block: Option<&'a Block>,
}

impl<'a> Operand<'a> {
    pub fn of(block: &'a Block) -> Operand<'a> {
        Operand { range: block.range(), block: Some(block) }
    }
}

/// A copy for the driver's own commands.
pub(super) struct DriverCopy<'a> {
    pub src: Operand<'a>,
    pub dst: Operand<'a>,
    pub plan: &'a Plan,
    /// Never the kernel.
    pub method: Method,
    /// Of the last command.
    pub completion: Completion,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ImageDirection {
    ToImage,
    FromImage,
}

/// Where the commands of one copy go, and what the log and the trace call it.
#[derive(Clone, Copy)]
pub struct Copier<'a> {
    pub(super) device: &'a Arc<Device>,
    pub(super) stream: StreamId,
    name: &'static str,
    direction: Option<Direction>,
    route: &'static str,
}

/// Whether to keep to plain copies. Any other kind may need a kernel that can no longer be loaded.
pub(super) fn plain_only() -> bool {
    SETTINGS.safe || compiler::is_closed()
}

pub(super) fn addressing(blocks: &[&Block]) -> Addressing {
    if blocks.iter().any(|block| block.is_large()) {
        Addressing::Beyond4Gib
    } else {
        Addressing::Within4Gib
    }
}

impl<'a> Copier<'a> {
    fn on_device(
        queue: &Queue,
        block: &'a OwnedBlock,
        name: &'static str,
        route: &'static str,
    ) -> Self {
        let device = &block.device;
        Copier { device, stream: queue.stream_on(device), name, direction: None, route }
    }

    pub fn for_texture(queue: &Queue, image: &'a OwnedBlock) -> Self {
        Copier::on_device(queue, image, "texture copy", "image")
    }

    /// On the caller's stream, or on its lane if the route is a copy engine's.
    pub(super) fn for_route(
        queue: &Queue,
        device: &'a Arc<Device>,
        route: Route,
        direction: Direction,
    ) -> Self {
        let (name, lane) = match direction {
            Direction::Upload => ("upload", Lane::Upload),
            Direction::Download => ("download", Lane::Download),
        };
        let stream = match route.method().engine() {
            EngineKind::Compute => queue.stream_on(device),
            EngineKind::Copy => device.scheduler.lane(queue.stream_on(device), lane),
        };
        Copier { device, stream, name, direction: Some(direction), route: route.name() }
    }

    pub(super) fn log(&self, plan: &Plan) {
        log::debug!("{} of {plan}, route {}, on {}", self.name, self.route, self.stream);
    }

    pub fn scratch(&self, bytes: u64) -> Result<OwnedBlock> {
        self.device.allocate(Shape::Device(bytes), Lifespan::Call, self.stream)
    }

    fn work<'w>(&self, command: Command<'w>, bytes: u64, completion: Completion) -> Work<'w> {
        let Copier { name, direction, route, .. } = *self;
        let label = Label::Copy(CopyLabel { name, direction, route, bytes });
        Work { command, label, completion }
    }

    fn submit(&self, src: Option<&Block>, dst: Option<&Block>, work: Work) -> Result<Point> {
        let read = src.map(|block| block.touch(Access::Read));
        let written = dst.map(|block| block.touch(Access::Write));
        let scheduler = &self.device.scheduler;
        let point = scheduler.submit(self.stream, read.into_iter().chain(written), work)?;
        STATS.copy_commands.add(1);
        if scheduler.is_on_copy_engine(self.stream) {
            STATS.copy_engine_commands.add(1);
        }
        Ok(point)
    }

    /// `last` follows each command, so that it is right also when a later one fails.
    pub(super) fn by_driver(&self, copy: DriverCopy, last: &mut Option<Point>) -> Result {
        let DriverCopy { src, dst, .. } = copy;
        // Nothing records the uses of ordinary memory, so each one must be ready to be waited for.
        let names_ordinary_memory = src.range.is_ordinary() || dst.range.is_ordinary();
        let mut left = copy.plan.bytes();
        copy.method.for_each_command(copy.plan, |part| {
            left -= part.bytes();
            let completion = match left {
                _ if names_ordinary_memory => Completion::Watched,
                0 => copy.completion,
                _ => Completion::Unwatched,
            };
            let command = Command::planned_copy(src.range, dst.range, part);
            let work = self.work(command, part.bytes(), completion);
            *last = Some(self.submit(src.block, dst.block, work)?);
            Ok(())
        })
    }

    pub(super) fn by_kernel(&self, src: &Block, dst: &Block, plan: &Plan) -> Result {
        Method::Kernel.for_each_command(plan, |part| {
            let launch = Command::Launch(strided_kernel::launch(self.device, src, dst, part)?);
            let work = self.work(launch, part.bytes(), Completion::Unwatched);
            self.submit(Some(src), Some(dst), work)?;
            STATS.helper_launches.add(1);
            Ok(())
        })
    }

    /// Copies between two blocks of memory on the device, in the way that suits the plan.
    fn within(&self, src: &Block, dst: &Block, plan: &Plan) -> Result {
        let method = route::within_device(plan, addressing(&[src, dst]), plain_only());
        let copier = Copier { route: method.name(), ..*self };
        copier.log(plan);
        if method == Method::Kernel {
            return copier.by_kernel(src, dst, plan);
        }
        let (src, dst) = (Operand::of(src), Operand::of(dst));
        copier.by_driver(
            DriverCopy { src, dst, plan, method, completion: Completion::Unwatched },
            &mut None,
        )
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
        if image.memory().is_some() {
            let plan = out_of_dense_image(shape, region);
            return match direction {
                ImageDirection::ToImage => self.within(dense, image, &plan.reversed().simplified()),
                ImageDirection::FromImage => self.within(image, dense, &plan.simplified()),
            };
        }
        if dense.is_large() {
            fail!("one copy cannot move {bytes} bytes of a texture: the driver's limit is 4 GiB");
        }
        self.log(&Plan::plain(0, 0, bytes));
        let copy = ImageCopy::new(image.address, shape, region, dense.range());
        let work = |command| self.work(command, bytes, Completion::Unwatched);
        match direction {
            ImageDirection::ToImage => {
                self.submit(Some(dense), Some(image), work(Command::CopyToImage(copy)))
            }
            ImageDirection::FromImage => {
                self.submit(Some(image), Some(dense), work(Command::CopyFromImage(copy)))
            }
        }
        .map(drop)
    }
}

/// Carries out any plan between two blocks of one device, or within one block.
pub(super) fn within_device(
    queue: &Queue,
    src: &OwnedBlock,
    dst: &OwnedBlock,
    plan: &Plan,
) -> Result {
    let copier = Copier::on_device(queue, dst, "device copy", "");
    // No command may read what it writes, and a region's sides may not even interleave.
    if std::ptr::eq(src, dst) && (!plan.dims.is_empty() || plan.overlaps(0, 0)) {
        let scratch = copier.scratch(plan.bytes())?;
        let (pack, unpack) = plan.through_dense();
        within_device(queue, src, &scratch, &pack)?;
        return within_device(queue, &scratch, dst, &unpack);
    }
    copier.within(src, dst, plan)
}

/// From a region of an image that memory holds densely, to memory that holds the region alone.
fn out_of_dense_image(image: ImageShape, region: ImageRegion) -> Plan {
    let pixel = i64::from(image.pixel_bytes);
    let mut plan = Plan::plain(0, 0, pixel as u64);
    let (mut src, mut dst) = (pixel, pixel);
    for axis in 0..3 {
        plan.src += src * i64::from(region.origin[axis]);
        plan.dims.push(Dim { extent: region.extent[axis].into(), src, dst });
        src *= i64::from(image.extent[axis]);
        dst *= i64::from(region.extent[axis]);
    }
    plan
}
