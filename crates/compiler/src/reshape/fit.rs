//! Runs a work-group of any size on a device that takes fewer items.
//!
//! The items of Halide's group are numbered with x varying fastest, and the device runs
//! one-dimensional groups, or *lines*, of its own items. The kernel takes the three sides of
//! Halide's group as arguments, since they are known only at launch, so one text serves every size.

use super::ids::{Identity, copy_as};
use super::roles::{Roles, play};
use crate::ir::{Binary, Builder, Comparison, Extra, Id, Kernel, Value};
use crate::types::Scalar;
use crate::unsupported::Result;

/// The sizes of Halide's group and of the device's, as `uint`s.
struct Sizes {
    width: Value,
    height: Value,
    items: Value,
    line: Value,
}

fn unsigned_id(builder: &mut Builder, id: Id) -> Value {
    let id = builder.id(id, 0);
    builder.convert(id, Scalar::UInt)
}

impl Sizes {
    fn new(builder: &mut Builder) -> Sizes {
        let [width, height, depth] =
            [0, 1, 2].map(|axis| builder.kernel.extra(Extra::GroupSide(axis), Scalar::UInt));
        let area = builder.binary(Binary::Mul, width, height);
        let items = builder.binary(Binary::Mul, area, depth);
        Sizes { width, height, items, line: unsigned_id(builder, Id::LocalSize) }
    }

    /// Which of Halide's items this device item runs in the given line. Some items of the last line
    /// may have none.
    fn identify(&self, builder: &mut Builder, line: Value, group: [Value; 3]) -> Identity {
        let own = unsigned_id(builder, Id::Local);
        let item = builder.multiply_add(line, self.line, own);
        let row = builder.binary(Binary::Div, item, self.width);
        let local = [
            (Binary::Rem, item, self.width),
            (Binary::Rem, row, self.height),
            (Binary::Div, row, self.height),
        ];
        let local = local.map(|(op, a, b)| {
            let id = builder.binary(op, a, b);
            builder.convert(id, Scalar::Int)
        });
        Identity { local, group, exists: Some(builder.compare(Comparison::Less, item, self.items)) }
    }
}

/// Divides each of Halide's groups among several device groups that are adjacent in x.
pub fn split(kernel: Kernel) -> Kernel {
    let (mut builder, body) = Builder::rebuild(kernel);
    let sizes = Sizes::new(&mut builder);
    let last_item = builder.by_constant(Binary::Sub, sizes.items, 1);
    let last_part = builder.binary(Binary::Div, last_item, sizes.line);
    let parts = builder.by_constant(Binary::Add, last_part, 1);
    let own = unsigned_id(&mut builder, Id::Group);
    let [x, part] = [Binary::Div, Binary::Rem].map(|op| builder.binary(op, own, parts));
    let group =
        [builder.convert(x, Scalar::Int), builder.id(Id::Group, 1), builder.id(Id::Group, 2)];
    let identity = sizes.identify(&mut builder, part, group);
    copy_as(&mut builder, identity, body);
    builder.finish()
}

/// Makes each device item run `roles` of Halide's items, one after another between barriers.
pub fn fold(kernel: Kernel, roles: u32) -> Result<Kernel> {
    let (mut builder, body) = Builder::rebuild(kernel);
    let sizes = Sizes::new(&mut builder);
    let group = [0, 1, 2].map(|axis| builder.id(Id::Group, axis));
    let identify = |builder: &mut Builder, [role, ..]: [Value; 3]| {
        let line = builder.convert(role, Scalar::UInt);
        sizes.identify(builder, line, group)
    };
    play(&mut builder, &Roles { counts: [roles, 1, 1], group, identify: Some(&identify) }, body)?;
    Ok(builder.finish())
}
