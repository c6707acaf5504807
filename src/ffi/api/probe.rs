//! The questions that an application asks before it chooses between its GPU and CPU paths.

use crate::abi::Code;
use crate::ffi::common::guard;
use crate::ffi::common::preferences::preferences;
use crate::runtime::lifecycle::select;
use crate::runtime::state;
use std::ffi::c_int;

/// Whether pipelines would run on a GPU. It never reports an error: it is false with no device, with
/// settings that rule out every GPU, with only a CPU behind the OpenCL bridge, and in the child of a
/// fork once the parent has used a device or called this. HL_ZE_LOG=info says why.
#[unsafe(no_mangle)]
pub extern "C" fn halide_ze_has_gpu() -> bool {
    if state::check_running().is_err() {
        return false;
    }
    match guard::catch(|| select::choose_quietly(&preferences(std::ptr::null_mut())?)) {
        Ok(device) if select::type_of(device) == "gpu" => true,
        Ok(device) => {
            log::info!("halide_ze_has_gpu: {} is not a GPU", device.name);
            false
        }
        Err(error) => {
            log::info!("halide_ze_has_gpu: {error}");
            false
        }
    }
}

/// Fails unless Level Zero offers a device and nothing is known to be missing for it, whatever the
/// settings choose. After a fallback to the OpenCL bridge, its cause says what to install.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_check_driver() -> c_int {
    let name = "halide_ze_check_driver";
    guard::enter(std::ptr::null_mut(), name, Code::GpuDeviceError, select::check_level_zero)
}
