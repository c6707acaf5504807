//! Counters for the whole process.

use crate::output;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Counter(AtomicU64);

impl Counter {
    /// Returns the new value.
    #[inline]
    pub fn add(&self, amount: u64) -> u64 {
        self.0.fetch_add(amount, Relaxed).wrapping_add(amount)
    }

    pub fn subtract(&self, amount: u64) {
        self.0.fetch_sub(amount, Relaxed);
    }

    pub fn raise_to(&self, value: u64) {
        self.0.fetch_max(value, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

macro_rules! counters {
    ($($name:ident)*) => {
        /// `halide_ze_stats_t` documents each.
        pub struct Stats { $(pub $name: Counter,)* }

        pub static STATS: Stats = Stats { $($name: Counter(AtomicU64::new(0)),)* };

        pub fn all() -> Vec<(&'static str, u64)> {
            vec![$((stringify!($name), STATS.$name.get())),*]
        }
    };
}

macro_rules! for_each_counter {
    ($apply:ident $(, $($newer:ident)*)?) => {
        $apply! {
            launches kernels_created driver_allocations copy_commands modules_compiled
            modules_from_cache helper_launches helper_kernels_created helper_modules_compiled
            driver_frees pool_hits pooled_bytes allocated_bytes peak_allocated_bytes
            bytes_to_device bytes_to_host bytes_on_device zero_copy_transfers copy_engine_commands
            host_waits stream_waits batches_submitted events_created lists_created contexts_created
            $($($newer)*)?
        }
    };
}
pub(crate) use for_each_counter;

for_each_counter!(counters, replay_hits replay_misses bytes_staged modules_through_ocloc repairs split_launches folded_launches tuned_launches device_bytes peak_device_bytes);

/// The change in each counter since [`all`] returned `earlier`. Counters of memory held are levels,
/// and keep their current values.
pub fn since(earlier: &[(&str, u64)]) -> Vec<(&'static str, u64)> {
    const LEVELS: [&str; 5] = [
        "pooled_bytes",
        "allocated_bytes",
        "peak_allocated_bytes",
        "device_bytes",
        "peak_device_bytes",
    ];
    let change = |((name, now), &(_, then))| match LEVELS.contains(&name) {
        true => (name, now),
        false => (name, u64::wrapping_sub(now, then)),
    };
    all().into_iter().zip(earlier).map(change).collect()
}

pub fn print() {
    let pairs: String = all().iter().map(|(name, value)| format!(" {name}={value}")).collect();
    output::to_standard_error(&format!("halide_ze:{pairs}\n"));
}
