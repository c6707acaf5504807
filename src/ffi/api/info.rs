//! Devices, statistics, the log and the cache.

use super::out::out;
use crate::abi::Code;
use crate::error::{Result, fail};
use crate::ffi::common::guard;
use crate::ffi::common::preferences::{build_options, preferences};
use crate::ffi::common::queue::queue;
use crate::logging;
use crate::runtime::diagnostics::stats::{self, STATS};
use crate::runtime::kernel::{Author, Program};
use crate::runtime::lifecycle::exit;
use crate::runtime::lifecycle::select::{self, Preferences};
use crate::runtime::pipeline;
use crate::runtime::state;
use crate::settings::SETTINGS;
use crate::ze::Gpu;
use halide_ze_abi::{HALIDE_ZE_CURRENT_DEVICE, halide_ze_device_info_t};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::{Arc, LazyLock};

/// Totals for the process. HL_ZE_STATS=1 prints the same at exit.
#[repr(C)]
pub struct halide_ze_stats_t {
    /// Of pipelines' kernels. The library's own count as helpers.
    pub launches: u64,
    pub kernels_created: u64,
    /// Device memory, pinned host memory and images.
    pub driver_allocations: u64,
    /// Copies, region copies, image copies and launches of the scatter and gather kernels.
    pub copy_commands: u64,
    pub modules_compiled: u64,
    pub modules_from_cache: u64,
    pub helper_launches: u64,
    pub helper_kernels_created: u64,
    pub helper_modules_compiled: u64,
    pub driver_frees: u64,
    /// Allocations that the pool served.
    pub pool_hits: u64,
    /// In the pool now.
    pub pooled_bytes: u64,
    /// Held from the driver now, with the pool and the staging memory.
    pub allocated_bytes: u64,
    pub peak_allocated_bytes: u64,
    pub bytes_to_device: u64,
    pub bytes_to_host: u64,
    pub bytes_on_device: u64,
    /// Uploads and downloads that had no bytes to move.
    pub zero_copy_transfers: u64,
    pub copy_engine_commands: u64,
    /// Times that the host waited for a device.
    pub host_waits: u64,
    /// Times that one stream was made to wait for another, on the device.
    pub stream_waits: u64,
    pub batches_submitted: u64,
    pub events_created: u64,
    pub lists_created: u64,
    pub contexts_created: u64,
    pub reserved: [u64; 15],
}

/// `level` runs from 1 for an error through 2 for a warning and 3 for information to 5.
pub type halide_ze_log_callback_t =
    Option<unsafe extern "C" fn(user_data: *mut c_void, level: c_int, message: *const c_char)>;

/// The library's version, as "major.minor.patch".
#[unsafe(no_mangle)]
pub extern "C" fn halide_ze_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Whether Halide's GPU work has come to this library. If it is still false after a pipeline has
/// run, another runtime has won the link.
#[unsafe(no_mangle)]
pub extern "C" fn halide_ze_is_active() -> bool {
    STATS.launches.get() + STATS.driver_allocations.get() > 0
}

pub(super) fn gpu_at(user_context: *mut c_void, index: c_int) -> Result<&'static Gpu> {
    match index {
        HALIDE_ZE_CURRENT_DEVICE => Ok(queue(user_context)?.device.gpu()),
        0.. => select::choose(&Preferences {
            index: Some(index as usize),
            ..preferences(user_context)?
        }),
        _ => fail!(HALIDE_ZE_CAUSE_NO_SUCH_DEVICE: "there is no device {index}"),
    }
}

/// Counts the devices that Halide's settings allow. Discrete GPUs come first.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_get_device_count(
    user_context: *mut c_void,
    count: *mut c_int,
) -> c_int {
    guard::enter(user_context, "halide_ze_get_device_count", Code::GpuDeviceError, || {
        state::check_running()?;
        // SAFETY: null or valid.
        let count = unsafe { out(count) }?.write(0);
        *count = select::candidates(&preferences(user_context)?)?.len() as c_int;
        Ok(())
    })
}

fn c_array<const N: usize>(text: &str) -> [c_char; N] {
    let mut array = [0; N];
    array[..N - 1].iter_mut().zip(text.bytes()).for_each(|(to, from)| *to = from as c_char);
    array
}

