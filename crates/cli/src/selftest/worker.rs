//! The processes that run the checks.
//!
//! A worker reads a name from the socket on its standard input, and answers with a line of JSON.

use super::checks::{self, Check};
use super::outcome::{Outcome, Status, WrongBytes};
use super::setting::{Setting, UNTUNED};
use crate::report::say;
use crate::{devices, itself, library, signals};
use anyhow::{Context, Result, bail};
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Child;
use std::time::Duration;

/// The hidden subcommand.
pub const NAME: &str = "selftest-worker";
/// The request for the device's description.
const DEVICE: &str = "device";

struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
    settings: Vec<Setting>,
}

impl Worker {
    fn start(settings: Vec<Setting>, cache: Option<&Path>) -> Result<Worker> {
        let (socket, its_end) = UnixStream::pair()?;
        let mut command = itself::command()?;
        // Drivers print to standard output, which is the report's.
        command.arg(NAME).stdin(OwnedFd::from(its_end)).stdout(std::io::stderr());
        match cache {
            Some(cache) => command.env("HL_ZE_CACHE_DIR", cache),
            None => command.env("HL_ZE_CACHE_MB", "0"),
        };
        // Tuning is off, so that kernels are timed as written, unless a check asks for tuned forms.
        if !UNTUNED.is_overruled() {
            command.env(UNTUNED.name, UNTUNED.value);
        }
        command.envs(settings.iter().map(|setting| (setting.name, setting.value)));
        let parent = std::process::id();
        let prepare = move || {
            signals::die_with_parent(parent);
            Ok(())
        };
        // SAFETY: the closure makes only system calls, which are safe between `fork` and `exec`.
        let process = unsafe { command.pre_exec(prepare) }.spawn()?;
        Ok(Worker { process, socket: BufReader::new(socket), settings })
    }

    /// The next line. If there is none, the worker has ended, and the error says how.
    fn answer(&mut self, limit: Duration) -> Result<serde_json::Value, Outcome> {
        let mut line = String::new();
        let timed = self.socket.get_ref().set_read_timeout(Some(limit));
        let read = timed.and_then(|()| self.socket.read_line(&mut line));
        if read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            return Err(Outcome::new(Status::Hung, format!("no answer in {} s", limit.as_secs())));
        }
        serde_json::from_str(&line).map_err(|_| match self.process.wait() {
            Ok(status) => Outcome::new(Status::Crashed, format!("the process ended with {status}")),
            Err(error) => Outcome::new(Status::Crashed, error.to_string()),
        })
    }

    fn finish(mut self, limit: Duration) -> Outcome {
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
        match (self.answer(limit), self.process.try_wait()) {
            (Err(ending), Ok(status)) if !status.is_some_and(|status| status.success()) => ending,
            _ => Outcome::passed("the process ends cleanly"),
        }
    }
}

impl Drop for Worker {
    /// Kills the worker without waiting, since a process that is stuck in the kernel's GPU driver
    /// survives a kill.
    fn drop(&mut self) {
        let _ = self.process.kill();
    }
}

/// Keeps one worker for as long as it is healthy and has the right settings.
pub struct Workers<'a> {
    current: Option<Worker>,
    timeout: Duration,
    cache: Option<&'a Path>,
    /// The warnings shown so far. Each new worker repeats those of start-up.
    warnings_shown: BTreeSet<String>,
}

impl<'a> Workers<'a> {
    pub fn new(timeout: Duration, cache: Option<&'a Path>) -> Workers<'a> {
        Workers { current: None, timeout, cache, warnings_shown: BTreeSet::new() }
    }

    pub fn device(&mut self) -> Result<String> {
        self.device_with(None)
    }

    pub fn device_with(&mut self, setting: Option<Setting>) -> Result<String> {
        let outcome = self.ask(DEVICE, setting.into_iter().collect(), self.timeout);
        if outcome.status.is_failure() {
            bail!("no device starts: {}; `halide-ze doctor` may say more", outcome.detail);
        }
        Ok(outcome.detail)
    }

    /// Runs a check. `cure` overrides the check's own setting. If the user's environment
    /// contradicts that setting, the check is skipped.
    pub fn run(&mut self, check: &Check, cure: Option<Setting>) -> Outcome {
        if let Some(setting) = check.setting.filter(Setting::is_overruled) {
            return Outcome::new(Status::Skipped, format!("{} is set otherwise", setting.name));
        }
        let limit = self.timeout * if check.is_large { 10 } else { 1 };
        self.ask(&check.name, check.setting.into_iter().chain(cure).collect(), limit)
    }

    /// Lets a worker that has used the device exit by itself.
    pub fn finish(&mut self) -> Outcome {
        match self.current.take() {
            Some(worker) => worker.finish(self.timeout),
            None => Outcome::new(Status::Skipped, "no process is left to end"),
        }
    }

    /// The next check gets a fresh worker.
    pub fn discard(&mut self) {
        self.current = None;
    }

    fn ask(&mut self, request: &str, settings: Vec<Setting>, limit: Duration) -> Outcome {
        let suitable = self.current.take().filter(|worker| worker.settings == settings);
        let mut worker = match suitable.map_or_else(|| Worker::start(settings, self.cache), Ok) {
            Ok(worker) => worker,
            Err(error) => {
                return Outcome::new(Status::Failed, format!("no process starts: {error}"));
            }
        };
        // If the worker has died, the read says how.
        let _ = worker.socket.get_mut().write_all(format!("{request}\n").as_bytes());
        let answer = match worker.answer(limit) {
            Ok(answer) => answer,
            Err(ending) => return ending,
        };
        for warning in answer["warnings"].as_array().into_iter().flatten().flat_map(|w| w.as_str())
        {
            if self.warnings_shown.insert(warning.into()) {
                say(format_args!("warning: {warning}"));
            }
        }
        let outcome = Outcome::from_json(&answer);
        let outcome = outcome.unwrap_or_else(|| Outcome::new(Status::Failed, answer.to_string()));
        // After an error the process may have lost its device, so the worker is not reused.
        if outcome.status != Status::Failed {
            self.current = Some(worker);
        }
        outcome
    }
}

/// A worker's own `main`.
pub fn serve() -> Result<()> {
    let mut socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let checks = checks::all();
    for request in std::io::stdin().lines() {
        let request = request?;
        let outcome = if request == DEVICE {
            library::chosen_device().map(|device| Outcome::passed(devices::summary(&device)))
        } else {
            let check = checks.iter().find(|check| check.name == request);
            check.context("there is no such check").and_then(|check| (check.run)())
        };
        let outcome = outcome.unwrap_or_else(|error| {
            let status = if error.is::<WrongBytes>() { Status::Wrong } else { Status::Failed };
            Outcome::new(status, format!("{error:#}"))
        });
        let mut answer = outcome.json();
        answer["warnings"] = library::take_warnings().into();
        socket.write_all(format!("{answer}\n").as_bytes())?;
    }
    Ok(())
}
