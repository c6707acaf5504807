//! A Level Zero driver over OpenCL. It implements the calls that halide-ze and its tests make.
//!
//! Each OpenCL device with shared virtual memory appears as one driver with one device. Calls flow one
//! way: `api` -> `engine` -> `objects` -> `cl`. The `testing` feature puts the layer in `checks` above
//! all of them.

mod api;
mod argument;
#[cfg(feature = "testing")]
mod checks;
mod cl;
mod engine;
mod objects;
mod result;
mod table;
#[cfg(feature = "testing")]
mod testing;

use ze_sys::Status;

macro_rules! table_getters {
    ($($prefix:ident: $($table:ident)*;)*) => {$($(
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($prefix), "Get", stringify!($table), "ProcAddrTable"))]
            unsafe extern "C" fn getter(version: u32, table: *mut usize) -> Status {
                let name = concat!(stringify!($prefix), "Get", stringify!($table), "ProcAddrTable");
                // SAFETY: the loader passes the table of that name and version.
                unsafe {
                    #[cfg(feature = "testing")]
                    return testing::fill(name, version, table);
                    #[cfg(not(feature = "testing"))]
                    return table::fill(&api::table::TABLE, name, version, table);
                }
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
