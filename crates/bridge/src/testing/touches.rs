//! What a command reads and writes, and the rules that it can break all by itself.

use super::strict::{object, violation};
use crate::command::{Command, Work};
use crate::device::QueueGroup;
use crate::image::Image;
use crate::kernel::{Arguments, Kernel, Value};
use crate::memory::{Address, Allocation};
use crate::module::{Module, kind};
use crate::{Result, handles};
use std::ops::Range;
use std::sync::Arc;
use ze_sys::{Handle, ZE_MEMORY_TYPE_DEVICE};

pub struct Touch {
    pub range: Range<usize>,
    pub write: bool,
    /// Leading bytes of host memory that a copy uses.
    pub host_bytes: usize,
}

fn whole(range: Range<usize>, write: bool) -> Touch {
    Touch { range, write, host_bytes: 0 }
}

/// The allocation that holds `address`, unless that is ordinary host memory.
fn holder_of(address: Address) -> Result<Option<Arc<Allocation>>> {
    if address.outlived_its_allocation() {
        return violation(format_args!(
            "dead handle: the allocation at {:#x} was freed",
            address.value
        ));
    }
    Ok(Allocation::at(address.value))
}

/// One side of a copy, whose first `run` bytes are contiguous.
fn side(context: Handle, address: Address, span: usize, run: usize, write: bool) -> Result<Touch> {
    let holder = holder_of(address)?;
    let start = address.value;
    let fits = match &holder {
        Some(holder) => start + span <= holder.base + holder.size && holder.context == context,
        None => Allocation::at(start + span - 1).is_none(),
    };
    if !fits {
        return violation(format_args!("a copy of {span} bytes runs outside its allocation"));
    }
    let on_host = holder.is_none_or(|holder| holder.kind != ZE_MEMORY_TYPE_DEVICE);
    Ok(Touch { range: start..start + span, write, host_bytes: if on_host { run } else { 0 } })
}

pub fn of(command: &Command, context: Handle, group: QueueGroup) -> Result<Vec<Touch>> {
    let events = command.waits.iter().chain([&command.signal]).filter(|&&e| e != Handle::NULL);
    let mut touches: Vec<_> = events.map(|&event| whole(object(event), false)).collect();
    match command.work {
        Work::Barrier | Work::Wait => {}
        Work::Copy { dst, src, size } => {
            touches.push(side(context, src, size, size, false)?);
            touches.push(side(context, dst, size, size, true)?);
        }
        Work::Region { dst, src, extent } => {
            for (region, write) in [(src, false), (dst, true)] {
                let span = region.span(extent);
                if span > u32::MAX as usize {
                    return violation(format_args!("a region of {span} bytes overflows 32 bits"));
                }
                touches.push(side(context, region.address, span, extent[0], write)?);
            }
        }
        Work::Image { image, memory, origin, extent, to_image } => {
            let found = handles::get::<Image>(image)?;
            if (0..3).any(|axis| origin[axis] + extent[axis] > found.extent[axis]) {
                return violation(format_args!("a copy runs outside its image"));
            }
            let size = extent.iter().product::<usize>() * found.pixel_bytes;
            touches.push(side(context, memory, size, size, !to_image)?);
            touches.push(whole(object(image), to_image));
        }
        Work::Launch { .. } if group == QueueGroup::CopyOnly => {
            return violation(format_args!("a kernel was launched on a copy engine"));
        }
        Work::Launch { handle, ref kernel, ref arguments, .. } => {
            handles::find::<Kernel>(handle)?;
            handles::find::<Module>(kernel.module_handle)?;
            touches.extend([handle, kernel.module_handle].map(|used| whole(object(used), false)));
            touches.extend(of_arguments(kernel, arguments, context)?);
        }
    }
    Ok(touches)
}

fn of_arguments(kernel: &Kernel, arguments: &Arguments, context: Handle) -> Result<Vec<Touch>> {
    let mut touches = Vec::new();
    for (value, &kind) in arguments.values.iter().zip(&kernel.kinds) {
        match *value {
            Value::Image(image) => {
                handles::find::<Image>(image)?;
                touches.push(whole(object(image), kind == kind::WRITE_IMAGE));
            }
            Value::Pointer(address) => {
                let Some(held) = holder_of(address)?.filter(|held| held.context == context) else {
                    return violation(format_args!(
                        "dead handle: a kernel got {:#x}",
                        address.value
                    ));
                };
                if held.size > 1 << 32 && !kernel.module.large {
                    return violation(format_args!("a kernel is not built for above 4 GiB"));
                }
                touches.push(whole(held.base..held.base + held.size, kind == kind::WRITE_POINTER));
            }
            _ => {}
        }
    }
    Ok(touches)
}
