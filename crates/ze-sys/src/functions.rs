//! The one list of Level Zero functions, and the table that holds them.

use crate::*;
use std::ffi::{c_char, c_void};

/// Passes every function to a macro, as `Table[slot] since minor_version: name(arguments);`.
///
/// Addresses of memory that the device reads or writes are `usize`: the host may not touch them.
#[macro_export]
macro_rules! for_each_function {
    ($apply:ident) => {
        $apply! {
            Global[0] since 0: zeInit(flags: u32);
            Global[1] since 10: zeInitDrivers(count: *mut u32, drivers: *mut Handle,
                desc: *mut ze_init_driver_type_desc_t);
            Driver[0] since 0: zeDriverGet(count: *mut u32, drivers: *mut Handle);
            Driver[1] since 0: zeDriverGetApiVersion(driver: Handle, version: *mut u32);
            Driver[2] since 0: zeDriverGetProperties(driver: Handle,
                out: *mut ze_driver_properties_t);
            Driver[4] since 0: zeDriverGetExtensionProperties(driver: Handle, count: *mut u32,
                out: *mut ze_driver_extension_properties_t);
            Device[0] since 0: zeDeviceGet(driver: Handle, count: *mut u32, devices: *mut Handle);
            Device[2] since 0: zeDeviceGetProperties(device: Handle,
                out: *mut ze_device_properties_t);
            Device[3] since 0: zeDeviceGetComputeProperties(device: Handle,
                out: *mut ze_device_compute_properties_t);
            Device[4] since 0: zeDeviceGetModuleProperties(device: Handle,
                out: *mut ze_device_module_properties_t);
            Device[5] since 0: zeDeviceGetCommandQueueGroupProperties(device: Handle,
                count: *mut u32, out: *mut ze_command_queue_group_properties_t);
            Device[6] since 0: zeDeviceGetMemoryProperties(device: Handle, count: *mut u32,
                out: *mut ze_device_memory_properties_t);
            Device[7] since 0: zeDeviceGetMemoryAccessProperties(device: Handle,
                out: *mut ze_device_memory_access_properties_t);
            Device[9] since 0: zeDeviceGetImageProperties(device: Handle,
                out: *mut ze_device_image_properties_t);
            Device[10] since 0: zeDeviceGetExternalMemoryProperties(device: Handle,
                out: *mut ze_device_external_memory_properties_t);
            Device[13] since 0: zeDeviceGetStatus(device: Handle);
            Device[14] since 1: zeDeviceGetGlobalTimestamps(device: Handle, host_time: *mut u64,
                device_time: *mut u64);
            Context[0] since 0: zeContextCreate(driver: Handle, desc: *const ze_context_desc_t,
                out: *mut Handle);
            Context[1] since 0: zeContextDestroy(context: Handle);
            CommandQueue[0] since 0: zeCommandQueueCreate(context: Handle, device: Handle,
                desc: *const ze_command_queue_desc_t, out: *mut Handle);
            CommandQueue[1] since 0: zeCommandQueueDestroy(queue: Handle);
            CommandQueue[2] since 0: zeCommandQueueExecuteCommandLists(queue: Handle, count: u32,
                lists: *const Handle, fence: Handle);
            CommandList[0] since 0: zeCommandListCreate(context: Handle, device: Handle,
                desc: *const ze_command_list_desc_t, out: *mut Handle);
            CommandList[1] since 0: zeCommandListCreateImmediate(context: Handle, device: Handle,
                desc: *const ze_command_queue_desc_t, out: *mut Handle);
            CommandList[2] since 0: zeCommandListDestroy(list: Handle);
            CommandList[3] since 0: zeCommandListClose(list: Handle);
            CommandList[4] since 0: zeCommandListReset(list: Handle);
            CommandList[6] since 0: zeCommandListAppendBarrier(list: Handle, signal: Handle,
                wait_count: u32, waits: *const Handle);
            CommandList[8] since 0: zeCommandListAppendMemoryCopy(list: Handle, dst: usize,
                src: usize, size: usize, signal: Handle, wait_count: u32, waits: *const Handle);
            CommandList[10] since 0: zeCommandListAppendMemoryCopyRegion(list: Handle, dst: usize,
                dst_region: *const ze_copy_region_t, dst_pitch: u32, dst_slice_pitch: u32,
                src: usize, src_region: *const ze_copy_region_t, src_pitch: u32,
                src_slice_pitch: u32, signal: Handle, wait_count: u32, waits: *const Handle);
            CommandList[14] since 0: zeCommandListAppendImageCopyToMemory(list: Handle, dst: usize,
                image: Handle, region: *const ze_image_region_t, signal: Handle, wait_count: u32,
                waits: *const Handle);
            CommandList[15] since 0: zeCommandListAppendImageCopyFromMemory(list: Handle,
                image: Handle, src: usize, region: *const ze_image_region_t, signal: Handle,
                wait_count: u32, waits: *const Handle);
            CommandList[19] since 0: zeCommandListAppendWaitOnEvents(list: Handle, count: u32,
                events: *const Handle);
            CommandList[22] since 0: zeCommandListAppendLaunchKernel(list: Handle, kernel: Handle,
                groups: *const ze_group_count_t, signal: Handle, wait_count: u32,
                waits: *const Handle);
            CommandList[28] since 6: zeCommandListHostSynchronize(list: Handle, timeout: u64);
            CommandList[30] since 9: zeCommandListGetContextHandle(list: Handle, out: *mut Handle);
            CommandList[33] since 9: zeCommandListIsImmediate(list: Handle, out: *mut u8);
            Image[1] since 0: zeImageCreate(context: Handle, device: Handle,
                desc: *const ze_image_desc_t, out: *mut Handle);
            Image[2] since 0: zeImageDestroy(image: Handle);
            Mem[0] since 0: zeMemAllocShared(context: Handle,
                device_desc: *const ze_device_mem_alloc_desc_t,
                host_desc: *const ze_host_mem_alloc_desc_t, size: usize, alignment: usize,
                device: Handle, out: *mut usize);
            Mem[1] since 0: zeMemAllocDevice(context: Handle,
                desc: *const ze_device_mem_alloc_desc_t, size: usize, alignment: usize,
                device: Handle, out: *mut usize);
            Mem[2] since 0: zeMemAllocHost(context: Handle, desc: *const ze_host_mem_alloc_desc_t,
                size: usize, alignment: usize, out: *mut usize);
            Mem[3] since 0: zeMemFree(context: Handle, address: usize);
            Mem[4] since 0: zeMemGetAllocProperties(context: Handle, address: usize,
                out: *mut ze_memory_allocation_properties_t, device: *mut Handle);
            Mem[5] since 0: zeMemGetAddressRange(context: Handle, address: usize, base: *mut usize,
                size: *mut usize);
            Fence[0] since 0: zeFenceCreate(queue: Handle, desc: *const ze_fence_desc_t,
                out: *mut Handle);
            Fence[1] since 0: zeFenceDestroy(fence: Handle);
            Fence[2] since 0: zeFenceHostSynchronize(fence: Handle, timeout: u64);
            Fence[4] since 0: zeFenceReset(fence: Handle);
            EventPool[0] since 0: zeEventPoolCreate(context: Handle,
                desc: *const ze_event_pool_desc_t, device_count: u32, devices: *const Handle,
                out: *mut Handle);
            EventPool[1] since 0: zeEventPoolDestroy(pool: Handle);
            EventPool[6] since 9: zeEventPoolGetContextHandle(pool: Handle, out: *mut Handle);
            Event[0] since 0: zeEventCreate(pool: Handle, desc: *const ze_event_desc_t,
                out: *mut Handle);
            Event[1] since 0: zeEventDestroy(event: Handle);
            Event[2] since 0: zeEventHostSignal(event: Handle);
            Event[3] since 0: zeEventHostSynchronize(event: Handle, timeout: u64);
            Event[5] since 0: zeEventHostReset(event: Handle);
            Event[6] since 0: zeEventQueryKernelTimestamp(event: Handle,
                out: *mut ze_kernel_timestamp_result_t);
            Event[8] since 9: zeEventGetEventPool(event: Handle, out: *mut Handle);
            Module[0] since 0: zeModuleCreate(context: Handle, device: Handle,
                desc: *const ze_module_desc_t, out: *mut Handle, log: *mut Handle);
            Module[1] since 0: zeModuleDestroy(module: Handle);
            Module[3] since 0: zeModuleGetNativeBinary(module: Handle, size: *mut usize,
                out: *mut u8);
            ModuleBuildLog[0] since 0: zeModuleBuildLogDestroy(log: Handle);
            ModuleBuildLog[1] since 0: zeModuleBuildLogGetString(log: Handle, size: *mut usize,
                out: *mut c_char);
            Kernel[0] since 0: zeKernelCreate(module: Handle, desc: *const ze_kernel_desc_t,
                out: *mut Handle);
            Kernel[1] since 0: zeKernelDestroy(kernel: Handle);
            Kernel[3] since 0: zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32);
            Kernel[6] since 0: zeKernelSetArgumentValue(kernel: Handle, index: u32, size: usize,
                value: *const c_void);
            Kernel[10] since 0: zeKernelGetProperties(kernel: Handle,
                out: *mut ze_kernel_properties_t);
        }
    };
}

