//! The kind of a kernel parameter, as the letter that a native binary stores.

pub const VALUE: u8 = b'v';
pub const LOCAL: u8 = b'l';
pub const READ_POINTER: u8 = b'r';
pub const WRITE_POINTER: u8 = b'w';
pub const READ_IMAGE: u8 = b'R';
pub const WRITE_IMAGE: u8 = b'W';
