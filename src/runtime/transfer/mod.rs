//! Carries out a copy's plan between any two places, by the route that `plan::copy::route` chooses.
//!
//! From the bottom up:
//!
//! - [`strided_kernel`] and [`copier`] turn a method into commands on a stream.
//! - [`staged`] passes a transfer through staging memory, and [`host_transfer`] picks between that
//!   and the caller's own memory.
//! - [`endpoints`] handles every pair of places.

mod copier;
mod endpoints;
mod host_transfer;
mod pending;
mod staged;
mod strided_kernel;

pub use crate::plan::copy::route::Pace;
pub use copier::{Copier, ImageDirection};
pub use endpoints::{Endpoint, on_host, run};
pub use pending::Pending;
pub use strided_kernel::HELPERS;
