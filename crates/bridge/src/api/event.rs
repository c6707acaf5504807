//! Events and their pools.

use crate::argument::{In, Out};
use crate::cl::completion::Waiting;
use crate::cl::*;
use crate::objects::device::Context;
use crate::objects::event::{Event, EventPool, Signal};
use crate::objects::handles;
use crate::result::Result;
use ze_sys::*;

pub fn zeEventPoolCreate(
    context: Handle,
    desc: In<ze_event_pool_desc_t>,
    _device_count: u32,
    _devices: In<Handle>,
    out: Out<Handle>,
) -> Result {
    let device = handles::get::<Context>(context)?.device;
    let timed = desc.get()?.flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0;
    out.set(handles::insert(EventPool { context, device, timed }))
}

pub fn zeEventPoolDestroy(pool: Handle) -> Result {
    handles::destroy::<EventPool>(pool)
}

pub fn zeEventPoolGetContextHandle(pool: Handle, out: Out<Handle>) -> Result {
    out.set(handles::get::<EventPool>(pool)?.context)
}

pub fn zeEventCreate(pool: Handle, _desc: In<ze_event_desc_t>, out: Out<Handle>) -> Result {
    let EventPool { device, timed, .. } = *handles::get(pool)?;
    out.set(handles::insert(Event { signal: Signal::new(device), timed, pool }))
}

pub fn zeEventDestroy(event: Handle) -> Result {
    handles::destroy::<Event>(event)
}

pub fn zeEventGetEventPool(event: Handle, out: Out<Handle>) -> Result {
    out.set(handles::get::<Event>(event)?.pool)
}

pub fn zeEventHostSignal(event: Handle) -> Result {
    handles::get::<Event>(event)?.signal.signal_from_host()
}

pub fn zeEventHostSynchronize(event: Handle, timeout: u64) -> Result {
    handles::get::<Event>(event)?.signal.wait(timeout)
}

pub fn zeEventHostReset(event: Handle) -> Result {
    handles::get::<Event>(event).map(|event| event.signal.reset())
}

pub fn zeEventQueryKernelTimestamp(
    event: Handle,
    out: Out<ze_kernel_timestamp_result_t>,
) -> Result {
    let source = handles::get::<Event>(event)?.signal.source();
    let source = source.ok_or(Status::NOT_READY)?;
    source.wait(0, Waiting::Poll)?;
    let times = ze_kernel_timestamp_data_t {
        kernelStart: source.event.time(CL_PROFILING_COMMAND_START)?,
        kernelEnd: source.event.time(CL_PROFILING_COMMAND_END)?,
    };
    out.set(ze_kernel_timestamp_result_t { global: times, context: times })
}
