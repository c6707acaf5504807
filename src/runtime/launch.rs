//! Launches. Once a kernel exists, one allocates nothing and tells the driver only what has changed.

use super::allocation::Need;
use super::block::{Block, Shape};
use super::buffer::{self, Pin};
use super::device::Device;
use super::program::{Build, Program, Variant};
use super::registry::Queue;
use super::stats::STATS;
use super::trace::Label;
use crate::error::{Cause, Error, Result, fail, failure};
use crate::lock;
use crate::plan::signature::{Kind, Parameter, Signature};
use crate::ze::{Gpu, Kernel};
use std::cell::Cell;
use std::sync::Arc;

pub struct Grid {
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub local_bytes: u32,
}

/// A front's argument list.
pub trait Arguments {
    fn count(&self) -> usize;
    /// The view, if the argument is a buffer.
    fn buffer(&self, at: usize) -> Option<u64>;
    /// Empty if the argument is no scalar.
    fn scalar(&self, at: usize) -> &[u8];
    /// Uploads a buffer again after a lost device, if its host memory is current.
    fn restore(&self, queue: &Queue, at: usize) -> Result<bool>;
}

/// A kernel with the values that the driver holds for it.
pub struct Kept {
    kernel: Kernel,
    group: [u32; 3],
    local_bytes: u32,
    /// For each argument, its bits, and its size or its block's serial.
    held: Box<[(u64, u64)]>,
}

const UNSET: (u64, u64) = (0, u64::MAX);

#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub program: &'a Program,
    pub build: &'a Build,
    pub kernel: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub block: &'a Block,
    pub offset: i64,
    pub writes: bool,
}

thread_local! {
    static PINS: Cell<Vec<Pin>> = const { Cell::new(Vec::new()) };
}

#[inline]
pub fn launch(
    queue: &Queue,
    program: &Arc<Program>,
    kernel: usize,
    grid: &Grid,
    arguments: &impl Arguments,
) -> Result {
    let mut pins = PINS.try_with(Cell::take).unwrap_or_default();
    let signature = &program.kernels[kernel];
    let outcome = pin_all(queue, signature, arguments, &mut pins).and_then(|variant| {
        if grid.groups.contains(&0) || grid.group.contains(&0) {
            return Ok(());
        }
        let build = program.build(&queue.device, variant)?;
        let operands = pins.iter().map(|pin| Operand {
            block: &pin.block,
            offset: pin.offset,
            writes: pin.writes,
        });
        let (target, label) =
            (Target { program, build: &build, kernel }, Label::Kernel(&signature.name));
        dispatch(&queue.device, queue.stream, target, grid, label, operands, |at| {
            arguments.scalar(at)
        })?;
        STATS.launches.add(1);
        Ok(())
    });
    pins.clear();
    let _ = PINS.try_with(|spare| spare.set(pins));
    outcome
        .map_err(|error| error.during(format_args!("kernel {}", signature.name.to_string_lossy())))
}

/// Pins each buffer on the queue's device, and says which form of the module they need.
#[inline]
fn pin_all(
    queue: &Queue,
    signature: &Signature,
    arguments: &impl Arguments,
    pins: &mut Vec<Pin>,
) -> Result<Variant> {
    if arguments.count() != signature.parameters.len() {
        fail!("it takes {} arguments, not {}", signature.parameters.len(), arguments.count());
    }
    let mut variant = Variant::default();
    while let Some(&at) = signature.memory.get(pins.len()) {
        let parameter = &signature.parameters[at];
        let about = |error: Error| error.during(format_args!("argument {}", parameter.name));
        let handle = arguments
            .buffer(at)
            .ok_or_else(|| about(failure!("it needs a buffer with device memory")))?;
        match buffer::try_pin(handle, queue, Need::Here, parameter.writes).map_err(about)? {
            Some(pin) if !pin.stale => {
                let misalignment =
                    pin.block.address.wrapping_add(pin.offset as usize) & (parameter.alignment - 1);
                if misalignment != 0
                    || parameter.kind != Kind::Buffer
                    || matches!(pin.block.shape, Shape::Image(_))
                {
                    variant.unaligned |=
                        needs_unaligned(parameter, &pin, misalignment).map_err(about)?;
                }
                variant.large |= pin.block.large;
                pins.push(pin);
            }
            unready => {
                let stale = unready.map(drop).is_some();
                pins.clear();
                make_ready(queue, handle, parameter, stale, || arguments.restore(queue, at))
                    .map_err(about)?;
            }
        }
    }
    Ok(variant)
}

#[cold]
fn needs_unaligned(parameter: &Parameter, pin: &Pin, misalignment: usize) -> Result<bool> {
    match (parameter.kind, pin.block.shape) {
        (Kind::Image(rank), Shape::Image(image)) if rank == image.rank => Ok(false),
        (Kind::Image(rank), _) => fail!("it needs a texture of {rank} dimensions"),
        (_, Shape::Image(_)) => fail!("it needs a plain buffer, not a texture"),
        _ if !misalignment.is_multiple_of(parameter.element) => {
            fail!("its address is not a multiple of its element size, {}", parameter.element)
        }
        _ => Ok(true),
    }
}

