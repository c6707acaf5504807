//! Memory objects, each a counted reference to a view.

use super::entry::{create, enter, invalid, leave, unsupported};
use super::late_threads::on_device_or_host;
use super::platform::queue_of_context;
use super::reply::Reply;
use super::status::{INVALID_MEM_OBJECT, INVALID_VALUE, MEM_OBJECT_ALLOCATION_FAILURE, SUCCESS};
use crate::abi::{TYPE_FLOAT, TYPE_INT, TYPE_UINT};
use crate::error::{Error, Result, fail, failure};
use crate::ffi::common::buffer_layout::host_memory;
use crate::ffi::common::queue::FOREIGN_MEMORY;
use crate::ffi::common::{pools, tracked};
use crate::plan::copy::layout::{Layout, MAX_BYTES};
use crate::runtime::buffer::{self, MEMOIZED_STAGE, Parent, ViewId};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::memory::Lifespan;
use crate::runtime::state;
use std::ffi::c_int;
use std::num::NonZeroU64;

#[derive(Clone, Copy)]
pub(super) struct Mem {
    pub view: ViewId,
    pub size: u64,
    pub image: Option<ClImage>,
    references: u32,
    /// The context, until the first use of memory that may be meant for a tracked buffer.
    undecided_in: Option<NonZeroU64>,
}

impl Mem {
    fn new(view: ViewId, size: u64, image: Option<ClImage>) -> Mem {
        Mem { view, size, image, references: 1, undecided_in: None }
    }
}

#[derive(Clone, Copy)]
pub(super) struct ClImage {
    pub rank: usize,
    pub extent: [usize; 3],
    pub pixel_bytes: u64,
}

const TAG: u16 = 0x5a64;
type MemId = Handle<TAG>;
static MEMS: Table<Mem, TAG> = Table::new();

fn insert(mem: Mem) -> Result<u64> {
    Ok(MEMS.insert(mem)?.0)
}

/// After a memoized stage, Halide reads its `cl_mem` from memory that it has freed, so the value may
/// be anything. Before any launch, that cannot be the cause.
#[cold]
fn unknown(mem: u64) -> Error {
    let has_launched = STATS.launches.get() > 0;
    if MemId::has_tag(Handle(mem)) {
        failure!("{}. {MEMOIZED_STAGE}", invalid("memory object", mem))
    } else if has_launched {
        failure!("{mem:#x} is not live device memory. {MEMOIZED_STAGE}. If not, {FOREIGN_MEMORY}")
    } else {
        failure!("{mem:#x}: {FOREIGN_MEMORY}")
    }
}

#[inline]
pub(super) fn find(mem: u64) -> Result<Mem> {
    let found = MEMS.get(Handle(mem)).ok_or_else(|| unknown(mem))?;
    match found.undecided_in {
        None => Ok(found),
        Some(context) => decide(mem, found, context.get()),
    }
}

/// Gives new memory that belongs to a tracked buffer the device side that a linked program would get.
#[cold]
fn decide(mem: u64, found: Mem, context: u64) -> Result<Mem> {
    let mut decided = Mem { undecided_in: None, ..found };
    // SAFETY: `mem` is an argument of the call that is running.
    if let Some(owner) = unsafe { tracked::owner_of(mem, found.size) } {
        let (host, layout) = host_memory(&owner)?;
        if layout.span() == (0..found.size as i64) {
            decided.view = buffer::device_side(&queue_of_context(context)?, host, &layout)?;
        }
    }
    MEMS.with(Handle(mem), |slot| *slot = decided);
    if decided.view != found.view {
        buffer::free(found.view)?;
    }
    Ok(decided)
}

/// The bytes of the memory object over a view. It searches, so that an argument need not keep its size.
#[cold]
pub(super) fn size_of(view: ViewId) -> u64 {
    MEMS.values().iter().find(|mem| mem.view == view).map_or(0, |mem| mem.size)
}

/// A box of pixels that is dense in memory.
pub(super) fn dense(pixel: u64, origin: &[usize], extent: &[usize]) -> Result<Layout> {
    let mut dims = Vec::new();
    let mut stride = 1usize;
    for (&min, &extent) in origin.iter().zip(extent) {
        let [Ok(min), Ok(length), Ok(step)] = [min, extent, stride].map(i32::try_from) else {
            fail!("the image is too large");
        };
        dims.push([min, length, step]);
        stride *= extent;
    }
    Layout::new(pixel, dims.into_iter())
}

#[unsafe(export_name = "halide_ze_front_clCreateBuffer")]
extern "C" fn clCreateBuffer(
    context: u64,
    _flags: u64,
    size: u64,
    host: usize,
    status: Option<&mut c_int>,
) -> u64 {
    create("clCreateBuffer", MEM_OBJECT_ALLOCATION_FAILURE, status, || {
        if host != 0 {
            return unsupported();
        }
        let span = 0..size.min(i64::MAX as u64) as i64;
        let view = on_device_or_host(
            || buffer::allocate(&queue_of_context(context)?, span, Lifespan::Call),
            || buffer::after_exit::allocate(size),
        )?;
        let may_be_tracked = |_: &NonZeroU64| tracked::may_want(size) && !state::is_stopped();
        let undecided_in = NonZeroU64::new(context).filter(may_be_tracked);
        insert(Mem { undecided_in, ..Mem::new(view, size, None) })
    })
}

