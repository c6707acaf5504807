//! Carries out a copy's plan between any two places.

mod copier;
mod host_transfer;

pub use copier::{Copier, HELPERS, ImageDirection};
pub use host_transfer::{Endpoint, Pace, Pending, on_host, run};
