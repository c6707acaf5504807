//! A Level Zero driver over OpenCL. It implements the calls that halide-ze and its tests make.
//!
//! Each OpenCL device with shared virtual memory appears as one driver with one device. The modules
//! define each call as a safe function of its C name; this file turns those into dispatch tables.

#![allow(non_snake_case, reason = "entry points keep their C names")]
#![allow(clippy::too_many_arguments, reason = "Level Zero fixes the signatures")]

mod argument;
mod cl;
mod command;
mod completion;
mod device;
mod engine;
mod event;
mod exit;
mod handles;
mod image;
mod kernel;
mod list;
mod memory;
mod module;
mod queue;
mod spirv;
mod testing;

use argument::Lift;
use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use ze_sys::*;
use {device::*, event::*, image::*, kernel::*, list::*, memory::*, module::*, queue::*};

type Result<T = ()> = std::result::Result<T, Status>;

fn enter(name: &str, call: impl FnOnce() -> Result) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(|| testing::faults::around(name, call)));
    outcome.unwrap_or(Err(Status::ERROR_UNKNOWN)).err().unwrap_or(Status::SUCCESS)
}

macro_rules! entry_points {
    ($($table:ident[$index:literal] since $minor:literal: $name:ident($($arg:ident: $type:ty),*);)*) => {
        static API: Api = Api {
            $($name: {
                unsafe extern "C" fn entry($($arg: $type),*) -> Status {
                    // SAFETY: Level Zero obliges the caller to pass null or valid pointers.
                    enter(stringify!($name), || $name($(unsafe { $arg.lift() }),*))
                }
                entry
            },)*
        };
    };
}

for_each_function!(entry_points);

macro_rules! table_getters {
    ($($prefix:ident: $($table:ident)*;)*) => {$($(
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($prefix), "Get", stringify!($table), "ProcAddrTable"))]
            unsafe extern "C" fn getter(version: u32, table: *mut usize) -> Status {
                // SAFETY: the loader passes the table of that name and version.
                unsafe { fill(stringify!($prefix), stringify!($table), version, table) }
            }
        };
    )*)*};
}

// Older loaders refuse a driver that lacks any of these, used or not.
table_getters! {
    ze: Global Driver Device DeviceExp Context CommandQueue CommandList Image ImageExp Fence
        EventPool Event EventExp Module ModuleBuildLog Kernel KernelExp Sampler PhysicalMem Mem
        VirtualMem FabricVertexExp FabricEdgeExp;
    zet: Device Context CommandList Module Kernel MetricGroup MetricGroupExp Metric MetricStreamer
        MetricQueryPool MetricQuery TracerExp Debug;
    zes: Driver Device Scheduler PerformanceFactor Power Frequency Engine Standby Firmware Memory
        FabricPort Temperature Psu Fan Led Ras Diagnostics;
}

/// # Safety
/// `table` is null or has room for every slot that `version` gives the named table.
unsafe fn fill(prefix: &str, name: &str, version: u32, table: *mut usize) -> Status {
    if table.is_null() {
        return Status::ERROR_INVALID_NULL_POINTER;
    }
    if version >> 16 != 1 {
        return Status::ERROR_UNSUPPORTED_VERSION;
    }
    for (slot, address) in SLOTS.iter().zip(API.addresses()) {
        if prefix == "ze" && slot.table == name && slot.since <= version {
            // SAFETY: the slot exists in this version of the table.
            unsafe { table.add(slot.index).write(address) };
        }
    }
    Status::SUCCESS
}
