//! Command lists, and the queue and fences that regular ones need.

use super::{Context, Image, Kernel, call, wait};
use crate::error::Result;
use std::ptr::null;
use std::sync::Arc;
use std::time::Duration;
use ze_sys::*;

fn queue_desc(ordinal: u32, flags: u32) -> ze_command_queue_desc_t {
    let mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
    ze_command_queue_desc_t { ordinal, flags, mode, ..Default::default() }
}

/// One side of a region copy: its first byte, and the bytes between rows and between slices.
pub struct Pitched {
    pub address: usize,
    pub pitch: [u32; 2],
}

/// Every append takes an event to signal, which may be null.
pub struct List {
    context: Arc<Context>,
    pub handle: Handle,
    owned: bool,
}

impl List {
    pub fn immediate(context: &Arc<Context>, ordinal: u32, in_order: bool) -> Result<List> {
        let desc = queue_desc(ordinal, if in_order { ZE_COMMAND_QUEUE_FLAG_IN_ORDER } else { 0 });
        let (device, mut handle) = (context.gpu.handle, Handle::NULL);
        call!(
            context,
            zeCommandListCreateImmediate(context.handle, device, &desc, &raw mut handle)
        )?;
        Ok(List { context: context.clone(), handle, owned: true })
    }

    pub fn borrow(context: &Arc<Context>, handle: Handle) -> List {
        List { context: context.clone(), handle, owned: false }
    }

    /// Waits for an immediate list of ours, and says whether the driver has done that.
    pub fn settle(&self) -> bool {
        self.owned
            && self.context.gpu.api_version >= api_version(6)
            && call!(self.context, zeCommandListHostSynchronize(self.handle, u64::MAX)).is_ok()
    }

    pub fn barrier(&mut self, signal: Handle) -> Result {
        call!(self.context, zeCommandListAppendBarrier(self.handle, signal, 0, null()))
    }

    pub fn wait_for(&mut self, event: Handle) -> Result {
        call!(self.context, zeCommandListAppendWaitOnEvents(self.handle, 1, &event))
    }

    pub fn copy(&mut self, src: usize, dst: usize, bytes: u64, signal: Handle) -> Result {
        let size = bytes as usize;
        call!(
            self.context,
            zeCommandListAppendMemoryCopy(self.handle, dst, src, size, signal, 0, null())
        )
    }

    pub fn copy_region(
        &mut self,
        src: Pitched,
        dst: Pitched,
        extent: [u32; 3],
        signal: Handle,
    ) -> Result {
        let [width, height, depth] = extent;
        // A depth of 0 is how Level Zero says that a region has two dimensions.
        let depth = if depth > 1 { depth } else { 0 };
        let region = ze_copy_region_t { width, height, depth, ..Default::default() };
        call!(
            self.context,
            zeCommandListAppendMemoryCopyRegion(
                self.handle,
                dst.address,
                &region,
                dst.pitch[0],
                dst.pitch[1],
                src.address,
                &region,
                src.pitch[0],
                src.pitch[1],
                signal,
                0,
                null(),
            )
        )
    }

    /// Copies between a region of an image and dense device memory.
    pub fn copy_image(
        &mut self,
        image: &Image,
        region: &ze_image_region_t,
        memory: usize,
        to_image: bool,
        signal: Handle,
    ) -> Result {
        let (context, list, image) = (&self.context, self.handle, image.handle);
        if to_image {
            call!(
                context,
                zeCommandListAppendImageCopyFromMemory(
                    list,
                    image,
                    memory,
                    region,
                    signal,
                    0,
                    null()
                )
            )
        } else {
            call!(
                context,
                zeCommandListAppendImageCopyToMemory(
                    list,
                    memory,
                    image,
                    region,
                    signal,
                    0,
                    null()
                )
            )
        }
    }

    #[inline(always)]
    pub fn launch(&mut self, kernel: &mut Kernel, [x, y, z]: [u32; 3], signal: Handle) -> Result {
        let groups = ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z };
        call!(
            self.context,
            zeCommandListAppendLaunchKernel(self.handle, kernel.handle, &groups, signal, 0, null())
        )
    }
}

impl Drop for List {
    fn drop(&mut self) {
        if self.owned {
            let _ = call!(self.context, zeCommandListDestroy(self.handle));
        }
    }
}

pub struct CommandQueue {
    context: Arc<Context>,
    handle: Handle,
    ordinal: u32,
}

impl CommandQueue {
    pub fn create(context: &Arc<Context>, ordinal: u32) -> Result<Arc<CommandQueue>> {
        let (desc, mut handle) = (queue_desc(ordinal, 0), Handle::NULL);
        call!(
            context,
            zeCommandQueueCreate(context.handle, context.gpu.handle, &desc, &raw mut handle)
        )?;
        Ok(Arc::new(CommandQueue { context: context.clone(), handle, ordinal }))
    }

    pub fn batch(self: &Arc<Self>) -> Result<Batch> {
        let (context, mut handle, mut fence) = (&self.context, Handle::NULL, Handle::NULL);
        let desc =
            ze_command_list_desc_t { commandQueueGroupOrdinal: self.ordinal, ..Default::default() };
        call!(
            context,
            zeCommandListCreate(context.handle, context.gpu.handle, &desc, &raw mut handle)
        )?;
        let list = List { context: context.clone(), handle, owned: true };
        call!(context, zeFenceCreate(self.handle, &ze_fence_desc_t::default(), &raw mut fence))?;
        Ok(Batch { list, fence, queue: self.clone() })
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        let _ = call!(self.context, zeCommandQueueDestroy(self.handle));
    }
}

/// A regular list with the fence that says when it may be reset.
pub struct Batch {
    pub list: List,
    fence: Handle,
    queue: Arc<CommandQueue>,
}

impl Batch {
    pub fn close(&mut self) -> Result {
        call!(self.list.context, zeCommandListClose(self.list.handle))
    }

    pub fn execute(&mut self) -> Result {
        let (queue, list) = (self.queue.handle, self.list.handle);
        call!(self.list.context, zeCommandQueueExecuteCommandLists(queue, 1, &list, self.fence))
    }

    /// Whether the batch, which has been executed, ends within `limit`.
    pub fn wait(&self, limit: Duration) -> Result<bool> {
        let context = &self.list.context;
        let synchronise = |timeout| call!(context, zeFenceHostSynchronize(self.fence, timeout));
        wait::wait(limit, synchronise, || context.check_health())
    }

    pub fn reset(&mut self) -> Result {
        call!(self.list.context, zeFenceReset(self.fence))?;
        call!(self.list.context, zeCommandListReset(self.list.handle))
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let _ = call!(self.list.context, zeFenceDestroy(self.fence));
    }
}
