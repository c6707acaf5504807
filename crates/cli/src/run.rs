//! `halide-ze run`: the program under the preload, ending as it would have ended alone.

use crate::{library, profile};
use anyhow::{Context, Result, ensure};
use std::ffi::{OsString, c_int, c_void};
use std::io::ErrorKind;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

const FORWARDED: [c_int; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
];

static CHILD: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes valid information, and `kill` may be called from a handler.
    unsafe {
        // What the terminal sends reaches the child by itself.
        if (*info).si_code != libc::SI_KERNEL && CHILD.load(SeqCst) > 0 {
            libc::kill(CHILD.load(SeqCst), signal);
        }
    }
}

/// Starts the child with no moment in which a signal could end us and leave it running.
fn spawn_forwarding(command: &mut Command) -> std::io::Result<std::process::Child> {
    // SAFETY: the sets are initialised before use, and the closure only restores the signal mask.
    unsafe {
        let (mut blocked, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&raw mut blocked);
        FORWARDED.iter().for_each(|&signal| _ = libc::sigaddset(&raw mut blocked, signal));
        libc::sigprocmask(libc::SIG_BLOCK, &blocked, &raw mut before);
        let unblock = move || {
            libc::sigprocmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
            Ok(())
        };
        let child = command.pre_exec(unblock).spawn();
        CHILD.store(child.as_ref().map_or(0, |child| child.id() as i32), SeqCst);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = forward as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        FORWARDED
            .iter()
            .for_each(|&signal| _ = libc::sigaction(signal, &action, std::ptr::null_mut()));
        unblock().and(child)
    }
}

/// `LD_PRELOAD` has no way to quote its separators, so such a path goes through a link.
fn preloadable(library: PathBuf, scratch: &Path) -> Result<PathBuf> {
    let clean = |path: &Path| !path.to_string_lossy().contains([' ', ':']);
    if clean(&library) {
        return Ok(library);
    }
    let link = scratch.join("libhalide_ze.so");
    ensure!(
        clean(&link),
        "LD_PRELOAD cannot hold {}: it has a space or a colon",
        library.display()
    );
    std::os::unix::fs::symlink(library, &link)?;
    Ok(link)
}

pub fn run(program: &[OsString], with_profile: bool, json: bool) -> Result<u8> {
    let scratch = tempfile::tempdir().context("a temporary folder")?;
    let (marker, name) = (scratch.path().join("reached"), program[0].to_string_lossy());
    let mut preload = OsString::new();
    if let Some(others) = std::env::var_os("LD_PRELOAD").filter(|others| !others.is_empty()) {
        // A sanitizer's runtime insists on coming first.
        preload.extend([&*others, ":".as_ref()]);
    }
    preload.push(preloadable(library::path()?, scratch.path())?);
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).env("LD_PRELOAD", preload).env("HL_ZE_MARKER", &marker);
    if with_profile {
        if std::env::var_os("HL_ZE_TRACE").is_some_and(|file| !file.is_empty()) {
            eprintln!("halide-ze: warning: --profile takes the trace, so HL_ZE_TRACE is ignored");
        }
        command.env("HL_ZE_TRACE", scratch.path().join("%p.json"));
    }
    let status = match spawn_forwarding(&mut command) {
        Ok(mut child) => child.wait()?,
        Err(error) => {
            eprintln!("halide-ze: {name}: {error}");
            return Ok(if error.kind() == ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    CHILD.store(0, SeqCst);
    if !marker.exists() {
        eprintln!(
            "halide-ze: warning: nothing reached the library: {name} ran no Halide OpenCL pipeline, or \
             ignores LD_PRELOAD; try `halide-ze doctor` on its file"
        );
    } else if with_profile {
        match profile::report(scratch.path()) {
            Ok(report) => report.print(json, std::io::stderr()),
            Err(error) => eprintln!("halide-ze: the profile cannot be read: {error:#}"),
        }
    }
    drop(scratch);
    if let Some(signal) = status.signal() {
        // SAFETY: ends this process as the child ended, without a core file of its own.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8)
}
