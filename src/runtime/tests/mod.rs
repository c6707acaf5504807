//! The runtime on the fake driver, with the default settings. Each test ends with the fake's own
//! checks: no misuse, and no object left.

mod addresses;
mod allocator;
mod allocator_model;
mod application;
mod driver;
mod handles;
mod lifetimes;
mod model;
mod ordering;
mod peak;
mod pool;
mod replay;
mod rig;
mod sharing;
mod threads;
mod transfers;
