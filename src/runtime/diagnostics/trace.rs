//! `HL_ZE_TRACE`: a Chrome trace, written as it happens with one event to a line.

use super::stats;
use crate::lock;
use crate::settings::SETTINGS;
use crate::ze::{Event, Gpu, Ticks};
use serde_json::{Map, Value, json};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Instant;

static ON: AtomicBool = AtomicBool::new(false);
static FILE: Mutex<Option<BufWriter<File>>> = Mutex::new(None);
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

#[inline]
pub fn is_on() -> bool {
    ON.load(Relaxed)
}

fn microseconds() -> f64 {
    START.elapsed().as_nanos() as f64 / 1e3
}

pub fn open() {
    let Some(pattern) = &SETTINGS.trace else { return };
    let (pid, mut path) = (std::process::id(), pattern.as_os_str().as_bytes().to_vec());
    if let Some(at) = path.windows(2).rposition(|pair| pair == b"%p") {
        path.splice(at..at + 2, pid.to_string().into_bytes());
    }
    let first =
        json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": "halide-ze"}});
    let opened = File::create(OsStr::from_bytes(&path)).map(BufWriter::new).and_then(|mut file| {
        write!(file, "{{\"traceEvents\":[\n{first}")?;
        Ok(file)
    });
    match opened {
        Ok(file) => {
            *lock(&FILE) = Some(file);
            ON.store(true, Relaxed);
        }
        Err(error) => log::warn!("HL_ZE_TRACE={} is ignored: {error}", pattern.display()),
    }
}

fn append(write: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>) {
    let written = lock(&FILE).as_mut().map(write);
    if let Some(Err(error)) = written {
        ON.store(false, Relaxed);
        *lock(&FILE) = None;
        log::warn!("the trace ends here: {error}");
    }
}

fn emit(track: u64, mut event: Value) {
    (event["pid"], event["tid"]) = (std::process::id().into(), track.into());
    append(|file| write!(file, ",\n{event}"));
}

pub fn close() {
    ON.store(false, Relaxed);
    let counters: Map<_, _> =
        stats::all().into_iter().map(|(key, n)| (key.into(), n.into())).collect();
    append(|file| {
        writeln!(file, "\n],\"otherData\":\n{}\n}}", Value::from(counters))?;
        file.flush()
    });
    *lock(&FILE) = None;
}

/// A row of the trace, which is announced when it is first needed.
#[derive(Default)]
pub struct Track(OnceLock<u64>);

impl Track {
    pub fn id(&self, name: impl FnOnce() -> String) -> u64 {
        *self.0.get_or_init(|| new_track(&name()))
    }
}

fn new_track(name: &str) -> u64 {
    static TRACKS: AtomicU64 = AtomicU64::new(1);
    let track = TRACKS.fetch_add(1, Relaxed);
    emit(track, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}));
    track
}

/// Runs `work`, and shows it on the calling thread's track.
pub fn on_host<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    thread_local! {
        static TRACK: u64 = new_track("host thread");
    }
    if !is_on() {
        return work();
    }
    let (start, outcome) = (microseconds(), work());
    let event =
        json!({"ph": "X", "cat": name, "name": name, "ts": start, "dur": microseconds() - start});
    emit(TRACK.with(|track| *track), event);
    outcome
}

pub struct KernelLabel<'a> {
    pub name: &'a std::ffi::CStr,
    /// Its program's fingerprint, since two pipelines may name a kernel alike.
    pub program: u32,
}

#[derive(Clone, Copy)]
pub struct CopyLabel {
    pub name: &'static str,
    pub bytes: u64,
}

/// What a command is called in the trace.
#[derive(Clone, Copy)]
pub enum Label<'a> {
    Kernel(&'a KernelLabel<'a>),
    Copy(CopyLabel),
    /// Not shown.
    Ordering,
}

/// Ties a device's clock to the trace's. The two drift, so they are compared anew now and then.
#[derive(Default)]
pub struct Clock(Option<(f64, Option<u64>)>);

impl Clock {
    fn ticks_at(&mut self, gpu: &Gpu, time: f64) -> Option<u64> {
        self.0.take_if(|(read_at, _)| time - *read_at > 10e6);
        let (read_at, ticks) = *self.0.get_or_insert_with(|| {
            let (before, ticks) = (microseconds(), gpu.now().ok());
            (before, ticks)
        });
        Some(
            ticks?
                .wrapping_add_signed(((time - read_at) * gpu.ticks_per_second as f64 / 1e6) as i64),
        )
    }
}

/// A command whose timestamps are read once it is known to have ended.
pub struct Timing {
    fields: Value,
    submitted: f64,
    submitted_ticks: Option<u64>,
}

impl Timing {
    pub fn new(label: Label, gpu: &Gpu, clock: &mut Clock) -> Timing {
        let fields = match label {
            Label::Kernel(KernelLabel { name, program }) => {
                let args = json!({"pipeline": format!("{program:08x}")});
                json!({"cat": "kernel", "name": name.to_string_lossy(), "args": args})
            }
            Label::Copy(CopyLabel { name, bytes }) => {
                json!({"cat": "copy", "name": name, "args": {"bytes": bytes}})
            }
            Label::Ordering => json!({}),
        };
        let submitted = microseconds();
        Timing { fields, submitted, submitted_ticks: clock.ticks_at(gpu, submitted) }
    }

    pub fn emit(mut self, event: &Event, gpu: &Gpu, track: u64) {
        let Ok(Some(Ticks { start, end })) = event.ticks() else { return };
        // Timestamps wrap within minutes, so only differences between near ones mean anything.
        let unused = 64 - gpu.timestamp_bits;
        let between = |from: u64, to: u64| {
            ((to.wrapping_sub(from) << unused) as i64 >> unused) as f64 * 1e6
                / gpu.ticks_per_second as f64
        };
        let queued = self.submitted_ticks.map_or(0.0, |ticks| between(ticks, start));
        self.fields["ph"] = "X".into();
        self.fields["ts"] = (self.submitted + queued).max(0.0).into();
        self.fields["dur"] = between(start, end).max(0.0).into();
        emit(track, self.fields);
    }
}
