//! Command lists, and the queue and fences that regular ones need.

use super::context::{Context, Owner};
use super::module::Kernel;
use super::{call, destroy, wait};
use crate::error::Result;
use std::ptr::null;
use std::sync::Arc;
use std::time::Duration;
use ze_sys::*;

/// The first queue of a queue group. Intel's own clients use no other: where a group has several,
/// they divide the execution units among them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Engine {
    pub group: u32,
}

/// Whether a list runs each command after the one before, or needs barriers for that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListOrder {
    InOrder,
    Unordered,
}

fn queue_desc(engine: Engine, flags: u32) -> ze_command_queue_desc_t {
    ze_command_queue_desc_t {
        ordinal: engine.group,
        flags,
        mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ..Default::default()
    }
}

/// One side of a region copy.
#[derive(Clone, Copy)]
pub struct Pitched {
    pub address: usize,
    pub row_pitch: u32,
    pub slice_pitch: u32,
}

/// Every append takes an event to signal, which may be null.
///
/// The appends are `unsafe` for one reason: each address, image and event that a command names must
/// stay valid, for all the bytes that the command touches, until the device has finished with it.
pub struct List {
    context: Arc<Context>,
    handle: Handle,
    owner: Owner,
}

impl List {
    pub fn immediate(context: &Arc<Context>, engine: Engine, order: ListOrder) -> Result<List> {
        let flags = match order {
            ListOrder::InOrder => ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
            ListOrder::Unordered => 0,
        };
        let desc = queue_desc(engine, flags);
        let device = context.gpu.handle;
        let mut handle = Handle::NULL;
        call!(
            context,
            zeCommandListCreateImmediate(context.handle, device, &desc, &raw mut handle)
        )?;
        Ok(List { context: context.clone(), handle, owner: Owner::Library })
    }

    pub fn regular(context: &Arc<Context>, engine: Engine) -> Result<List> {
        let desc =
            ze_command_list_desc_t { commandQueueGroupOrdinal: engine.group, ..Default::default() };
        let device = context.gpu.handle;
        let mut handle = Handle::NULL;
        call!(context, zeCommandListCreate(context.handle, device, &desc, &raw mut handle))?;
        Ok(List { context: context.clone(), handle, owner: Owner::Library })
    }

