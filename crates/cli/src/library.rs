//! `libhalide_ze.so`, with its logged errors as Rust's.

use anyhow::{Context, Result, bail};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::Mutex;

pub const CURRENT_DEVICE: c_int = -1;
const ERROR: c_int = 1;

/// `halide_ze_device_info_t`.
#[repr(C)]
pub struct DeviceInfo {
    name: [u8; 256],
    kind: [u8; 4],
    pub index: c_int,
    pub vendor_id: u32,
    pub device_id: u32,
    pub api_version: u32,
    pub driver_build: u32,
    pub max_work_group_size: u32,
    pub local_memory_bytes: u32,
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    pub integrated: bool,
    pub immediate_lists: bool,
    pub copy_engine: bool,
    pub fp16: bool,
    pub fp64: bool,
    pub imports_host_memory: bool,
    pub imports_dma_buf: bool,
    pub fallback: bool,
    reserved: [u64; 8],
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into()
}

impl DeviceInfo {
    pub fn name(&self) -> String {
        text(&self.name)
    }

    pub fn kind(&self) -> String {
        text(&self.kind)
    }
}

/// `halide_buffer_t`, with one dimension of 32-bit integers.
#[repr(C)]
struct Buffer {
    device: u64,
    interface: usize,
    host: *mut i32,
    flags: u64,
    element_type: [u8; 4],
    dimensions: i32,
    dim: *const [i32; 4],
    padding: usize,
}

/// Each record's level and text. This program has no `halide_error`, so errors come here too.
static LOG: Mutex<Vec<(c_int, String)>> = Mutex::new(Vec::new());

extern "C" fn remember(_: *mut c_void, level: c_int, message: *const c_char) {
    // SAFETY: the library passes a string.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy().into();
    LOG.lock().expect("nothing panics under it").push((level, message));
}

/// Beside this program, as cargo leaves it, or where it is installed.
pub fn path() -> Result<PathBuf> {
    let own = std::env::current_exe()?;
    let installed = option_env!("HALIDE_ZE_BIN_TO_LIB").unwrap_or("../lib");
    let places = [
        "libhalide_ze.so".into(),
        format!("{installed}/libhalide_ze.so"),
        "../lib/libhalide_ze.so".into(),
    ];
    let found = places.iter().find_map(|place| own.with_file_name(place).canonicalize().ok());
    found.with_context(|| {
        format!("libhalide_ze.so is neither beside {} nor in {installed}", own.display())
    })
}

pub struct Library(libloading::Library);

/// Calls one of the library's functions, with the types that its arguments have.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {
        // SAFETY: each use spells out the signature in halide_ze.h or HalideRuntime.h.
        unsafe { $library.0.get::<unsafe extern "C" fn($($type),*) -> $result>(stringify!($name))?($($argument),*) }
    };
    ($library:expr, $name:ident($($argument:expr => $type:ty),*)) => {
        $library.check(call!($library, $name(null_mut() => *mut c_void $(, $argument => $type)*) -> c_int))?
    };
}

impl Library {
    pub fn open() -> Result<Library> {
        // SAFETY: the library does nothing at load time.
        let library = Library(unsafe { libloading::Library::new(path()?.as_os_str()) }?);
        type Callback = extern "C" fn(*mut c_void, c_int, *const c_char);
        call!(library, halide_ze_set_log_callback(remember => Callback, 0 => usize) -> ());
        Ok(library)
    }

    fn take_log(&self, wanted: impl Fn(c_int) -> bool) -> Vec<String> {
        let mut log = LOG.lock().expect("nothing panics under it");
        log.extract_if(.., |record| wanted(record.0)).map(|record| record.1).collect()
    }

    fn check(&self, code: c_int) -> Result<()> {
        if code != 0 {
            let message = self.take_log(|level| level == ERROR).pop();
            let message = message
                .unwrap_or(format!(": Halide error {code}; HL_ZE_LOG=error shows the cause"));
            // What comes first is the name of the function, which the user did not call.
            bail!("{}", message.split_once(": ").map_or(&*message, |(_, cause)| cause));
        }
        Ok(())
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.take_log(|level| level != ERROR)
    }

    pub fn print_warnings(&self) {
        self.take_warnings().iter().for_each(|warning| eprintln!("halide-ze: {warning}"));
    }

    pub fn device_count(&self) -> Result<c_int> {
        let mut count = 0;
        call!(self, halide_ze_get_device_count(&raw mut count => *mut c_int));
        Ok(count)
    }

    pub fn device(&self, index: c_int) -> Result<DeviceInfo> {
        // SAFETY: the structure is numbers and flags, for which zero is valid.
        let mut info: DeviceInfo = unsafe { std::mem::zeroed() };
        call!(self, halide_ze_get_device_info(index => c_int, &raw mut info => *mut DeviceInfo));
        Ok(info)
    }

    pub fn precompile(&self, source: &[u8]) -> Result<()> {
        call!(self, halide_ze_precompile(source.as_ptr() => *const u8, source.len() => usize));
        Ok(())
    }

    /// Returns the program's state, as a pipeline keeps it.
    pub fn compile(&self, source: &str) -> Result<usize> {
        let (mut state, size) = (0, source.len() as c_int);
        call!(self, halide_opencl_initialize_kernels(&raw mut state => *mut usize, source.as_ptr() => *const u8, size => c_int));
        Ok(state)
    }

    /// Runs a kernel with one work-item for each of `values`, which is its only argument.
    pub fn run(&self, state: usize, kernel: &CStr, values: &mut [i32]) -> Result<()> {
        const HOST_DIRTY: u64 = 1;
        const DEVICE_DIRTY: u64 = 2;
        let count = values.len() as c_int;
        let dim = [0, count, 1, 0];
        let (host, element_type) = (values.as_mut_ptr(), [0, 32, 1, 0]);
        let mut buffer = Buffer {
            device: 0,
            interface: 0,
            host,
            flags: HOST_DIRTY,
            element_type,
            dimensions: 1,
            dim: &dim,
            padding: 0,
        };
        let interface = call!(self, halide_opencl_device_interface() -> usize);
        call!(self, halide_copy_to_device(&raw mut buffer => *mut Buffer, interface => usize));
        let (sizes, arguments, is_buffer) = ([8usize, 0], [&raw mut buffer], [1i8]);
        call!(self, halide_opencl_run(
            state => usize, kernel.as_ptr() => *const c_char,
            1 => c_int, 1 => c_int, 1 => c_int, count => c_int, 1 => c_int, 1 => c_int, 0 => c_int,
            sizes.as_ptr() => *const usize, arguments.as_ptr() => *const *mut Buffer, is_buffer.as_ptr() => *const i8
        ));
        buffer.flags = DEVICE_DIRTY;
        call!(self, halide_copy_to_host(&raw mut buffer => *mut Buffer));
        call!(self, halide_device_free(&raw mut buffer => *mut Buffer));
        Ok(())
    }
}
