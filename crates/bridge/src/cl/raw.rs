//! OpenCL objects that release themselves, and OpenCL's errors as Level Zero's.

use crate::result::Result;
use cl3::command_queue::create_command_queue_with_properties;
pub use cl3::ext::*;
use std::ffi::c_void;
use ze_sys::Status;

pub const POISONED: &str = "an earlier call panicked";

/// Calls OpenCL directly, where `cl3`'s wrapper would create an event that nobody needs.
macro_rules! call {
    ($name:ident($($arg:expr),*)) => {{
        let library = cl3::load_library().as_ref().ok();
        match library.and_then(|library| library.$name($($arg),*)) {
            Some(cl3::ext::CL_SUCCESS) => Ok(()),
            Some(code) => Err($crate::cl::raw::status(code)),
            None => Err(ze_sys::Status::ERROR_UNSUPPORTED_FEATURE),
        }
    }};
}
pub(crate) use call;

pub fn status(code: cl_int) -> Status {
    match code {
        CL_OUT_OF_HOST_MEMORY => Status::ERROR_OUT_OF_HOST_MEMORY,
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES => {
            Status::ERROR_OUT_OF_DEVICE_MEMORY
        }
        CL_BUILD_PROGRAM_FAILURE | CL_INVALID_BUILD_OPTIONS => Status::ERROR_MODULE_BUILD_FAILURE,
        CL_INVALID_BINARY => Status::ERROR_INVALID_NATIVE_BINARY,
        CL_INVALID_KERNEL_NAME => Status::ERROR_INVALID_KERNEL_NAME,
        CL_INVALID_ARG_SIZE => Status::ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
        CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE => {
            Status::ERROR_INVALID_GROUP_SIZE_DIMENSION
        }
        CL_IMAGE_FORMAT_NOT_SUPPORTED => Status::ERROR_UNSUPPORTED_IMAGE_FORMAT,
        CL_INVALID_BUFFER_SIZE | CL_INVALID_IMAGE_SIZE => Status::ERROR_UNSUPPORTED_SIZE,
        CL_MEM_COPY_OVERLAP => Status::ERROR_OVERLAPPING_REGIONS,
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => Status::ERROR_DEVICE_LOST,
        _ => Status::ERROR_INVALID_ARGUMENT,
    }
}

/// A live event is always a valid argument. After a kernel's fault, NVIDIA's driver fails with a code
/// that [`status`] does not know.
pub fn of_a_wait(status: Status) -> Status {
    if status == Status::ERROR_INVALID_ARGUMENT { Status::ERROR_DEVICE_LOST } else { status }
}

macro_rules! owned {
    ($($name:ident: $release:ident,)*) => {$(
        /// One reference to an OpenCL object. These may be used from any thread, except that a
        /// kernel's arguments need a lock.
        pub struct $name(usize);

        impl $name {
            pub fn new(created: std::result::Result<*mut c_void, cl_int>) -> Result<Self> {
                created.map(|raw| Self(raw as usize)).map_err(status)
            }

            pub fn raw(&self) -> *mut c_void {
                self.0 as *mut c_void
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                let _ = call!($release(self.raw()));
            }
        }
    )*};
}

owned! {
    Context: clReleaseContext,
    Queue: clReleaseCommandQueue,
    Mem: clReleaseMemObject,
    Program: clReleaseProgram,
    Kernel: clReleaseKernel,
    Event: clReleaseEvent,
}

impl Queue {
    pub fn create(context: &Context, device: cl_device_id, properties: u64) -> Result<Queue> {
        let list = [CL_QUEUE_PROPERTIES.into(), properties, 0];
        // SAFETY: the context is live and was made for this device; the list ends in zero.
        Queue::new(unsafe {
            create_command_queue_with_properties(context.raw(), device, list.as_ptr())
        })
    }

    /// An event that completes once all that is queued so far has.
    pub fn marker(&self) -> Result<Event> {
        let mut event = std::ptr::null_mut();
        call!(clEnqueueMarkerWithWaitList(self.raw(), 0, std::ptr::null(), &raw mut event))?;
        call!(clFlush(self.raw()))?;
        Event::new(Ok(event))
    }

    pub fn wait_for(&self, event: &Event) -> Result {
        call!(clEnqueueBarrierWithWaitList(self.raw(), 1, &event.raw(), std::ptr::null_mut()))
    }
}

impl Event {
    pub fn is_complete(&self) -> Result<bool> {
        let mut state: cl_int = 0;
        let name = CL_EVENT_COMMAND_EXECUTION_STATUS;
        let out = (&raw mut state).cast();
        call!(clGetEventInfo(self.raw(), name, size_of::<cl_int>(), out, std::ptr::null_mut()))
            .map_err(of_a_wait)?;
        if state < 0 { Err(Status::ERROR_DEVICE_LOST) } else { Ok(state == CL_COMPLETE) }
    }

    /// A profiling time in the device's nanoseconds.
    pub fn time(&self, which: cl_profiling_info) -> Result<u64> {
        cl3::event::get_event_profiling_info(self.raw(), which).map(u64::from).map_err(status)
    }
}
