//! What the `testing` feature adds. Without it every hook here returns at once.

pub mod faults;
pub mod pose;
mod quirks;
pub mod strict;
mod touches;

const ENABLED: bool = cfg!(feature = "testing");

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| ENABLED && !value.is_empty())
}
