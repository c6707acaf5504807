//! The extra memory and arguments that some forms need: for bounds checks, and for data that they
//! store in another kind of memory than Halide chose.

use super::precautions::MemoryNeeds;
use super::request::{Arguments, Request};
use crate::error::{KernelFault, Result, fail};
use crate::host_memory::{self, HostMemory};
use crate::plan::copy::Plan;
use crate::runtime::buffer::Pin;
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::kernel::{Form, Launchable};
use crate::runtime::memory::{Lifespan, Shape};
use crate::runtime::reports::CheckedLaunch;
use crate::runtime::submit::{Access, Argument, Command, Grid, Point, Touch, Work};
use halide_ze_compiler::{Extra, Report, WIDEST_ALIGNMENT};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Where shared memory is emulated, each group works in a slice of global memory. The slices of one
/// launch take at most this much, and at most a sixteenth of the device's memory, unless one alone
/// is larger.
const MOST_SLICE_BYTES: u64 = 256 << 20;
/// More groups than this would not keep any GPU busier.
const MOST_SLICES: u64 = 1024;

#[derive(Default)]
pub(super) struct Provisions {
    slices: Option<OwnedBlock>,
    heap: Option<OwnedBlock>,
    claim: Option<OwnedBlock>,
    report: Option<OwnedBlock>,
    /// What the kernel writes in place of `report`, if it cannot reach the host's memory.
    report_on_device: Option<OwnedBlock>,
    numbers: Vec<(Extra, i64)>,
}

/// A launch whose form and device's grid are chosen.
pub(super) struct Fitted<'a, A> {
    pub request: &'a Request<'a, A>,
    pub pins: &'a [Pin],
    pub form: &'a Form,
    pub room: MemoryNeeds,
}

impl Provisions {
    /// Allocates the memory and completes `values`, which so far hold Halide's arguments and the
    /// extras that describe its grid. With slices, it also changes the device's grid.
    #[cold]
    pub fn new(
        queue: &Queue,
        fitted: &Fitted<impl Arguments>,
        Launchable { instance, grid }: &mut Launchable,
        values: &mut Vec<Argument>,
    ) -> Result<Provisions> {
        let allocate = |shape| queue.device.allocate(shape, Lifespan::Call, queue.stream);
        let mut provisions = Provisions::default();
        provisions.numbers.extend(
            instance.extras.iter().filter_map(|&extra| Some((extra, fitted.number(extra, grid)?))),
        );
        if let Some(SpreadHeap { replaces, bytes, .. }) = fitted.heap() {
            if bytes > i32::MAX as u64 {
                fail!(HALIDE_ZE_CAUSE_KERNEL:
                    "Halide has made its blocks' slices of the heap too short, and longer ones would take \
                     2 GiB or more. Give the Funcs that its threads compute a constant size with bound_extent()"
                );
            }
            replace(values, replaces, provisions.heap.insert(allocate(Shape::Device(bytes))?));
        }
        if fitted.form.storage.in_slices {
            let pitch =
                u64::from(fitted.room.shared_bytes).next_multiple_of(WIDEST_ALIGNMENT.into());
            let room = MOST_SLICE_BYTES.min(queue.device.gpu().memory / 16);
            let slices = all_groups(grid, pitch)?.min(MOST_SLICES).min(room / pitch).max(1);
            let block = provisions.slices.insert(allocate(Shape::Device(slices * pitch))?);
            replace(values, Argument::LOCAL, block);
            grid.groups = [slices as u32, 1, 1];
        }
        for &extra in instance.extras.iter().filter(|extra| !extra.is_of_the_grid()) {
            let number = provisions.numbers.iter().find(|it| it.0 == extra).map_or(0, |it| it.1);
            match extra {
                Extra::Claim => {
                    let claim = provisions.claim.insert(allocate(Shape::Device(4))?);
                    values.push(Argument::buffer(claim.address));
                }
                Extra::Report => {
                    let report = allocate(Shape::Pinned(Report::BYTES as u64))?;
                    let (mut zeros, whole) = ([0; Report::BYTES], Report::BYTES as u64);
                    if let Some(host) = report.host() {
                        host_memory::copy(
                            &Plan::plain(0, 0, whole),
                            HostMemory::of(&mut zeros),
                            host,
                        );
                    }
                    let mut report = &*provisions.report.insert(report);
                    if !queue.device.gpu().kernels_reach_host {
                        let on_device = allocate(Shape::Device(whole))?;
                        copy_report(queue, report, &on_device)?;
                        report = provisions.report_on_device.insert(on_device);
                    }
                    values.push(Argument::buffer(report.address));
                }
                Extra::FirstByte(_) | Extra::EndByte(_) => {
                    values.extend(Argument::scalar(&number.to_le_bytes()))
                }
                _ => values.push(Argument::word(number as u32)),
            }
        }
        Ok(provisions)
    }

