//! Submits commands to an in-order OpenCL queue.

use super::command::{Command, Pitched, Work};
use crate::cl::completion::Completion;
use crate::cl::{self, *};
use crate::objects::device::{Context, Device, QueueGroup};
use crate::objects::event::{Event, Signal};
use crate::objects::handles;
use crate::objects::image::Image;
use crate::objects::kernel::{Arguments, Kernel, Specialisation};
use crate::objects::memory::Allocation;
use crate::result::Result;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use ze_sys::*;

/// Up to this size, a copy costs less than handing it to one of OpenCL's threads.
const SMALL_COPY: usize = 64 << 10;
/// The least that repays another of those threads.
const COPY_PART: usize = 1 << 20;

/// What an immediate list or a command queue runs on.
pub struct Engine {
    pub device: &'static Device,
    pub group: QueueGroup,
    queue: Queue,
    profiling: bool,
    /// The event of the last command in the queue, if that has one.
    tail: Option<Arc<Completion>>,
}

/// The OpenCL buffer that holds `address` and the offset in it, unless it is host memory.
fn in_buffer(address: usize) -> Result<Option<(cl_mem, usize)>> {
    Allocation::at(address).map_or(Ok(None), |allocation| allocation.in_buffer(address))
}

impl Engine {
    pub fn new(context: Handle, desc: &ze_command_queue_desc_t) -> Result<Engine> {
        let device = handles::get::<Context>(context)?.device;
        let group = device.queue_group(desc.ordinal)?;
        if desc.index != 0 {
            return Err(Status::ERROR_INVALID_ARGUMENT);
        }
        let queue = Queue::create(device.context()?, device.id(), 0)?;
        Ok(Engine { device, group, queue, profiling: false, tail: None })
    }

    /// What completes after all that has been submitted. It has been flushed, so that another queue
    /// may wait for it.
    pub fn marker(&mut self) -> Result<Arc<Completion>> {
        let tail = match self.tail.take() {
            Some(tail) => self.flush().map(|()| tail)?,
            None => Completion::new(self.queue.marker()?),
        };
        Ok(self.tail.insert(tail).clone())
    }

    pub fn flush(&self) -> Result {
        call!(clFlush(self.queue.raw()))
    }

    /// Profiling slows every command, so the queue gets it only when a timestamp is first wanted.
    fn start_profiling(&mut self) -> Result {
        let queue =
            Queue::create(self.device.context()?, self.device.id(), CL_QUEUE_PROFILING_ENABLE)?;
        queue.wait_for(&self.queue.marker()?)?;
        self.queue = queue;
        self.profiling = true;
        self.tail = None;
        Ok(())
    }

    fn wait_for(&mut self, signal: &Signal) -> Result {
        let completion = signal.awaited()?;
        if !completion.event.is_complete()? {
            self.tail = None;
            self.queue.wait_for(&completion.event)?;
        }
        Ok(())
    }

    pub fn submit(&mut self, command: &Command) -> Result {
        let signal = Some(command.signal).filter(|&signal| signal != Handle::NULL);
        let signal = signal.map(handles::get::<Event>).transpose()?;
        let timed = signal.as_ref().is_some_and(|event| event.timed);
        if timed && !self.profiling {
            self.start_profiling()?;
        }
        for &wait in &command.waits {
            self.wait_for(&handles::get::<Event>(wait)?.signal)?;
        }
        match command.work {
            Work::Nothing if !timed => {}
            Work::Copy { dst, src, size } if !timed && self.may_copy_at_once(size) => {
                // SAFETY: the client vouches for both ranges. The host can reach all of this device's
                // memory, and no command that the copy has to follow is left.
                unsafe { std::ptr::copy(src as *const u8, dst as *mut u8, size) };
            }
            ref work => {
                // A command's own event spares a marker. The host mostly waits after a copy. And
                // Intel's driver for CPUs lends a waiting thread to the work, but not past a marker.
                let wants_event =
                    signal.is_some() || self.device.is_cpu || !matches!(work, Work::Launch { .. });
                let mut event = null_mut();
                self.tail = None;
                self.enqueue(work, if wants_event { &raw mut event } else { null_mut() })?;
                if wants_event {
                    self.tail = Some(Completion::new(cl::Event::new(Ok(event))?));
                }
            }
        }
        signal.map_or(Ok(()), |event| event.signal.attach(self.marker()?))
    }

    fn may_copy_at_once(&self, size: usize) -> bool {
        size <= SMALL_COPY
            && self.device.is_cpu
            && self.device.traits.fine_grained
            && self.tail.as_ref().is_some_and(|tail| tail.event.is_complete() == Ok(true))
    }

