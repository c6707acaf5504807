//! Descriptors and property structures. `Default` gives zeroes under the right `stype`.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

/// What the layout test compares with the C declaration of a structure.
pub struct Layout {
    pub name: &'static str,
    pub size: usize,
    pub stype: Option<u32>,
    /// Name, offset and size.
    pub fields: &'static [(&'static str, usize, usize)],
}

macro_rules! structs {
    (
        plain { $($plain:ident { $($pf:ident: $pt:ty),* })* }
        typed { $($typed:ident = $stype:literal { $($tf:ident: $tt:ty),* })* }
    ) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug, PartialEq)]
            pub struct $plain { $(pub $pf: $pt),* }

            impl Default for $plain {
                fn default() -> Self {
                    // SAFETY: the fields are integers, for which zero is valid.
                    unsafe { std::mem::zeroed() }
                }
            }
        )*
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $typed { pub stype: u32, pub pNext: *const c_void, $(pub $tf: $tt),* }

            impl $typed {
                pub const STYPE: u32 = $stype;
            }

            impl Default for $typed {
                fn default() -> Self {
                    // SAFETY: the fields are integers and raw pointers, for which zero is valid.
                    Self { stype: $stype, ..unsafe { std::mem::zeroed() } }
                }
            }
        )*
        pub const LAYOUTS: &[Layout] = &[
            $(Layout {
                name: stringify!($plain),
                size: size_of::<$plain>(),
                stype: None,
                fields: &[$((stringify!($pf), offset_of!($plain, $pf), size_of::<$pt>())),*],
            },)*
            $(Layout {
                name: stringify!($typed),
                size: size_of::<$typed>(),
                stype: Some($stype),
                fields: &[$((stringify!($tf), offset_of!($typed, $tf), size_of::<$tt>())),*],
            },)*
        ];
    };
}

