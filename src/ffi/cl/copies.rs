//! Copies and `clFinish`.
//!
//! Halide sends one non-blocking copy for each contiguous run and then calls `clFinish`, all from one
//! thread under its own lock. The runs are only collected, and that `clFinish` makes the real copy.

use super::entry::{enter, unsupported};
use super::memory::{dense, find};
use super::platform::queue_of;
use super::status::{INVALID_VALUE, OUT_OF_RESOURCES};
use crate::error::{Error, Result, fail};
use crate::ffi::common::buffer::Direction;
use crate::host_memory::HostMemory;
use crate::plan::join::Joiner;
use crate::plan::layout::MAX_BYTES;
use crate::runtime::copy::{self, Place};
use crate::runtime::transfer::Pace;
use crate::runtime::{process, registry};
use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;

/// The queue, the source and the destination, where no memory object means the host.
type Route = (u64, Option<u64>, Option<u64>);

struct Runs {
    route: Route,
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

impl Runs {
    #[cold]
    fn carry_out(self) -> Result {
        let (queue, src, dst) = self.route;
        let queue = queue_of(queue)?;
        for plan in self.joiner.finish() {
            // Offsets on the host are addresses.
            let place =
                |mem: Option<u64>, span: std::ops::Range<i64>| match mem.map(find).transpose()? {
                    Some(mem) if span.end as u64 > mem.size => {
                        fail!("bytes {span:?} are outside the buffer of {}", mem.size)
                    }
                    Some(mem) => Ok(Place::Device(mem.view)),
                    None => {
                        // SAFETY: the caller has lent each run until this `clFinish`.
                        let memory = unsafe {
                            HostMemory::new(span.start as usize, (span.end - span.start) as u64)
                        };
                        Ok::<_, Error>(Place::Host(memory, -span.start))
                    }
                };
            let [from, to] = plan.spans();
            let replaces = dst.map(find).transpose()?.is_some_and(|mem| to == (0..mem.size as i64));
            copy::planned(&queue, place(src, from)?, place(dst, to)?, plan, replaces)?;
        }
        Ok(())
    }
}

/// Carries out the runs collected so far, and says whether there were any.
pub(super) fn flush() -> Result<bool> {
    take_pending().map_or(Ok(false), |runs| runs.carry_out().map(|()| true))
}

/// A failure drops what is pending, since Halide then returns without its `clFinish`.
#[inline]
fn collect(route: Route, [src, dst, size]: [u64; 3], blocking: bool, events: bool) -> Result {
    let mut runs = match take_pending() {
        Some(runs) if runs.route == route => runs,
        other => {
            other.map_or(Ok(()), |runs| runs.carry_out())?;
            [route.1, route.2].into_iter().flatten().try_for_each(|mem| find(mem).map(drop))?;
            Box::new(Runs { route, joiner: Joiner::default() })
        }
    };
    if events {
        return unsupported();
    }
    if (src | dst) >> 57 != 0
        || size > MAX_BYTES
        || route.1.is_none() && src == 0
        || route.2.is_none() && dst == 0
    {
        fail!("a copy of {size} bytes from {src:#x} to {dst:#x} is out of range");
    }
    if size > 0 {
        runs.joiner.push(src as i64, dst as i64, size);
    }
    if blocking {
        return runs.carry_out();
    }
    PENDING.set(ManuallyDrop::new(Some(runs)));
    Ok(())
}

#[unsafe(export_name = "halide_ze_front_clEnqueueReadBuffer")]
#[rustfmt::skip]
unsafe extern "C" fn clEnqueueReadBuffer(
    queue: u64, mem: u64, blocking: u32, offset: u64, size: u64, host: u64,
    waits: u32, _wait_list: usize, event: usize,
) -> c_int {
    enter("clEnqueueReadBuffer", INVALID_VALUE, || {
        collect((queue, Some(mem), None), [offset, host, size], blocking != 0, waits != 0 || event != 0)
    })
}

#[unsafe(export_name = "halide_ze_front_clEnqueueWriteBuffer")]
#[rustfmt::skip]
unsafe extern "C" fn clEnqueueWriteBuffer(
    queue: u64, mem: u64, blocking: u32, offset: u64, size: u64, host: u64,
    waits: u32, _wait_list: usize, event: usize,
) -> c_int {
    enter("clEnqueueWriteBuffer", INVALID_VALUE, || {
        collect((queue, None, Some(mem)), [host, offset, size], blocking != 0, waits != 0 || event != 0)
    })
}

#[unsafe(export_name = "halide_ze_front_clEnqueueCopyBuffer")]
#[rustfmt::skip]
extern "C" fn clEnqueueCopyBuffer(
    queue: u64, src: u64, dst: u64, from: u64, to: u64, size: u64,
    waits: u32, _wait_list: usize, event: usize,
) -> c_int {
    enter("clEnqueueCopyBuffer", INVALID_VALUE, || {
        collect((queue, Some(src), Some(dst)), [from, to, size], false, waits != 0 || event != 0)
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
    let (Some((rank, extent, pixel)), Some(origin), Some(region), 1..) =
        (mem.image, origin, region, host)
    else {
        fail!("the memory object is no image, or a pointer is null");
    };
    let (whole, part) =
        (dense(pixel, &[0; 3], &extent[..rank])?, dense(pixel, origin, &region[..rank])?);
    if !whole.covers(&part) {
        fail!("the region {region:?} is outside the image of {extent:?}");
    }
    // SAFETY: the caller vouches for it.
    let host = (Place::Host(unsafe { HostMemory::new(host, part.size()) }, 0), &part);
    let image = (Place::Device(mem.view), &whole);
    let (src, dst) = match direction {
        Direction::Upload => (host, image),
        Direction::Download => (image, host),
    };
    copy::buffers(&queue_of(queue)?, src, dst, Pace::Blocking).map(drop)
}

macro_rules! image_copies {
    ($($name:ident: $direction:ident)*) => {$(
        #[unsafe(export_name = concat!("halide_ze_front_", stringify!($name)))]
        unsafe extern "C" fn $name(
            queue: u64, mem: u64, _blocking: u32, origin: Triple, region: Triple, row_pitch: usize,
            slice_pitch: usize, host: usize, waits: u32, _wait_list: usize, event: usize,
        ) -> c_int {
            enter(stringify!($name), INVALID_VALUE, || match (row_pitch, slice_pitch, waits, event) {
                // SAFETY: OpenCL's rule for this call, with no pitches.
                (0, 0, 0, 0) => unsafe { copy_image(queue, mem, origin, region, host, Direction::$direction) },
                _ => unsupported(),
            })
        }
    )*};
}
image_copies!(clEnqueueReadImage: Download clEnqueueWriteImage: Upload);

/// After a copy, Halide needs only its host memory back, so earlier kernels may go on running.
#[unsafe(export_name = "halide_ze_front_clFinish")]
extern "C" fn clFinish(queue: u64) -> c_int {
    if !process::is_running() && take_pending().is_none() {
        return 0;
    }
    enter("clFinish", OUT_OF_RESOURCES, || {
        if flush()? {
            return Ok(());
        }
        // Halide releases nothing after a failed `clFinish`, so a lost device is reported once and
        // released here, or it could never start afresh.
        let outcome = queue_of(queue)?.device.finish(None);
        if outcome.as_ref().is_err_and(Error::is_device_lost) {
            registry::release(0)?;
        }
        outcome
    })
}
