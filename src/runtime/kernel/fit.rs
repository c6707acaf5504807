//! Fits a launch to the device: which form of the kernel runs, and on what grid.

use super::build::{Build, Instance};
use super::program::Program;
use crate::error::{Error, KernelFault, Result};
use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::submit::Grid;
use crate::settings::SETTINGS;
use crate::ze::Gpu;
use halide_ze_compiler::{Form, GroupRewrite, LaunchShape, Mapping};
use std::sync::Arc;

/// The largest work-group that any GPU accepts, and so the largest that a portable schedule uses.
pub(super) const USUAL_LARGEST_GROUP: u32 = 1024;

/// A launch within every limit of the device and the kernel.
#[derive(Clone)]
pub struct Launchable {
    pub instance: Arc<Instance>,
    /// As the device runs it.
    pub grid: Grid,
}

impl Launchable {
    /// Returns `None` if the grid is over a limit.
    pub fn checked(gpu: &Gpu, instance: Arc<Instance>, grid: Grid) -> Option<Launchable> {
        let fits = grid.local_bytes <= gpu.local_memory
            && within(grid.groups, gpu.max_group_count)
            && within(grid.group, gpu.max_group_size)
            && items(grid.group) <= instance.properties.largest_group.into();
        fits.then_some(Launchable { instance, grid })
    }
}

/// The limit that a work-group exceeds.
#[derive(Clone, Copy)]
enum Limit {
    Device,
    Side,
    Kernel(u32),
}

fn items(group: [u32; 3]) -> u128 {
    group.into_iter().map(u128::from).product()
}

fn within(sizes: [u32; 3], limits: [u32; 3]) -> bool {
    sizes.into_iter().zip(limits).all(|(size, limit)| size <= limit)
}

/// The usual case: a kernel that has run before, on a grid that fits. It compiles nothing.
pub(super) fn ready(build: &Build, kernel: usize, form: &Form, grid: &Grid) -> Option<Launchable> {
    Launchable::checked(build.gpu(), build.ready(kernel, form)?, *grid)
}

/// Fits a non-empty `grid` to the device, and compiles the form that this needs on first use.
pub(super) fn launchable(
    build: &Build,
    program: &Program,
    kernel: usize,
    form: &Form,
    grid: &Grid,
) -> Result<Launchable> {
    let gpu = build.gpu();
    if grid.local_bytes > gpu.local_memory {
        return Err(too_much_local_memory(gpu, grid));
    }
    if !within(grid.groups, gpu.max_group_count) {
        return Err(too_many_groups(gpu, grid, 1));
    }
    let limit = if items(grid.group) > gpu.max_group.into() {
        Limit::Device
    } else if !within(grid.group, gpu.max_group_size) {
        Limit::Side
    } else {
        let instance = build.instance(program, kernel, form)?;
        if items(grid.group) <= instance.properties.largest_group.into() {
            return Ok(Launchable { instance, grid: *grid });
        }
        Limit::Kernel(instance.properties.largest_group)
    };
    let (instance, shape) = split_or_fold(build, program, kernel, form, grid.group, limit)?;
    let [x, y, z] = grid.groups;
    let x = x.checked_mul(shape.parts).filter(|&x| x <= gpu.max_group_count[0]);
    let x = x.ok_or_else(|| too_many_groups(gpu, grid, shape.parts))?;
    match shape.rewrite {
        GroupRewrite::Split => STATS.split_launches.add(1),
        GroupRewrite::Fold => STATS.folded_launches.add(1),
    };
    let fitted = Grid { groups: [x, y, z], group: [shape.items, 1, 1], ..*grid };
    Ok(Launchable { instance, grid: fitted })
}

/// Splits or folds a work-group that exceeds `limit`.
fn split_or_fold(
    build: &Build,
    program: &Program,
    kernel: usize,
    form: &Form,
    group: [u32; 3],
    limit: Limit,
) -> Result<(Arc<Instance>, LaunchShape)> {
    let gpu = build.gpu();
    let refuse = |why: String| too_large(gpu, group, limit, &why);
    if !SETTINGS.repair {
        return Err(refuse("HL_ZE_REPAIR=0 or HL_ZE_SAFE=1 forbids that".into()));
    }
    let rewrite = program.source.group_rewrite(kernel).map_err(|why| refuse(why.to_string()))?;
    let mut longest = gpu.max_group.min(gpu.max_group_size[0]);
    if let Limit::Kernel(largest) = limit {
        longest = longest.min(largest);
    }
    loop {
        let shape = LaunchShape::new(rewrite, group, longest).ok_or_else(|| {
            refuse(format!("that stops at {} items", LaunchShape::most_items(rewrite, longest)))
        })?;
        let mapping = match rewrite {
            GroupRewrite::Split => Mapping::Split,
            GroupRewrite::Fold => Mapping::Fold { roles: shape.roles },
        };
        let instance = build.instance(program, kernel, &Form { mapping, ..form.clone() })?;
        if shape.items <= instance.properties.largest_group {
            return Ok((instance, shape));
        }
        // The rewritten kernel may need more registers, and so take fewer items.
        longest = instance.properties.largest_group;
    }
}

/// Builds every split or fold of this kernel that groups of up to [`USUAL_LARGEST_GROUP`] items
/// need.
pub(super) fn precompile(build: &Build, program: &Program, kernel: usize, form: &Form) -> Result {
    let largest = build.instance(program, kernel, form)?.properties.largest_group;
    if !SETTINGS.repair || program.source.group_rewrite(kernel).is_err() {
        return Ok(());
    }
    let mut items = largest;
    while items < USUAL_LARGEST_GROUP {
        items = (2 * items).min(USUAL_LARGEST_GROUP);
        let limit =
            if items > build.gpu().max_group { Limit::Device } else { Limit::Kernel(largest) };
        split_or_fold(build, program, kernel, form, [items, 1, 1], limit)?;
    }
    Ok(())
}

#[cold]
fn too_large(gpu: &Gpu, group: [u32; 3], limit: Limit, why: &str) -> Error {
    let (fault, limit) = match limit {
        Limit::Device => {
            (KernelFault::GroupTooLarge, format!("the device's limit of {}", gpu.max_group))
        }
        Limit::Side => {
            let [x, y, z] = gpu.max_group_size;
            (KernelFault::GroupSideTooLong, format!("the device's limit of {x}x{y}x{z}"))
        }
        Limit::Kernel(largest) => {
            (KernelFault::GroupTooLarge, format!("the driver's limit of {largest} for this kernel"))
        }
    };
    let [x, y, z] = group;
    let items = items(group);
    fault.error(format!(
        "a work-group of {x}x{y}x{z} = {items} items is over {limit}, \
         and cannot be split or folded: {why}"
    ))
}

#[cold]
fn too_much_local_memory(gpu: &Gpu, grid: &Grid) -> Error {
    KernelFault::LocalMemory.error(format!(
        "{} bytes of local memory are over the device's limit of {}",
        grid.local_bytes, gpu.local_memory
    ))
}

#[cold]
fn too_many_groups(gpu: &Gpu, grid: &Grid, parts: u32) -> Error {
    let split = if parts > 1 { format!(", each split in {parts},") } else { String::new() };
    KernelFault::TooManyGroups.error(format!(
        "{:?} work-groups{split} are over the device's limit of {:?}",
        grid.groups, gpu.max_group_count
    ))
}
