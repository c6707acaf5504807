//! Chooses the form in which a launch fits the device and gives the right values, or says why none does.

use super::request::{Arguments, Request};
use crate::error::{Result, fail};
use crate::runtime::buffer::Pin;
use crate::runtime::kernel::Form;
use crate::runtime::submit::{Access, Grid};
use crate::settings::SETTINGS;
use crate::ze::{Gpu, ImageShape};
use halide_ze_compiler::types::Scalar;
use halide_ze_compiler::{Hazard, Script, ShortHeap};
use ze_sys::{ZE_IMAGE_FORMAT_TYPE_SINT, ZE_IMAGE_FORMAT_TYPE_UINT};

/// The memory that a launch needs, with the repairs.
#[derive(Clone, Copy)]
pub(super) struct MemoryNeeds {
    pub shared_bytes: u32,
    /// The factor by which each group's slice of the heap is enlarged.
    pub heap_factor: u32,
}

impl MemoryNeeds {
    /// The local memory that each group needs on the device.
    pub fn local_bytes(self, form: &Form) -> u32 {
        if form.storage.in_slices { 0 } else { self.shared_bytes }
    }
}

/// Adds to `form` whatever this launch needs in order to run correctly, and returns its memory
/// needs.
#[inline]
pub(super) fn take(
    gpu: &Gpu,
    request: &Request<impl Arguments>,
    pins: &[Pin],
    form: &mut Form,
) -> Result<MemoryNeeds> {
    let signature = &request.program.kernels[request.index];
    let concerns = &signature.concerns;
    let mut room = MemoryNeeds { shared_bytes: request.grid.local_bytes, heap_factor: 1 };
    let is_usual = !(concerns.needs_rehearsal || signature.uses_half || SETTINGS.check)
        && concerns.rounded_double.is_none()
        && form.storage.dense_textures.is_empty()
        && room.shared_bytes <= gpu.local_memory
        && !pins.iter().any(may_outgrow_its_indices);
    if !is_usual {
        take_unusual(gpu, request, pins, form, &mut room)?;
    }
    Ok(room)
}

#[inline(never)]
fn take_unusual(
    gpu: &Gpu,
    request: &Request<impl Arguments>,
    pins: &[Pin],
    form: &mut Form,
    room: &mut MemoryNeeds,
) -> Result {
    let &Request { program, index, .. } = request;
    let signature = &program.kernels[index];
    let warn = |text: &str| program.warn_once(format!("{}: {text}", program.stage(index)));
    for &(at, _) in &form.storage.dense_textures {
        program.warn_once(format!(
            "{} has no texture of the size and type of {}, so a buffer takes its place, which may be \
             slower",
            gpu.name,
            signature.parameters[at].user_name()
        ));
    }
    if !signature.concerns.is_lowered {
        if SETTINGS.check {
            warn(
                "HL_ZE_CHECK cannot check its accesses, since repairs are off or its text is not understood",
            );
        }
        return Ok(());
    }
    form.checked = SETTINGS.check;
    refuse_bfloat16(request)?;
    refuse_unreachable_heap(request, pins)?;
    if let Some(bits) = signature.concerns.rounded_double {
        warn(&format!(
            "Halide writes a double constant with only a float's precision, and {:?} looks rounded. If it \
             was not meant as a float, pass it as a Param<double>",
            f64::from(f32::from_bits(bits))
        ));
    }
    if signature.concerns.needs_rehearsal {
        let verdict = program.verdict(index, script(request, pins));
        match &verdict.hazard {
            Some(Hazard::Proved(why)) => {
                fail!(HALIDE_ZE_CAUSE_KERNEL: "{} would give wrong values: {why}", program.stage(index))
            }
            Some(Hazard::Possible(why)) => warn(&format!("it may give wrong values: {why}")),
            None => {}
        }
        form.storage.shared_arrays.clone_from(&verdict.shared_arrays);
        room.shared_bytes = room.shared_bytes.saturating_add(verdict.more_shared_bytes);
        let with_spare = room.shared_bytes.saturating_add(verdict.spare_shared_bytes);
        if with_spare <= gpu.local_memory || room.shared_bytes > gpu.local_memory {
            room.shared_bytes = with_spare;
        }
        if let Some(ShortHeap { factor, position }) = verdict.short_heap {
            (form.storage.spread_heap, room.heap_factor) = (Some(position), factor);
        }
    }
    form.storage.in_slices = room.shared_bytes > gpu.local_memory;
    if form.storage.in_slices {
        warn(&format!(
            "it needs more shared memory than the device's {} bytes, so it uses global memory, which is \
             slower. Use smaller tiles, or compute at root the stages that its blocks hold",
            gpu.local_memory
        ));
    }
    Ok(())
}

