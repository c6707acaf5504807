//! Copies and `clFinish`.
//!
//! Halide sends one non-blocking copy for each contiguous run and then calls `clFinish`, all from one
//! thread under its own lock. The runs are only collected, and that `clFinish` makes the real copy.

use super::checks;
use super::entry::{ClEvents, enter, take_reported_loss, unsupported};
use super::late_threads::on_device_or_host;
use super::memory::{ClImage, dense, find};
use super::platform::queue_of;
use super::status::{INVALID_VALUE, OUT_OF_RESOURCES, SUCCESS};
use crate::error::{Error, Result, fail};
use crate::ffi::common::copy::{self, Elements};
use crate::ffi::common::tracked;
use crate::host_memory::HostMemory;
use crate::plan::copy::Plan;
use crate::plan::copy::join::Joiner;
use crate::plan::copy::layout::MAX_BYTES;
use crate::plan::copy::route::Direction;
use crate::runtime::buffer::{self, Coverage, Place, audit};
use crate::runtime::lifecycle::registry;
use crate::runtime::submit::{Access, Streams};
use crate::runtime::transfer::Pace;
use crate::runtime::{pipeline, state};
use crate::settings::SETTINGS;
use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ops::Range;

/// Where a copy reads or writes.
#[derive(Clone, Copy, PartialEq)]
enum CopySide {
    /// Offsets on the host are addresses.
    Host,
    Memory(u64),
}

#[derive(Clone, Copy, PartialEq)]
struct CopySides {
    queue: u64,
    src: CopySide,
    dst: CopySide,
}

/// Contiguous bytes to copy.
#[derive(Clone, Copy)]
struct Run {
    from: u64,
    to: u64,
    size: u64,
}

/// Runs that share a route, and have not been copied yet.
struct Runs {
    route: CopySides,
    joiner: Joiner,
}

