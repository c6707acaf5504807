//! This program's own file, and how to start it again.
//!
//! It may have been started as `ld.so --library-path FOLDER halide-ze`, to try a driver that needs a
//! newer C library. The kernel then takes the dynamic linker for the program.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

/// The arguments that the dynamic linker has taken for itself. The last is this program's file.
fn launchers_arguments() -> io::Result<Vec<OsString>> {
    let line = std::fs::read("/proc/self/cmdline")?;
    let all = line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0);
    let taken = all.clone().count().saturating_sub(std::env::args_os().len());
    Ok(all.skip(1).take(taken).map(|argument| OsStr::from_bytes(argument).into()).collect())
}

pub fn path() -> io::Result<PathBuf> {
    launchers_arguments()?.pop().map_or_else(std::env::current_exe, std::fs::canonicalize)
}

pub fn command() -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(launchers_arguments()?);
    Ok(command)
}