/// Where a function sits in the dispatch tables that a driver fills for the loader.
pub struct Slot {
    pub name: &'static str,
    /// The `X` of `zeGetXProcAddrTable`.
    pub table: &'static str,
    pub index: usize,
    /// The first API version whose table has the slot.
    pub since: u32,
}

impl Slot {
    /// The name of the driver's function that fills the table.
    pub fn getter(&self) -> String {
        format!("zeGet{}ProcAddrTable", self.table)
    }
}

type Erased = unsafe extern "C" fn();

macro_rules! declare {
    ($($table:ident[$index:literal] since $minor:literal: $name:ident($($arg:ident: $type:ty),*);)*) => {
        /// The functions of one loader or driver.
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($arg: $type),*) -> Status,)*
        }

        pub const SLOTS: &[Slot] = &[$(Slot {
            name: stringify!($name),
            table: stringify!($table),
            index: $index,
            since: api_version($minor),
        }),*];

        impl Api {
            /// Fills the table. A function that `find` lacks answers `ERROR_UNSUPPORTED_FEATURE`.
            ///
            /// # Safety
            /// `find` returns the function that the slot names, valid for the life of the process.
            pub unsafe fn load(mut find: impl FnMut(&Slot) -> Option<Erased>) -> Api {
                let mut slots = SLOTS.iter();
                Api {
                    $($name: {
                        type Typed = unsafe extern "C" fn($($type),*) -> Status;
                        extern "C" fn absent($(_: $type),*) -> Status {
                            Status::ERROR_UNSUPPORTED_FEATURE
                        }
                        match slots.next().and_then(&mut find) {
                            // SAFETY: the caller vouches that the function has this signature.
                            Some(found) => unsafe { std::mem::transmute::<Erased, Typed>(found) },
                            None => absent,
                        }
                    },)*
                }
            }

            /// The address of each function, in the order of [`SLOTS`].
            pub fn addresses(&self) -> [usize; SLOTS.len()] {
                [$(self.$name as usize),*]
            }
        }
    };
}

for_each_function!(declare);
