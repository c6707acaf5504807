//! A private temporary folder that is removed on drop.

use anyhow::{Context, Result};
use tempfile::TempDir;

/// In `TMPDIR`, or else in one of the usual places: the user did not ask for this folder, so a bad
/// `TMPDIR` is no reason to stop.
pub fn folder() -> Result<TempDir> {
    tempfile::tempdir()
        .or_else(|_| tempfile::tempdir_in("/tmp"))
        .or_else(|_| tempfile::tempdir_in("/dev/shm"))
        .context("no temporary folder can be made in TMPDIR, /tmp or /dev/shm")
}