#[cold]
fn make_ready(
    queue: &Queue,
    handle: u64,
    parameter: &Parameter,
    stale: bool,
    restore: impl FnOnce() -> Result<bool>,
) -> Result {
    if !stale {
        return buffer::settle(handle, queue, Need::Here, parameter.writes);
    }
    if !restore()? && parameter.reads {
        return Err(Cause::ContentsLost.into());
    }
    buffer::refresh(handle);
    Ok(())
}

/// `operands` are the kernel's buffers in order, and `scalar` gives any other argument by position.
#[inline]
pub(super) fn dispatch<'a>(
    device: &Device,
    stream: usize,
    target: Target,
    grid: &Grid,
    label: Label,
    mut operands: impl Iterator<Item = Operand<'a>> + Clone,
    scalar: impl Fn(usize) -> &'a [u8],
) -> Result {
    let (gpu, signature) = (device.gpu(), &target.program.kernels[target.kernel]);
    if (0..3).any(|axis| grid.groups[axis] > gpu.max_group_count[axis]) {
        fail!(
            "{:?} work-groups are over the device's limit of {:?}",
            grid.groups,
            gpu.max_group_count
        );
    }
    let touches = operands.clone().map(|operand| (operand.block, operand.writes));
    let queued = device.submit(stream, touches, label, false, |list, signal| {
        let mut slot = lock(&target.build.kernels[target.kernel]);
        let kept = match &mut *slot {
            Some(kept) => kept,
            empty => empty.insert(Kept::create(target)?),
        };
        if kept.group != grid.group || kept.local_bytes != grid.local_bytes {
            kept.reshape(gpu, signature, grid)?;
        }
        for (at, (parameter, held)) in signature.parameters.iter().zip(&mut kept.held).enumerate() {
            if let Kind::Scalar(size) = parameter.kind {
                let bytes = scalar(at);
                let value = (bits_of(bytes), bytes.len() as u64);
                if value != *held {
                    *held = UNSET;
                    set_scalar(&mut kept.kernel, at, parameter, size, bytes)?;
                    *held = if bytes.len() <= 8 { value } else { UNSET };
                }
            } else if let Some(Operand { block, offset, .. }) = operands.next() {
                let value = (block.address.wrapping_add(offset as usize) as u64, block.serial);
                if value != *held {
                    *held = UNSET;
                    kept.kernel.set_argument(at, &value.0.to_ne_bytes())?;
                    *held = value;
                }
            }
        }
        list.launch(&mut kept.kernel, grid.groups, signal)
    });
    queued.map(drop)
}

#[inline]
fn bits_of(bytes: &[u8]) -> u64 {
    match <[u8; 4]>::try_from(bytes) {
        Ok(word) => u32::from_ne_bytes(word).into(),
        Err(_) => bytes.iter().take(8).fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

/// Intel's drivers do not check a scalar's size.
#[inline]
fn set_scalar(
    kernel: &mut Kernel,
    at: usize,
    parameter: &Parameter,
    size: Option<usize>,
    bytes: &[u8],
) -> Result {
    if bytes.is_empty() || size.is_some_and(|size| size != bytes.len()) {
        let (name, size) = (&parameter.name, size.unwrap_or_default());
        fail!("argument {name}: it needs a scalar of {size} bytes, not of {}", bytes.len());
    }
    kernel.set_argument(at, bytes)
}

impl Kept {
    #[cold]
    fn create(target: Target) -> Result<Kept> {
        let signature = &target.program.kernels[target.kernel];
        let kernel = target.build.module.kernel(&signature.name)?;
        if target.program.is_helper() {
            &STATS.helper_kernels_created
        } else {
            &STATS.kernels_created
        }
        .add(1);
        Ok(Kept {
            kernel,
            group: [0; 3],
            local_bytes: 0,
            held: vec![UNSET; signature.parameters.len()].into(),
        })
    }

    #[cold]
    fn reshape(&mut self, gpu: &Gpu, signature: &Signature, grid: &Grid) -> Result {
        let ([x, y, z], items) = (grid.group, grid.group.map(u128::from).iter().product::<u128>());
        if items > gpu.max_group.into() {
            fail!(
                "a work-group of {x}x{y}x{z} = {items} items is over the device's limit of {}",
                gpu.max_group
            );
        }
        if (0..3).any(|axis| grid.group[axis] > gpu.max_group_size[axis]) {
            fail!(
                "a work-group of {x}x{y}x{z} is over the device's limit of {:?}",
                gpu.max_group_size
            );
        }
        if grid.local_bytes > gpu.local_memory {
            fail!(
                "{} bytes of local memory are over the device's limit of {}",
                grid.local_bytes,
                gpu.local_memory
            );
        }
        self.group = [0; 3];
        self.kernel.set_group_size(grid.group)?;
        if signature.has_local {
            self.kernel.set_local_size(signature.parameters.len(), grid.local_bytes.max(1))?;
        }
        (self.group, self.local_bytes) = (grid.group, grid.local_bytes);
        Ok(())
    }
}
