//! A kernel with the values that the driver holds for it, so that a launch sets only what has changed.

use super::launch::{Grid, Operand, Scalars, Target};
use super::stats::STATS;
use crate::error::{Result, fail};
use crate::plan::signature::{Kind, Parameter, Signature};
use crate::ze::{Gpu, Kernel};

/// No word has this value, and no block this serial.
const UNSET: u64 = u64::MAX;

/// Each list's entries start with the argument's position.
pub struct Kept {
    kernel: Kernel,
    grid: Grid,
    /// With the address, and the serial of its block.
    memory: Box<[(usize, usize, u64)]>,
    /// The scalars of 32 bits.
    words: Box<[(usize, u64)]>,
    others: Box<[(usize, Vec<u8>)]>,
}

/// Intel's drivers do not check a scalar's size.
#[inline(never)]
fn set_scalar(kernel: &mut Kernel, signature: &Signature, at: usize, bytes: &[u8]) -> Result {
    let Parameter { name, kind, .. } = &signature.parameters[at];
    match *kind {
        Kind::Scalar(Some(size)) if size != bytes.len() => {
            fail!("argument {name}: it needs a scalar of {size} bytes, not of {}", bytes.len())
        }
        _ if bytes.is_empty() => fail!("argument {name}: it needs a scalar"),
        _ => kernel.set_argument(at, bytes),
    }
}

impl Kept {
    #[cold]
    pub(super) fn create(target: Target) -> Result<Kept> {
        let signature = &target.program.kernels[target.kernel];
        let kernel = target.build.module.kernel(&signature.name)?;
        let helper = target.program.is_helper();
        if helper { &STATS.helper_kernels_created } else { &STATS.kernels_created }.add(1);
        let scalars = |words: bool| {
            let wanted =
                move |kind| matches!(kind, Kind::Scalar(size) if (size == Some(4)) == words);
            (0..signature.parameters.len()).filter(move |&at| wanted(signature.parameters[at].kind))
        };
        Ok(Kept {
            kernel,
            grid: Grid::default(),
            memory: signature.memory.iter().map(|&at| (at, 0, UNSET)).collect(),
            words: scalars(true).map(|at| (at, UNSET)).collect(),
            others: scalars(false).map(|at| (at, Vec::new())).collect(),
        })
    }

    /// A value is forgotten before it is set, since a failure leaves the driver's unknown.
    #[inline(always)]
    pub(super) fn prepare<'a>(
        &mut self,
        gpu: &Gpu,
        signature: &Signature,
        grid: &Grid,
        operands: impl Iterator<Item = Operand<'a>>,
        scalars: &(impl Scalars + ?Sized),
    ) -> Result<&mut Kernel> {
        if self.grid != *grid {
            self.reshape(gpu, signature, *grid)?;
        }
        for ((at, address, serial), Operand { block, offset, .. }) in
            self.memory.iter_mut().zip(operands)
        {
            let wanted = block.address.wrapping_add(offset as usize);
            if *address != wanted || *serial != block.serial {
                *serial = UNSET;
                self.kernel.set_argument(*at, &wanted.to_ne_bytes())?;
                (*address, *serial) = (wanted, block.serial);
            }
        }
        for (at, held) in &mut self.words {
            let word = scalars.word(*at);
            if word.is_none_or(|word| u64::from(word) != *held) {
                *held = UNSET;
                set_scalar(&mut self.kernel, signature, *at, scalars.scalar(*at))?;
                *held = word.map_or(UNSET, u64::from);
            }
        }
        for (at, held) in &mut self.others {
            let bytes = scalars.scalar(*at);
            if bytes.is_empty() || bytes != held {
                held.clear();
                set_scalar(&mut self.kernel, signature, *at, bytes)?;
                held.extend_from_slice(bytes);
            }
        }
        Ok(&mut self.kernel)
    }

    #[cold]
    fn reshape(&mut self, gpu: &Gpu, signature: &Signature, grid: Grid) -> Result {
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
        if (0..3).any(|axis| grid.groups[axis] > gpu.max_group_count[axis]) {
            fail!(
                "{:?} work-groups are over the device's limit of {:?}",
                grid.groups,
                gpu.max_group_count
            );
        }
        let before = std::mem::take(&mut self.grid);
        if grid.group != before.group {
            self.kernel.set_group_size(grid.group)?;
        }
        if signature.has_local
            && (grid.local_bytes != before.local_bytes || before == Grid::default())
        {
            self.kernel.set_local_size(signature.parameters.len(), grid.local_bytes.max(1))?;
        }
        self.grid = grid;
        Ok(())
    }
}
