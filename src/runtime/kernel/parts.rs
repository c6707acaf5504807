//! Shares a pipeline's kernels out among modules that compile side by side.

use crate::memory_limit;
use crate::ze::Gpu;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// Compile time is estimated in bytes of source. This is the fixed cost of a kernel.
const KERNEL_COST: usize = 2_000;
/// The fixed cost of a module, most of which is for clang's headers.
const MODULE_COST: usize = 14_000;
const MOST_PARTS: usize = 8;
/// The share of the process's memory limit that each parallel compile needs. A compile takes less,
/// but the program needs room too.
const BYTES_FOR_A_PART: u64 = 512 << 20;
/// The driver's compiler recurses deeply.
pub const COMPILER_STACK: usize = 16 << 20;

/// How many modules can compile at once, and whether all of each compile overlaps the others.
#[derive(Clone, Copy)]
pub(super) struct Parallelism {
    pub parts: usize,
    /// Whether libocloc is used. It compiles one module at a time, so only the driver's back end
    /// runs in parallel.
    pub takes_turns: bool,
}

impl Parallelism {
    pub fn for_compiling(gpu: &Gpu) -> Parallelism {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let by_memory = memory_limit::of_process().map_or(u64::MAX, |it| it / BYTES_FOR_A_PART);
        // Only Intel's GPU compiler is known to gain. PoCL, for one, compiles under a lock.
        let most = if gpu.generation().is_some() { MOST_PARTS } else { 1 };
        let parts = cores.min(most).min(by_memory.try_into().unwrap_or(most)).max(1);
        Parallelism { parts, takes_turns: gpu.needs_offline_compiler() }
    }
}

/// Parts of about equal cost, each in rising order. `length` gives the size of a kernel's text.
pub(super) fn divide(
    kernels: &[usize],
    length: impl Fn(usize) -> usize,
    parallelism: Parallelism,
) -> Vec<Vec<usize>> {
    let cost = |kernel: usize| length(kernel) + KERNEL_COST;
    let worthwhile = kernels.iter().map(|&kernel| cost(kernel)).sum::<usize>() / MODULE_COST;
    let worthwhile = if parallelism.takes_turns { worthwhile.isqrt() } else { worthwhile };
    let mut parts =
        vec![(0, Vec::new()); worthwhile.clamp(1, parallelism.parts).min(kernels.len())];
    let mut by_cost = kernels.to_vec();
    by_cost.sort_by_key(|&kernel| cost(kernel));
    for kernel in by_cost.into_iter().rev() {
        if let Some((total, part)) = parts.iter_mut().min_by_key(|(total, _)| *total) {
            *total += cost(kernel);
            part.insert(part.partition_point(|&other| other < kernel), kernel);
        }
    }
    parts.into_iter().map(|(_, part)| part).collect()
}

/// Compiles the parts on up to `threads` threads, and returns the results in order. The calling
/// thread is one of them, and does all the work if no other can start.
pub fn side_by_side<P: Sync, T: Send>(
    parts: &[P],
    threads: usize,
    compile: impl Fn(&P) -> T + Sync,
) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        Vec::from_iter(turns.map_while(|at| Some((at, compile(parts.get(at)?)))))
    };
    let mut results = thread::scope(|scope| {
        let start = |_| {
            let builder = thread::Builder::new().name("halide-ze-build".into());
            builder.stack_size(COMPILER_STACK).spawn_scoped(scope, work)
        };
        let others = Vec::from_iter((1..threads.min(parts.len())).flat_map(start));
        let mut results = work();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divided(lengths: &[usize], parts: usize, takes_turns: bool) -> Vec<Vec<usize>> {
        divide(
            &Vec::from_iter(0..lengths.len()),
            |at| lengths[at],
            Parallelism { parts, takes_turns },
        )
    }

    #[test]
    fn only_a_large_pipeline_is_divided_and_then_evenly() {
        assert_eq!(divided(&[1000; 4], 8, false), [[0, 1, 2, 3]]);
        assert_eq!(divided(&[900_000], 8, false), [[0]]);
        assert_eq!(divided(&[20_000, 61_000, 20_000, 20_000], 2, false), [&[1][..], &[0, 2, 3]]);
        assert_eq!(divided(&[5000; 32], 8, false).len(), 8);
        assert_eq!(divided(&[5000; 32], 8, true).len(), 4);
        assert!(divided(&[], 8, false).is_empty());
    }

    #[test]
    fn parts_compile_at_once_and_keep_their_order() {
        let all_started = std::sync::Barrier::new(3);
        let once_all_run = |part: &usize| (all_started.wait(), *part).1;
        assert_eq!(side_by_side(&[7, 8, 9], 3, once_all_run), [7, 8, 9]);
    }
}
