//! One platform, its devices, and contexts and queues, which hold nothing but their device.

use super::entry::{create, enter, invalid, leave, unsupported};
use super::reply::Reply;
use super::status::{DEVICE_NOT_FOUND, INVALID_CONTEXT, INVALID_VALUE, OUT_OF_RESOURCES, SUCCESS};
use crate::error::{Result, fail, failure};
use crate::ffi::common::queue::{CL_CONTEXT_TAG, FOREIGN_CONTEXT};
use crate::ffi::common::{pools, preferences, sharing};
use crate::lock;
use crate::runtime::device::Queue;
use crate::runtime::kernel::{MAX_CONSTANT_ARGS, MAX_CONSTANT_BYTES};
use crate::runtime::lifecycle::registry;
use crate::runtime::lifecycle::select;
use crate::runtime::state;
use crate::settings::SETTINGS;
use crate::ze::Gpu;
use std::ffi::c_int;
use std::sync::{Mutex, Once};

const PLATFORM: u64 = 0x5a60 << 48;
/// Each of these three handles is its tag plus a position in `DEVICES`.
const DEVICE: u64 = 0x5a61 << 48;
const CONTEXT: u64 = CL_CONTEXT_TAG << 48;
const QUEUE: u64 = 0x5a63 << 48;

static DEVICES: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());

fn gpu_of(tag: u64, handle: u64) -> Result<&'static Gpu> {
    let found = lock(&DEVICES).get(handle.wrapping_sub(tag) as usize).copied();
    found.ok_or_else(|| {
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
        Err(_) if state::is_exiting() => Ok(lock(&DEVICES).clone()),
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
        let mut known = lock(&DEVICES);
        let handle = |gpu| {
            if !known.contains(&gpu) {
                known.push(gpu);
            }
            DEVICE + known.iter().take_while(|&&other| other != gpu).count() as u64
        };
        // SAFETY: OpenCL's rule for this call.
        unsafe { reply_list(&gpus.into_iter().map(handle).collect::<Vec<_>>(), room, list, count) };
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
        let (gpu, reply) = (gpu_of(DEVICE, device)?, Reply { room, value, size });
        let narrow = |number: u32| number.to_ne_bytes().to_vec();
        let wide = |number: u64| number.to_ne_bytes().to_vec();
        let bytes = match name {
            // MAX_COMPUTE_UNITS. Halide takes the device with the most, so this is our ranking.
            0x1002 => narrow(
                2 * u32::from(select::type_of(gpu) == "gpu") * 1000
                    + 1000 * u32::from(!gpu.integrated)
                    + 999
                    - (device - DEVICE) as u32,
            ),
            0x1003 => narrow(3),                  // MAX_WORK_ITEM_DIMENSIONS
            0x1004 => wide(gpu.max_group.into()), // MAX_WORK_GROUP_SIZE
            0x1005 => gpu.max_group_size.map(|n| wide(n.into())).concat(), // MAX_WORK_ITEM_SIZES
            0x1010 => wide(gpu.max_allocation),   // MAX_MEM_ALLOC_SIZE
            0x1019 => narrow(8),                  // MEM_BASE_ADDR_ALIGN, in bits
            0x101f => wide(gpu.memory),           // GLOBAL_MEM_SIZE
            0x1020 => wide(MAX_CONSTANT_BYTES),   // MAX_CONSTANT_BUFFER_SIZE
            0x1021 => narrow(MAX_CONSTANT_ARGS),  // MAX_CONSTANT_ARGS
            0x1023 => wide(gpu.local_memory.into()), // LOCAL_MEM_SIZE
            0x102b => return reply.text(&gpu.name), // NAME
            0x102c => return reply.text(&format!("{:#06x}", gpu.vendor)), // VENDOR
            0x102d => return reply.text(&gpu.driver_build().to_string()), // DRIVER_VERSION
            0x102e => return reply.text("FULL_PROFILE"), // PROFILE
            0x102f => return reply.text("OpenCL 1.2 halide-ze"), // VERSION
            _ => return unsupported(),
        };
        reply.bytes(&bytes)
    })
}

fn warn_that_flags_go_unchecked() {
    static WARNING: Once = Once::new();
    if SETTINGS.check {
        WARNING.call_once(|| log::warn!("HL_ZE_CHECK cannot check dirty flags under the preload or the JIT, where Halide's own runtime \
                 keeps them; link the program with HalideZe::static"));
    }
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
        warn_that_flags_go_unchecked();
        match registry::queue_on(gpu_of(DEVICE, device)?) {
            // Halide's destructor releases its context under threads that are still running. They make
            // another, and abort unless that has the handle under which their programs are kept.
            Err(error) if !state::is_exiting() => Err(error),
            _ => Ok(device - DEVICE + CONTEXT),
        }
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
    // A failure goes to the log alone: after one, Halide never gives up its own lock.
    leave("clReleaseContext", INVALID_CONTEXT, || {
        gpu_of(CONTEXT, context).and_then(|_| registry::release(registry::Key(0)))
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