fn refuse_bfloat16(&Request { program, index, arguments, .. }: &Request<impl Arguments>) -> Result {
    let signature = &program.kernels[index];
    let buffers = signature.memory.iter().copied();
    let positions: Vec<usize> = buffers.filter(|&at| arguments.is_bfloat16(at)).collect();
    if !positions.is_empty() && program.misreads_bfloat16(index, &positions) {
        fail!(HALIDE_ZE_CAUSE_KERNEL:
            "{} would give wrong values: Halide computes with the bfloat16 of {} as if it were float16. \
             Keep the bits in a uint16, and convert them with a shift and reinterpret()",
            program.stage(index),
            signature.parameters[positions[0]].user_name()
        );
    }
    Ok(())
}

fn may_outgrow_its_indices(pin: &Pin) -> bool {
    pin.access == Access::Write && pin.allocation.shape.bytes() > 1 << 31
}

fn refuse_unreachable_heap(
    &Request { program, index, arguments, .. }: &Request<impl Arguments>,
    pins: &[Pin],
) -> Result {
    let signature = &program.kernels[index];
    for (&at, _) in signature.memory.iter().zip(pins).filter(|it| may_outgrow_its_indices(it.1)) {
        let span = arguments.span(at);
        let bytes = span.end.abs_diff(span.start);
        if program.reach_of_heap(index, at).is_some_and(|reach| bytes > reach) {
            fail!(HALIDE_ZE_CAUSE_KERNEL:
                "{} would give wrong values: its blocks together hold {bytes} bytes of {} on the heap, \
                 which Halide's 32-bit indices cannot reach. Compute that at root",
                program.stage(index),
                signature.parameters[at].user_name()
            );
        }
    }
    Ok(())
}

/// Describes the launch for a rehearsal. Floats are left out, so that changing one causes no new
/// rehearsal.
pub(super) fn script(request: &Request<impl Arguments>, pins: &[Pin]) -> Script {
    let parameters = request.program.kernels[request.index].parameters.iter().enumerate();
    let arguments = parameters.map(|(at, parameter)| {
        let mut bytes = [0; 8];
        if let Some(pin) = request.pin_of(at, pins) {
            bytes = pin.allocation.shape.bytes().to_le_bytes();
        } else if !parameter.is_float {
            bytes.iter_mut().zip(request.arguments.scalar(at)).for_each(|(to, from)| *to = *from);
        }
        i64::from_le_bytes(bytes)
    });
    let Grid { groups, group, local_bytes } = request.grid;
    Script { groups, group, shared_bytes: local_bytes, arguments: arguments.collect() }
}

/// The element type of the buffer that stands in for a texture.
pub(super) fn element_of(image: ImageShape) -> Scalar {
    use Scalar::*;
    let by_size = match image.format {
        ZE_IMAGE_FORMAT_TYPE_SINT => [Char, Short, Int, Long],
        ZE_IMAGE_FORMAT_TYPE_UINT => [UChar, UShort, UInt, ULong],
        _ => [Half, Half, Float, Double],
    };
    by_size[image.pixel_bytes.ilog2() as usize]
}
