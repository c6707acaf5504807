//! Where log records go: the application's callback, or else standard error.

use crate::{environment, lock, output};
use log::{Level, LevelFilter, Log, Metadata, Record};
use std::sync::{Arc, Mutex, Once};

pub type Sink = Arc<dyn Fn(Level, &str) + Send + Sync>;

static SINK: Mutex<Option<Sink>> = Mutex::new(None);

struct Logger;

impl Log for Logger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let (sink, text) = (lock(&SINK).clone(), record.args().to_string());
        match sink {
            Some(sink) => sink(record.level(), &text),
            None => print(record.level(), &text),
        }
    }

    fn flush(&self) {}
}

/// Writes one record to standard error, taking none of this library's locks.
pub fn print(level: Level, text: &str) {
    let level = if level == Level::Warn { "warning".into() } else { level.as_str().to_lowercase() };
    output::to_standard_error(&format!("halide_ze: {level}: {text}\n"));
}

pub fn set_sink(sink: Option<Sink>) {
    *lock(&SINK) = sink;
}

pub fn start() {
    static STARTED: Once = Once::new();
    let mut unknown = None;
    STARTED.call_once(|| {
        let _ = log::set_logger(&Logger);
        let level = match environment::word("HL_ZE_LOG").as_deref() {
            None | Some("warning") => LevelFilter::Warn,
            Some(word) => word.parse().unwrap_or_else(|_| {
                unknown = Some(word.to_owned());
                LevelFilter::Warn
            }),
        };
        log::set_max_level(level);
    });
    if let Some(word) = unknown {
        log::warn!("HL_ZE_LOG={word:?} is ignored: use off, error, warn, info, debug or trace");
    }
}
