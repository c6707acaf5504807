//! Turns commands into driver calls. It is the one place that hands the driver an address.
//!
//! Every `unsafe` block here is sound for the same reason. A command reaches this module only through
//! the scheduler, which has recorded its use of each block that it names, and a block goes back to the
//! driver only after those uses have ended. Whoever names other host memory waits for the command
//! before giving that back. The stream holds the command's kernel and its own events until the end.
//! A copy's constructor has checked both of its sides against their memory. A kernel gets addresses
//! within its blocks, and it is the pipeline's duty to stay within the buffers there.

use super::command::{Command, ImageRegion, Launch, RegionSide, Step};
use super::kernel::{ArgumentKind, BoundKernel};
use crate::error::Result;
use crate::lock;
use crate::ze::{CommandQueue, Fence, List, Pitched, compiler};
use ze_sys::{Handle, ze_image_region_t};

/// Intel's driver loads its own kernels at a list's first command, and at the first copy of each kind.
pub fn append(list: &mut List, step: &Step) -> Result {
    compiler::may_run(|| append_step(list, step))
}

fn append_step(list: &mut List, step: &Step) -> Result {
    let signal = step.signal;
    // SAFETY: see the module's documentation.
    unsafe {
        match &step.command {
            Command::Launch(launch) => {
                let mut kernel = lock(&launch.kernel.bound);
                bind(&mut kernel, launch)?;
                list.launch(&mut kernel.native, launch.grid.groups, signal)
            }
            Command::Copy(copy) => list.copy(copy.src.value, copy.dst.value, copy.bytes, signal),
            Command::CopyRegion(copy) => {
                list.copy_region(pitched(copy.src), pitched(copy.dst), copy.extent, signal)
            }
            Command::CopyToImage(copy) => {
                let image = Handle(copy.image.value);
                list.copy_to_image(copy.memory.value, image, &region(copy.region), signal)
            }
            Command::CopyFromImage(copy) => {
                let image = Handle(copy.image.value);
                list.copy_from_image(image, &region(copy.region), copy.memory.value, signal)
            }
            Command::Barrier => list.barrier(signal),
            Command::Wait(event) if signal == Handle::NULL => list.wait_for(*event),
            Command::Wait(event) => list.wait_for(*event).and_then(|()| list.barrier(signal)),
            Command::Signal(event) if signal == Handle::NULL => list.barrier(*event),
            Command::Signal(event) => list.barrier(*event).and_then(|()| list.barrier(signal)),
        }
    }
}

/// Whether later commands on an unordered list wait for this one with no barrier after it.
pub fn orders_later_commands(step: &Step) -> bool {
    matches!(step.command, Command::Barrier | Command::Signal(_))
}

pub fn barrier(list: &mut List) -> Result {
    append_step(list, &Step::plain(Command::Barrier))
}

/// `list` is closed and idle, and holds commands that have just come through the scheduler. A kept
/// list was recorded from equal ones, which name the same allocations by their serials.
pub fn execute(queue: &CommandQueue, list: &List, fence: &Fence) -> Result {
    // SAFETY: see the module's documentation.
    unsafe { queue.execute(list, fence) }
}

/// Sets what differs from the kernel's last launch.
fn bind(kernel: &mut BoundKernel, launch: &Launch) -> Result {
    let BoundKernel { native, grid, arguments: held } = kernel;
    let before = grid.take();
    if before.is_none_or(|before| before.group != launch.grid.group) {
        native.set_group_size(launch.grid.group)?;
    }
    if before.is_none() || held.len() != launch.arguments.len() {
        held.clear();
    }
    let local_bytes = launch.grid.local_bytes;
    let local_has_changed = before.is_none_or(|before| before.local_bytes != local_bytes);
    let mut index = 0;
    let mut parts = Vec::new();
    for (at, argument) in launch.arguments.iter().enumerate() {
        let bytes = argument.bits.to_le_bytes();
        let is_held = held.get(at) == Some(argument);
        // SAFETY: see the module's documentation.
        unsafe {
            match argument.kind() {
                ArgumentKind::ScalarPart => {
                    parts.extend(bytes);
                    continue;
                }
                ArgumentKind::Scalar if !parts.is_empty() => {
                    parts.extend(&bytes[..argument.size()]);
                    native.set_argument(index, &std::mem::take(&mut parts))?;
                }
                ArgumentKind::Local if local_has_changed || !is_held => {
                    native.set_local_size(index, local_bytes.max(1))?;
                }
                _ if is_held => {}
                ArgumentKind::Scalar => {
                    native.set_argument(index, &bytes[..argument.size()])?;
                }
                _ => native.set_argument(index, &bytes)?,
            }
        }
        index += 1;
    }
    held.clear();
    held.extend_from_slice(&launch.arguments);
    *grid = Some(launch.grid);
    Ok(())
}

fn pitched(side: RegionSide) -> Pitched {
    Pitched { address: side.start.value, row_pitch: side.row_pitch, slice_pitch: side.slice_pitch }
}

fn region(region: ImageRegion) -> ze_image_region_t {
    let [x, y, z] = region.origin;
    let [width, height, depth] = region.extent;
    ze_image_region_t { originX: x, originY: y, originZ: z, width, height, depth }
}
