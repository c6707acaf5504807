//! `initialize_kernels`, `run` and `finalize_kernels`, which generated code calls on every frame.

use crate::abi::{Buf, Buffer, Code, Side, User};
use crate::error::{Result, fail, failure};
use crate::ffi::common::buffer::{self, Direction};
use crate::ffi::common::buffer_layout::host_memory;
use crate::ffi::common::guard;
use crate::ffi::common::preferences::build_options;
use crate::ffi::common::queue::queue;
use crate::ffi::common::text::CText;
use crate::lock;
use crate::plan::signature::Signature;
use crate::runtime::launch::{self, Arguments, Grid, Scalars};
use crate::runtime::program::Program;
use crate::runtime::registry::{self, Queue};
use crate::runtime::table::Table;
use crate::runtime::transfer::Pace;
use crate::runtime::{audit, process};
use crate::settings::SETTINGS;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex};

/// A pipeline's state slot holds one of these handles. They last as long as the process, because
/// nothing tells us when the slot goes; a plug-in that is loaded again finds its program by its text.
static PROGRAMS: Table<&Arc<Program>, 0x5a50> = Table::new();
static BY_SOURCE: Mutex<BTreeMap<&[u8], u64>> = Mutex::new(BTreeMap::new());

#[cold]
fn intern(source: &[u8]) -> Result<u64> {
    let mut known = lock(&BY_SOURCE);
    if let Some(&handle) = known.get(source) {
        return Ok(handle);
    }
    let handle = PROGRAMS.insert(Box::leak(Box::new(Program::new(source, false))))?;
    known.insert(source.to_vec().leak(), handle);
    Ok(handle)
}

fn program(state: u64) -> Result<&'static Arc<Program>> {
    PROGRAMS.get(state).ok_or_else(|| {
        failure!("the state {state:#x} does not come from halide_opencl_initialize_kernels")
    })
}

/// # Safety
/// `source` is null or holds `size` bytes.
pub unsafe fn initialize(
    user: User,
    slot: Option<&AtomicU64>,
    source: *const u8,
    size: c_int,
) -> c_int {
    guard::enter(user, "halide_opencl_initialize_kernels", Code::GpuDeviceError, || {
        let (Some(slot), false, 1..) = (slot, source.is_null(), size) else {
            fail!("the state slot or the source is null or empty");
        };
        let queue = queue(user)?;
        let program = program(slot.load(Acquire)).or_else(|_| {
            // SAFETY: the caller vouches for it, and it is not null.
            let handle = intern(unsafe { std::slice::from_raw_parts(source, size as usize) })?;
            slot.store(handle, Release);
            program(handle)
        })?;
        program.prepare(&queue.device, || build_options(user))
    })
}

pub fn finalize(user: User) {
    // The batch is kept if this fails, and the next wait tries again and has a way to say so.
    let flush = || registry::flush(user as usize);
    if process::is_running()
        && let Err(error) = guard::catch(flush)
    {
        log::info!("halide_opencl_finalize_kernels: {error}");
    }
}

/// Halide's three parallel arrays.
pub struct RawArguments {
    sizes: *const usize,
    values: *const *mut c_void,
    is_buffer: *const i8,
    count: usize,
}

impl RawArguments {
    /// # Safety
    /// The arrays are null, or run to a size of 0; each value is a buffer or has its size.
    pub unsafe fn new(
        sizes: *const usize,
        values: *const *mut c_void,
        is_buffer: *const i8,
    ) -> Self {
        let mut count = 0;
        if !sizes.is_null() && !values.is_null() && !is_buffer.is_null() {
            // SAFETY: the list ends at a size of 0.
            while unsafe { *sizes.add(count) } != 0 {
                count += 1;
            }
        }
        RawArguments { sizes, values, is_buffer, count }
    }

    fn raw_buffer(&self, at: usize) -> Buf {
        // SAFETY: the arrays have `count` entries, and a value that is marked so is a buffer.
        unsafe {
            (at < self.count && *self.is_buffer.add(at) != 0)
                .then(|| Buffer::new((*self.values.add(at)).cast()))?
        }
    }
}

impl Scalars for RawArguments {
    fn scalar(&self, at: usize) -> &[u8] {
        // SAFETY: the arrays have `count` entries, and a scalar has the size given for it.
        unsafe {
            if at >= self.count || *self.is_buffer.add(at) != 0 || (*self.values.add(at)).is_null()
            {
                return &[];
            }
            std::slice::from_raw_parts((*self.values.add(at)).cast(), *self.sizes.add(at))
        }
    }

    fn word(&self, at: usize) -> Option<u32> {
        // SAFETY: as above. A buffer's size is that of a handle, so it is never taken for a word.
        unsafe {
            let value =
                (at < self.count && *self.sizes.add(at) == 4).then(|| *self.values.add(at))?;
            (!value.is_null()).then(|| value.cast::<u32>().read_unaligned())
        }
    }
}

impl Arguments for RawArguments {
    fn count(&self) -> usize {
        self.count
    }

    fn buffer(&self, at: usize) -> Option<u64> {
        self.raw_buffer(at).map(Buffer::device).filter(|&handle| handle != 0)
    }

    fn restore(&self, queue: &Queue, at: usize) -> Result<bool> {
        let current =
            self.raw_buffer(at).filter(|buf| buf.host() != 0 && !buf.is_dirty(Side::Device));
        current.map_or(Ok(false), |buf| {
            buffer::transfer(queue, buf, Direction::Upload, Pace::Blocking).map(|_| true)
        })
    }
}

#[cold]
fn check_flags(signature: &Signature, arguments: &RawArguments) {
    for (at, parameter) in signature.parameters.iter().enumerate() {
        let Some(buf) = arguments.raw_buffer(at) else { continue };
        if parameter.writes {
            audit::record(buf.device(), None);
        } else if let (Ok((host, layout)), false) = (host_memory(&buf), buf.is_dirty(Side::Device))
        {
            let kernel = signature.name.to_string_lossy();
            audit::before_read(
                buf.device(),
                host,
                &layout,
                format_args!("{}, which kernel {kernel} reads,", parameter.name),
            );
        }
    }
}

/// The size of a launch, as Halide gives it.
#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: [c_int; 3],
    pub threads: [c_int; 3],
    pub shared_bytes: c_int,
}

impl Shape {
    /// A loop whose extent is negative does not run, so a negative size counts as zero.
    fn grid(self) -> Grid {
        let count = |size: c_int| size.max(0) as u32;
        Grid {
            groups: self.blocks.map(count),
            group: self.threads.map(count),
            local_bytes: count(self.shared_bytes),
        }
    }
}

pub fn run(
    user: User,
    state: u64,
    name: Option<CText>,
    shape: Shape,
    arguments: &RawArguments,
) -> c_int {
    guard::enter(user, "halide_opencl_run", Code::GpuDeviceError, || {
        let queue = queue(user)?;
        let program = program(state)?;
        let name = name.ok_or_else(|| failure!("the kernel's name is null"))?;
        let Some(kernel) = program.find(name.address(), |known| name.equals(known)) else {
            fail!("the pipeline has no kernel {:?}", name.get());
        };
        if SETTINGS.check {
            check_flags(&program.kernels[kernel], arguments);
        }
        launch::launch(&queue, program, kernel, &shape.grid(), arguments)
    })
}
