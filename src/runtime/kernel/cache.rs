//! The cache of native modules on disk. Any problem with it costs only a compile.
//!
//! An entry is the SHA-256 of its key and contents, then the contents. Its name is the key in hex.
//! The contents are the binary and then, unless release 0.1.0 wrote them, a record of the toolchain.
//! A *note* is an entry whose contents are JSON. It saves work, and no release need read another's.

use super::toolchain;
use crate::settings::SETTINGS;
use crate::ze::Gpu;
use crate::{lock, os, output};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

/// Part of every key. Entries of another format are never found, and age out.
const FORMAT: &[u8] = b"halide-ze cache 1";
const SUFFIX: &str = ".zebin";
const NOTE_SUFFIX: &str = ".note";
/// What even the smallest file takes on disk.
const BLOCK_BYTES: u64 = 4096;
/// Stands between the binary and the record, which is JSON and so holds no NUL.
const SEPARATOR: &[u8] = b"\0halide-ze toolchain\0";
const UNFINISHED: &str = ".unfinished-";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CacheKey(String);

impl CacheKey {
    /// The driver's UUID is left out: Intel's changes on every run.
    pub fn new(gpu: &Gpu, source: &[u8], flags: &[u8]) -> CacheKey {
        let numbers =
            [gpu.vendor, gpu.pci_id, gpu.driver_version, gpu.api_version].map(u32::to_le_bytes);
        CacheKey::of(&[
            numbers.as_flattened(),
            &gpu.native_format,
            gpu.name.as_bytes(),
            flags,
            source,
        ])
    }

    /// A key for data that does not depend on the device.
    pub fn of(parts: &[&[u8]]) -> CacheKey {
        let mut hasher = Sha256::new();
        for part in [FORMAT].iter().chain(parts) {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        CacheKey(
            hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>() + SUFFIX,
        )
    }

    fn of_a_note(&self) -> CacheKey {
        CacheKey(self.0.replace(SUFFIX, NOTE_SUFFIX))
    }

    fn checksum(&self, contents: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(&self.0).chain_update(contents).finalize().into()
    }
}

fn directory() -> io::Result<&'static Path> {
    match &SETTINGS.cache_dir {
        _ if SETTINGS.cache_bytes == 0 => Err(io::Error::other("HL_ZE_CACHE_MB is 0")),
        Some(directory) => Ok(directory),
        None => Err(io::Error::other("neither HL_ZE_CACHE_DIR, XDG_CACHE_HOME nor HOME is set")),
    }
}

/// An entry is code, so only this user and root may have written it.
fn is_trusted(file: &Metadata) -> bool {
    file.is_file() && [0, os::user_id()].contains(&file.uid()) && file.mode() & 0o022 == 0
}

pub struct CachedBinary {
    pub binary: Vec<u8>,
    /// The driver or the compiler has been replaced since.
    pub is_outdated: bool,
}

impl CachedBinary {
    fn of(mut contents: Vec<u8>) -> CachedBinary {
        let last_nul = contents.iter().rposition(|&byte| byte == 0);
        let (head, record) = contents.split_at(last_nul.map_or(0, |at| at + 1));
        let Some(binary) = head.strip_suffix(SEPARATOR) else {
            return CachedBinary { binary: contents, is_outdated: false };
        };
        let is_outdated = toolchain::has_changed(record);
        contents.truncate(binary.len());
        CachedBinary { binary: contents, is_outdated }
    }
}

pub fn load(key: &CacheKey) -> Option<CachedBinary> {
    read(key).map(CachedBinary::of)
}

pub fn load_note<T: DeserializeOwned>(key: &CacheKey) -> Option<T> {
    serde_json::from_slice(&read(&key.of_a_note())?).ok()
}

pub fn is_on() -> bool {
    directory().is_ok()
}

/// Whether there is such a file, whatever its state.
pub fn has(key: &CacheKey) -> bool {
    directory().is_ok_and(|directory| directory.join(&key.0).exists())
}

fn read(key: &CacheKey) -> Option<Vec<u8>> {
    let path = directory().ok()?.join(&key.0);
    // Opening a pipe that somebody has put there would otherwise block.
    let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    file.metadata()
        .ok()
        .filter(|found| is_trusted(found) && found.len() <= SETTINGS.cache_bytes)?;
    let (mut checksum, mut contents) = ([0; 32], Vec::new());
    file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut contents)).ok()?;
    let _ = file.set_modified(SystemTime::now());
    (checksum == key.checksum(&contents)).then_some(contents)
}

