//! One platform, its devices, and contexts and queues, which hold nothing but their device.

use super::device_info;
use super::entry::{create, enter, invalid, leave, unsupported};
use super::handles::{CONTEXT, DEVICE, MAX_DEVICES, PLATFORM, QUEUE};
use super::reply::Reply;
use super::status::{DEVICE_NOT_FOUND, INVALID_CONTEXT, INVALID_VALUE, OUT_OF_RESOURCES, SUCCESS};
use crate::error::{Result, fail, failure};
use crate::ffi::common::queue::FOREIGN_CONTEXT;
use crate::ffi::common::{pools, preferences, sharing};
use crate::runtime::device::Queue;
use crate::runtime::lifecycle::registry;
use crate::runtime::lifecycle::select;
use crate::runtime::state;
use crate::ze::{Gpu, gate};
use std::ffi::c_int;
use std::sync::OnceLock;

/// Every device that has been listed, in a place that it keeps.
static DEVICES: [OnceLock<&'static Gpu>; MAX_DEVICES] = [const { OnceLock::new() }; MAX_DEVICES];

fn handle_of(gpu: &'static Gpu) -> Option<u64> {
    let place = DEVICES.iter().position(|place| *place.get_or_init(|| gpu) == gpu)?;
    Some(DEVICE + place as u64)
}

fn gpu_of(tag: u64, handle: u64) -> Result<&'static Gpu> {
    let found = DEVICES.get(handle.wrapping_sub(tag) as usize).and_then(OnceLock::get);
    found.copied().ok_or_else(|| {
        if tag == DEVICE { invalid("device", handle) } else { failure!("{FOREIGN_CONTEXT}") }
    })
}

pub(super) fn queue_of_context(context: u64) -> Result<Queue> {
    registry::queue_on(gpu_of(CONTEXT, context)?)
}

pub(super) fn queue_of(queue: u64) -> Result<Queue> {
    registry::queue_on(gpu_of(QUEUE, queue)?)
}

fn candidates(device_type: Option<String>) -> Result<Vec<&'static Gpu>> {
    let mut wanted = preferences::preferences(std::ptr::null_mut())?;
    wanted.device_type = device_type.unwrap_or(wanted.device_type);
    match select::choose(&wanted).and_then(|_| select::candidates(&wanted)) {
        // After a release, Halide needs a new context even to free a buffer.
        Err(_) if state::is_stopped() => {
            Ok(DEVICES.iter().filter_map(OnceLock::get).copied().collect())
        }
        found => found,
    }
}

/// # Safety
/// `list` is null or has room for `room` handles.
unsafe fn reply_list(handles: &[u64], room: u32, list: *mut u64, count: Option<&mut u32>) {
    if !list.is_null() {
        // SAFETY: the caller vouches for the room.
        unsafe {
            list.copy_from_nonoverlapping(handles.as_ptr(), handles.len().min(room as usize))
        };
    }
    count.into_iter().for_each(|count| *count = handles.len() as u32);
}

#[unsafe(export_name = "halide_ze_front_clGetPlatformIDs")]
unsafe extern "C" fn clGetPlatformIDs(room: u32, list: *mut u64, count: Option<&mut u32>) -> c_int {
    enter("clGetPlatformIDs", DEVICE_NOT_FOUND, || {
        // SAFETY: OpenCL's rule for this call.
        candidates(None).map(|_| unsafe { reply_list(&[PLATFORM], room, list, count) })
    })
}

#[unsafe(export_name = "halide_ze_front_clGetPlatformInfo")]
unsafe extern "C" fn clGetPlatformInfo(
    platform: u64,
    name: u32,
    room: usize,
    value: *mut u8,
    size: Option<&mut usize>,
) -> c_int {
    const CL_PLATFORM_NAME: u32 = 0x902;
    enter("clGetPlatformInfo", INVALID_VALUE, || {
        if (platform, name) != (PLATFORM, CL_PLATFORM_NAME) {
            return unsupported();
        }
        // Halide looks for its setting in the name, exactly as typed. Ours has matched it already.
        let typed = preferences::preferences(std::ptr::null_mut())?.platform;
        let names: Vec<_> = candidates(None)?.into_iter().map(select::platform_of).collect();
        Reply { room, value, size }.text(&(typed + " " + &names.join(", ")))
    })
}