structs! {
    plain {
        ze_driver_extension_properties_t { name: [u8; 256], version: u32 }
        ze_group_count_t { groupCountX: u32, groupCountY: u32, groupCountZ: u32 }
        ze_copy_region_t {
            originX: u32, originY: u32, originZ: u32, width: u32, height: u32, depth: u32
        }
        ze_image_format_t { layout: u32, r#type: u32, x: u32, y: u32, z: u32, w: u32 }
        ze_image_region_t {
            originX: u32, originY: u32, originZ: u32, width: u32, height: u32, depth: u32
        }
        ze_kernel_timestamp_data_t { kernelStart: u64, kernelEnd: u64 }
        ze_kernel_timestamp_result_t {
            global: ze_kernel_timestamp_data_t, context: ze_kernel_timestamp_data_t
        }
    }
    typed {
        ze_init_driver_type_desc_t = 0x20021 { flags: u32 }
        ze_driver_properties_t = 0x1 { uuid: [u8; 16], driverVersion: u32 }
        ze_device_properties_t = 0x3 {
            r#type: u32, vendorId: u32, deviceId: u32, flags: u32, subdeviceId: u32,
            coreClockRate: u32, maxMemAllocSize: u64, maxHardwareContexts: u32,
            maxCommandQueuePriority: u32, numThreadsPerEU: u32, physicalEUSimdWidth: u32,
            numEUsPerSubslice: u32, numSubslicesPerSlice: u32, numSlices: u32,
            timerResolution: u64, timestampValidBits: u32, kernelTimestampValidBits: u32,
            uuid: [u8; 16], name: [u8; 256]
        }
        ze_device_compute_properties_t = 0x4 {
            maxTotalGroupSize: u32, maxGroupSizeX: u32, maxGroupSizeY: u32, maxGroupSizeZ: u32,
            maxGroupCountX: u32, maxGroupCountY: u32, maxGroupCountZ: u32,
            maxSharedLocalMemory: u32, numSubGroupSizes: u32, subGroupSizes: [u32; 8]
        }
        ze_device_module_properties_t = 0x5 {
            spirvVersionSupported: u32, flags: u32, fp16flags: u32, fp32flags: u32, fp64flags: u32,
            maxArgumentsSize: u32, printfBufferSize: u32, nativeKernelSupported: [u8; 16]
        }
        ze_command_queue_group_properties_t = 0x6 {
            flags: u32, maxMemoryFillPatternSize: usize, numQueues: u32
        }
        ze_device_memory_properties_t = 0x7 {
            flags: u32, maxClockRate: u32, maxBusWidth: u32, totalSize: u64, name: [u8; 256]
        }
        ze_device_memory_access_properties_t = 0x8 {
            hostAllocCapabilities: u32, deviceAllocCapabilities: u32,
            sharedSingleDeviceAllocCapabilities: u32, sharedCrossDeviceAllocCapabilities: u32,
            sharedSystemAllocCapabilities: u32
        }
        ze_device_image_properties_t = 0xa {
            maxImageDims1D: u32, maxImageDims2D: u32, maxImageDims3D: u32, maxImageBufferSize: u64,
            maxImageArraySlices: u32, maxSamplers: u32, maxReadImageArgs: u32,
            maxWriteImageArgs: u32
        }
        ze_device_external_memory_properties_t = 0xc {
            memoryAllocationImportTypes: u32, memoryAllocationExportTypes: u32,
            imageImportTypes: u32, imageExportTypes: u32
        }
        ze_context_desc_t = 0xd { flags: u32 }
        ze_command_queue_desc_t = 0xe {
            ordinal: u32, index: u32, flags: u32, mode: u32, priority: u32
        }
        ze_command_list_desc_t = 0xf { commandQueueGroupOrdinal: u32, flags: u32 }
        ze_event_pool_desc_t = 0x10 { flags: u32, count: u32 }
        ze_event_desc_t = 0x11 { index: u32, signal: u32, wait: u32 }
        ze_fence_desc_t = 0x12 { flags: u32 }
        ze_image_desc_t = 0x13 {
            flags: u32, r#type: u32, format: ze_image_format_t, width: u64, height: u32, depth: u32,
            arraylevels: u32, miplevels: u32
        }
        ze_device_mem_alloc_desc_t = 0x15 { flags: u32, ordinal: u32 }
        ze_host_mem_alloc_desc_t = 0x16 { flags: u32 }
        ze_memory_allocation_properties_t = 0x17 { r#type: u32, id: u64, pageSize: u64 }
        ze_external_memory_import_fd_t = 0x19 { flags: u32, fd: i32 }
        ze_module_desc_t = 0x1b {
            format: u32, inputSize: usize, pInputModule: *const u8, pBuildFlags: *const c_char,
            pConstants: *const c_void
        }
        ze_kernel_desc_t = 0x1d { flags: u32, pKernelName: *const c_char }
        ze_kernel_properties_t = 0x1e {
            numKernelArgs: u32, requiredGroupSizeX: u32, requiredGroupSizeY: u32,
            requiredGroupSizeZ: u32, requiredNumSubGroups: u32, requiredSubgroupSize: u32,
            maxSubgroupSize: u32, maxNumSubgroups: u32, localMemSize: u32, privateMemSize: u32,
            spillMemSize: u32, uuid: [u8; 32]
        }
        ze_relaxed_allocation_limits_exp_desc_t = 0x20001 { flags: u32 }
        ze_relaxed_allocation_limits_ext_desc_t = 0x10016 { flags: u32 }
        ze_external_memmap_sysmem_ext_desc_t = 0x20037 { pSystemMemory: usize, size: u64 }
    }
}

/// `ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2`, under which `timerResolution` is in ticks a second.
pub const DEVICE_PROPERTIES_1_2: u32 = 0x20006;

impl ze_copy_region_t {
    /// A depth of 0 says that the region has two dimensions.
    pub fn extent(&self) -> [usize; 3] {
        [self.width, self.height, self.depth.max(1)].map(|side| side as usize)
    }

    /// The offset of the region's first byte.
    pub fn offset(&self, row_pitch: u32, slice_pitch: u32) -> usize {
        self.originX as usize
            + self.originY as usize * row_pitch as usize
            + self.originZ as usize * slice_pitch as usize
    }
}

impl ze_image_region_t {
    pub fn origin(&self) -> [usize; 3] {
        [self.originX, self.originY, self.originZ].map(|at| at as usize)
    }

    pub fn extent(&self) -> [usize; 3] {
        [self.width, self.height, self.depth].map(|side| side.max(1) as usize)
    }
}
