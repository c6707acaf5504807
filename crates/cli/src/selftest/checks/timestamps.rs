//! The device's timestamps, on which the trace and the profile rest.

use super::kernels;
use crate::selftest::outcome::{Outcome, Status};
use crate::{library, profile, scratch};
use anyhow::{Result, ensure};
use std::time::Instant;

pub fn check() -> Result<Outcome> {
    if !library::describe_settings()?["HL_ZE_TRACE"].is_null() {
        return Ok(Outcome::new(Status::Skipped, "HL_ZE_TRACE is set"));
    }
    let folder = scratch::folder()?;
    let path = folder.path().join("trace.json");
    let start = Instant::now();
    library::traced(&path, || kernels::first().map(drop))?;
    let elapsed = start.elapsed().as_secs_f64() * 1e6;
    let profile = profile::report(&[path])?.json;
    let kernel = &profile["kernels"][0];
    ensure!(kernel["calls"] == 1, "the trace lacks its kernel");
    ensure!(profile["untimed_commands"] == 0, "the device gives no timestamps");
    let microseconds = kernel["microseconds"].as_f64().unwrap_or(0.0);
    ensure!(
        microseconds <= elapsed,
        "the device times a kernel at {microseconds:.0} us, though all took {elapsed:.0} us"
    );
    let outcome = Outcome::passed("a tiny kernel, by the device's clock");
    Ok(Outcome { microseconds: Some(microseconds), ..outcome })
}
