//! Calls one libocloc with a command line, passing the input and the output in memory.

use super::muted_stdout;
use crate::ze::loader::open;
use crate::ze::text_of;
use std::ffi::{CStr, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

/// The file name by which a command line refers to the source.
pub const SOURCE_NAME: &CStr = c"kernels.cl";
/// Releases before this year and week print a failed command to standard output.
const QUIET_FROM: (u32, u32) = (23, 39);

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

pub struct Library {
    pub name: &'static str,
    /// Such as `22.43.24595`.
    pub release: Option<String>,
    invoke: Invoke,
    free_output: FreeOutput,
}

pub struct Outputs {
    pub code: c_int,
    files: Vec<OutputFile>,
}

struct OutputFile {
    name: String,
    bytes: Vec<u8>,
}

impl Outputs {
    pub fn file(&self, ending: &str) -> Option<&[u8]> {
        self.files.iter().find(|file| file.name.ends_with(ending)).map(|file| &file.bytes[..])
    }

    pub fn log(&self) -> String {
        text_of(self.file("stdout.log").unwrap_or_default())
    }
}

impl Library {
    pub fn load(name: &'static str) -> Result<Library, String> {
        let opened = open(name.as_ref())?;
        // SAFETY: the signatures are those of `ocloc_api.h`, and the library stays loaded.
        let found = unsafe {
            (opened.get::<Invoke>("oclocInvoke"), opened.get::<FreeOutput>("oclocFreeOutput"))
        };
        let (Ok(invoke), Ok(free_output)) = found else {
            return Err(format!("{name} lacks oclocInvoke"));
        };
        let mut library =
            Library { name, release: None, invoke: *invoke, free_output: *free_output };
        let answer = library.run(&[c"query", c"OCL_DRIVER_VERSION"], c"");
        library.release = answer.file("OCL_DRIVER_VERSION").map(text_of);
        Ok(library)
    }

    pub fn run(&self, command: &[&CStr], source: &CStr) -> Outputs {
        // While it works, ocloc swaps the process's handlers of SIGSEGV and SIGILL for one that jumps
        // through a single static buffer (`SafetyGuardLinux`).
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = crate::lock(&ONE_AT_A_TIME);
        let _muted = (!self.is_quiet()).then(muted_stdout::mute_this_thread);
        self.invoke(command, source)
    }

    fn is_quiet(&self) -> bool {
        let mut numbers = self.release.iter().flat_map(|text| text.split('.')).map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(year)), Some(Ok(week))) => (year, week) >= QUIET_FROM,
            _ => false,
        }
    }

    fn invoke(&self, command: &[&CStr], source: &CStr) -> Outputs {
        let words = std::iter::once(&c"ocloc").chain(command);
        let arguments: Vec<_> = words.map(|word| word.as_ptr()).collect();
        let source = source.to_bytes_with_nul();
        let mut count = 0;
        let mut data = null_mut();
        let mut sizes = null_mut();
        let mut names = null_mut();
        // SAFETY: each array has the count given with it. The outputs are `count` named blocks of the
        // stated sizes, which stay valid until they are freed here.
        #[rustfmt::skip]
        let outputs = unsafe {
            let code = (self.invoke)(
                arguments.len() as u32, arguments.as_ptr(),
                1, &source.as_ptr(), &(source.len() as u64), &SOURCE_NAME.as_ptr(),
                0, null(), null(), null(),
                &raw mut count, &raw mut data, &raw mut sizes, &raw mut names,
            );
            let file = |at: usize| OutputFile {
                name: CStr::from_ptr(*names.add(at)).to_string_lossy().into(),
                bytes: std::slice::from_raw_parts(*data.add(at), *sizes.add(at) as usize).to_vec(),
            };
            let files = (0..count as usize).filter(|&at| *sizes.add(at) > 0).map(file).collect();
            (self.free_output)(&raw mut count, &raw mut data, &raw mut sizes, &raw mut names);
            Outputs { code, files }
        };
        outputs
    }
}
