//! Devices and contexts.

use crate::cl::completion::Waiting;
use crate::cl::{self, *};
use crate::result::Result;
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
    /// Host and device may use one SVM allocation with no mapping.
    pub fine_grained: bool,
    /// Kernels can address any host memory.
    pub reaches_host: bool,
    pub copy_engine: bool,
    /// Its copy engine drops half of each copy.
    #[cfg_attr(not(feature = "testing"), expect(dead_code))]
    pub lossy: bool,
    pub takes_source: bool,
    /// Whether a module's source may stand in for its binary, which is quicker to give and slower to load.
    pub source_stands_in: bool,
    /// Its host memory is mapped as Intel's driver maps it, so a forked child shares that with its parent.
    pub shares_host_pages: bool,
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
    pub is_nvidia: bool,
    /// Bytes of device memory that clients hold.
    pub allocated: AtomicUsize,
    context: OnceLock<cl::Context>,
    unordered_queue: OnceLock<Queue>,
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

/// Makes one OpenCL device appear as any number of others. It is set before the first call, or never.
pub static POSE: OnceLock<fn(Traits) -> Vec<Traits>> = OnceLock::new();

/// Driver and device handles are both a position in this list, plus one.
pub static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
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
        let is_nvidia = platform == "NVIDIA CUDA";
        // That driver keeps a byte of local memory, and aligns Halide's argument of `int16`s after it.
        let kept_local_memory = if is_nvidia { 64 } else { 0 };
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
            fine_grained,
            reaches_host: is_cpu || svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0,
            copy_engine: false,
            lossy: false,
            takes_source: true,
            source_stands_in: true,
            shares_host_pages: false,
            ends_early: !is_pocl,
            memory: info(id, CL_DEVICE_GLOBAL_MEM_SIZE),
            max_allocation: info(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            max_group: info::<usize>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) as u32,
            max_kernel_group: u32::MAX,
            extra_spill: 0,
            local_memory: info::<u64>(id, CL_DEVICE_LOCAL_MEM_SIZE) as u32 - kept_local_memory,
            fp16: has_extension(id, "cl_khr_fp16"),
            fp64: has_extension(id, "cl_khr_fp64"),
        };
        let device = |traits| Device {
            id: id as usize,
            traits,
            is_cpu,
            is_pocl,
            is_nvidia,
            allocated: AtomicUsize::new(0),
            context: OnceLock::new(),
            unordered_queue: OnceLock::new(),
        };
        let pose = POSE.get().copied().unwrap_or(|real| vec![real]);
        pose(traits).into_iter().map(device).collect()
    }

    pub fn from_handle(handle: Handle) -> Result<&'static Device> {
        DEVICES.get(handle.0.wrapping_sub(1)).ok_or(Status::ERROR_INVALID_NULL_HANDLE)
    }

    /// Its position in [`DEVICES`].
    pub fn position(&self) -> usize {
        DEVICES.iter().take_while(|&device| !std::ptr::eq(device, self)).count()
    }

    pub fn handle(&self) -> Handle {
        Handle(self.position() + 1)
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

    /// A CPU device needs the core that polling would take, and a GPU's callbacks may come late.
    pub fn waiting(&self) -> Waiting {
        if self.is_cpu { Waiting::Sleep } else { Waiting::Poll }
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

    /// A queue whose commands wait only for the events that they name.
    pub fn unordered_queue(&self) -> Result<&Queue> {
        if let Some(queue) = self.unordered_queue.get() {
            return Ok(queue);
        }
        let created =
            Queue::create(self.context()?, self.id(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
        Ok(self.unordered_queue.get_or_init(|| created))
    }

    pub fn imports_host_memory(&self) -> bool {
        self.traits.reaches_host && self.traits.api_minor >= 10
    }

    /// Only a device that poses as old has the experimental form.
    pub fn relaxed_limits(&self) -> (&'static str, u32) {
        RELAXED_LIMITS[usize::from(self.traits.api_minor >= 10)]
    }
}
