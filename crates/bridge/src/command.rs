//! Commands, and their submission to an in-order OpenCL queue.

use crate::cl::{self, *};
use crate::device::Device;
use crate::event::{Completion, Event};
use crate::kernel::{Arguments, Kernel};
use crate::memory::{Address, Allocation, Image};
use crate::testing::strict;
use crate::{Result, exit, handles};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use ze_sys::{Handle, Status};

/// One side of a region copy: its first byte, and the bytes between rows and between slices.
#[derive(Clone, Copy)]
pub struct Pitched {
    pub address: Address,
    pub row: usize,
    pub slice: usize,
}

pub enum Work {
    Barrier,
    /// Nothing but the waits.
    Wait,
    Copy {
        dst: Address,
        src: Address,
        size: usize,
    },
    Region {
        dst: Pitched,
        src: Pitched,
        extent: [usize; 3],
    },
    Image {
        image: Handle,
        memory: Address,
        origin: [usize; 3],
        extent: [usize; 3],
        to_image: bool,
    },
    Launch {
        handle: Handle,
        kernel: Arc<Kernel>,
        arguments: Arc<Arguments>,
        groups: [u32; 3],
    },
}

pub struct Command {
    pub work: Work,
    pub signal: Handle,
    pub waits: Vec<Handle>,
}

/// What an immediate list or a command queue runs on.
pub struct Engine {
    device: &'static Device,
    queue: Queue,
    profiling: bool,
    pub timeline: strict::Timeline,
}

/// The OpenCL buffer that holds `address` and the offset in it, unless it is host memory.
fn in_buffer(address: Address) -> Result<Option<(cl_mem, usize)>> {
    let Some(allocation) = Allocation::at(address.value) else { return Ok(None) };
    Ok(allocation.buffer()?.map(|mem| (mem, address.value - allocation.base)))
}

impl Engine {
    pub fn new(device: &'static Device, timeline: strict::Timeline) -> Result<Engine> {
        let queue = Queue::create(device.context()?, device.id(), 0)?;
        Ok(Engine { device, queue, profiling: false, timeline })
    }

    pub fn marker(&self) -> Result<Arc<Completion>> {
        Ok(Completion::new(self.queue.marker()?))
    }

    pub fn flush(&self) -> Result {
        call!(clFlush(self.queue.raw()))
    }

    /// Profiling slows every command, so the queue gets it only when a timestamp is first wanted.
    fn start_profiling(&mut self) -> Result {
        let (context, id) = (self.device.context()?, self.device.id());
        let queue = Queue::create(context, id, CL_QUEUE_PROFILING_ENABLE)?;
        queue.wait_for(&self.queue.marker()?)?;
        (self.queue, self.profiling) = (queue, true);
        Ok(())
    }

    pub fn submit(&mut self, command: &Command) -> Result {
        let signal = Some(command.signal).filter(|&signal| signal != Handle::NULL);
        let signal = signal.map(handles::get::<Event>).transpose()?;
        if !self.profiling && signal.as_ref().is_some_and(|event| event.timed) {
            self.start_profiling()?;
        }
        for &wait in &command.waits {
            self.timeline.learn(&handles::get::<Event>(wait)?.signal.hold_back(&self.queue)?);
        }
        if let Some(event) = &signal {
            strict::check_unsignalled(|| event.signal.has_source())?;
        }
        let clock = self.timeline.admit(command)?;
        let mut raw = null_mut();
        self.enqueue(&command.work, if signal.is_some() { &raw mut raw } else { null_mut() })?;
        let Some(event) = signal else { return Ok(()) };
        // Another queue may wait for the event only once its command has been flushed.
        self.flush()?;
        event.signal.attach(Completion::new(cl::Event::new(Ok(raw))?), clock)
    }

    fn enqueue(&self, work: &Work, event: *mut cl_event) -> Result {
        let queue = self.queue.raw();
        match *work {
            Work::Barrier | Work::Wait if event.is_null() => Ok(()),
            Work::Barrier | Work::Wait => {
                call!(clEnqueueMarkerWithWaitList(queue, 0, null(), event))
            }
            Work::Copy { dst, src, size } => {
                let dst = dst.value as *mut c_void;
                let src = src.value as *const c_void;
                call!(clEnqueueSVMMemcpy(queue, CL_FALSE, dst, src, size, 0, null(), event))
            }
            Work::Region { dst, src, extent } => self.copy_region(dst, src, extent.as_ptr(), event),
            Work::Image { image, memory, origin, extent, to_image } => {
                let image = handles::get::<Image>(image)?.mem.raw();
                let (mem, at) = in_buffer(memory)?.ok_or(Status::ERROR_INVALID_ARGUMENT)?;
                let (origin, size, none) = (origin.as_ptr(), extent.as_ptr(), null());
                if to_image {
                    call!(clEnqueueCopyBufferToImage(
                        queue, mem, image, at, origin, size, 0, none, event
                    ))
                } else {
                    call!(clEnqueueCopyImageToBuffer(
                        queue, image, mem, origin, size, at, 0, none, event
                    ))
                }
            }
            Work::Launch { ref kernel, ref arguments, groups, .. } => {
                let local = arguments.group.map(|size| size as usize);
                let global = [0, 1, 2].map(|axis| local[axis] * groups[axis] as usize);
                let mut native = kernel.prepare(arguments)?;
                let (raw, all, each) = (native.kernel.raw(), global.as_ptr(), local.as_ptr());
                call!(clEnqueueNDRangeKernel(queue, raw, 3, null(), all, each, 0, null(), event))?;
                let small_grid = global.iter().all(|&size| size < 65535);
                if self.device.is_cpu && native.shapes.insert((arguments.group, small_grid)) {
                    exit::outlast(self.marker()?);
                }
                Ok(())
            }
        }
    }

    fn copy_region(
        &self,
        dst: Pitched,
        src: Pitched,
        extent: *const usize,
        event: *mut cl_event,
    ) -> Result {
        let (queue, zero) = (self.queue.raw(), [0usize; 3]);
        let origin = |offset| [offset, 0, 0];
        match (in_buffer(dst.address)?, in_buffer(src.address)?) {
            (Some((to, to_at)), Some((from, from_at))) => call!(clEnqueueCopyBufferRect(
                queue,
                from,
                to,
                origin(from_at).as_ptr(),
                origin(to_at).as_ptr(),
                extent,
                src.row,
                src.slice,
                dst.row,
                dst.slice,
                0,
                null(),
                event
            )),
            (Some((to, at)), None) => call!(clEnqueueWriteBufferRect(
                queue,
                to,
                CL_FALSE,
                origin(at).as_ptr(),
                zero.as_ptr(),
                extent,
                dst.row,
                dst.slice,
                src.row,
                src.slice,
                src.address.value as *const c_void,
                0,
                null(),
                event
            )),
            (None, Some((from, at))) => call!(clEnqueueReadBufferRect(
                queue,
                from,
                CL_FALSE,
                origin(at).as_ptr(),
                zero.as_ptr(),
                extent,
                src.row,
                src.slice,
                dst.row,
                dst.slice,
                dst.address.value as *mut c_void,
                0,
                null(),
                event
            )),
            (None, None) => Err(Status::ERROR_UNSUPPORTED_FEATURE),
        }
    }
}
