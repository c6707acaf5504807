//! The two ends of a `halide_buffer_copy`.

use super::dispatch;
use crate::abi::{Buffer, Interface, Side, User, halide_device_interface_impl_t};
use crate::error::Result;
use crate::ffi::common::copy::{self, Elements};
use crate::ffi::common::guard;
use crate::ffi::common::queue::queue;
use crate::ffi::common::view::view_of;
use crate::runtime::buffer::audit;
use crate::runtime::transfer::Pace;
use crate::settings::SETTINGS;

/// A buffer's host side, or its side on the device of an interface.
#[derive(Clone, Copy)]
pub struct BufferSide {
    pub buf: Buffer,
    /// None for the host.
    pub interface: Interface,
}

impl BufferSide {
    pub fn host(buf: Buffer) -> BufferSide {
        BufferSide { buf, interface: None }
    }

    pub fn side(self) -> Side {
        if self.interface.is_some() { Side::Device } else { Side::Host }
    }

    fn elements(&self) -> Result<Elements<'_>> {
        match self.side() {
            Side::Host => Elements::on_host(&self.buf),
            Side::Device => Elements::on_device(&self.buf),
        }
    }

    pub fn other_runtime(self) -> Option<&'static halide_device_interface_impl_t> {
        dispatch::other_runtime(self.interface)
    }
}

pub fn wait_for_background(from: BufferSide, to: BufferSide) -> Result {
    if from.side() == Side::Host {
        copy::before_reading_host(from.buf)?;
    }
    if to.side() == Side::Host {
        copy::before_writing_host(to.buf)?;
    }
    Ok(())
}

/// Each end is on the host or on our own device.
pub fn copy(user: User, from: BufferSide, to: BufferSide) -> Result {
    guard::catch(|| {
        let src = from.elements()?;
        let dst = to.elements()?;
        if to.side() == Side::Device && SETTINGS.check {
            audit::record(view_of(to.buf), None);
        }
        copy::elements(|| queue(user), &src, &dst, Pace::Blocking).map(drop)
    })
}
