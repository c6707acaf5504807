//! A pipeline's source and what it says of each kernel. It belongs to no device, and never changes.

use super::cache::{self, CacheKey};
use super::inspected::Inspection;
use crate::runtime::diagnostics::trace::ProgramLabel;
use crate::settings::SETTINGS;
use halide_ze_compiler::signature::Signature;
use halide_ze_compiler::{Form, Liberty, Source, Summary, VERSION, rewritten_name};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// Level Zero has no query for these, so they are the least that OpenCL allows.
pub const MAX_CONSTANT_BYTES: u64 = 65536;
pub const MAX_CONSTANT_ARGS: u32 = 8;

/// The options that Halide's own runtime passes, then the user's.
pub fn options_with(user: &str) -> String {
    format!(
        "-D MAX_CONSTANT_BUFFER_SIZE={MAX_CONSTANT_BYTES} -D MAX_CONSTANT_ARGS={MAX_CONSTANT_ARGS} {user}"
    )
}

/// Whose kernels these are. The statistics count the library's own separately.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Application,
    Library,
}

/// A SHA-256 of some text.
pub type Identity = [u8; 32];

/// A description of a kernel that does not depend on its names or on its pipeline.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Canonical {
    /// Kernels with the same identity compile alike in every form, but for the order of their parameters.
    pub identity: Identity,
    /// The positions of its parameters, in the order that such kernels share.
    pub order: Vec<usize>,
}

/// A note in the cache that saves a later process from parsing the source.
#[derive(Serialize, Deserialize)]
struct SourceNote {
    summary: Summary,
    identities: Vec<Option<Canonical>>,
}

fn key_of_note(digest: &Identity) -> CacheKey {
    CacheKey::of(&[b"reading", VERSION.as_bytes(), &[SETTINGS.repair.into()], digest])
}

pub struct Program {
    pub id: usize,
    /// As it was received.
    pub(super) text: CString,
    pub(super) digest: Identity,
    pub(super) source: Source,
    identities: OnceLock<Vec<Option<Canonical>>>,
    pub(super) author: Author,
    pub(super) inspection: Inspection,
    pub label: ProgramLabel,
    pub kernels: Vec<Signature>,
    /// A small cache from the address of a name to the kernel last found for it. The name is still
    /// compared, since the address may have been reused.
    hints: [AtomicU32; 64],
}

impl Program {
    /// The source ends at its first NUL, if it has one.
    pub fn new(source: &[u8], author: Author) -> Arc<Program> {
        static PROGRAMS: AtomicUsize = AtomicUsize::new(0);
        let text = CStr::from_bytes_until_nul(source).map_or(source, CStr::to_bytes);
        let digest = Sha256::digest(text).into();
        let liberty = if SETTINGS.repair { Liberty::Repair } else { Liberty::LeaveAlone };
        let label = ProgramLabel::of(text);
        let lossy = String::from_utf8_lossy(text);
        let (source, identities) = match cache::load_note(&key_of_note(&digest)) {
            Some(SourceNote { summary, identities }) => {
                (Source::with_summary(&lossy, summary), identities.into())
            }
            None => {
                log::debug!("pipeline {}: its text is read", label.id());
                (Source::new(&lossy, liberty), OnceLock::new())
            }
        };
        Arc::new(Program {
            id: PROGRAMS.fetch_add(1, Relaxed),
            text: CString::new(text).unwrap_or_default(),
            digest,
            identities,
            author,
            inspection: Inspection::default(),
            label,
            kernels: source.signatures().into(),
            source,
            hints: [const { AtomicU32::new(0) }; 64],
        })
    }

    /// Returns `None` unless Halide wrote the kernel and it can be lowered.
    pub(super) fn canonical(&self, kernel: usize) -> Option<&Canonical> {
        self.identities()?[kernel].as_ref()
    }

    pub(super) fn identity(&self, kernel: usize) -> Option<&Identity> {
        Some(&self.canonical(kernel)?.identity)
    }

    /// Returns the kernels' identities. Unless they came from the cache, the first call computes
    /// them and stores a [`SourceNote`].
    pub(super) fn identities(&self) -> Option<&[Option<Canonical>]> {
        let work_out = || {
            let surroundings = Sha256::new_with_prefix(self.source.surroundings());
            let identify = |at| {
                let text = self.source.canonical_text(at).ok()?;
                let identity = surroundings.clone().chain_update(text).finalize().into();
                Some(Canonical { identity, order: self.source.canonical_order(at).ok()? })
            };
            let identities = (0..self.kernels.len()).map(identify).collect();
            let note = SourceNote { summary: self.source.summary().clone(), identities };
            cache::store_note(&key_of_note(&self.digest), &note);
            note.identities
        };
        self.source.is_halides().then(|| &self.identities.get_or_init(work_out)[..])
    }

    /// The name of a kernel in a module of these kernels.
    pub(super) fn symbol(&self, kernels: &[usize], kernel: usize, form: &Form) -> String {
        match form.suits_a_whole_pipeline() {
            true => self.kernels[kernel].name.to_string_lossy().into(),
            false => rewritten_name(kernels, kernel),
        }
    }

    /// Whether the kernel uses any memory. The empty kernel that Halide puts in every module does
    /// not.
    pub(super) fn is_working(&self, kernel: usize) -> bool {
        !self.kernels[kernel].memory.is_empty()
    }

    /// The kernels that use memory, with their indices.
    pub(super) fn working_kernels(&self) -> impl Iterator<Item = (usize, &Signature)> {
        self.kernels.iter().enumerate().filter(|&(at, _)| self.is_working(at))
    }

    /// Finds the kernel whose name satisfies `is_named`. `address` is where the caller holds that
    /// name, and serves as a hint.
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
