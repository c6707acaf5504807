//! The `HL_ZE_*` environment variables, read once. A bad value gets a warning and the default.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;

pub struct Settings {
    pub fallback: bool,
    pub stats: bool,
    pub check: bool,
    /// Forces immediate lists, or batches.
    pub immediate: Option<bool>,
    pub pool_bytes: Option<u64>,
    pub staging_bytes: u64,
    pub copy_threads: Option<usize>,
    pub cache_dir: Option<PathBuf>,
    pub cache_bytes: u64,
    pub trace: Option<PathBuf>,
    pub bridge: Option<PathBuf>,
    /// A file to create at first use, by which `halide-ze run` learns that the library ran.
    pub marker: Option<PathBuf>,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    crate::logging::start();
    let base = path("XDG_CACHE_HOME").filter(|base| base.is_absolute());
    let base = base.or_else(|| Some(path("HOME")?.join(".cache")));
    Settings {
        fallback: switch("HL_ZE_FALLBACK").unwrap_or(true),
        stats: switch("HL_ZE_STATS").unwrap_or(false),
        check: switch("HL_ZE_CHECK").unwrap_or(false),
        immediate: parsed("HL_ZE_SUBMIT", "auto, immediate or batched", |word| match word {
            "auto" => Some(None),
            "immediate" => Some(Some(true)),
            "batched" => Some(Some(false)),
            _ => None,
        })
        .flatten(),
        pool_bytes: mebibytes("HL_ZE_POOL_MB"),
        staging_bytes: mebibytes("HL_ZE_STAGING_MB").unwrap_or(32 << 20),
        copy_threads: parsed("HL_ZE_COPY_THREADS", "a number from 1 to 64", |word| {
            word.parse().ok().filter(|count| (1..=64).contains(count))
        }),
        cache_dir: path("HL_ZE_CACHE_DIR").or(base.map(|base| base.join("halide-ze"))),
        cache_bytes: mebibytes("HL_ZE_CACHE_MB").unwrap_or(256 << 20),
        trace: path("HL_ZE_TRACE"),
        bridge: path("HL_ZE_BRIDGE"),
        marker: path("HL_ZE_MARKER"),
    }
});

/// The variable in lower case without surrounding space, unless that leaves nothing.
pub fn word(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_lowercase();
    (!value.is_empty()).then_some(value)
}

fn parsed<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let word = word(name)?;
    let value = parse(&word);
    if value.is_none() {
        log::warn!("{name}={word:?} is ignored: use {expected}");
    }
    value
}

fn switch(name: &str) -> Option<bool> {
    parsed(name, "1 or 0", |word| match word {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    })
}

fn mebibytes(name: &str) -> Option<u64> {
    parsed(name, "a whole number of MiB", |word| Some(u64::from(word.parse::<u32>().ok()?) << 20))
}

fn path(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|_| !crate::os::is_privileged())?;
    let value = value.as_bytes().trim_ascii();
    (!value.is_empty()).then(|| OsStr::from_bytes(value).into())
}
