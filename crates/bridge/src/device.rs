//! Drivers, devices and contexts.

use crate::argument::{In, Out};
use crate::cl::{self, *};
use crate::testing::pose;
use crate::{Result, handles};
use sha2::{Digest, Sha256};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicUsize;
use std::sync::{LazyLock, OnceLock};
use ze_sys::*;

/// What a device tells its clients. Tests may overwrite it with a pose.
#[derive(Clone)]
pub struct Traits {
    pub name: String,
    pub kind: u32,
    pub vendor: u32,
    /// With `uuid`, this lets a client recognise a GPU that it also sees through its own driver.
    /// Each is zero where OpenCL does not tell.
    pub pci_id: u32,
    pub uuid: [u8; 16],
    pub api_minor: u32,
    pub driver_build: u32,
    pub integrated: bool,
    pub copy_engine: bool,
    /// Its copy engine drops half of each copy.
    pub lossy: bool,
    pub takes_source: bool,
    /// Exit may destroy the OpenCL driver before the application's globals. Only PoCL is known to last.
    pub ends_early: bool,
    pub memory: u64,
    pub max_allocation: u64,
    pub max_group: u32,
    /// A limit on every kernel's group, beside the one that OpenCL gives for it.
    pub max_kernel_group: u32,
    /// Bytes added to the spills that OpenCL reports for each kernel.
    pub extra_spill: u32,
    pub local_memory: u32,
    pub fp16: bool,
    pub fp64: bool,
}

pub struct Device {
    id: usize,
    pub traits: Traits,
    pub is_cpu: bool,
    pub is_pocl: bool,
    /// Host and device may use one SVM allocation with no mapping.
    pub fine_grained: bool,
    /// Kernels can address any host memory.
    pub reaches_host: bool,
    /// Bytes of device memory that clients hold.
    pub allocated: AtomicUsize,
    context: OnceLock<cl::Context>,
}

/// In the order of their ordinals.
#[derive(Clone, Copy, PartialEq)]
pub enum QueueGroup {
    Compute,
    CopyOnly,
}

pub struct Context {
    pub device: &'static Device,
}

/// Driver and device handles are both a position in this list, plus one.
static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let mut found = Vec::new();
    for platform in cl3::platform::get_platform_ids().unwrap_or_default() {
        let name = cl3::platform::get_platform_info(platform, CL_PLATFORM_NAME);
        let name = name.map(String::from).unwrap_or_default();
        for id in cl3::device::get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            found.extend(Device::describe(id, &name));
        }
    }
    found
});

fn info<T: From<cl3::info_type::InfoType> + Default>(id: cl_device_id, name: u32) -> T {
    cl3::device::get_device_info(id, name).map(T::from).unwrap_or_default()
}

fn has_extension(id: cl_device_id, name: &str) -> bool {
    info::<String>(id, CL_DEVICE_EXTENSIONS).split_whitespace().any(|listed| listed == name)
}

impl Device {
    fn describe(id: cl_device_id, platform: &str) -> Vec<Device> {
        let svm: u64 = info(id, CL_DEVICE_SVM_CAPABILITIES);
        if svm & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER == 0 {
            return Vec::new();
        }
        let kind: u64 = info(id, CL_DEVICE_TYPE);
        let is_cpu = kind & CL_DEVICE_TYPE_CPU != 0;
        let fine_grained = svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0;
        let is_pocl = platform == "Portable Computing Language";
        let name: String = info(id, CL_DEVICE_NAME);
        let tells_pci_id = !is_cpu && has_extension(id, "cl_intel_device_attribute_query");
        let traits = Traits {
            name: format!("{} ({platform}, through the OpenCL bridge)", name.trim()),
            kind: match kind & CL_DEVICE_TYPE_GPU {
                0 if is_cpu => ZE_DEVICE_TYPE_CPU,
                0 => ZE_DEVICE_TYPE_MCA,
                _ => ZE_DEVICE_TYPE_GPU,
            },
            vendor: info(id, CL_DEVICE_VENDOR_ID),
            pci_id: if tells_pci_id { info(id, CL_DEVICE_ID_INTEL) } else { 0 },
            uuid: if has_extension(id, "cl_khr_device_uuid") {
                info(id, CL_DEVICE_UUID_KHR)
            } else {
                [0; 16]
            },
            api_minor: 10,
            driver_build: 1,
            integrated: fine_grained && info::<u32>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
            copy_engine: false,
            lossy: false,
            takes_source: true,
            ends_early: !is_pocl,
            memory: info(id, CL_DEVICE_GLOBAL_MEM_SIZE),
            max_allocation: info(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            max_group: info::<usize>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) as u32,
            max_kernel_group: u32::MAX,
            extra_spill: 0,
            local_memory: info::<u64>(id, CL_DEVICE_LOCAL_MEM_SIZE) as u32,
            fp16: has_extension(id, "cl_khr_fp16"),
            fp64: has_extension(id, "cl_khr_fp64"),
        };
        let reaches_host = is_cpu || svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
        let device = |traits| Device {
            id: id as usize,
            traits,
            is_cpu,
            is_pocl,
            fine_grained,
            reaches_host,
            allocated: AtomicUsize::new(0),
            context: OnceLock::new(),
        };
        pose::apply(traits).into_iter().map(device).collect()
    }

    pub fn from_handle(handle: Handle) -> Result<&'static Device> {
        DEVICES.get(handle.0.wrapping_sub(1)).ok_or(Status::ERROR_INVALID_NULL_HANDLE)
    }

    pub fn handle(&self) -> Handle {
        Handle(DEVICES.iter().position(|device| std::ptr::eq(device, self)).map_or(0, |at| at + 1))
    }

    pub fn id(&self) -> cl_device_id {
        self.id as cl_device_id
    }

    pub fn info<T: From<cl3::info_type::InfoType> + Default>(&self, name: u32) -> T {
        info(self.id(), name)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        has_extension(self.id(), name)
    }

    pub fn queue_group(&self, ordinal: u32) -> Result<QueueGroup> {
        match ordinal {
            0 => Ok(QueueGroup::Compute),
            1 if self.traits.copy_engine => Ok(QueueGroup::CopyOnly),
            _ => Err(Status::ERROR_INVALID_ARGUMENT),
        }
    }

    /// Like Intel's, a driver that predates the in-order flags accepts them and ignores them.
    pub fn has_in_order_lists(&self) -> bool {
        self.traits.api_minor >= 7
    }

    /// The OpenCL context, which all Level Zero contexts on this device share.
    pub fn context(&self) -> Result<&cl::Context> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let created = cl3::context::create_context(&[self.id()], null(), None, null_mut());
        let created = cl::Context::new(created)?;
        Ok(self.context.get_or_init(|| created))
    }

    pub fn imports_host_memory(&self) -> bool {
        self.reaches_host && self.traits.api_minor >= 10
    }

    /// Only a device that poses as old has the experimental form.
    pub fn relaxed_limits(&self) -> (&'static str, u32) {
        RELAXED_LIMITS[usize::from(self.traits.api_minor >= 10)]
    }
}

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
    let maps = Device::from_handle(device)?.reaches_host;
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
    handles::create(&out, Context { device })
}

pub fn zeContextDestroy(context: Handle) -> Result {
    handles::destroy::<Context>(context)
}