/// Stores a module. Getting the binary can be slow, so that is done only once a file has been
/// created for it.
pub fn store(key: &CacheKey, binary: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<()> {
    write(key, || Ok([&binary()?, SEPARATOR, &toolchain::record()].concat()))
}

/// Errors are ignored: storing the note's module fails in the same way, and that is logged.
pub fn store_note(key: &CacheKey, note: &impl Serialize) {
    let _ = write(&key.of_a_note(), || Ok(serde_json::to_vec(note)?));
}

fn write(key: &CacheKey, contents: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<()> {
    static ALLOWANCE: Mutex<Allowance> = Mutex::new(Allowance(0));
    let directory = directory()?;
    let write = || {
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        let file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(directory)?;
        let contents = contents()?;
        if contents.len() as u64 + 32 > SETTINGS.cache_bytes {
            return Err(io::Error::other("the module is larger than HL_ZE_CACHE_MB"));
        }
        output::write_quietly(&file, &key.checksum(&contents))?;
        output::write_quietly(&file, &contents)?;
        file.persist(directory.join(&key.0))?;
        lock(&ALLOWANCE)
            .spend(contents.len() as u64 + 32, directory, SETTINGS.cache_bytes)
            .map(drop)
    };
    write().map_err(|error| io::Error::other(format!("{}: {error}", directory.display())))
}

/// How many more bytes this process may store before it scans the folder again. A scan after each
/// entry would make storing quadratic.
struct Allowance(u64);

impl Allowance {
    /// Accounts for an entry that has been stored. Returns whether the folder was scanned.
    fn spend(&mut self, bytes: u64, directory: &Path, limit: u64) -> io::Result<bool> {
        let left = self.0.checked_sub(bytes.max(BLOCK_BYTES));
        // Other processes may be storing too, so it takes no more than a share of what is free.
        let afresh = || evict(directory, limit).map(|kept| (limit - kept).min(limit / 16));
        self.0 = left.map_or_else(afresh, Ok)?;
        Ok(left.is_none())
    }
}

/// Removes old temporary files of writers that were killed. If the entries exceed `limit` bytes, it
/// also removes the least recently used until a sixteenth of the limit is free. Returns the bytes
/// that remain.
fn evict(directory: &Path, limit: u64) -> io::Result<u64> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory)?.flatten() {
        let Ok(found) = entry.metadata() else { continue };
        let (name, used) = (entry.file_name().to_string_lossy().into_owned(), found.modified()?);
        if matches!(name.get(64..), Some(SUFFIX | NOTE_SUFFIX)) {
            entries.push((used, found.len().max(BLOCK_BYTES), entry.path()));
        } else if name.starts_with(UNFINISHED)
            && used.elapsed().is_ok_and(|age| age > Duration::from_secs(3600))
        {
            let _ = fs::remove_file(entry.path());
        }
    }
    let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
    let goal = if total > limit { limit - limit / 16 } else { limit };
    entries.sort();
    for (_, size, path) in entries {
        if total > goal {
            let _ = fs::remove_file(path);
            total -= size;
        }
    }
    Ok(total)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ze::fake::{Fake, Pose, RunPolicy};

    /// Users' caches hold entries with such names and checksums, so neither may change.
    #[test]
    fn format_1_keeps_its_names_and_checksums() {
        let fake = Fake::new(Pose::Discrete, RunPolicy::Lazy, 0);
        let gpu = Gpu {
            vendor: 0x8086,
            pci_id: 0x56a0,
            driver_version: 0x103_6a0b,
            api_version: 0x1_0003,
            native_format: *b"0123456789abcdef",
            name: "Arc".into(),
            ..*fake.gpu
        };
        let key = CacheKey::new(&gpu, b"kernel void k() {}", b"-D A");
        assert_eq!(key.0, "b1df3307796297d5976f87e03fda27b79b3bd9825dd9af1d960bdc17e0866240.zebin");
        let checksum = key.checksum(b"binary").map(|byte| format!("{byte:02x}")).concat();
        assert_eq!(checksum, "083587ce4dea2b2d7b36e799c1115093bc588d43816429d4e671486046b2cd66");
    }

    #[test]
    fn an_entry_gives_its_binary_with_a_record_or_without() {
        for binary in [&b""[..], b"text", b"\x7fELF\0\0{}", b"\x7fELF\0"] {
            for contents in [binary.to_vec(), [binary, SEPARATOR, b"{}"].concat()] {
                let entry = CachedBinary::of(contents);
                assert!(entry.binary == binary && !entry.is_outdated);
            }
        }
    }

    #[test]
    fn a_full_folder_is_looked_at_once_in_many_entries() {
        let directory = tempfile::tempdir().unwrap();
        let (limit, mut allowance, mut looks) = (1600 * BLOCK_BYTES, Allowance(0), 0);
        for number in 0..3200 {
            File::create(directory.path().join(format!("{number:064}{NOTE_SUFFIX}"))).unwrap();
            looks += usize::from(allowance.spend(0, directory.path(), limit).unwrap());
        }
        assert!((32..=34).contains(&looks), "{looks}");
        assert!((1500..=1600).contains(&fs::read_dir(&directory).unwrap().count()));
    }

    #[test]
    fn eviction_takes_the_oldest_entries_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        let entry = |digit: &str| digit.repeat(64) + SUFFIX;
        let names =
            ["notes.zebin".into(), format!("{UNFINISHED}x"), entry("a"), entry("b"), entry("c")];
        for (seconds, name) in (0..).zip(&names) {
            let file = File::create(directory.path().join(name)).unwrap();
            file.set_len(10_000).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        evict(directory.path(), 25_000).unwrap();
        assert_eq!(
            names.map(|name| directory.path().join(name).exists()),
            [true, false, false, true, true]
        );
    }
}
