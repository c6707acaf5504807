//! The `HL_ZE_*` environment variables, read once. A bad value gets a warning and the default.

mod names;
mod tuning;
mod values;

pub use crate::environment::word;
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;
pub use tuning::{Forcing, FormsToForce, TuneMode};

/// How the host waits for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitMode {
    Auto,
    Spin,
    Sleep,
}

/// Where devices are looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverChoice {
    /// Level Zero, and then the bridge if `fallback` allows it.
    Auto,
    LevelZero,
    Bridge,
}

const WAIT_MODES: [(&str, WaitMode); 3] =
    [("auto", WaitMode::Auto), ("spin", WaitMode::Spin), ("sleep", WaitMode::Sleep)];
const DRIVER_CHOICES: [(&str, DriverChoice); 3] = [
    ("auto", DriverChoice::Auto),
    ("level-zero", DriverChoice::LevelZero),
    ("bridge", DriverChoice::Bridge),
];
const SUBMISSIONS: [(&str, bool); 3] = [("batched", false), ("immediate", true), ("auto", false)];

pub struct Settings {
    /// `HL_ZE_SAFE`: use the simplest way to do everything. It has already been applied to
    /// `repair`, `replay`, `tune` and `pool_bytes`.
    pub safe: bool,
    /// Whether a kernel's text may be changed.
    pub repair: bool,
    pub replay: bool,
    pub tune: TuneMode,
    pub wait: WaitMode,
    pub driver: DriverChoice,
    pub fallback: bool,
    pub stats: bool,
    pub check: bool,
    /// Immediate lists take the place of batches.
    pub immediate: bool,
    pub pool_bytes: Option<u64>,
    pub staging_bytes: u64,
    pub copy_threads: Option<usize>,
    pub cache_dir: Option<PathBuf>,
    pub cache_bytes: u64,
    /// A folder for each module's source, as received and as compiled.
    pub dump: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    pub bridge: Option<PathBuf>,
    /// A file to create at first use, by which `halide-ze run` learns that the library ran.
    pub marker: Option<PathBuf>,
    /// A file from which `halide-ze tune` learns the results.
    pub tuning_report: Option<PathBuf>,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    crate::logging::start();
    let settings = Settings::read();
    if let Value::Object(described) = settings.describe() {
        names::warn_of_misspelt(&described.keys().map(String::as_str).collect::<Vec<_>>());
    }
    settings
});

impl Settings {
    fn read() -> Settings {
        let safe = switch("HL_ZE_SAFE").unwrap_or(false);
        let pool_bytes = size("HL_ZE_POOL_MB");
        let repair = switch("HL_ZE_REPAIR").unwrap_or(true) && !safe;
        let tune = parsed("HL_ZE_TUNE", tuning::EXPECTED, TuneMode::parse);
        Settings {
            safe,
            repair,
            tune: if repair { tune.unwrap_or(TuneMode::Auto) } else { TuneMode::Off },
            replay: switch("HL_ZE_REPLAY").unwrap_or(true) && !safe,
            wait: choice("HL_ZE_WAIT", &WAIT_MODES),
            driver: choice("HL_ZE_DRIVER", &DRIVER_CHOICES),
            fallback: switch("HL_ZE_FALLBACK").unwrap_or(true),
            stats: switch("HL_ZE_STATS").unwrap_or(false),
            check: switch("HL_ZE_CHECK").unwrap_or(false),
            immediate: choice("HL_ZE_SUBMIT", &SUBMISSIONS),
            pool_bytes: if safe { Some(0) } else { pool_bytes },
            staging_bytes: size("HL_ZE_STAGING_MB").unwrap_or(32 << 20),
            copy_threads: parsed("HL_ZE_COPY_THREADS", "a number from 1 to 64", |word| {
                word.parse().ok().filter(|count| (1..=64).contains(count))
            }),
            cache_dir: path("HL_ZE_CACHE_DIR").or_else(default_cache_dir),
            cache_bytes: size("HL_ZE_CACHE_MB").unwrap_or(256 << 20),
            dump: path("HL_ZE_DUMP"),
            trace: path("HL_ZE_TRACE"),
            bridge: library("HL_ZE_BRIDGE"),
            marker: path("HL_ZE_MARKER"),
            tuning_report: path("HL_ZE_TUNING_REPORT"),
        }
    }

    /// The value in force of each variable that users set. Null leaves the choice to the library.
    /// A variable that is not listed here counts as misspelt.
    pub fn describe(&self) -> Value {
        let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
        let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        json!({
            "HL_ZE_LOG": log::max_level().as_str().to_lowercase(),
            "HL_ZE_SAFE": self.safe,
            "HL_ZE_REPAIR": self.repair,
            "HL_ZE_REPLAY": self.replay,
            "HL_ZE_TUNE": self.tune.to_string(),
            "HL_ZE_WAIT": name_of(self.wait, &WAIT_MODES),
            "HL_ZE_DRIVER": name_of(self.driver, &DRIVER_CHOICES),
            "HL_ZE_FALLBACK": self.fallback,
            "HL_ZE_STATS": self.stats,
            "HL_ZE_CHECK": self.check,
            "HL_ZE_SUBMIT": name_of(self.immediate, &SUBMISSIONS),
            "HL_ZE_POOL_MB": self.pool_bytes.map(mebibytes),
            "HL_ZE_STAGING_MB": mebibytes(self.staging_bytes),
            "HL_ZE_COPY_THREADS": self.copy_threads,
            "HL_ZE_CACHE_DIR": text(&self.cache_dir),
            "HL_ZE_CACHE_MB": mebibytes(self.cache_bytes),
            "HL_ZE_DUMP": text(&self.dump),
            "HL_ZE_TRACE": text(&self.trace),
            "HL_ZE_BRIDGE": text(&self.bridge),
        })
    }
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
    parsed(name, "1 or 0", values::switch)
}

fn size(name: &str) -> Option<u64> {
    parsed(name, "a whole number of MiB, or a size such as 512MB or 1G", values::size)
}

/// The first choice is the default.
fn choice<T: Copy>(name: &str, choices: &[(&str, T); 3]) -> T {
    let expected = format!("{}, {} or {}", choices[0].0, choices[1].0, choices[2].0);
    parsed(name, &expected, |word| values::choice(word, choices)).unwrap_or(choices[0].1)
}

fn name_of<T: PartialEq>(value: T, choices: &[(&'static str, T)]) -> Option<&'static str> {
    choices.iter().find(|(_, choice)| *choice == value).map(|(name, _)| *name)
}

fn path_as_typed(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|_| !crate::os::is_privileged())?;
    let value = value.as_bytes().trim_ascii();
    (!value.is_empty()).then(|| OsStr::from_bytes(value).into())
}

/// An absolute path, so that it means the same after the application changes its working folder.
fn path(name: &str) -> Option<PathBuf> {
    let typed = path_as_typed(name)?;
    values::absolute_path(&typed, std::env::home_dir)
        .inspect_err(|error| log::warn!("{name}={} is ignored: {error}", typed.display()))
        .ok()
}

/// A name without a folder is left for the dynamic linker to find.
fn library(name: &str) -> Option<PathBuf> {
    let typed = path_as_typed(name)?;
    if typed.as_os_str().as_bytes().contains(&b'/') { path(name) } else { Some(typed) }
}

fn default_cache_dir() -> Option<PathBuf> {
    let base = path_as_typed("XDG_CACHE_HOME").filter(|base| base.is_absolute());
    let base = base.or_else(|| Some(path("HOME")?.join(".cache")))?;
    Some(base.join("halide-ze"))
}
