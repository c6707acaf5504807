//! The trace that is running, from its first line to its last.

use super::file::TraceFile;
use crate::error::{Result, fail, failure};
use crate::runtime::diagnostics::stats;
use crate::settings::SETTINGS;
use crate::{lock, os};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, Once};
use std::time::Instant;

static ON: AtomicBool = AtomicBool::new(false);
static SESSION: Mutex<Option<Session>> = Mutex::new(None);

/// Something that a trace describes once, in a metadata event before its first use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Introduction {
    Track(u64),
    Program(u32),
    /// A device, identified by the address of its `Gpu`.
    Device(usize),
    /// `size` is the logarithm of the launch's items.
    Habits {
        program: u32,
        kernel: usize,
        size: u32,
    },
}

struct Session {
    /// After an error nothing more is written, and the error is returned to whoever stops the
    /// trace.
    file: io::Result<TraceFile>,
    process: u32,
    started: f64,
    counters_at_start: Vec<(&'static str, u64)>,
    introduced: BTreeSet<Introduction>,
}

#[inline]
pub fn is_on() -> bool {
    ON.load(Relaxed)
}

/// The trace's clock.
pub(super) fn microseconds() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as f64 / 1e3
}

/// Locks the session. A forked child drops the one that it has inherited.
fn session() -> MutexGuard<'static, Option<Session>> {
    let mut session = lock(&SESSION);
    session.take_if(|session| !is_on() && session.process != std::process::id());
    session
}

fn begin(path: &Path) -> io::Result<()> {
    static FORK_HANDLER: Once = Once::new();
    extern "C" fn in_child() {
        ON.store(false, Relaxed);
    }
    FORK_HANDLER.call_once(|| os::in_forked_child(in_child));
    let mut session = session();
    if session.is_some() {
        return Err(io::Error::other("a trace is already running"));
    }
    let process = std::process::id();
    let program = std::env::current_exe().unwrap_or_default();
    let args =
        json!({"name": "halide-ze", "program": program.file_name().map(OsStr::to_string_lossy)});
    let first = json!({"ph": "M", "name": "process_name", "pid": process, "args": args});
    let mut file = TraceFile::create(path)?;
    file.write(&format!("{{\"traceEvents\":[\n{first}"))?;
    file.flush()?;
    *session = Some(Session {
        file: Ok(file),
        process,
        started: microseconds(),
        counters_at_start: stats::all(),
        introduced: BTreeSet::new(),
    });
    ON.store(true, Relaxed);
    Ok(())
}

fn with_process_id(pattern: &Path) -> PathBuf {
    let mut path = pattern.as_os_str().as_bytes().to_vec();
    if let Some(at) = path.windows(2).rposition(|pair| pair == b"%p") {
        path.splice(at..at + 2, std::process::id().to_string().into_bytes());
    }
    OsStr::from_bytes(&path).into()
}

/// `trace.json` becomes `trace.1234.json`, and for further copies of the library in the process
/// `trace.1234-2.json` and so on.
fn beside(path: &Path, attempt: u32) -> PathBuf {
    let mut extension = std::ffi::OsString::from(std::process::id().to_string());
    if attempt > 1 {
        extension.push(format!("-{attempt}"));
    }
    if let Some(own) = path.extension() {
        extension.extend([OsStr::new("."), own]);
    }
    path.with_extension(extension)
}

/// Starts the trace of `HL_ZE_TRACE`, which children inherit and other plug-ins read too.
pub fn open() {
    let Some(pattern) = &SETTINGS.trace else { return };
    let wanted = with_process_id(pattern);
    let others = (1..).map(|attempt| beside(&wanted, attempt));
    for path in std::iter::once(wanted.clone()).chain(others) {
        match begin(&path) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => continue,
            Err(error) => log::warn!("HL_ZE_TRACE={} is ignored: {error}", pattern.display()),
            Ok(()) if path == wanted => {}
            Ok(()) => log::warn!(
                "another process or plug-in is tracing to {}, so this one uses {}",
                wanted.display(),
                path.display()
            ),
        }
        return;
    }
}

pub fn start(path: &Path) -> Result {
    if SETTINGS.trace.is_some() {
        fail!(
            "a trace is already running: HL_ZE_TRACE or `halide-ze run --profile` has asked for it"
        );
    }
    begin(path).map_err(|error| failure!("no trace can start in {}: {error}", path.display()))
}

impl Session {
    fn end(self) -> io::Result<()> {
        let mut file = self.file?;
        let counters = stats::since(&self.counters_at_start).into_iter();
        let counters: Map<_, _> =
            counters.map(|(name, count)| (name.into(), count.into())).collect();
        file.write(&format!("\n],\"otherData\":\n{}\n}}\n", Value::from(counters)))?;
        file.finish()
    }
}

fn take() -> Option<Session> {
    let mut session = session();
    ON.store(false, Relaxed);
    session.take()
}

pub fn stop() -> Result {
    let session = take().ok_or_else(|| failure!("no trace is running in this process"))?;
    session.end().map_err(|error| failure!("the trace is incomplete: {error}"))
}

/// Ends any trace at exit.
pub fn close() {
    if let Some(Err(error)) = take().filter(|session| session.file.is_ok()).map(Session::end) {
        log::warn!("the trace ends here: {error}");
    }
}

/// Writes an event that began at `began`, unless that was under an earlier trace.
pub(super) fn emit(track: u64, began: f64, mut event: Value) {
    let mut guard = session();
    let Some(session) = guard.as_mut().filter(|session| session.started <= began) else { return };
    let Ok(file) = &mut session.file else { return };
    event["pid"] = session.process.into();
    event["tid"] = track.into();
    if let Err(error) = file.write(&format!(",\n{event}")) {
        ON.store(false, Relaxed);
        let warning = format!("the trace ends here: {error}");
        session.file = Err(error);
        drop(guard);
        log::warn!("{warning}");
    }
}

/// Writes `event` unless this trace has already described `subject`.
pub(super) fn introduce(subject: Introduction, track: u64, event: impl FnOnce() -> Option<Value>) {
    let is_new = session().as_mut().is_some_and(|session| session.introduced.insert(subject));
    if is_new && let Some(event) = event() {
        emit(track, microseconds(), event);
    }
}

/// A row of the trace. It is numbered when it is first needed.
#[derive(Default)]
pub struct Track(AtomicU64);

impl Track {
    pub fn id(&self, name: impl FnOnce() -> String) -> u64 {
        static TRACKS: AtomicU64 = AtomicU64::new(1);
        let number = |known| (known == 0).then(|| TRACKS.fetch_add(1, Relaxed));
        let _ = self.0.fetch_update(Relaxed, Relaxed, number);
        let id = self.0.load(Relaxed);
        let event = || Some(json!({"ph": "M", "name": "thread_name", "args": {"name": name()}}));
        introduce(Introduction::Track(id), id, event);
        id
    }
}
