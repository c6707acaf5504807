//! Images of one channel.

use crate::cl::Mem;

pub struct Image {
    pub mem: Mem,
}
