//! Gives each item of the device the roles that a plan's layout says, as loops for the evaluator.

use super::plan::Layout;
use super::tuning::Tuning;
use crate::ir::{Binary, Block, Builder, Comparison, Extra, Id, Kernel, Statement, Value};
use crate::reshape::{Identity, Roles, copy_as, play};
use crate::types::Scalar;
use crate::unsupported::Result;

const AXES: [usize; 3] = [0, 1, 2];

pub(super) fn arrange(kernel: Kernel, tuning: &Tuning) -> Result<Kernel> {
    let (mut builder, body) = Builder::rebuild(kernel);
    let device_group = tuning.device_grid(&tuning.sample).group;
    builder.kernel.group = Some(device_group);
    builder.kernel.is_vectorised = tuning.plan.is_for_a_cpu();
    let (sides, steps) = (tuning.sample.group, AXES.map(|axis| tuning.plan.step(axis)));
    let (own_group, own) = (
        AXES.map(|axis| builder.id(Id::Group, axis)),
        AXES.map(|axis| builder.id(Id::Local, axis)),
    );
    let groups = AXES.map(|axis| builder.kernel.extra(Extra::GroupCount(axis), Scalar::Int));
    let extents = AXES.map(|axis| builder.by_constant(Binary::Mul, groups[axis], sides[axis]));
    match tuning.plan.layout {
        Layout::Tile(tile) => {
            let first =
                AXES.map(|axis| builder.by_constant(Binary::Mul, own_group[axis], tile[axis]));
            let counts =
                AXES.map(|axis| share(&mut builder, extents[axis], first[axis], tile[axis]));
            across_groups(&mut builder, Items { first, counts, ends: None }, sides, body);
        }
        Layout::Regrouped(_) => {
            let first = AXES.map(|axis| {
                let size = builder.int(device_group[axis]);
                let item = builder.multiply_add(own_group[axis], size, own[axis]);
                builder.by_constant(Binary::Mul, item, steps[axis])
            });
            let counts = steps.map(|step| builder.int(step));
            across_groups(&mut builder, Items { first, counts, ends: Some(extents) }, sides, body);
        }
        Layout::Groups(most) => {
            let first = builder.by_constant(Binary::Mul, own_group[0], most);
            let count = share(&mut builder, groups[0], first, most);
            let mut outcome = Ok(());
            builder.repeat(count, |builder, number| {
                let group =
                    [builder.binary(Binary::Add, first, number), own_group[1], own_group[2]];
                outcome = play(builder, &Roles { counts: sides, group, identify: None }, body);
            });
            outcome?;
        }
        Layout::Coarsened => {
            let identify = |builder: &mut Builder, position: [Value; 3]| {
                let local = AXES.map(|axis| {
                    let step = builder.int(steps[axis]);
                    builder.multiply_add(own[axis], step, position[axis])
                });
                let ends = sides.map(|side| builder.int(side));
                Identity { local, group: own_group, exists: all_below(builder, local, ends) }
            };
            play(
                &mut builder,
                &Roles { counts: steps, group: own_group, identify: Some(&identify) },
                body,
            )?;
        }
    }
    Ok(builder.finish())
}

/// How many of `total` are left from `first` on, up to `most`.
fn share(builder: &mut Builder, total: Value, first: Value, most: u32) -> Value {
    let left = builder.binary(Binary::Sub, total, first);
    builder.by_constant(Binary::Min, left, most)
}

fn all_below(builder: &mut Builder, values: [Value; 3], ends: [Value; 3]) -> Option<Value> {
    let tests = AXES.map(|axis| builder.compare(Comparison::Less, values[axis], ends[axis]));
    builder.all(tests)
}

/// A box among all the items of a launch.
struct Items {
    first: [Value; 3],
    counts: [Value; 3],
    /// Where the launch ends, if the box may reach beyond that.
    ends: Option<[Value; 3]>,
}

/// Runs a box of items that share nothing. Each one's group and local id follow from its position.
fn across_groups(builder: &mut Builder, items: Items, sides: [u32; 3], body: Block) {
    let counters = AXES.map(|_| builder.bound(Scalar::Int));
    let body = builder.block(|builder| {
        let position =
            AXES.map(|axis| builder.binary(Binary::Add, items.first[axis], counters[axis]));
        let group = AXES.map(|axis| builder.by_constant(Binary::Div, position[axis], sides[axis]));
        let local = AXES.map(|axis| {
            let start = builder.by_constant(Binary::Mul, group[axis], sides[axis]);
            builder.binary(Binary::Sub, position[axis], start)
        });
        let exists = items.ends.and_then(|ends| all_below(builder, position, ends));
        copy_as(builder, Identity { local, group, exists }, body);
    });
    builder.push(Statement::Roles { counters, counts: items.counts, body });
}
