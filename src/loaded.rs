//! The executable and the shared libraries that this process has loaded.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

struct Segment {
    addresses: Range<usize>,
    is_writable: bool,
}

struct Module {
    /// The path that it was opened with.
    path: PathBuf,
    segments: Vec<Segment>,
}

fn modules() -> Vec<Module> {
    unsafe extern "C" fn note(
        module: *mut libc::dl_phdr_info,
        _: usize,
        all: *mut c_void,
    ) -> c_int {
        // SAFETY: the C library passes a valid description, and the vector that it was given below.
        let (module, all) = unsafe { (&*module, &mut *all.cast::<Vec<Module>>()) };
        // SAFETY: the description has a name, and that many headers.
        let (name, headers) = unsafe {
            let headers = std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into());
            (CStr::from_ptr(module.dlpi_name), headers)
        };
        let segment = |header: &libc::Elf64_Phdr| {
            let start = module.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            let is_writable = header.p_flags & libc::PF_W != 0;
            Segment { addresses: start..start + header.p_memsz as usize, is_writable }
        };
        let segments =
            headers.iter().filter(|it| it.p_type == libc::PT_LOAD).map(segment).collect();
        all.push(Module { path: OsStr::from_bytes(name.to_bytes()).into(), segments });
        0
    }
    let mut all = Vec::<Module>::new();
    // SAFETY: `note` takes its last argument for this vector, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut all).cast()) };
    all
}

/// The files of the libraries whose names start with one of `starts`.
pub fn libraries(starts: &[&str]) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().as_bytes();
        starts.iter().any(|start| name.starts_with(start.as_bytes()))
    };
    modules().into_iter().map(|module| module.path).filter(is_wanted).collect()
}

/// Where the module that holds `address` keeps its variables.
pub fn writable_segments_beside(address: usize) -> Vec<Range<usize>> {
    let holds = |module: &Module| module.segments.iter().any(|it| it.addresses.contains(&address));
    let segments = modules().into_iter().filter(holds).flat_map(|module| module.segments);
    segments.filter(|it| it.is_writable).map(|it| it.addresses).collect()
}
