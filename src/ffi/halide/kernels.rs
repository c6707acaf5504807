//! `initialize_kernels`, `run` and `finalize_kernels`, which generated code calls on every frame.

use crate::abi::{Buf, Buffer, Code, Side, TYPE_BFLOAT, User};
use crate::error::{Result, fail, failure};
use crate::ffi::common::buffer_layout::{host_memory, span};
use crate::ffi::common::preferences::build_options;
use crate::ffi::common::queue::queue;
use crate::ffi::common::text::CText;
use crate::ffi::common::view::view_of;
use crate::ffi::common::{copy, guard};
use crate::lock;
use crate::plan::copy::route::Direction;
use crate::plan::source::signature::Signature;
use crate::runtime::buffer::{ViewId, audit};
use crate::runtime::device::Queue;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::kernel::{Author, Program};
use crate::runtime::lifecycle::registry;
use crate::runtime::pipeline::{self, Arguments, Caller, Request};
use crate::runtime::state;
use crate::runtime::submit::Grid;
use crate::runtime::transfer::Pace;
use crate::settings::SETTINGS;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ops::Range;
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
    let handle = PROGRAMS.insert(Box::leak(Box::new(Program::new(source, Author::Application))))?.0;
    known.insert(source.to_vec().leak(), handle);
    Ok(handle)
}

fn program(state: u64) -> Result<&'static Arc<Program>> {
    PROGRAMS.get(Handle(state)).ok_or_else(|| {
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
        pipeline::begin_call(&queue, program, || build_options(user))
    })
}

fn caller(user: User, state: u64) -> Caller {
    Caller { pipeline: state, user_context: user as usize }
}

/// Generated code takes no result from this. So work that has been withdrawn is reported to the
/// error handler here, and again by every later read of what it was to write.
pub fn finalize(user: User, state: u64) {
    const NAME: &str = "halide_opencl_finalize_kernels";
    if !state::is_running() {
        return;
    }
    let queues = || registry::queues_in_use(registry::ContextKey(user as usize));
    match guard::catch(|| pipeline::end_call(caller(user, state), queues())) {
        // The next call reports that.
        Err(error) if error.is_device_lost() => log::warn!("{NAME}: {error}"),
        outcome => _ = guard::conclude(user, NAME, Code::GpuDeviceError, outcome),
    }
}

/// Halide's three parallel arrays.
pub struct RawArguments {
    user: User,
    sizes: *const usize,
    values: *const *mut c_void,
    is_buffer: *const i8,
    count: usize,
}

impl RawArguments {
    /// # Safety
    /// The arrays are null, or run to a size of 0; each value is a buffer or has its size.
    pub unsafe fn new(
        user: User,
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
        RawArguments { user, sizes, values, is_buffer, count }
    }

    fn raw_buffer(&self, at: usize) -> Buf {
        // SAFETY: the arrays have `count` entries, and a value that is marked so is a buffer.
        unsafe {
            (at < self.count && *self.is_buffer.add(at) != 0)
                .then(|| Buffer::new((*self.values.add(at)).cast()))?
        }
    }
}

impl Arguments for RawArguments {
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

    fn count(&self) -> usize {
        self.count
    }

    fn buffer(&self, at: usize) -> Option<ViewId> {
        self.raw_buffer(at).filter(|buf| buf.device() != 0).map(view_of)
    }

    fn span(&self, at: usize) -> Range<i64> {
        self.raw_buffer(at).and_then(|buf| span(buf).ok()).unwrap_or(0..0)
    }

    fn is_bfloat16(&self, at: usize) -> bool {
        self.raw_buffer(at).is_some_and(|buf| buf.element_type().code == TYPE_BFLOAT)
    }

    fn build_options(&self) -> String {
        build_options(self.user)
    }

    fn restore(&self, _: &Queue, at: usize) -> Result<bool> {
        let current =
            self.raw_buffer(at).filter(|buf| buf.host() != 0 && !buf.is_dirty(Side::Device));
        current.map_or(Ok(false), |buf| {
            copy::between_sides(self.user, buf, Direction::Upload, Pace::Blocking).map(|_| true)
        })
    }
}

#[cold]
fn check_flags(signature: &Signature, arguments: &RawArguments) {
    for (at, parameter) in signature.parameters.iter().enumerate() {
        let Some(buf) = arguments.raw_buffer(at) else { continue };
        if parameter.writes {
            audit::record(view_of(buf), None);
        } else if let (Ok((host, _)), false) = (host_memory(&buf), buf.is_dirty(Side::Device)) {
            let kernel = signature.name.to_string_lossy();
            audit::before_read(
                view_of(buf),
                Some(host),
                format_args!("{}, which kernel {kernel} reads,", parameter.name),
            );
        }
    }
}

/// The size of a launch, as Halide gives it.
#[derive(Clone, Copy)]
pub struct LaunchSize {
    pub blocks: [c_int; 3],
    pub threads: [c_int; 3],
    pub shared_bytes: c_int,
}

impl LaunchSize {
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
    size: LaunchSize,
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
        let request = Request { program, index: kernel, grid: size.grid(), arguments };
        pipeline::launch_in_call(&queue, caller(user, state), &request)
    })
}
