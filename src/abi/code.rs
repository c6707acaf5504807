//! Halide's error codes.

/// The values of `halide_error_code_t` that this library returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    BadType = -3,
    BufferAllocationTooLarge = -5,
    CopyToHostFailed = -14,
    CopyToDeviceFailed = -15,
    DeviceMallocFailed = -16,
    DeviceSyncFailed = -17,
    DeviceFreeFailed = -18,
    NoDeviceInterface = -19,
    InternalError = -22,
    BufferExtentsNegative = -28,
    GpuDeviceError = -29,
    DeviceDetachNativeFailed = -33,
    HostIsNull = -34,
    DeviceInterfaceNoDevice = -36,
    HostAndDeviceDirty = -37,
    BufferIsNull = -38,
    DeviceBufferCopyFailed = -39,
    DeviceCropUnsupported = -40,
    DeviceCropFailed = -41,
    IncompatibleDeviceInterface = -42,
    BadDimensions = -43,
}
