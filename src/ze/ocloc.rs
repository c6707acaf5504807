//! OpenCL C to SPIR-V through Intel's offline compiler, for drivers that take no source.

use super::loader::{NO_COMPILER, open};
use super::{Gpu, text_of};
use crate::error::{Result, failure};
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex};

#[rustfmt::skip]
type Invoke = unsafe extern "C" fn(
    u32, *const *const c_char,
    u32, *const *const u8, *const u64, *const *const c_char,
    u32, *const *const u8, *const u64, *const *const c_char,
    *mut u32, *mut *mut *mut u8, *mut *mut u64, *mut *mut *mut c_char,
) -> c_int;
type FreeOutput = unsafe extern "C" fn(
    *mut u32,
    *mut *mut *mut u8,
    *mut *mut u64,
    *mut *mut *mut c_char,
) -> c_int;

/// The lock is there because ocloc swaps the process's signal handlers while it works.
static OCLOC: LazyLock<std::result::Result<Mutex<(Invoke, FreeOutput)>, String>> =
    LazyLock::new(|| {
        let library = open("libocloc.so".as_ref())?;
        // SAFETY: the signatures are those of `ocloc_api.h`, and the library stays loaded.
        let found = unsafe {
            (library.get::<Invoke>("oclocInvoke"), library.get::<FreeOutput>("oclocFreeOutput"))
        };
        match found {
            (Ok(invoke), Ok(free)) => Ok(Mutex::new((*invoke, *free))),
            _ => Err("libocloc.so lacks oclocInvoke".into()),
        }
    });

const INVALID_DEVICE: c_int = -33;

/// The SPIR-V, or else the compiler's log.
pub fn compile(
    source: &CStr,
    options: &CStr,
    gpu: &Gpu,
) -> Result<std::result::Result<Vec<u8>, String>> {
    let ocloc = OCLOC.as_ref().map_err(|why| {
        failure!("no compiler: the driver takes no OpenCL C, and libocloc did not load ({why}); {NO_COMPILER}")
    })?;
    let ocloc = crate::lock(ocloc);
    // The device decides only whether half and double compile, so where ocloc does not know this
    // one, another with the same types serves.
    let own = CString::new(format!("{:#06x}", gpu.pci_id)).unwrap_or_default();
    let outcome = match run(*ocloc, source, options, &own) {
        Err((INVALID_DEVICE, _)) => {
            run(*ocloc, source, options, if gpu.fp64 { c"pvc" } else { c"tgllp" })
        }
        outcome => outcome,
    };
    Ok(outcome.map_err(|(code, log)| format!("ocloc returned {code}:\n{log}")))
}

fn run(
    (invoke, free_output): (Invoke, FreeOutput),
    source: &CStr,
    options: &CStr,
    device: &CStr,
) -> std::result::Result<Vec<u8>, (c_int, String)> {
    let file = c"kernels.cl";
    let arguments = [
        c"ocloc",
        c"compile",
        c"-file",
        file,
        c"-spv_only",
        c"-device",
        device,
        c"-options",
        options,
    ];
    let arguments = arguments.map(CStr::as_ptr);
    let source = source.to_bytes_with_nul();
    let (mut count, mut data, mut sizes, mut names) = (0, null_mut(), null_mut(), null_mut());
    let (mut spirv, mut log) = (None, String::new());
    // SAFETY: each array has the count given with it. The outputs are `count` named blocks of the
    // stated sizes, which stay valid until they are freed here.
    #[rustfmt::skip]
    let code = unsafe {
        let code = invoke(
            arguments.len() as u32, arguments.as_ptr(),
            1, &source.as_ptr(), &(source.len() as u64), &file.as_ptr(),
            0, null(), null(), null(),
            &raw mut count, &raw mut data, &raw mut sizes, &raw mut names,
        );
        for at in (0..count as usize).filter(|&at| *sizes.add(at) > 0) {
            let name = CStr::from_ptr(*names.add(at)).to_bytes();
            let bytes = std::slice::from_raw_parts(*data.add(at), *sizes.add(at) as usize);
            if name.ends_with(b".spv") {
                spirv = Some(bytes.to_vec());
            } else if name == b"stdout.log" {
                log = text_of(bytes);
            }
        }
        free_output(&raw mut count, &raw mut data, &raw mut sizes, &raw mut names);
        code
    };
    spirv.filter(|_| code == 0).ok_or((code, log))
}
