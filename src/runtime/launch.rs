//! Launches. Once a kernel exists, one allocates nothing and takes no global lock.

use super::allocation::Need;
use super::block::{Block, Shape};
use super::buffer::{self, Pin};
use super::device::Device;
use super::kept::Kept;
use super::program::{Build, Program, Variant};
use super::registry::Queue;
use super::stats::STATS;
use super::trace::Label;
use crate::error::{Cause, Error, Result, fail, failure};
use crate::lock;
use crate::plan::signature::{Kind, Parameter, Signature};
use std::cell::Cell;
use std::sync::Arc;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Grid {
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub local_bytes: u32,
}

pub trait Scalars {
    /// Empty if the argument at that position is no scalar.
    fn scalar(&self, at: usize) -> &[u8];

    /// The same, if it has 32 bits, as nearly all of Halide's do.
    fn word(&self, at: usize) -> Option<u32> {
        self.scalar(at).try_into().ok().map(u32::from_ne_bytes)
    }
}

impl Scalars for [Vec<u8>] {
    fn scalar(&self, at: usize) -> &[u8] {
        &self[at]
    }
}

/// A front's argument list.
pub trait Arguments: Scalars {
    fn count(&self) -> usize;
    /// The view, if the argument is a buffer.
    fn buffer(&self, at: usize) -> Option<u64>;
    /// Uploads a buffer again after a lost device, if its host memory is current.
    fn restore(&self, queue: &Queue, at: usize) -> Result<bool>;
}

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

#[inline(always)]
pub fn launch(
    queue: &Queue,
    program: &Arc<Program>,
    kernel: usize,
    grid: &Grid,
    arguments: &impl Arguments,
) -> Result {
    let mut pins = PINS.try_with(Cell::take).unwrap_or_default();
    let signature = &program.kernels[kernel];
    let outcome = pin_all(queue, signature, arguments, &mut pins).and_then(
        #[inline(always)]
        |variant| {
            let ([x, y, z], [width, height, depth]) = (grid.groups, grid.group);
            if x == 0 || y == 0 || z == 0 || width == 0 || height == 0 || depth == 0 {
                return Ok(());
            }
            let build = program.build(&queue.device, variant)?;
            let operands = pins.iter().map(|pin| Operand {
                block: &pin.block,
                offset: pin.offset,
                writes: pin.writes,
            });
            let (target, label) = (
                Target { program, build: &build, kernel },
                Label::Kernel(&signature.name, program.fingerprint),
            );
            dispatch(&queue.device, queue.stream, target, grid, label, operands, arguments)?;
            STATS.launches.add(1);
            Ok(())
        },
    );
    pins.clear();
    let _ = PINS.try_with(|spare| spare.set(pins));
    outcome
        .map_err(|error| error.during(format_args!("kernel {}", signature.name.to_string_lossy())))
}

/// Pins each buffer on the queue's device, and says which form of the module they need.
#[inline(always)]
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
                    || pin.block.memory().is_none()
                {
                    variant.unaligned |=
                        needs_unaligned(parameter, pin.block.shape, misalignment).map_err(about)?;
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
fn needs_unaligned(parameter: &Parameter, shape: Shape, misalignment: usize) -> Result<bool> {
    match (parameter.kind, shape) {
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

/// `operands` are the kernel's buffers in order.
#[inline(always)]
pub(super) fn dispatch<'a>(
    device: &Device,
    stream: usize,
    target: Target,
    grid: &Grid,
    label: Label,
    operands: impl Iterator<Item = Operand<'a>> + Clone,
    scalars: &(impl Scalars + ?Sized),
) -> Result {
    let touches = operands.clone().map(|operand| (operand.block, operand.writes));
    let queued = device.submit(
        stream,
        touches,
        label,
        false,
        #[inline(always)]
        |list, signal| {
            let mut slot = lock(&target.build.kernels[target.kernel]);
            let kept = match &mut *slot {
                Some(kept) => kept,
                empty => empty.insert(Kept::create(target)?),
            };
            let signature = &target.program.kernels[target.kernel];
            list.launch(
                kept.prepare(device.gpu(), signature, grid, operands, scalars)?,
                grid.groups,
                signal,
            )
        },
    );
    queued.map(drop)
}
