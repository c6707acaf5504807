//! The shared libraries that this process has loaded.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The files of those whose names start with one of `starts`, by the paths that they were opened with.
pub fn libraries(starts: &[&str]) -> Vec<PathBuf> {
    unsafe extern "C" fn note(
        library: *mut libc::dl_phdr_info,
        _: usize,
        all: *mut c_void,
    ) -> c_int {
        // SAFETY: the C library passes a valid description, and the vector that it was given below.
        let (name, all) =
            unsafe { (CStr::from_ptr((*library).dlpi_name), &mut *all.cast::<Vec<PathBuf>>()) };
        all.push(OsStr::from_bytes(name.to_bytes()).into());
        0
    }
    let mut all = Vec::<PathBuf>::new();
    // SAFETY: `note` takes its last argument for this vector, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut all).cast()) };
    all.retain(|path| {
        let name = path.file_name().unwrap_or_default().as_bytes();
        starts.iter().any(|start| name.starts_with(start.as_bytes()))
    });
    all
}