#[unsafe(export_name = "halide_ze_front_clCreateSubBuffer")]
extern "C" fn clCreateSubBuffer(
    mem: u64,
    _flags: u64,
    _kind: u32,
    region: Option<&[u64; 2]>,
    status: Option<&mut c_int>,
) -> u64 {
    create("clCreateSubBuffer", INVALID_VALUE, status, || {
        let parent = find(mem)?;
        let Some(&[origin, size]) = region else { fail!("the region is null") };
        if parent.image.is_some() || origin.saturating_add(size) > parent.size {
            fail!("{size} bytes at {origin} are outside the buffer of {}", parent.size);
        }
        let view = buffer::crop(parent.view, origin as i64, None, Parent::DirtyOrUnknown)?;
        insert(Mem::new(view, size, None))
    })
}

/// The start of a `cl_image_desc`.
#[repr(C)]
struct ImageDesc {
    kind: u32,
    extent: [usize; 3],
}

const CL_MEM_OBJECT_BUFFER: u32 = 0x10f0;
/// `CL_MEM_OBJECT_IMAGE1D`, `2D` and `3D`.
const IMAGE_KINDS: [u32; 3] = [0x10f4, 0x10f1, 0x10f2];

#[unsafe(export_name = "halide_ze_front_clCreateImage")]
extern "C" fn clCreateImage(
    context: u64,
    _flags: u64,
    format: Option<&[u32; 2]>,
    desc: Option<&ImageDesc>,
    host: usize,
    status: Option<&mut c_int>,
) -> u64 {
    const CL_R: u32 = 0x10b0;
    create("clCreateImage", MEM_OBJECT_ALLOCATION_FAILURE, status, || {
        let (Some(&[CL_R, channel]), Some(desc), 0) = (format, desc, host) else {
            return unsupported();
        };
        // Each type code's channel types are numbered in the order of their widths.
        let (code, pixel) = match channel {
            0x10d7..=0x10d9 => (TYPE_INT, 1 << (channel - 0x10d7)),
            0x10da..=0x10dc => (TYPE_UINT, 1 << (channel - 0x10da)),
            0x10dd..=0x10de => (TYPE_FLOAT, 2 << (channel - 0x10dd)),
            _ => return unsupported(),
        };
        let Some(rank) = (1..=3).find(|rank| IMAGE_KINDS[rank - 1] == desc.kind) else {
            return unsupported();
        };
        let layout = dense(pixel, &[0; 3], &desc.extent[..rank])?;
        let view =
            buffer::allocate_image(&queue_of_context(context)?, &layout, code, Lifespan::Call)?;
        let image = ClImage { rank, extent: desc.extent, pixel_bytes: pixel };
        insert(Mem::new(view, layout.size(), Some(image)))
    })
}

#[unsafe(export_name = "halide_ze_front_clRetainMemObject")]
extern "C" fn clRetainMemObject(mem: u64) -> c_int {
    leave("clRetainMemObject", INVALID_MEM_OBJECT, || {
        MEMS.with(Handle(mem), |m| m.references += 1).ok_or_else(|| unknown(mem))
    })
}

#[unsafe(export_name = "halide_ze_front_clReleaseMemObject")]
extern "C" fn clReleaseMemObject(mem: u64) -> c_int {
    leave("clReleaseMemObject", INVALID_MEM_OBJECT, || {
        let release = |found: &mut Mem| {
            found.references = found.references.saturating_sub(1);
            found.references == 0
        };
        if MEMS.with(Handle(mem), release).ok_or_else(|| unknown(mem))?
            && let Some(last) = MEMS.remove(Handle(mem))
        {
            buffer::free(last.view)?;
            pools::obey_switch(std::ptr::null_mut());
        }
        Ok(())
    })
}

#[unsafe(export_name = "halide_ze_front_clGetMemObjectInfo")]
unsafe extern "C" fn clGetMemObjectInfo(
    mem: u64,
    name: u32,
    room: usize,
    value: *mut u8,
    size: Option<&mut usize>,
) -> c_int {
    const CL_MEM_SIZE: u32 = 0x1102;
    let reply = Reply { room, value, size };
    if name == CL_MEM_SIZE {
        // Halide checks a buffer's size three times for each kernel, and before it frees the buffer,
        // which it also does after a fork and from a static destructor.
        let size = if state::is_running() {
            MEMS.with(Handle(mem), |it| it.size)
        } else {
            Some(MAX_BYTES)
        };
        if let Some(size) = size {
            return reply.bytes(&size.to_ne_bytes()).map_or(INVALID_VALUE, |()| SUCCESS);
        }
    }
    describe(mem, name, reply)
}

/// Any other answer about a memory object. Kept out of line, so that a size does not pay for its stack.
#[inline(never)]
fn describe(mem: u64, name: u32, reply: Reply) -> c_int {
    const CL_MEM_TYPE: u32 = 0x1100;
    enter("clGetMemObjectInfo", INVALID_MEM_OBJECT, || {
        let image = find(mem)?.image;
        if name != CL_MEM_TYPE {
            return unsupported();
        }
        let kind = image.map_or(CL_MEM_OBJECT_BUFFER, |image| IMAGE_KINDS[image.rank - 1]);
        reply.bytes(&kind.to_ne_bytes())
    })
}
