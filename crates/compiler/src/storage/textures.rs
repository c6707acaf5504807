//! Gives a kernel a dense buffer in place of a texture that the device lacks.

use crate::ir::{Builder, Extra, Kernel, MemoryId, Op, Parameter, Place, Space, Statement, Value};
use crate::types::Scalar;
use crate::unsupported::{Result, Unsupported};
use rustc_hash::FxHashMap;

/// `textures` gives the position of each, and the type of its elements.
pub(crate) fn textures_to_buffers(
    mut kernel: Kernel,
    textures: &[(usize, Scalar)],
) -> Result<Kernel> {
    let mut positions = FxHashMap::default();
    for &(at, element) in textures {
        let Some(&Parameter::Memory(id)) = kernel.parameters.get(at) else {
            return Err(Unsupported::Form("it takes no such texture"));
        };
        let memory = &mut kernel[id];
        (memory.space, memory.element, memory.is_write_only) = (Space::Global, element, false);
        positions.insert(id, at);
    }
    // Halide reads a texel as 32 bits and then converts it, even to a 64-bit type. This maps each
    // such read to the full element.
    let mut elements = FxHashMap::default();
    let (mut builder, body) = Builder::rebuild(kernel);
    builder.rewrite(body, &mut |builder, statement| match statement {
        Statement::WriteTexel { memory, coordinates, value } if positions.contains_key(&memory) => {
            let place = place_of(builder, memory, positions[&memory], &coordinates);
            let value = builder.convert(value, builder.kernel[memory].element);
            builder.store(place, value);
        }
        Statement::Let(value) => {
            match builder.kernel[value].op.clone() {
                Op::Texel(memory, coordinates) if positions.contains_key(&memory) => {
                    let place = place_of(builder, memory, positions[&memory], &coordinates);
                    let element = builder.load(builder.kernel[memory].element.into(), place);
                    builder.kernel[value].op = Op::Convert(element);
                    elements.insert(value, element);
                }
                Op::Convert(texel) if elements.contains_key(&texel) => {
                    builder.kernel[value].op = Op::Convert(elements[&texel]);
                }
                _ => {}
            }
            builder.push(statement);
        }
        other => builder.push(other),
    });
    Ok(builder.finish())
}

fn place_of(
    builder: &mut Builder,
    memory: MemoryId,
    parameter: usize,
    coordinates: &[Value],
) -> Place {
    let mut index = builder.convert(coordinates[coordinates.len() - 1], Scalar::Long);
    for (axis, &coordinate) in coordinates.iter().enumerate().rev().skip(1) {
        let side = builder.kernel.extra(Extra::TextureSide { parameter, axis }, Scalar::Int);
        let [side, coordinate] = [side, coordinate].map(|each| builder.convert(each, Scalar::Long));
        index = builder.multiply_add(index, side, coordinate);
    }
    Place::dense(memory, index, builder.kernel[memory].element.into())
}
