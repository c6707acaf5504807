//! The checks that Halide's generic layer makes of every buffer that it is given.

use super::buffer_lock::BufferLock;
use crate::abi::{Buf, Buffer, Side};
use crate::error::{Result, fail, failure};

pub fn present(buf: Buf) -> Result<Buffer> {
    buf.ok_or_else(|| failure!(BufferIsNull => "the buffer is null"))
}

/// The checks that Halide's generic layer makes of every buffer.
#[inline(always)]
pub fn validate(buf: Buffer) -> Result {
    match (buf.device(), buf.interface()) {
        (1.., None) => {
            fail!(NoDeviceInterface => "the buffer has a device handle but no device interface")
        }
        (0, Some(_)) => {
            fail!(DeviceInterfaceNoDevice => "the buffer has a device interface but no device handle")
        }
        _ if buf.is_dirty(Side::Host) && buf.is_dirty(Side::Device) => {
            fail!(HostAndDeviceDirty => "the buffer is dirty on both the host and the device")
        }
        _ => Ok(()),
    }
}

/// Runs `call` on a buffer that is locked and consistent.
pub fn with_locked<T>(buf: Buf, call: impl FnOnce(Buffer) -> Result<T>) -> Result<T> {
    let buf = present(buf)?;
    let _lock = BufferLock::new(buf);
    validate(buf)?;
    call(buf)
}
