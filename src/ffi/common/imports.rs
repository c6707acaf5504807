//! Calls back into the program, to whichever definition has won its link.
//!
//! Halide's functions are weak imports: a strong one would stop every other program from starting
//! under the preload, and `dlsym` cannot see into an executable. Stable Rust has no weak linkage, so
//! each address is stored by assembly, where the linker resolves it or leaves it null.

#![allow(non_upper_case_globals)]

use super::text::CText;
use crate::abi::*;
use std::ffi::{c_char, c_int, c_void};

macro_rules! imports {
    ($binding:literal $($name:ident: $type:ty;)*) => {$(
        std::arch::global_asm!(
            concat!($binding, " ", stringify!($name)),
            concat!(".pushsection .data.rel.ro.import_", stringify!($name), ",\"aw\""),
            ".p2align 3",
            concat!(".globl import_", stringify!($name)),
            concat!(".hidden import_", stringify!($name)),
            concat!("import_", stringify!($name), ": .quad ", stringify!($name)),
            ".popsection",
        );
        unsafe extern "C" {
            #[link_name = concat!("import_", stringify!($name))]
            pub safe static $name: Option<$type>;
        }
    )*};
}

pub type Getter = extern "C-unwind" fn(User) -> Option<CText>;
type CanReuse = extern "C-unwind" fn(User) -> bool;
type Register = extern "C-unwind" fn(*mut halide_device_allocation_pool);

imports! { ".weak"
    halide_error: extern "C-unwind" fn(User, *const c_char);
    halide_malloc: extern "C-unwind" fn(User, usize) -> usize;
    halide_free: extern "C-unwind" fn(User, usize);
    halide_get_gpu_device: extern "C-unwind" fn(User) -> c_int;
    halide_acquire_cl_context: extern "C-unwind" fn(User, &mut u64, &mut *mut c_void, bool) -> c_int;
    halide_release_cl_context: extern "C-unwind" fn(User) -> c_int;
}

// We define these too, but the program's definition may be the one in force.
imports! { ".globl"
    halide_opencl_device_interface: extern "C-unwind" fn() -> Interface;
    halide_opencl_get_platform_name: Getter;
    halide_opencl_get_device_type: Getter;
    halide_opencl_get_build_options: Getter;
    halide_device_and_host_free: OnBuffer;
    halide_can_reuse_device_allocations: CanReuse;
    halide_register_device_allocation_pool: Register;
}

// Nothing defines these. In the archive with the back end alone, each `program_X` is renamed to `X`,
// and so reaches the generic layer that the program has brought.
imports! { ".weak"
    program_halide_device_malloc: OnBufferWith;
    program_halide_device_free: OnBuffer;
    program_halide_device_sync: OnBuffer;
    program_halide_device_release: Release;
    program_halide_copy_to_host: OnBuffer;
    program_halide_copy_to_device: OnBufferWith;
    program_halide_device_and_host_malloc: OnBufferWith;
    program_halide_device_and_host_free: OnBuffer;
    program_halide_buffer_copy: BufferCopy;
    program_halide_device_crop: Crop;
    program_halide_device_slice: Slice;
    program_halide_device_release_crop: OnBuffer;
    program_halide_device_wrap_native: WrapNative;
    program_halide_device_detach_native: OnBuffer;
    program_halide_can_reuse_device_allocations: CanReuse;
    program_halide_register_device_allocation_pool: Register;
}

/// Whether the program's calls to Halide's generic layer come to this library.
pub fn generic_layer_is_ours() -> bool {
    static OURS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let winner =
            program_halide_device_and_host_free.is_none().then_some(halide_device_and_host_free);
        let home = winner.flatten().map(|function| crate::os::module_of(function as usize));
        home.is_some_and(|home| home == crate::os::own_module())
    });
    *OURS
}