thread_local! {
    /// It has no destructor, so that it still works in the destructors of other thread-local objects.
    static PENDING: Cell<ManuallyDrop<Option<Box<Runs>>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

#[inline]
fn take_pending() -> Option<Box<Runs>> {
    ManuallyDrop::into_inner(PENDING.take())
}

fn set_pending(runs: Box<Runs>) {
    PENDING.set(ManuallyDrop::new(Some(runs)));
}

impl CopySide {
    /// The bytes of a memory object, which must be live. The host has no such bound.
    fn size(self) -> Result<Option<u64>> {
        match self {
            CopySide::Host => Ok(None),
            CopySide::Memory(mem) => Ok(Some(find(mem)?.size)),
        }
    }

    fn coverage(self, span: &Range<i64>) -> Result<Coverage> {
        let is_whole = self.size()?.is_some_and(|size| *span == (0..size as i64));
        Ok(if is_whole { Coverage::Whole } else { Coverage::Part })
    }

    fn accepts(self, offset: u64) -> bool {
        const ADDRESS_BITS: u32 = 57;
        offset >> ADDRESS_BITS == 0 && (self != CopySide::Host || offset != 0)
    }

    /// # Safety
    /// On the host, the runs inside `span` are lent to us for as long as the result is used.
    unsafe fn place<'a>(self, span: &Range<i64>) -> Result<Place<'a>> {
        let CopySide::Memory(mem) = self else {
            let size = (span.end - span.start) as u64;
            // SAFETY: the caller vouches for it.
            let memory = unsafe { HostMemory::new(span.start as usize, size) };
            return Ok(Place::Host(memory, -span.start));
        };
        let mem = find(mem)?;
        if span.end as u64 > mem.size {
            fail!("bytes {span:?} are outside the buffer of {}", mem.size);
        }
        Ok(Place::Device(mem.view))
    }
}

impl Runs {
    fn new(route: CopySides) -> Result<Box<Runs>> {
        route.src.size()?;
        route.dst.size()?;
        Ok(Box::new(Runs { route, joiner: Joiner::default() }))
    }

    fn carry_out(self) -> Result {
        if self.route.dst == CopySide::Host {
            pipeline::note_wait();
            self.copy()
        } else {
            pipeline::before_launch(|| self.copy())
        }
    }

    fn copy(self) -> Result {
        let route = self.route;
        for plan in self.joiner.finish() {
            let [from, to] = plan.spans();
            let coverage = route.dst.coverage(&to)?;
            // SAFETY: OpenCL's caller lends each run until the `clFinish` that has brought us here.
            let (src, dst) = unsafe { (route.src.place(&from)?, route.dst.place(&to)?) };
            let on_device = || {
                prepare_host_side(route.queue, src, dst, &plan)?;
                buffer::copy_planned(&queue_of(route.queue)?, src, dst, plan.clone(), coverage)
            };
            let on_host = || buffer::after_exit::transfer(src, dst, plan.clone(), coverage);
            on_device_or_host(on_device, on_host)?;
            if SETTINGS.check {
                checks::after_copy(src, dst, plan);
            }
            match (src, dst) {
                (Place::Host(..), Place::Device(view)) if coverage == Coverage::Whole => {
                    buffer::note_whole_transfer(view);
                }
                (Place::Device(view), Place::Host(..))
                    if route.src.coverage(&from)? == Coverage::Whole =>
                {
                    buffer::note_whole_transfer(view);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// A tracked buffer may be using the host's bytes of this copy in place.
fn prepare_host_side(queue: u64, src: Place, dst: Place, plan: &Plan) -> Result {
    if !tracked::is_in_use() {
        return Ok(());
    }
    let (memory, layout, own, access) = match (src, dst) {
        (Place::Host(memory, _), Place::Device(own)) => {
            (memory, plan.source_layout(), own, Access::Read)
        }
        (Place::Device(own), Place::Host(memory, _)) => {
            (memory, plan.clone().reversed().source_layout(), own, Access::Write)
        }
        _ => return Ok(()),
    };
    let Some(layout) = layout else { fail!("the copy has too many dimensions") };
    buffer::before_host_access(&|| queue_of(queue), (memory, &layout), Some(own), access)
}

/// Carries out the runs collected so far, and says whether there were any.
pub(super) fn flush() -> Result<bool> {
    take_pending().map_or(Ok(false), |runs| runs.carry_out().map(|()| true))
}

/// A failure drops what is pending, since Halide then returns without its `clFinish`.
#[inline]
fn collect(route: CopySides, run: Run, events: ClEvents) -> Result {
    let mut runs = match take_pending() {
        Some(runs) if runs.route == route => runs,
        Some(others) => others.carry_out().and_then(|()| Runs::new(route))?,
        None => Runs::new(route)?,
    };
    events.refuse()?;
    let Run { from, to, size } = run;
    if size > MAX_BYTES || !route.src.accepts(from) || !route.dst.accepts(to) {
        fail!("a copy of {size} bytes from {from:#x} to {to:#x} is out of range");
    }
    if size > 0 {
        runs.joiner.push(from as i64, to as i64, size);
    }
    set_pending(runs);
    Ok(())
}

#[unsafe(export_name = "halide_ze_front_clEnqueueReadBuffer")]
#[rustfmt::skip]
unsafe extern "C" fn clEnqueueReadBuffer(
    queue: u64, mem: u64, blocking: u32, offset: u64, size: u64, host: u64,
    waits: u32, _wait_list: usize, event: usize,
) -> c_int {
    enter("clEnqueueReadBuffer", INVALID_VALUE, || {
        let route = CopySides { queue, src: CopySide::Memory(mem), dst: CopySide::Host };
        collect(route, Run { from: offset, to: host, size }, ClEvents { waits, event })?;
        if blocking == 0 { Ok(()) } else { flush().map(drop) }
    })
}

#[unsafe(export_name = "halide_ze_front_clEnqueueWriteBuffer")]
#[rustfmt::skip]
unsafe extern "C" fn clEnqueueWriteBuffer(
    queue: u64, mem: u64, blocking: u32, offset: u64, size: u64, host: u64,
    waits: u32, _wait_list: usize, event: usize,
) -> c_int {
    enter("clEnqueueWriteBuffer", INVALID_VALUE, || {
        let route = CopySides { queue, src: CopySide::Host, dst: CopySide::Memory(mem) };
        collect(route, Run { from: host, to: offset, size }, ClEvents { waits, event })?;
        if blocking == 0 { Ok(()) } else { flush().map(drop) }
    })
}

#[unsafe(export_name = "halide_ze_front_clEnqueueCopyBuffer")]
#[rustfmt::skip]
extern "C" fn clEnqueueCopyBuffer(
    queue: u64, src: u64, dst: u64, from: u64, to: u64, size: u64,
    waits: u32, _wait_list: usize, event: usize,
) -> c_int {
    enter("clEnqueueCopyBuffer", INVALID_VALUE, || {
        let route = CopySides { queue, src: CopySide::Memory(src), dst: CopySide::Memory(dst) };
        collect(route, Run { from, to, size }, ClEvents { waits, event })
    })
}

type Triple<'a> = Option<&'a [usize; 3]>;

/// # Safety
/// `host` holds the region densely.
unsafe fn copy_image(
    queue: u64,
    mem: u64,
    origin: Triple,
    region: Triple,
    host: usize,
    direction: Direction,
) -> Result {
    flush()?;
    let mem = find(mem)?;
    let (Some(ClImage { rank, extent, pixel_bytes }), Some(origin), Some(region), 1..) =
        (mem.image, origin, region, host)
    else {
        fail!("the memory object is no image, or a pointer is null");
    };
    let whole = dense(pixel_bytes, &[0; 3], &extent[..rank])?;
    let part = dense(pixel_bytes, origin, &region[..rank])?;
    if !whole.covers(&part) {
        fail!("the region {region:?} is outside the image of {extent:?}");
    }
    // SAFETY: the caller vouches for it.
    let memory = unsafe { HostMemory::new(host, part.size()) };
    let host = Elements { place: Place::Host(memory, 0), layout: part, view: None };
    let image = Elements { place: Place::Device(mem.view), layout: whole, view: Some(mem.view) };
    let queue = || queue_of(queue);
    match direction {
        Direction::Upload => pipeline::before_launch(|| {
            copy::elements(queue, &host, &image, Pace::Blocking).map(drop)
        }),
        Direction::Download => copy::elements(queue, &image, &host, Pace::Blocking).map(drop),
    }?;
    if SETTINGS.check {
        let pixels = Plan::plain(memory.address() as i64, 0, memory.size());
        audit::record_copy(mem.view, memory, pixels);
    }
    Ok(())
}

/// An image is copied at once. No run is left of it, but the next `clFinish` is still that copy's.
fn expect_finish(queue: u64) -> Result {
    Runs::new(CopySides { queue, src: CopySide::Host, dst: CopySide::Host }).map(set_pending)
}

macro_rules! image_copies {
    ($($name:ident: $direction:ident)*) => {$(
        #[unsafe(export_name = concat!("halide_ze_front_", stringify!($name)))]
        unsafe extern "C" fn $name(
            queue: u64, mem: u64, blocking: u32, origin: Triple, region: Triple, row_pitch: usize,
            slice_pitch: usize, host: usize, waits: u32, _wait_list: usize, event: usize,
        ) -> c_int {
            enter(stringify!($name), INVALID_VALUE, || match (row_pitch, slice_pitch, waits, event) {
                (0, 0, 0, 0) => {
                    // SAFETY: OpenCL's rule for this call, with no pitches.
                    unsafe { copy_image(queue, mem, origin, region, host, Direction::$direction) }?;
                    if blocking == 0 { expect_finish(queue) } else { Ok(()) }
                }
                _ => unsupported(),
            })
        }
    )*};
}
image_copies!(clEnqueueReadImage: Download clEnqueueWriteImage: Upload);

/// After a copy, Halide needs only its host memory back, so earlier kernels may go on running.
#[unsafe(export_name = "halide_ze_front_clFinish")]
extern "C" fn clFinish(queue: u64) -> c_int {
    if state::is_forked() && take_pending().is_none() {
        return SUCCESS;
    }
    enter("clFinish", OUT_OF_RESOURCES, || {
        if flush()? || state::is_drained() { Ok(()) } else { finish(queue) }
    })
}

/// Halide's release starts with `clFinish`. If that fails, it releases nothing and never gives up its
/// own lock. So a lost device is released here, and only a loss that this very wait finds is an error.
/// After any other, whoever reads pixels that were lost still gets one.
fn finish(queue: u64) -> Result {
    pipeline::note_wait();
    let queue = queue_of(queue);
    let was_lost = queue.as_ref().is_ok_and(|queue| queue.device.is_lost());
    let outcome =
        queue.and_then(|queue| queue.device.scheduler.finish(Streams::AllFrom(queue.stream)));
    let was_reported = take_reported_loss();
    if !outcome.as_ref().is_err_and(Error::is_device_lost) {
        return outcome;
    }
    registry::release(registry::ContextKey(0))?;
    if was_lost && !was_reported {
        log::error!("clFinish: the device has been lost, and starts afresh");
    }
    if was_lost || was_reported { Ok(()) } else { outcome }
}