#[unsafe(export_name = "halide_ze_front_clGetDeviceIDs")]
unsafe extern "C" fn clGetDeviceIDs(
    _platform: u64,
    types: u64,
    room: u32,
    list: *mut u64,
    count: Option<&mut u32>,
) -> c_int {
    const CL_DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
    enter("clGetDeviceIDs", DEVICE_NOT_FOUND, || {
        let named =
            [(2, "cpu"), (4, "gpu"), (8, "acc")].into_iter().filter(|(bit, _)| types & bit != 0);
        let gpus = candidates(
            (types != CL_DEVICE_TYPE_ALL).then(|| named.map(|(_, name)| name).collect()),
        )?;
        let handles: Vec<_> = gpus.into_iter().filter_map(handle_of).collect();
        // SAFETY: OpenCL's rule for this call.
        unsafe { reply_list(&handles, room, list, count) };
        Ok(())
    })
}

#[unsafe(export_name = "halide_ze_front_clGetDeviceInfo")]
unsafe extern "C" fn clGetDeviceInfo(
    device: u64,
    name: u32,
    room: usize,
    value: *mut u8,
    size: Option<&mut usize>,
) -> c_int {
    enter("clGetDeviceInfo", INVALID_VALUE, || {
        device_info::answer(
            gpu_of(DEVICE, device)?,
            (device - DEVICE) as u32,
            name,
            Reply { room, value, size },
        )
    })
}

#[unsafe(export_name = "halide_ze_front_clCreateContext")]
extern "C" fn clCreateContext(
    _properties: usize,
    count: u32,
    device: Option<&u64>,
    _notify: usize,
    _data: usize,
    status: Option<&mut c_int>,
) -> u64 {
    create("clCreateContext", OUT_OF_RESOURCES, status, || {
        let (1, Some(&device)) = (count, device) else { fail!("a context has one device") };
        pools::register_own();
        sharing::note_cl_context();
        let gpu = gpu_of(DEVICE, device)?;
        // After a release, Halide needs a new context even to free a buffer or to download a saved one.
        if !state::is_stopped() {
            registry::queue_on(gpu)?;
        }
        Ok(device - DEVICE + CONTEXT)
    })
}

#[unsafe(export_name = "halide_ze_front_clGetContextInfo")]
unsafe extern "C" fn clGetContextInfo(
    context: u64,
    name: u32,
    room: usize,
    value: *mut u8,
    size: Option<&mut usize>,
) -> c_int {
    const CL_CONTEXT_DEVICES: u32 = 0x1081;
    enter("clGetContextInfo", INVALID_CONTEXT, || match gpu_of(CONTEXT, context).map(|_| name)? {
        CL_CONTEXT_DEVICES => {
            Reply { room, value, size }.bytes(&(context - CONTEXT + DEVICE).to_ne_bytes())
        }
        _ => unsupported(),
    })
}

#[unsafe(export_name = "halide_ze_front_clReleaseContext")]
extern "C" fn clReleaseContext(context: u64) -> c_int {
    // At exit, Halide's destructor may have had to wait for another thread, and now has its lock.
    gate::renew_reservation();
    // A failure goes to the log alone: after one, Halide never gives up its own lock.
    leave("clReleaseContext", INVALID_CONTEXT, || {
        gpu_of(CONTEXT, context).and_then(|_| registry::release(registry::ContextKey(0)))
    });
    SUCCESS
}

#[unsafe(export_name = "halide_ze_front_clCreateCommandQueue")]
extern "C" fn clCreateCommandQueue(
    context: u64,
    _device: u64,
    _properties: u64,
    status: Option<&mut c_int>,
) -> u64 {
    create("clCreateCommandQueue", INVALID_CONTEXT, status, || {
        gpu_of(CONTEXT, context).map(|_| context - CONTEXT + QUEUE)
    })
}

#[unsafe(export_name = "halide_ze_front_clReleaseCommandQueue")]
extern "C" fn clReleaseCommandQueue(queue: u64) -> c_int {
    // As in `clReleaseContext`.
    leave("clReleaseCommandQueue", INVALID_CONTEXT, || gpu_of(QUEUE, queue).map(drop));
    SUCCESS
}
