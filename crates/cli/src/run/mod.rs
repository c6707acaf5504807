//! `halide-ze run` and `tune`: the program under the preload, behaving as it would have alone.
//!
//! This process stays as the program's parent, so that it can report before the caller moves on.

mod inherited;

pub mod witness;

use crate::report::{Format, Report, say};
use crate::signals::{self, SignalSet};
use crate::{library, profile, scratch, tune};
use anyhow::{Context, Result, ensure};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use tempfile::TempDir;
use witness::Witness;

/// The library creates this file at first use.
const MARKER: &str = "reached";
/// The library writes each result of tuning to this one.
const VERDICTS: &str = "verdicts";

/// What is printed once the program has ended.
#[derive(Clone, Copy)]
pub enum Summary {
    Profile,
    Tuning,
}

impl Summary {
    /// Makes the library write what the summary needs to `folder`.
    fn prepare(self, command: &mut Command, folder: &Path) {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        match self {
            Summary::Profile => {
                if is_set("HL_ZE_TRACE") {
                    say("warning: --profile takes the trace, so HL_ZE_TRACE is ignored");
                }
                command.env("HL_ZE_TRACE", folder.join("%p.json"));
            }
            Summary::Tuning => {
                command.env("HL_ZE_TUNE", "now").env("HL_ZE_TUNING_REPORT", folder.join(VERDICTS));
            }
        }
    }

    fn read(self, folder: &Path) -> Result<Report> {
        match self {
            Summary::Profile => traces_in(folder)
                .and_then(|traces| profile::report(&traces))
                .context("the profile cannot be read"),
            Summary::Tuning => {
                tune::report(&folder.join(VERDICTS)).context("the results cannot be read")
            }
        }
    }
}

/// Returns the exit status.
pub fn run(
    program: &OsStr,
    arguments: &[OsString],
    summary: Option<Summary>,
    format: Format,
) -> Result<u8> {
    let witness = Witness::start();
    let scratch = match scratch::folder() {
        Err(error) if summary.is_some() => return Err(error),
        scratch => scratch.ok(),
    };
    let folder = scratch.as_ref().map(TempDir::path);
    let mut command = Command::new(program);
    command.args(arguments).env("LD_PRELOAD", preload_list(folder)?);
    if let Some(folder) = folder {
        command.env("HL_ZE_MARKER", folder.join(MARKER));
        if let Some(summary) = summary {
            summary.prepare(&mut command, folder);
        }
    }
    let child = match spawn(&mut command) {
        Ok(child) => child,
        Err(error) => {
            say(format_args!("{}: {error}", program.display()));
            return Ok(if error.kind() == ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    inherited::close_descriptors_except(libc::STDERR_FILENO);
    let status = wait_forwarding_signals(child, witness)?;
    signals::allow_interruption();
    if let Some(folder) = folder {
        report(program, folder, summary, format);
    }
    drop(scratch);
    if let Some(signal) = status.signal() {
        signals::die_of(signal);
    }
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8)
}

/// The user's own libraries come first, since a sanitizer's runtime insists on that.
fn preload_list(scratch: Option<&Path>) -> Result<OsString> {
    let mut list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    if !list.is_empty() {
        list.push(":");
    }
    list.push(without_separators(library::path()?, scratch)?);
    Ok(list)
}

/// `LD_PRELOAD` has no way to quote its separators, so such a path goes through a link.
fn without_separators(library: PathBuf, scratch: Option<&Path>) -> Result<PathBuf> {
    let is_clean = |path: &Path| !path.to_string_lossy().contains([' ', ':']);
    if is_clean(&library) {
        return Ok(library);
    }
    let refusal =
        || format!("LD_PRELOAD cannot hold {}: it has a space or a colon", library.display());
    let link = scratch.with_context(refusal)?.join("libhalide_ze.so");
    ensure!(is_clean(&link), refusal());
    std::os::unix::fs::symlink(&library, &link)?;
    Ok(link)
}

/// Starts the program as our caller would have. From here on, this process has all signals blocked.
fn spawn(command: &mut Command) -> io::Result<Child> {
    let parent = std::process::id();
    let callers_mask = SignalSet::all().block();
    // With SIGCHLD ignored, the kernel would throw the program's status away.
    signals::set_default(libc::SIGCHLD);
    let prepare = move || {
        signals::die_with_parent(parent);
        inherited::restore();
        callers_mask.make_the_mask();
        Ok(())
    };
    // SAFETY: the closure makes only system calls, which are safe between `fork` and `exec`.
    unsafe { command.pre_exec(prepare) }.spawn()
}

fn wait_forwarding_signals(mut child: Child, mut witness: Option<Witness>) -> Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let signal = match SignalSet::all().take(None) {
            None | Some(libc::SIGCHLD) => continue,
            Some(signal) => signal,
        };
        let went_to_group = witness.as_mut().is_some_and(|witness| witness.received(signal));
        if !(went_to_group && signals::is_in_our_group(child.id())) {
            signals::send(child.id(), signal);
        }
        // A shell sees only its own child, so this process has to stop when the program does.
        if [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU].contains(&signal) {
            signals::raise_unblocked(signal);
        }
    }
}

fn report(program: &OsStr, folder: &Path, summary: Option<Summary>, format: Format) {
    if !folder.join(MARKER).exists() {
        say(format_args!(
            "warning: nothing reached the library: {} ran no Halide OpenCL pipeline, or ignores \
             LD_PRELOAD; try `halide-ze doctor` on its file",
            program.display()
        ));
    } else if let Some(summary) = summary {
        match summary.read(folder) {
            Ok(report) => _ = report.print(format, io::stderr()),
            Err(error) => say(format_args!("{error:#}")),
        }
    }
}

/// The traces in the folder, one for each process that used the library.
fn traces_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut traces = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            traces.push(path);
        }
    }
    Ok(traces)
}
