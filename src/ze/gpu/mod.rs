//! A physical device, with all that the runtime needs to know about it.

mod intel;

use super::loader::Driver;
use super::{call, list_of, text_of};
use crate::error::Result;
use ze_sys::*;

pub use intel::Generation;

pub struct Gpu {
    pub driver: Driver,
    pub handle: Handle,
    pub name: String,
    /// A `ze_device_type_t`.
    pub kind: u32,
    pub vendor: u32,
    pub pci_id: u32,
    /// Tells two cards of one model apart. It is zero where the driver does not know.
    pub uuid: [u8; 16],
    pub integrated: bool,
    pub api_version: u32,
    pub driver_version: u32,
    /// Names the kind of native binary that the device runs.
    pub native_format: [u8; 16],
    pub memory: u64,
    pub max_allocation: u64,
    pub max_group: u32,
    pub max_group_size: [u32; 3],
    pub max_group_count: [u32; 3],
    pub local_memory: u32,
    /// The largest extent of an image of one, two and three dimensions.
    pub max_image: [u32; 3],
    pub fp16: bool,
    pub fp64: bool,
    /// Whether it can round the quotients and square roots of floats correctly.
    pub correct_rounding: bool,
    pub compute_group: u32,
    pub copy_group: Option<u32>,
    /// The `stype` that lifts `max_allocation`, if the driver has one.
    pub relaxed_limits: Option<u32>,
    /// Whether kernels can use pinned memory. Copies always can.
    pub kernels_reach_host: bool,
    pub imports_host_memory: bool,
    pub imports_dma_buf: bool,
    /// Exit destroys the driver before the application's globals.
    pub ends_early: bool,
    pub ticks_per_second: u64,
    /// The low bits that the device's clock and its kernel timestamps both keep.
    pub timestamp_bits: u32,
}

/// There is one `Gpu` for each device, so they are compared by address.
impl PartialEq for Gpu {
    fn eq(&self, other: &Gpu) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Gpu {
    /// The driver's devices that can run a kernel. An NPU is listed by Level Zero, but cannot.
    pub fn enumerate(driver: Driver) -> Result<Vec<Gpu>> {
        let devices = list_of(|count, out| call!(driver, zeDeviceGet(driver.handle, count, out)))?;
        devices.into_iter().filter_map(|device| Gpu::describe(driver, device).transpose()).collect()
    }

    fn describe(driver: Driver, handle: Handle) -> Result<Option<Gpu>> {
        macro_rules! properties {
            ($name:ident, $of:expr, $initial:expr) => {{
                let mut value = $initial;
                call!(driver, $name($of, &raw mut value))?;
                value
            }};
        }
        let version = properties!(zeDriverGetApiVersion, driver.handle, 0);
        let in_hertz = version >= api_version(2);
        let stype = if in_hertz { DEVICE_PROPERTIES_1_2 } else { ze_device_properties_t::STYPE };
        let device = ze_device_properties_t { stype, ..Default::default() };
        let device = properties!(zeDeviceGetProperties, handle, device);
        if device.r#type == ZE_DEVICE_TYPE_VPU {
            return Ok(None);
        }
        let groups = list_of(|count, out| {
            call!(driver, zeDeviceGetCommandQueueGroupProperties(handle, count, out))
        })?;
        let (compute, copy) = (
            ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE,
            ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
        );
        let group =
            |mask, flags| groups.iter().position(|g| g.flags & mask == flags).map(|at| at as u32);
        let Some(compute_group) = group(compute, compute) else { return Ok(None) };

        let own =
            properties!(zeDriverGetProperties, driver.handle, ze_driver_properties_t::default());
        let limits = ze_device_compute_properties_t::default();
        let limits = properties!(zeDeviceGetComputeProperties, handle, limits);
        let module = ze_device_module_properties_t::default();
        let module = properties!(zeDeviceGetModuleProperties, handle, module);
        let image = ze_device_image_properties_t::default();
        let image = properties!(zeDeviceGetImageProperties, handle, image);
        let access = ze_device_memory_access_properties_t::default();
        let access = properties!(zeDeviceGetMemoryAccessProperties, handle, access);
        let mut external = ze_device_external_memory_properties_t::default();
        match call!(driver, zeDeviceGetExternalMemoryProperties(handle, &raw mut external)) {
            Err(error) if error.may_pass() => return Err(error),
            Err(error) => log::info!("{} imports no dma-buf: {error}", text_of(&device.name)),
            Ok(()) => {}
        }
        let memories =
            list_of(|count, out| call!(driver, zeDeviceGetMemoryProperties(handle, count, out)))?;
        let extensions = list_of(|count, out| {
            call!(driver, zeDriverGetExtensionProperties(driver.handle, count, out))
        })?;
        let has = |name| extensions.iter().any(|extension| text_of(&extension.name) == name);
        let resolution = device.timerResolution.max(1);
        Ok(Some(Gpu {
            driver,
            handle,
            name: text_of(&device.name),
            kind: device.r#type,
            vendor: device.vendorId,
            pci_id: device.deviceId,
            uuid: device.uuid,
            integrated: device.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0,
            api_version: version,
            driver_version: own.driverVersion,
            native_format: module.nativeKernelSupported,
            memory: memories.iter().map(|m| m.totalSize).sum::<u64>().max(1),
            max_allocation: device.maxMemAllocSize,
            max_group: limits.maxTotalGroupSize,
            max_group_size: [limits.maxGroupSizeX, limits.maxGroupSizeY, limits.maxGroupSizeZ],
            max_group_count: [limits.maxGroupCountX, limits.maxGroupCountY, limits.maxGroupCountZ],
            local_memory: limits.maxSharedLocalMemory,
            max_image: [image.maxImageDims1D, image.maxImageDims2D, image.maxImageDims3D],
            fp16: module.flags & ZE_DEVICE_MODULE_FLAG_FP16 != 0,
            fp64: module.flags & ZE_DEVICE_MODULE_FLAG_FP64 != 0,
            correct_rounding: module.fp32flags & ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT != 0,
            compute_group,
            copy_group: group(compute | copy, copy),
            relaxed_limits: RELAXED_LIMITS.iter().find(|form| has(form.0)).map(|form| form.1),
            kernels_reach_host: access.hostAllocCapabilities & ZE_MEMORY_ACCESS_CAP_FLAG_RW != 0,
            imports_host_memory: has(HOST_IMPORT_EXTENSION),
            imports_dma_buf: external.memoryAllocationImportTypes
                & ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF
                != 0,
            ends_early: has(ENDS_EARLY_EXTENSION),
            ticks_per_second: if in_hertz { resolution } else { 1_000_000_000 / resolution }.max(1),
            timestamp_bits: device
                .timestampValidBits
                .min(device.kernelTimestampValidBits)
                .clamp(1, 64),
        }))
    }

    /// The device's clock, in ticks.
    pub fn now(&self) -> Result<u64> {
        let (mut host, mut device) = (0, 0);
        call!(
            self.driver,
            zeDeviceGetGlobalTimestamps(self.handle, &raw mut host, &raw mut device)
        )?;
        Ok(device)
    }
}
