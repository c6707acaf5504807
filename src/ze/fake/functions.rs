//! The fake's function table. What it leaves out answers that it is unsupported.
//!
//! Every `unsafe` block here is sound because `ze` passes pointers as Level Zero asks.

#![allow(non_snake_case)]

use super::engines::Action;
use super::heap::Location;
use super::machine::{self, FakeResult, Kind, Machine, Refusal, RunPolicy};
use crate::ze::ListOrder;
use std::ffi::c_void;
use std::sync::LazyLock;
use std::time::Duration;
use ze_sys::*;

pub static API: LazyLock<Api> = LazyLock::new(|| {
    let mut api = Api {
        zeDeviceGet: one_device,
        zeDeviceGetCommandQueueGroupProperties: one_compute_group,
        zeDriverGetApiVersion: blank,
        zeDriverGetProperties: blank,
        zeDeviceGetProperties: blank,
        zeDeviceGetComputeProperties: blank,
        zeDeviceGetModuleProperties: blank,
        zeDeviceGetMemoryAccessProperties: reaches_host,
        zeDeviceGetImageProperties: blank,
        zeDeviceGetExternalMemoryProperties: blank,
        zeKernelGetProperties: blank,
        zeDeviceGetMemoryProperties: empty,
        zeDriverGetExtensionProperties: empty,
        zeEventHostSynchronize: wait,
        zeFenceHostSynchronize: wait,
        zeCommandListHostSynchronize: wait,
        // SAFETY: no function is found.
        ..unsafe { Api::load(|_| None) }
    };
    fill(&mut api);
    api
});

unsafe extern "C" fn reaches_host(
    _: Handle,
    out: *mut ze_device_memory_access_properties_t,
) -> Status {
    // SAFETY: the library passes a structure to fill.
    unsafe { (*out).hostAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW };
    Status::SUCCESS
}

extern "C" fn blank<T>(_: Handle, _: *mut T) -> Status {
    Status::SUCCESS
}

extern "C" fn empty<T>(_: Handle, _: *mut u32, _: *mut T) -> Status {
    Status::SUCCESS
}

fn put<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: see the module's documentation.
        unsafe { out.write(value) }
    }
}

fn get<T: Copy>(from: *const T) -> T {
    // SAFETY: see the module's documentation.
    unsafe { from.read_unaligned() }
}

extern "C" fn one_device(driver: Handle, count: *mut u32, out: *mut Handle) -> Status {
    put(count, 1);
    put(out, driver);
    Status::SUCCESS
}

type Group = ze_command_queue_group_properties_t;

extern "C" fn one_compute_group(_: Handle, count: *mut u32, out: *mut Group) -> Status {
    put(count, 1);
    put(out, Group { flags: ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, ..Group::default() });
    Status::SUCCESS
}

/// Counts a call and carries it out. Afterwards the device may get a step further.
fn serve(name: &'static str, on: Handle, call: impl FnOnce(&mut Machine) -> FakeResult) -> Status {
    let mut machine = machine::of(on);
    *machine.calls.entry(name).or_default() += 1;
    let outcome = call(&mut machine);
    if let RunPolicy::Chance(chance) = machine.policy
        && machine.dice.f64() < chance
    {
        machine.step();
    }
    match outcome {
        Ok(()) => Status::SUCCESS,
        Err(Refusal::Status(status)) => status,
        Err(Refusal::Misuse(what)) => {
            machine.misuse.push(format!("{name}: {what}"));
            Status::ERROR_INVALID_ARGUMENT
        }
    }
}

