//! Halide's list of allocation pools and its reuse switch, and our own pool's place in them.

use super::{guard, imports};
use crate::abi::{Code, User, halide_device_allocation_pool};
use crate::runtime::lifecycle::registry;
use crate::runtime::state;
use crate::{lock, os};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, Once};

static REUSE: AtomicBool = AtomicBool::new(true);
static POOLS: Mutex<Vec<Registered>> = Mutex::new(Vec::new());

/// A `halide_device_allocation_pool`.
#[derive(Clone, Copy, PartialEq)]
struct Registered {
    address: usize,
    /// It was one of a loaded module's statics, and not on the heap.
    was_in_module: bool,
}

impl Registered {
    /// Returns the pool's code. A plug-in's runtime registers its pool and never takes it back, so a
    /// pool whose module has gone is passed over.
    fn release_unused(self, user: User) -> c_int {
        if self.was_in_module && os::module_of(self.address).is_none() {
            return 0;
        }
        // SAFETY: a registered pool has global lifetime, and its module is still there.
        let release =
            unsafe { (*(self.address as *const halide_device_allocation_pool)).release_unused };
        release.map_or(0, |release| release(user))
    }
}

pub fn can_reuse(_: User) -> bool {
    REUSE.load(Relaxed)
}

pub fn register(pool: *mut halide_device_allocation_pool) {
    let address = pool as usize;
    let entry = Registered { address, was_in_module: os::module_of(address).is_some() };
    let mut pools = lock(&POOLS);
    if !pool.is_null() && !pools.contains(&entry) {
        pools.push(entry);
    }
}

pub fn set_reuse(user: User, reuse: bool) -> c_int {
    REUSE.store(reuse, Relaxed);
    if reuse || state::is_forked() {
        return 0;
    }
    let pools = lock(&POOLS).clone();
    let mut last_failure = 0;
    for pool in pools {
        match pool.release_unused(user) {
            0 => {}
            code => last_failure = code,
        }
    }
    last_failure
}

fn empty_own() {
    if state::is_running() {
        registry::devices().iter().for_each(|device| device.pool.empty());
    }
}

/// Joins the list that is in force, which may be Halide's.
pub fn register_own() {
    extern "C-unwind" fn release_unused(user: User) -> c_int {
        guard::enter(user, "halide_reuse_device_allocations", Code::DeviceFreeFailed, || {
            empty_own();
            Ok(())
        })
    }
    static mut POOL: halide_device_allocation_pool = halide_device_allocation_pool {
        release_unused: Some(release_unused),
        next: std::ptr::null_mut(),
    };
    static REGISTERED: Once = Once::new();
    let register = imports::program_halide_register_device_allocation_pool;
    if let Some(register) = register.or(imports::halide_register_device_allocation_pool) {
        REGISTERED.call_once(|| register(&raw mut POOL));
    }
}

/// Follows a free.
pub fn obey_switch(user: User) {
    let ask = imports::program_halide_can_reuse_device_allocations
        .or(imports::halide_can_reuse_device_allocations);
    if ask.is_some_and(|can_reuse| !can_reuse(user)) {
        empty_own();
    }
}