    pub fn touches(&self) -> impl Iterator<Item = Touch<'_>> + Clone {
        let blocks = [&self.slices, &self.heap, &self.claim, &self.report, &self.report_on_device];
        blocks.into_iter().flatten().map(|block| block.touch(Access::Write))
    }

    /// Hands the report of a checked launch to the device, which reads it once the launch has ended.
    #[cold]
    pub fn keep_report(
        self,
        queue: &Queue,
        request: &Request<impl Arguments>,
        form: Form,
        ended: Point,
    ) -> Result {
        let Some(report) = self.report else { return Ok(()) };
        let readable = match &self.report_on_device {
            Some(on_device) => copy_report(queue, on_device, &report)?,
            None => ended,
        };
        let launch = CheckedLaunch {
            program: request.program.clone(),
            kernel: request.index,
            form,
            extras: self.numbers,
            report: report.into_block(),
            ended,
            readable,
        };
        let device = &queue.device;
        device.reports.expect(launch, &device.scheduler, &device.pool);
        Ok(())
    }
}

fn copy_report(queue: &Queue, from: &OwnedBlock, to: &OwnedBlock) -> Result<Point> {
    let command = Command::copy(from.range().part(0, Report::BYTES as u64), to.range());
    let touches = [from.touch(Access::Read), to.touch(Access::Write)];
    queue.device.scheduler.submit(queue.stream, touches.into_iter(), Work::ordering(command))
}

fn replace(values: &mut [Argument], old: Argument, block: &OwnedBlock) {
    for value in values.iter_mut().filter(|value| **value == old) {
        *value = Argument::buffer(block.address);
    }
}

fn count(groups: [u32; 3]) -> u64 {
    groups.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// The kernel counts both the groups and the bytes of a slice in `int`s.
fn all_groups(grid: &Grid, pitch: u64) -> Result<u64> {
    let groups = count(grid.groups);
    if groups.max(pitch) > i32::MAX as u64 {
        return Err(KernelFault::LocalMemory.error(format!(
            "{groups} work-groups with {pitch} bytes of local memory each cannot run in global memory, \
             where each of those figures must be below 2^31"
        )));
    }
    Ok(groups)
}

/// The buffer that takes the place of a heap whose slices are too short.
struct SpreadHeap {
    replaces: Argument,
    gap: u64,
    bytes: u64,
}

impl<A: Arguments> Fitted<'_, A> {
    fn heap(&self) -> Option<SpreadHeap> {
        let pin = self.request.pin_of(self.form.storage.spread_heap?, self.pins)?;
        let (size, groups) = (pin.allocation.shape.bytes(), count(self.request.grid.groups));
        let gap = (size / groups).saturating_mul((self.room.heap_factor - 1).into());
        let gap = gap.min(u32::MAX.into()).next_multiple_of(WIDEST_ALIGNMENT.into());
        let bytes = gap.saturating_mul(groups).saturating_add(size);
        Some(SpreadHeap { replaces: Argument::buffer(pin.address()), gap, bytes })
    }

    /// The value of a scalar extra, or `None` for one that is memory. `mapped` is the grid after
    /// any split or fold.
    fn number(&self, extra: Extra, mapped: &Grid) -> Option<i64> {
        /// The token differs between recent launches. It starts high, since pixels are often small
        /// numbers.
        static TOKEN: AtomicU32 = AtomicU32::new(0x9e37_79b9);
        let Request { grid, arguments, .. } = self.request;
        Some(match extra {
            Extra::GroupSide(axis) => grid.group[axis].into(),
            Extra::GroupCount(axis) => grid.groups[axis].into(),
            Extra::MappedGroups(axis) => mapped.groups[axis].into(),
            Extra::SharedBytes => self.room.shared_bytes.into(),
            Extra::HeapGap => self.heap()?.gap as i64,
            Extra::FirstByte(at) => arguments.span(at).start,
            Extra::EndByte(at) if self.form.storage.spread_heap == Some(at) => {
                self.heap()?.bytes as i64
            }
            Extra::EndByte(at) => arguments.span(at).end,
            Extra::TextureSide { parameter, axis } => {
                match self.request.pin_of(parameter, self.pins)?.block.shape {
                    Shape::Image(image) => image.extent[axis].into(),
                    _ => return None,
                }
            }
            Extra::Token => TOKEN.fetch_add(1, Relaxed).into(),
            Extra::Claim | Extra::Report => return None,
        })
    }
}
