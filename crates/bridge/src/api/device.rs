//! Drivers, devices and contexts.

use crate::argument::{In, Out};
use crate::cl::*;
use crate::objects::device::{Context, DEVICES, Device};
use crate::objects::handles;
use crate::result::Result;
use sha2::{Digest, Sha256};
use ze_sys::*;

fn c_name(text: &str) -> [u8; 256] {
    let mut name = [0; 256];
    name[..255].iter_mut().zip(text.bytes()).for_each(|(to, from)| *to = from);
    name
}

pub fn zeInit(_flags: u32) -> Result {
    if DEVICES.is_empty() { Err(Status::ERROR_UNINITIALIZED) } else { Ok(()) }
}

pub fn zeInitDrivers(
    count: Out<u32>,
    drivers: Out<Handle>,
    _desc: Out<ze_init_driver_type_desc_t>,
) -> Result {
    zeInit(0)?;
    zeDriverGet(count, drivers)
}

pub fn zeDriverGet(count: Out<u32>, drivers: Out<Handle>) -> Result {
    drivers.list(count, &DEVICES.iter().map(Device::handle).collect::<Vec<_>>())
}

pub fn zeDriverGetApiVersion(driver: Handle, version: Out<u32>) -> Result {
    version.set(api_version(Device::from_handle(driver)?.traits.api_minor))
}

pub fn zeDriverGetProperties(driver: Handle, out: Out<ze_driver_properties_t>) -> Result {
    let build = Device::from_handle(driver)?.traits.driver_build;
    out.edit(|out| out.driverVersion = 0x0103_0000 + build)
}

pub fn zeDriverGetExtensionProperties(
    driver: Handle,
    count: Out<u32>,
    out: Out<ze_driver_extension_properties_t>,
) -> Result {
    let device = Device::from_handle(driver)?;
    let import = device.imports_host_memory().then_some(HOST_IMPORT_EXTENSION);
    let ends_early = device.traits.ends_early.then_some(ENDS_EARLY_EXTENSION);
    let names = [device.relaxed_limits().0].into_iter().chain(import).chain(ends_early);
    let entry = |name| ze_driver_extension_properties_t { name: c_name(name), version: 1 << 16 };
    out.list(count, &names.map(entry).collect::<Vec<_>>())
}

pub fn zeDeviceGet(driver: Handle, count: Out<u32>, devices: Out<Handle>) -> Result {
    devices.list(count, &[Device::from_handle(driver)?.handle()])
}

pub fn zeDeviceGetProperties(device: Handle, out: Out<ze_device_properties_t>) -> Result {
    let device = Device::from_handle(device)?;
    let traits = &device.traits;
    out.edit(|out| {
        *out = ze_device_properties_t {
            stype: out.stype,
            pNext: out.pNext,
            r#type: traits.kind,
            vendorId: traits.vendor,
            deviceId: traits.pci_id,
            flags: if traits.integrated { ZE_DEVICE_PROPERTY_FLAG_INTEGRATED } else { 0 },
            maxMemAllocSize: traits.max_allocation,
            numEUsPerSubslice: device.info(CL_DEVICE_MAX_COMPUTE_UNITS),
            numSubslicesPerSlice: 1,
            numSlices: 1,
            timerResolution: if out.stype == DEVICE_PROPERTIES_1_2 { 1_000_000_000 } else { 1 },
            timestampValidBits: 64,
            kernelTimestampValidBits: 64,
            uuid: traits.uuid,
            name: c_name(&traits.name),
            ..Default::default()
        }
    })
}

pub fn zeDeviceGetComputeProperties(
    device: Handle,
    out: Out<ze_device_compute_properties_t>,
) -> Result {
    let device = Device::from_handle(device)?;
    let sizes: Vec<usize> = device.info(CL_DEVICE_MAX_WORK_ITEM_SIZES);
    let size = |axis| sizes.get(axis).map_or(1, |&size: &usize| size as u32);
    out.edit(|out| {
        out.maxTotalGroupSize = device.traits.max_group;
        [out.maxGroupSizeX, out.maxGroupSizeY, out.maxGroupSizeZ] =
            [0, 1, 2].map(|axis| size(axis).min(device.traits.max_group));
        [out.maxGroupCountX, out.maxGroupCountY, out.maxGroupCountZ] = [u32::MAX; 3];
        out.maxSharedLocalMemory = device.traits.local_memory;
        out.numSubGroupSizes = 0;
    })
}

