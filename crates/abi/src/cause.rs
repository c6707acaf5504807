//! How `halide_ze.h` sorts failures. These comments become the header's.

/// Why a call failed. A later release may add causes.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum halide_ze_cause_t {
    /// No call has failed on this thread.
    HALIDE_ZE_CAUSE_NONE = 0,
    /// A bad argument, or anything else that only the message explains.
    HALIDE_ZE_CAUSE_OTHER = 1,
    /// The Level Zero loader is not installed.
    HALIDE_ZE_CAUSE_NO_LOADER = 2,
    /// This user may not open the GPU's render node.
    HALIDE_ZE_CAUSE_NO_PERMISSION = 3,
    /// No driver offers a device.
    HALIDE_ZE_CAUSE_NO_DRIVER = 4,
    /// The driver's compiler is not installed.
    HALIDE_ZE_CAUSE_NO_COMPILER = 5,
    /// There are devices, but none has the index, the type or the name that was asked for.
    HALIDE_ZE_CAUSE_NO_SUCH_DEVICE = 6,
    /// A kernel does not compile, or does not fit the device.
    HALIDE_ZE_CAUSE_KERNEL = 7,
    HALIDE_ZE_CAUSE_OUT_OF_MEMORY = 8,
    /// The device is lost, or a buffer's only copy was on one that was.
    HALIDE_ZE_CAUSE_DEVICE_LOST = 9,
    /// The driver failed a call for another reason.
    HALIDE_ZE_CAUSE_DRIVER = 10,
    /// This is the child of a fork, and the parent has used the driver.
    HALIDE_ZE_CAUSE_FORKED = 11,
    /// The process is exiting, and the driver has gone.
    HALIDE_ZE_CAUSE_EXITING = 12,
}