    pub fn borrow(context: &Arc<Context>, handle: Handle) -> List {
        List { context: context.clone(), handle, owner: Owner::Application }
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// Waits until an immediate list that we own is idle. It does nothing on drivers before API
    /// 1.6.
    pub fn settle(&self) -> Result {
        if self.owner == Owner::Application || self.context.gpu.api_version < api_version(6) {
            return Ok(());
        }
        match call!(self.context, zeCommandListHostSynchronize(self.handle, u64::MAX)) {
            // The loader is older than the driver.
            Err(error) if error.status() == Some(Status::ERROR_UNSUPPORTED_FEATURE) => Ok(()),
            outcome => outcome,
        }
    }

    pub fn close(&mut self) -> Result {
        call!(self.context, zeCommandListClose(self.handle))
    }

    pub fn reset(&mut self) -> Result {
        call!(self.context, zeCommandListReset(self.handle))
    }

    /// # Safety
    /// See [`List`].
    pub unsafe fn barrier(&mut self, signal: Handle) -> Result {
        call!(self.context, zeCommandListAppendBarrier(self.handle, signal, 0, null()))
    }

    /// # Safety
    /// See [`List`].
    pub unsafe fn wait_for(&mut self, event: Handle) -> Result {
        call!(self.context, zeCommandListAppendWaitOnEvents(self.handle, 1, &event))
    }

    /// # Safety
    /// See [`List`].
    pub unsafe fn copy(&mut self, src: usize, dst: usize, bytes: u64, signal: Handle) -> Result {
        let size = bytes as usize;
        call!(
            self.context,
            zeCommandListAppendMemoryCopy(self.handle, dst, src, size, signal, 0, null())
        )
    }

    /// # Safety
    /// See [`List`].
    pub unsafe fn copy_region(
        &mut self,
        src: Pitched,
        dst: Pitched,
        [width, height, depth]: [u32; 3],
        signal: Handle,
    ) -> Result {
        // A depth of 0 is how Level Zero says that a region has two dimensions.
        let depth = if depth > 1 { depth } else { 0 };
        let region = ze_copy_region_t { width, height, depth, ..Default::default() };
        call!(
            self.context,
            zeCommandListAppendMemoryCopyRegion(
                self.handle,
                dst.address,
                &region,
                dst.row_pitch,
                dst.slice_pitch,
                src.address,
                &region,
                src.row_pitch,
                src.slice_pitch,
                signal,
                0,
                null(),
            )
        )
    }

    /// Copies dense device memory to a region of an image.
    ///
    /// # Safety
    /// See [`List`].
    pub unsafe fn copy_to_image(
        &mut self,
        memory: usize,
        image: Handle,
        region: &ze_image_region_t,
        signal: Handle,
    ) -> Result {
        let list = self.handle;
        call!(
            self.context,
            zeCommandListAppendImageCopyFromMemory(list, image, memory, region, signal, 0, null())
        )
    }

    /// Copies a region of an image to dense device memory.
    ///
    /// # Safety
    /// See [`List`].
    pub unsafe fn copy_from_image(
        &mut self,
        image: Handle,
        region: &ze_image_region_t,
        memory: usize,
        signal: Handle,
    ) -> Result {
        let list = self.handle;
        call!(
            self.context,
            zeCommandListAppendImageCopyToMemory(list, memory, image, region, signal, 0, null())
        )
    }

    /// # Safety
    /// See [`List`]. The command names the kernel, and whatever its arguments name.
    pub unsafe fn launch(
        &mut self,
        kernel: &mut Kernel,
        [x, y, z]: [u32; 3],
        signal: Handle,
    ) -> Result {
        let groups = ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z };
        call!(
            self.context,
            zeCommandListAppendLaunchKernel(self.handle, kernel.handle, &groups, signal, 0, null())
        )
    }
}

impl Drop for List {
    fn drop(&mut self) {
        if self.owner == Owner::Library {
            destroy!(self.context, zeCommandListDestroy(self.handle));
        }
    }
}

pub struct CommandQueue {
    context: Arc<Context>,
    handle: Handle,
}

impl CommandQueue {
    pub fn create(context: &Arc<Context>, engine: Engine) -> Result<Arc<CommandQueue>> {
        let desc = queue_desc(engine, 0);
        let device = context.gpu.handle;
        let mut handle = Handle::NULL;
        call!(context, zeCommandQueueCreate(context.handle, device, &desc, &raw mut handle))?;
        Ok(Arc::new(CommandQueue { context: context.clone(), handle }))
    }

    pub fn fence(self: &Arc<Self>) -> Result<Fence> {
        let desc = ze_fence_desc_t::default();
        let mut handle = Handle::NULL;
        call!(self.context, zeFenceCreate(self.handle, &desc, &raw mut handle))?;
        Ok(Fence { queue: self.clone(), handle })
    }

    /// # Safety
    /// The list is closed and not in flight, and all that it names is still valid: see [`List`].
    pub unsafe fn execute(&self, list: &List, fence: &Fence) -> Result {
        call!(
            self.context,
            zeCommandQueueExecuteCommandLists(self.handle, 1, &list.handle, fence.handle)
        )
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        destroy!(self.context, zeCommandQueueDestroy(self.handle));
    }
}

/// Says when an execution has ended, with its writes visible to the host.
pub struct Fence {
    queue: Arc<CommandQueue>,
    handle: Handle,
}

impl Fence {
    /// Whether the fence is signalled within `limit`, which may be zero.
    pub fn wait(&self, limit: Duration) -> Result<bool> {
        let context = &self.queue.context;
        let synchronise = |timeout| call!(context, zeFenceHostSynchronize(self.handle, timeout));
        wait::on(context, limit, synchronise)
    }

    pub fn reset(&mut self) -> Result {
        call!(self.queue.context, zeFenceReset(self.handle))
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        destroy!(self.queue.context, zeFenceDestroy(self.handle));
    }
}