/// Describes a device, by its index or as HALIDE_ZE_CURRENT_DEVICE.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_get_device_info(
    user_context: *mut c_void,
    device: c_int,
    info: *mut halide_ze_device_info_t,
) -> c_int {
    guard::enter(user_context, "halide_ze_get_device_info", Code::GpuDeviceError, || {
        state::check_running()?;
        let gpu = gpu_at(user_context, device)?;
        let index =
            select::candidates(&preferences(user_context)?)?.iter().position(|&other| other == gpu);
        // SAFETY: null or valid.
        unsafe { out(info) }?.write(halide_ze_device_info_t {
            name: c_array(&gpu.name),
            kind: c_array(select::type_of(gpu)),
            index: index.map_or(-1, |index| index as c_int),
            vendor_id: gpu.vendor,
            device_id: gpu.pci_id,
            api_version: gpu.api_version,
            driver_build: gpu.driver_build(),
            max_work_group_size: gpu.max_group,
            local_memory_bytes: gpu.local_memory,
            memory_bytes: gpu.memory,
            max_allocation_bytes: gpu.max_allocation,
            integrated: gpu.integrated,
            immediate_lists: SETTINGS.immediate,
            copy_engine: gpu.copy_group.is_some(),
            fp16: gpu.fp16,
            fp64: gpu.fp64,
            imports_host_memory: gpu.imports_application_memory(),
            imports_dma_buf: gpu.imports_dma_buf,
            fallback: !gpu.driver.through_loader,
            reserved: [0; 8],
        });
        Ok(())
    })
}

/// Reads the statistics. It starts no device.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_get_stats(stats: *mut halide_ze_stats_t) -> c_int {
    macro_rules! snapshot {
        ($($name:ident)*) => { halide_ze_stats_t { $($name: STATS.$name.get(),)* reserved: [0; 15] } };
    }
    guard::enter(std::ptr::null_mut(), "halide_ze_get_stats", Code::GpuDeviceError, || {
        // SAFETY: null or valid.
        unsafe { out(stats) }?
            .write(crate::runtime::diagnostics::stats::for_each_counter!(snapshot));
        Ok(())
    })
}

/// The name of a counter, or null past the last. The counters are those of halide_ze_stats_t and
/// newer ones, as HL_ZE_STATS=1 prints them. A name lasts as long as the process.
#[unsafe(no_mangle)]
pub extern "C" fn halide_ze_get_counter_name(index: usize) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| {
        stats::all().into_iter().filter_map(|(name, _)| CString::new(name).ok()).collect()
    });
    NAMES.get(index).map_or(std::ptr::null(), |name| name.as_ptr())
}

/// Reads a counter by its name. It starts no device.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_get_counter(
    name: *const c_char,
    value: *mut u64,
) -> c_int {
    guard::enter(std::ptr::null_mut(), "halide_ze_get_counter", Code::GpuDeviceError, || {
        if name.is_null() {
            fail!("the name is null");
        }
        // SAFETY: not null, so a string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let Some((_, count)) = stats::all().into_iter().find(|(known, _)| *known == name) else {
            fail!("there is no counter {name:?}; halide_ze_get_counter_name lists them");
        };
        // SAFETY: null or valid.
        unsafe { out(value) }?.write(count);
        Ok(())
    })
}

/// Sends the log to `callback` instead of standard error, or back there if it is null. HL_ZE_LOG
/// still sets the level. The callback may run on any thread, must return, and may not use the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn halide_ze_set_log_callback(
    callback: halide_ze_log_callback_t,
    user_data: *mut c_void,
) {
    let user_data = user_data as usize;
    logging::set_sink(callback.map(|callback| -> logging::Sink {
        Arc::new(move |level, text| {
            let text = CString::new(text.replace('\0', " ")).unwrap_or_default();
            // SAFETY: the application has asked for this call.
            unsafe { callback(user_data as *mut c_void, level as c_int, text.as_ptr()) }
        })
    }));
    // The tuner's thread may be in the earlier callback, whose data the application can free next.
    if state::is_running() && !state::this_thread_is_in_library() {
        exit::stop_tuning();
    }
}

/// Compiles a pipeline's OpenCL C for the current device into the kernel cache, and fails if the
/// cache cannot be written.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_precompile(
    user_context: *mut c_void,
    source: *const c_char,
    size: usize,
) -> c_int {
    guard::enter(user_context, "halide_ze_precompile", Code::GpuDeviceError, || {
        if source.is_null() {
            fail!("the source is null");
        }
        // SAFETY: not null, so valid for its size.
        let program = Program::new(
            unsafe { std::slice::from_raw_parts(source.cast(), size) },
            Author::Application,
        );
        pipeline::precompile(&queue(user_context)?, &program, build_options(user_context))
    })
}