extern "C" fn wait(on: Handle, timeout: u64) -> Status {
    let name = if timeout == 0 { "poll" } else { "wait" };
    loop {
        let status = serve(name, on, |machine| machine.wait(on, timeout));
        if status != Status::NOT_READY || timeout != u64::MAX {
            return status;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Each function's first argument leads to its machine, which the body knows as `$machine`.
macro_rules! functions {
    ($machine:ident; $($name:ident($first:ident $(, $arg:tt: $type:ty)*) => $body:expr;)*) => {
        fn fill(api: &mut Api) {$(
            extern "C" fn $name($first: Handle $(, $arg: $type)*) -> Status {
                serve(stringify!($name), $first, |$machine| $body)
            }
            api.$name = $name;
        )*}
    };
}

type Out = *mut Handle;
type WaitList = *const Handle;
type QueueDesc = *const ze_command_queue_desc_t;

functions! { machine;
    zeContextCreate(driver, _: *const ze_context_desc_t, out: Out) =>
        machine.create(Kind::Context, driver).map(|new| put(out, new));
    zeCommandQueueCreate(context, _: Handle, _: QueueDesc, out: Out) =>
        machine.create_engine(Kind::Queue, context, ListOrder::Unordered).map(|new| put(out, new));
    zeCommandListCreateImmediate(context, _: Handle, desc: QueueDesc, out: Out) => {
        let is_in_order = get(desc).flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0;
        let order = if is_in_order { ListOrder::InOrder } else { ListOrder::Unordered };
        machine.create_engine(Kind::List, context, order).map(|new| put(out, new))
    };
    zeCommandListCreate(context, _: Handle, _: *const ze_command_list_desc_t, out: Out) =>
        machine.create_regular_list(context).map(|new| put(out, new));
    zeFenceCreate(queue, _: *const ze_fence_desc_t, out: Out) =>
        machine.create(Kind::Fence, queue).map(|new| put(out, new));
    zeEventPoolCreate(context, _: *const ze_event_pool_desc_t, _: u32, _: *const Handle, out: Out) =>
        machine.create(Kind::EventPool, context).map(|new| put(out, new));
    zeEventCreate(pool, _: *const ze_event_desc_t, out: Out) =>
        machine.create(Kind::Event, pool).map(|new| put(out, new));
    zeModuleCreate(context, _: Handle, _: *const ze_module_desc_t, out: Out, _: Out) =>
        machine.create(Kind::Module, context).map(|new| put(out, new));
    zeKernelCreate(module, _: *const ze_kernel_desc_t, out: Out) =>
        machine.create(Kind::Kernel, module).map(|new| put(out, new));
    zeMemAllocDevice(context, _: *const ze_device_mem_alloc_desc_t, size: usize, _: usize,
        _: Handle, out: *mut usize) =>
        machine.allocate(context, size, Location::Device).map(|new| put(out, new));
    zeMemAllocHost(context, _: *const ze_host_mem_alloc_desc_t, size: usize, _: usize,
        out: *mut usize) =>
        machine.allocate(context, size, Location::Host).map(|new| put(out, new));

    zeContextDestroy(context) => machine.destroy(context);
    zeCommandQueueDestroy(queue) => machine.destroy(queue);
    zeCommandListDestroy(list) => machine.destroy(list);
    zeFenceDestroy(fence) => machine.destroy(fence);
    zeEventPoolDestroy(pool) => machine.destroy(pool);
    zeEventDestroy(event) => machine.destroy(event);
    zeModuleDestroy(module) => machine.destroy(module);
    zeKernelDestroy(kernel) => machine.destroy(kernel);
    zeMemFree(context, address: usize) => machine.free(address);

    zeCommandListReset(list) => machine.reset(list);
    zeFenceReset(fence) => machine.reset(fence);
    zeEventHostReset(event) => machine.reset(event);

    zeKernelSetGroupSize(kernel, _: u32, _: u32, _: u32) => {
        machine.arguments.entry(kernel).or_default();
        Ok(())
    };
    zeKernelSetArgumentValue(kernel, index: u32, size: usize, value: *const c_void) => {
        let arguments = machine.arguments.entry(kernel).or_default();
        match (index, size) {
            (0, 8) => arguments.src = get(value.cast()),
            (1, 8) => arguments.dst = get(value.cast()),
            (2, 4) => arguments.salt = get(value.cast()),
            _ => return Err(Refusal::Misuse(format!("no argument {index} has {size} bytes"))),
        }
        Ok(())
    };
    zeCommandListAppendLaunchKernel(list, kernel: Handle, groups: *const ze_group_count_t,
        signal: Handle, _: u32, _: WaitList) =>
        machine.launch(list, kernel, get(groups).groupCountX as usize, signal);
    zeCommandListAppendMemoryCopy(list, dst: usize, src: usize, bytes: usize, signal: Handle,
        _: u32, _: WaitList) => {
        let needs = [src, dst].map(|side| machine.heap.holding(side, bytes).unwrap_or(Handle::NULL));
        match needs.contains(&Handle::NULL) && !machine.pins_ordinary_memory {
            true => Err(Refusal::Status(Status::ERROR_OUT_OF_DEVICE_MEMORY)),
            false => machine.append(list, Action::Copy { src, dst, bytes }, signal, needs.into()),
        }
    };
    zeCommandListAppendBarrier(list, signal: Handle, _: u32, _: WaitList) =>
        machine.append(list, Action::Barrier, signal, Vec::new());
    zeCommandListAppendWaitOnEvents(list, _: u32, event: WaitList) =>
        machine.append(list, Action::Wait(get(event)), Handle::NULL, vec![get(event)]);
    zeCommandListClose(list) => machine.close(list);
    zeCommandQueueExecuteCommandLists(queue, _: u32, list: *const Handle, fence: Handle) =>
        machine.execute(queue, get(list), fence);
}