pub fn zeDeviceGetModuleProperties(
    device: Handle,
    out: Out<ze_device_module_properties_t>,
) -> Result {
    let device = Device::from_handle(device)?;
    let flag = |present, flag| if present { flag } else { 0 };
    let rounds =
        device.info::<u64>(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
    let spirv = device.info::<String>(CL_DEVICE_IL_VERSION).contains("SPIR-V");
    // A native binary fits one version of this bridge and of the OpenCL driver under it.
    let compiler = Sha256::new()
        .chain_update(env!("CARGO_PKG_VERSION"))
        .chain_update(device.info::<String>(CL_DEVICE_VERSION))
        .chain_update(device.info::<String>(CL_DRIVER_VERSION))
        .finalize();
    out.edit(|out| {
        out.flags = flag(device.traits.fp16, ZE_DEVICE_MODULE_FLAG_FP16)
            | flag(device.traits.fp64, ZE_DEVICE_MODULE_FLAG_FP64);
        out.fp32flags = flag(rounds, ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT);
        out.spirvVersionSupported = if spirv { api_version(2) } else { 0 };
        out.maxArgumentsSize = device.info::<usize>(CL_DEVICE_MAX_PARAMETER_SIZE) as u32;
        out.nativeKernelSupported.copy_from_slice(&compiler[..16]);
    })
}

pub fn zeDeviceGetCommandQueueGroupProperties(
    device: Handle,
    count: Out<u32>,
    out: Out<ze_command_queue_group_properties_t>,
) -> Result {
    let copy = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    let groups = [ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | copy, copy].map(|flags| {
        ze_command_queue_group_properties_t { flags, numQueues: 1, ..Default::default() }
    });
    out.list(count, &groups[..1 + usize::from(Device::from_handle(device)?.traits.copy_engine)])
}

pub fn zeDeviceGetMemoryProperties(
    device: Handle,
    count: Out<u32>,
    out: Out<ze_device_memory_properties_t>,
) -> Result {
    let totalSize = Device::from_handle(device)?.traits.memory;
    out.list(count, &[ze_device_memory_properties_t { totalSize, ..Default::default() }])
}

pub fn zeDeviceGetMemoryAccessProperties(
    device: Handle,
    out: Out<ze_device_memory_access_properties_t>,
) -> Result {
    let is_fine_grained = Device::from_handle(device)?.traits.fine_grained;
    let of_the_host = if is_fine_grained { ZE_MEMORY_ACCESS_CAP_FLAG_RW } else { 0 };
    out.edit(|out| {
        *out = ze_device_memory_access_properties_t {
            stype: out.stype,
            pNext: out.pNext,
            hostAllocCapabilities: of_the_host,
            deviceAllocCapabilities: ZE_MEMORY_ACCESS_CAP_FLAG_RW,
            sharedSingleDeviceAllocCapabilities: of_the_host,
            ..Default::default()
        }
    })
}

pub fn zeDeviceGetImageProperties(
    device: Handle,
    out: Out<ze_device_image_properties_t>,
) -> Result {
    let device = Device::from_handle(device)?;
    out.edit(|out| {
        out.maxImageDims1D = device.info::<usize>(CL_DEVICE_IMAGE2D_MAX_WIDTH) as u32;
        out.maxImageDims2D = device.info::<usize>(CL_DEVICE_IMAGE2D_MAX_HEIGHT) as u32;
        out.maxImageDims3D = device.info::<usize>(CL_DEVICE_IMAGE3D_MAX_DEPTH) as u32;
    })
}

pub fn zeDeviceGetExternalMemoryProperties(
    device: Handle,
    out: Out<ze_device_external_memory_properties_t>,
) -> Result {
    let maps = Device::from_handle(device)?.traits.reaches_host;
    let types = if maps { ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF } else { 0 };
    out.edit(|out| out.memoryAllocationImportTypes = types)
}

/// OpenCL reports a failed device only through its events.
pub fn zeDeviceGetStatus(device: Handle) -> Result {
    Device::from_handle(device).map(drop)
}

pub fn zeDeviceGetGlobalTimestamps(device: Handle, host: Out<u64>, on_device: Out<u64>) -> Result {
    // `clGetDeviceAndHostTimer` is optional; every device stamps the moment that a command is queued.
    let device = Device::from_handle(device)?;
    let queue = Queue::create(device.context()?, device.id(), CL_QUEUE_PROFILING_ENABLE)?;
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &raw mut now) };
    let marker = queue.marker()?;
    call!(clFinish(queue.raw()))?;
    host.set(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)?;
    on_device.set(marker.time(CL_PROFILING_COMMAND_QUEUED)?)
}

pub fn zeContextCreate(driver: Handle, _desc: In<ze_context_desc_t>, out: Out<Handle>) -> Result {
    let device = Device::from_handle(driver)?;
    device.context()?;
    out.set(handles::insert(Context { device }))
}

pub fn zeContextDestroy(context: Handle) -> Result {
    handles::destroy::<Context>(context)
}
