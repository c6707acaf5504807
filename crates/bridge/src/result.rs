//! How a call ends.

pub type Result<T = ()> = std::result::Result<T, ze_sys::Status>;
