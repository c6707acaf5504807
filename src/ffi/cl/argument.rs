//! One argument of a kernel.

use crate::plan::source::signature::{Kind, Signature};
use crate::runtime::buffer::ViewId;

#[derive(Clone, Copy)]
pub enum ClArgument {
    /// Until it is set, its size is 0.
    Scalar {
        bytes: [u8; 8],
        size: u8,
        /// The low half of the address at which the caller had it.
        low_address: u32,
    },
    /// The kernel takes a buffer or an image here.
    UnsetMemory,
    Memory(ViewId),
}

impl ClArgument {
    /// The arguments of a kernel that has just been created.
    pub fn unset(signature: &Signature) -> Box<[ClArgument]> {
        let unset = |kind| match kind {
            Kind::Scalar(_) => ClArgument::Scalar { bytes: [0; 8], size: 0, low_address: 0 },
            _ => ClArgument::UnsetMemory,
        };
        signature.parameters.iter().map(|parameter| unset(parameter.kind)).collect()
    }
}
