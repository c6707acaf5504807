//! The driver under the layer, and what it says of its devices.

use std::sync::OnceLock;
use ze_sys::*;

const INTEL: u32 = 0x8086;
/// The build of Intel's driver from which API 1.6 has in-order lists.
const IN_ORDER_FROM: u32 = 32149;

/// What a kernel does with one of its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Parameter {
    Value,
    Memory { writes: bool },
    Image { writes: bool },
}

/// The table, and answers to what Level Zero has no query for.
pub struct Driver {
    pub api: &'static Api,
    /// A kernel's parameters, if they are known.
    pub parameters: fn(Handle) -> Option<Vec<Parameter>>,
    /// Whether a device's copy engine is to drop half of each copy.
    pub is_lossy: fn(Handle) -> bool,
}

static WRAPPED: OnceLock<Driver> = OnceLock::new();

/// Puts a driver under the layer, unless there is one already.
pub fn wrap(driver: impl FnOnce() -> Driver) {
    WRAPPED.get_or_init(driver);
}

pub fn wrapped() -> &'static Driver {
    WRAPPED.get().expect("the loader asks for the tables before it calls")
}

/// The queue group on which a list or a queue runs, with its device.
#[derive(Clone, Copy)]
pub struct QueueTraits {
    pub context: Handle,
    pub is_intel_gpu: bool,
    pub is_discrete: bool,
    pub pci_id: u32,
    pub driver_build: u32,
    /// An older driver accepts the in-order flags and ignores them.
    pub has_in_order_lists: bool,
    pub is_copy_only: bool,
    pub is_lossy: bool,
}

impl QueueTraits {
    pub fn describe(driver: Handle, context: Handle, device: Handle, group: u32) -> QueueTraits {
        let Driver { api, is_lossy, .. } = wrapped();
        let mut version = 0;
        let mut of_driver = ze_driver_properties_t::default();
        let mut of_device = ze_device_properties_t::default();
        let mut groups = [ze_command_queue_group_properties_t::default(); 8];
        let mut count = groups.len() as u32;
        // SAFETY: the driver has just accepted the handles, and each result has room.
        unsafe {
            let _ = (api.zeDriverGetApiVersion)(driver, &raw mut version);
            let _ = (api.zeDriverGetProperties)(driver, &raw mut of_driver);
            let _ = (api.zeDeviceGetProperties)(device, &raw mut of_device);
            let out = groups.as_mut_ptr();
            let _ = (api.zeDeviceGetCommandQueueGroupProperties)(device, &raw mut count, out);
        }
        let driver_build = of_driver.driverVersion & 0xffff;
        let flags = groups[group as usize].flags;
        let is_copy_only = flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE == 0;
        QueueTraits {
            context,
            is_intel_gpu: of_device.vendorId == INTEL && of_device.r#type == ZE_DEVICE_TYPE_GPU,
            is_discrete: of_device.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED == 0,
            pci_id: of_device.deviceId,
            driver_build,
            has_in_order_lists: version >= api_version(7)
                || (version == api_version(6) && driver_build >= IN_ORDER_FROM),
            is_copy_only,
            is_lossy: is_copy_only && is_lossy(device),
        }
    }
}
