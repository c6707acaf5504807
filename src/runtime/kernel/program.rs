//! A pipeline's source and what it says of each kernel. It belongs to no device, and never changes.

use crate::runtime::diagnostics::trace::ProgramLabel;
use crate::settings::SETTINGS;
use halide_ze_compiler::signature::Signature;
use halide_ze_compiler::{Liberty, Source};
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// Level Zero has no query for these, so they are the least that OpenCL allows.
pub const MAX_CONSTANT_BYTES: u64 = 65536;
pub const MAX_CONSTANT_ARGS: u32 = 8;

/// The options that Halide's own runtime passes, then the user's.
pub fn options_with(user: &str) -> String {
    format!(
        "-D MAX_CONSTANT_BUFFER_SIZE={MAX_CONSTANT_BYTES} -D MAX_CONSTANT_ARGS={MAX_CONSTANT_ARGS} {user}"
    )
}

/// The statistics count the library's own kernels apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Application,
    Library,
}

pub struct Program {
    pub id: usize,
    /// As it was received.
    pub(super) text: CString,
    pub(super) source: Source,
    pub(super) author: Author,
    pub label: ProgramLabel,
    pub kernels: Vec<Signature>,
    /// The kernel last found for a name at an address. An address is only a hint, never an identity.
    hints: [AtomicU32; 64],
}

impl Program {
    /// The source ends at its first NUL, if it has one.
    pub fn new(source: &[u8], author: Author) -> Arc<Program> {
        static PROGRAMS: AtomicUsize = AtomicUsize::new(0);
        let text = source.split(|&byte| byte == 0).next().unwrap_or(source);
        let liberty = if SETTINGS.repair { Liberty::Repair } else { Liberty::LeaveAlone };
        let source = Source::new(&String::from_utf8_lossy(text), liberty);
        Arc::new(Program {
            id: PROGRAMS.fetch_add(1, Relaxed),
            text: CString::new(text).unwrap_or_default(),
            author,
            label: ProgramLabel::of(text),
            kernels: source.signatures().into(),
            source,
            hints: [const { AtomicU32::new(0) }; 64],
        })
    }

    /// With their positions. It leaves out the empty kernel that Halide puts in every module.
    pub(super) fn working_kernels(&self) -> impl Iterator<Item = (usize, &Signature)> {
        self.kernels.iter().enumerate().filter(|(_, kernel)| !kernel.memory.is_empty())
    }

    /// The kernel whose name `is_named` accepts, where that name is at `address`.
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
}
