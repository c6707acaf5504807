//! A pipeline's source, and what has been built from it on each device.

use super::compile::{self, Job};
use super::device::Device;
use super::device_copy::HELPERS;
use super::kept::Kept;
use crate::error::{Result, fail, failure};
use crate::lock;
use crate::plan::signature::{self, Signature};
use crate::plan::vector_access;
use crate::ze::Module;
use std::ffi::{CStr, CString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use ze_sys::LARGE_BUFFER_FLAG;

/// Level Zero has no query for these, so they are the least that OpenCL allows.
pub const MAX_CONSTANT_BYTES: u64 = 65536;
pub const MAX_CONSTANT_ARGS: u32 = 8;

/// The options that Halide's own runtime passes, then the user's.
pub fn options_with(user: &str) -> String {
    format!(
        "-D MAX_CONSTANT_BUFFER_SIZE={MAX_CONSTANT_BYTES} -D MAX_CONSTANT_ARGS={MAX_CONSTANT_ARGS} {user}"
    )
}

/// Slower forms of a module, each built only when a launch needs it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Variant {
    pub large: bool,
    pub unaligned: bool,
}

pub struct Build {
    device: Weak<Device>,
    variant: Variant,
    pub(super) module: Arc<Module>,
    /// One for each of the program's kernels, created at its first launch.
    pub(super) kernels: Box<[Mutex<Option<Kept>>]>,
    cached: std::io::Result<()>,
}

impl Drop for Build {
    /// A kernel may not be destroyed while it runs. A device that is being dropped has finished.
    fn drop(&mut self) {
        if let Some(device) = self.device.upgrade() {
            device.finish_or_lose(None);
        }
    }
}

pub struct Program {
    source: CString,
    helper: bool,
    pub(super) fingerprint: u32,
    pub kernels: Vec<Signature>,
    /// The kernel last found for a name at an address. An address is only a hint, never an identity.
    hints: [AtomicU32; 64],
    builds: spin::Mutex<Vec<Arc<Build>>>,
    /// The compiler's options. Held during a compile, which only this program's users wait for.
    options: Mutex<String>,
}

impl Program {
    /// The source ends at its first NUL, if it has one.
    pub fn new(source: &[u8], helper: bool) -> Arc<Program> {
        let text = source.split(|&byte| byte == 0).next().unwrap_or(source);
        Arc::new(Program {
            source: CString::new(text).unwrap_or_default(),
            helper,
            fingerprint: BuildHasherDefault::<DefaultHasher>::default().hash_one(text) as u32,
            kernels: signature::parse(&String::from_utf8_lossy(text)),
            hints: [const { AtomicU32::new(0) }; 64],
            builds: spin::Mutex::new(Vec::new()),
            options: Mutex::default(),
        })
    }

    pub(super) fn is_helper(&self) -> bool {
        self.helper
    }

    /// The kernel whose name `is_named` accepts, where that name is at `address`.
    #[inline(always)]
    pub fn find(&self, address: usize, is_named: impl Fn(&CStr) -> bool) -> Option<usize> {
        let hint = &self.hints[address / 16 % self.hints.len()];
        let guess = hint.load(Relaxed) as usize;
        if self.kernels.get(guess).is_some_and(|kernel| is_named(&kernel.name)) {
            return Some(guess);
        }
        let found = self.kernels.iter().position(|kernel| is_named(&kernel.name))?;
        hint.store(found as u32, Relaxed);
        Some(found)
    }

    #[inline(always)]
    fn built(&self, device: &Device, variant: Variant) -> Option<Arc<Build>> {
        let suits = |build: &&Arc<Build>| {
            std::ptr::eq(build.device.as_ptr(), device) && build.variant == variant
        };
        self.builds.lock().iter().find(suits).cloned()
    }

    /// Builds for `device` with `options`, unless that has been done.
    pub fn prepare(
        self: &Arc<Self>,
        device: &Arc<Device>,
        options: impl FnOnce() -> String,
    ) -> Result {
        if self.built(device, Variant::default()).is_none() {
            let options = options();
            options.trim().clone_into(&mut lock(&self.options));
            self.compile(device, Variant::default())?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn build(
        self: &Arc<Self>,
        device: &Arc<Device>,
        variant: Variant,
    ) -> Result<Arc<Build>> {
        self.built(device, variant).map_or_else(|| self.compile(device, variant), Ok)
    }

    #[cold]
    fn compile(self: &Arc<Self>, device: &Arc<Device>, variant: Variant) -> Result<Arc<Build>> {
        let options = lock(&self.options);
        if let Some(build) = self.built(device, variant) {
            return Ok(build);
        }
        device.context.check_alive()?;
        let gpu = device.gpu();
        for kernel in &self.kernels {
            let missing = [
                (kernel.uses_double && !gpu.fp64, "double", 64),
                (kernel.uses_half && !gpu.fp16, "half", 16),
            ];
            if let Some((_, name, bits)) = missing.iter().find(|entry| entry.0) {
                fail!(
                    "kernel {:?} uses {name}, but {} has no fp{bits}; use float",
                    kernel.name,
                    gpu.name
                );
            }
        }
        let c_string =
            |text: String| CString::new(text).map_err(|_| failure!("the build options hold a NUL"));
        let is_argument =
            |name: &str| self.kernels.iter().flat_map(|k| &k.parameters).any(|p| p.name == name);
        let source = match variant.unaligned {
            true => {
                c_string(vector_access::unaligned(&self.source.to_string_lossy(), is_argument))?
            }
            false => self.source.clone(),
        };
        let flags = c_string(if variant.large {
            format!("{options} {LARGE_BUFFER_FLAG}")
        } else {
            options.clone()
        })?;
        let job = Job {
            source: &source,
            options: &c_string(options.clone())?,
            flags: &flags,
            helper: self.helper,
        };
        let (module, cached) = compile::module(&device.context, &job)?;
        let kernels = self.kernels.iter().map(|_| Mutex::new(None)).collect();
        let build =
            Arc::new(Build { device: Arc::downgrade(device), variant, module, kernels, cached });
        self.builds.lock().push(build.clone());
        let mut programs = lock(&device.programs);
        programs.retain(|program| program.strong_count() > 0);
        programs.push(Arc::downgrade(self));
        Ok(build)
    }

    pub(super) fn forget(&self, device: &Device) {
        let on_device = |build: &mut Arc<Build>| std::ptr::eq(build.device.as_ptr(), device);
        let forgotten: Vec<_> = self.builds.lock().extract_if(.., on_device).collect();
        drop(forgotten);
    }

    /// Puts in the cache all that buffers under 4 GiB can need: this program, the form of it for
    /// misaligned crops, and the library's own kernels.
    pub fn precompile(self: &Arc<Self>, device: &Arc<Device>, options: String) -> Result {
        self.prepare(device, || options)?;
        let unaligned =
            self.kernels.iter().flat_map(|k| &k.parameters).any(|p| p.alignment > p.element);
        for (program, unaligned) in [(self, false), (self, unaligned), (&HELPERS, false)] {
            if let Err(why) = &program.build(device, Variant { large: false, unaligned })?.cached {
                fail!("the cache cannot be written: {why}");
            }
        }
        Ok(())
    }
}
