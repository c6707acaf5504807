//! The signatures in `halide_ze.h` and `HalideRuntime.h` of the functions that the command calls.

use halide_ze_abi::{halide_buffer_t, halide_ze_cause_t, halide_ze_device_info_t};
use std::ffi::{c_char, c_int, c_void};

pub type User = *mut c_void;
pub type Interface = *const c_void;
pub type LogCallback = extern "C" fn(*mut c_void, c_int, *const c_char);
pub type Json = *mut *mut c_char;
type RawBuffer = *mut halide_buffer_t;

macro_rules! functions {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Api {
            pub fn load(library: &'static libloading::Library) -> Result<Api, libloading::Error> {
                // SAFETY: each signature is the header's, and the library stays loaded.
                unsafe { Ok(Api { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    fn halide_ze_set_log_callback(LogCallback, *mut c_void);
    fn halide_ze_last_error(*mut *const c_char) -> halide_ze_cause_t;
    fn halide_ze_quiet_errors(bool) -> bool;
    fn halide_ze_check_driver() -> c_int;
    fn halide_ze_get_device_count(User, *mut c_int) -> c_int;
    fn halide_ze_get_device_info(User, c_int, *mut halide_ze_device_info_t) -> c_int;
    fn halide_ze_precompile(User, *const u8, usize) -> c_int;
    fn halide_ze_version() -> *const c_char;
    fn halide_ze_describe_settings(Json) -> c_int;
    fn halide_ze_describe_device(User, Json) -> c_int;
    fn halide_ze_describe_source(User, *const u8, usize, Json) -> c_int;
    fn halide_ze_trace_start(*const c_char) -> c_int;
    fn halide_ze_trace_stop() -> c_int;
    fn halide_ze_get_counter(*const c_char, *mut u64) -> c_int;

    fn halide_opencl_initialize_kernels(User, *mut usize, *const u8, c_int) -> c_int;
    fn halide_opencl_run(
        User, usize, *const c_char, c_int, c_int, c_int, c_int, c_int, c_int, c_int,
        *const usize, *const *const c_void, *const i8
    ) -> c_int;
    fn halide_opencl_finalize_kernels(User, usize);

    fn halide_opencl_device_interface() -> Interface;
    fn halide_opencl_image_device_interface() -> Interface;
    fn halide_device_malloc(User, RawBuffer, Interface) -> c_int;
    fn halide_device_free(User, RawBuffer) -> c_int;
    fn halide_device_and_host_malloc(User, RawBuffer, Interface) -> c_int;
    fn halide_device_and_host_free(User, RawBuffer) -> c_int;
    fn halide_device_crop(User, RawBuffer, RawBuffer) -> c_int;
    fn halide_device_release_crop(User, RawBuffer) -> c_int;
    fn halide_device_sync(User, RawBuffer) -> c_int;
    fn halide_copy_to_device(User, RawBuffer, Interface) -> c_int;
    fn halide_copy_to_host(User, RawBuffer) -> c_int;
    fn halide_buffer_copy(User, RawBuffer, Interface, RawBuffer) -> c_int;

    fn halide_ze_host_malloc(usize) -> *mut c_void;
    fn halide_ze_host_free(*mut c_void);
    fn halide_ze_frame_malloc(User, RawBuffer) -> c_int;
    fn halide_ze_frame_free(User, RawBuffer) -> c_int;
    fn halide_ze_register_host(User, RawBuffer) -> c_int;
    fn halide_ze_copy_to_device_async(User, RawBuffer, *mut u64) -> c_int;
    fn halide_ze_copy_to_host_async(User, RawBuffer, *mut u64) -> c_int;
    fn halide_ze_transfer_wait(User, u64) -> c_int;
}
