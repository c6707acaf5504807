//! Which files of Intel's driver and compiler made a module.
//!
//! The driver's version shows neither a hotfix nor the compiler's release. The files cannot be part of
//! the cache's key either: finding the compiler means loading it, which a warm start should not pay
//! for, and a machine with a shipped cache may have none. So an entry carries a record of them.

use crate::loaded;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const LIBRARIES: [&str; 6] =
    ["libze_intel_gpu", "libigdrcl", "libocloc", "libigc.", "libigdfcl", "libopencl-clang"];

/// A hash of the file's size and its first page, where the linker puts the build ID. Unlike a
/// modification time, it is the same on every machine.
fn fingerprint(path: &Path) -> Option<u64> {
    let mut file = File::open(path).ok()?;
    let mut page = [0; 4096];
    file.read_exact(&mut page).ok()?;
    let hash =
        Sha256::new().chain_update(file.metadata().ok()?.len().to_le_bytes()).chain_update(page);
    hash.finalize().first_chunk().copied().map(u64::from_le_bytes)
}

fn record_of(files: Vec<PathBuf>) -> Vec<u8> {
    let entry = |path: PathBuf| Some((path.to_str()?.to_owned(), fingerprint(&path)?));
    let files: BTreeMap<_, _> = files.into_iter().filter_map(entry).collect();
    serde_json::to_vec(&files).unwrap_or_default()
}

/// Records the toolchain's files that are loaded now. After a compile, they include all that took
/// part in it.
pub fn record() -> Vec<u8> {
    record_of(loaded::libraries(&LIBRARIES))
}

/// Whether a file in `record` has since been replaced. A missing file does not count as a change.
pub fn has_changed(record: &[u8]) -> bool {
    has_changed_for(record, &loaded::libraries(&LIBRARIES))
}

fn has_changed_for(record: &[u8], loaded: &[PathBuf]) -> bool {
    let files: BTreeMap<PathBuf, u64> = serde_json::from_slice(record).unwrap_or_default();
    files.iter().any(|(path, then)| {
        let in_use = loaded.iter().find(|other| other.file_name() == path.file_name());
        fingerprint(in_use.unwrap_or(path)).is_some_and(|now| now != *then)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_file_in_its_place_is_a_change() {
        let [here, there] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [first, second] = [&here, &there].map(|folder| folder.path().join("libigc.so.2"));
        std::fs::write(&first, [1; 5000]).unwrap();
        let record = record_of(vec![first.clone()]);
        assert!(!has_changed_for(&record, &[]));

        std::fs::copy(&first, &second).unwrap();
        assert!(!has_changed_for(&record, std::slice::from_ref(&second)));
        std::fs::write(&second, [2; 5000]).unwrap();
        assert!(has_changed_for(&record, &[second]));

        std::fs::write(&first, [1; 5001]).unwrap();
        assert!(has_changed_for(&record, &[]));
        std::fs::remove_file(&first).unwrap();
        assert!(!has_changed_for(&record, &[]));
    }
}