    fn enqueue(&self, work: &Work, event: *mut cl_event) -> Result {
        let queue = self.queue.raw();
        match *work {
            Work::Nothing => {
                call!(clEnqueueMarkerWithWaitList(queue, 0, null(), event))
            }
            Work::Copy { dst, src, size }
                if size >= 2 * COPY_PART && self.device.is_pocl && self.device.is_cpu =>
            {
                self.copy_in_parts(dst, src, size, event)
            }
            Work::Copy { dst, src, size } => {
                let dst = dst as *mut c_void;
                let src = src as *const c_void;
                call!(clEnqueueSVMMemcpy(queue, CL_FALSE, dst, src, size, 0, null(), event))
            }
            Work::Region { dst, src, extent } => self.copy_region(dst, src, extent, event),
            Work::Image { image, memory, origin, extent, to_image } => {
                let image = handles::get::<Image>(image)?.mem.raw();
                let (mem, at) = in_buffer(memory)?.ok_or(Status::ERROR_INVALID_ARGUMENT)?;
                let origin = origin.as_ptr();
                let size = extent.as_ptr();
                if to_image {
                    call!(clEnqueueCopyBufferToImage(
                        queue,
                        mem,
                        image,
                        at,
                        origin,
                        size,
                        0,
                        null(),
                        event
                    ))
                } else {
                    call!(clEnqueueCopyImageToBuffer(
                        queue,
                        image,
                        mem,
                        origin,
                        size,
                        at,
                        0,
                        null(),
                        event
                    ))
                }
            }
            Work::Launch { ref kernel, ref arguments, groups } => {
                self.launch(kernel, arguments, groups, event)
            }
        }
    }

    /// PoCL makes a copy on one of its threads, and runs an unordered queue's commands on all of them.
    fn copy_in_parts(&self, dst: usize, src: usize, size: usize, event: *mut cl_event) -> Result {
        let unordered = self.device.unordered_queue()?;
        let before = self.queue.marker()?;
        let cores: u32 = self.device.info(CL_DEVICE_MAX_COMPUTE_UNITS);
        let part = size.div_ceil(cores as usize).max(COPY_PART);
        for at in (0..size).step_by(part) {
            let (dst, src) = ((dst + at) as *mut c_void, (src + at) as *const c_void);
            let (size, mut copied) = (part.min(size - at), null_mut());
            call!(clEnqueueSVMMemcpy(
                unordered.raw(),
                CL_FALSE,
                dst,
                src,
                size,
                1,
                &before.raw(),
                &raw mut copied
            ))?;
            self.queue.wait_for(&cl::Event::new(Ok(copied))?)?;
        }
        call!(clFlush(unordered.raw()))?;
        self.enqueue(&Work::Nothing, event)
    }

    fn launch(
        &self,
        kernel: &Kernel,
        arguments: &Arguments,
        groups: [u32; 3],
        event: *mut cl_event,
    ) -> Result {
        let local = arguments.group.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * groups[axis] as usize);
        kernel.check_compiled(arguments, groups)?;
        let mut native = kernel.prepare(arguments)?;
        call!(clEnqueueNDRangeKernel(
            self.queue.raw(),
            native.kernel.raw(),
            3,
            null(),
            global.as_ptr(),
            local.as_ptr(),
            0,
            null(),
            event
        ))?;
        if self.device.is_cpu && native.shapes.insert(Specialisation::of(arguments, groups)) {
            exit::outlast(Completion::new(self.queue.marker()?));
        }
        Ok(())
    }

    fn copy_rows(
        &self,
        dst: Pitched,
        src: Pitched,
        [size, height, depth]: [usize; 3],
        event: *mut cl_event,
    ) -> Result {
        for z in 0..depth {
            for y in 0..height {
                let row = |side: Pitched| side.address + z * side.slice + y * side.row;
                self.enqueue(&Work::Copy { dst: row(dst), src: row(src), size }, null_mut())?;
            }
        }
        if event.is_null() { Ok(()) } else { self.enqueue(&Work::Nothing, event) }
    }

    fn copy_region(
        &self,
        dst: Pitched,
        src: Pitched,
        sizes: [usize; 3],
        event: *mut cl_event,
    ) -> Result {
        let queue = self.queue.raw();
        let extent = sizes.as_ptr();
        let zero = [0usize; 3];
        let origin = |offset| [offset, 0, 0];
        match (in_buffer(dst.address)?, in_buffer(src.address)?) {
            // OpenCL refuses a copy within one buffer whose sides differ in their pitches.
            (Some((to, _)), Some((from, _)))
                if to == from && (dst.row != src.row || dst.slice != src.slice) =>
            {
                self.copy_rows(dst, src, sizes, event)
            }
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
                src.address as *const c_void,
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
                dst.address as *mut c_void,
                0,
                null(),
                event
            )),
            (None, None) => Err(Status::ERROR_UNSUPPORTED_FEATURE),
        }
    }
}
