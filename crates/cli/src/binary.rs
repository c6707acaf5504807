//! What a file of compiled code says about its Halide pipelines and its runtime.

use anyhow::{Context, Result, anyhow, ensure};
use memchr::memmem;
use memmap2::Mmap;
use object::read::archive::ArchiveFile;
use object::read::elf::{Dyn, ElfFile64, FileHeader, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, archive, elf};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

type Elf<'a> = ElfFile64<'a, Endianness>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// An executable or a library that the dynamic linker loads.
    Dynamic,
    Static,
    Object,
    Archive,
}

/// A pipeline's OpenCL C, which Halide embeds as a string that starts with a comment.
pub struct EmbeddedPipeline<'a> {
    pub source: &'a [u8],
    /// The function that runs it, where the file's symbols tell.
    pub name: Option<String>,
}

pub struct Binary {
    pub kind: Kind,
    /// The file, and then the members of a thin archive. Only the pages that are used get read.
    files: Vec<Mmap>,
    needed: Vec<String>,
}

fn open(path: &Path) -> Result<File> {
    let about = || path.display().to_string();
    ensure!(path.metadata().with_context(about)?.is_file(), "{} is not a file", about());
    File::open(path).with_context(about)
}

fn map(path: &Path) -> Result<Mmap> {
    let file = open(path)?;
    // SAFETY: as for any linker, the file must not change while it is being read.
    unsafe { Mmap::map(&file) }.with_context(|| path.display().to_string())
}

impl Binary {
    pub fn open(path: &Path) -> Result<Binary> {
        let refusal = || {
            anyhow!("{} is not a 64-bit ELF executable or library, nor an archive", path.display())
        };
        // Check the magic number first, so that a large file of another kind is never read.
        let mut start = Vec::new();
        open(path)?.take(8).read_to_end(&mut start)?;
        let openings: [&[u8]; 3] = [&elf::ELFMAG, &archive::MAGIC, &archive::THIN_MAGIC];
        ensure!(openings.iter().any(|opening| start.starts_with(opening)), refusal());
        let file = map(path)?;
        if let Ok(archive) = ArchiveFile::parse(&*file) {
            let mut files = Vec::new();
            for member in archive.members() {
                let member = member.with_context(|| format!("{} is damaged", path.display()))?;
                if member.is_thin() {
                    files.push(map(&path.with_file_name(OsStr::from_bytes(member.name())))?);
                }
            }
            files.insert(0, file);
            return Ok(Binary { kind: Kind::Archive, files, needed: Vec::new() });
        }
        let (kind, needed) =
            Elf::parse(&*file).and_then(|elf| linkage(&elf)).map_err(|_| refusal())?;
        Ok(Binary { kind, files: vec![file], needed })
    }

    /// Each distinct pipeline once.
    pub fn pipelines(&self) -> Vec<EmbeddedPipeline<'_>> {
        let mut seen = BTreeSet::new();
        let mut pipelines = Vec::new();
        for file in &self.files {
            for start in memmem::find_iter(file, "/*OpenCL C ") {
                let Some(length) = memchr::memchr(0, &file[start..]) else { break };
                let source = &file[start..start + length];
                if memmem::find(source, b"__kernel void").is_some() && seen.insert(source) {
                    pipelines.push(EmbeddedPipeline {
                        source,
                        name: name_at_offset(file, start as u64),
                    });
                }
            }
        }
        pipelines
    }

    pub fn needs(&self, library: &str) -> bool {
        let file_names = self.needed.iter().filter_map(|name| name.rsplit('/').next());
        file_names.into_iter().any(|name| name.starts_with(library))
    }

    /// Whether its pipelines call a runtime that Halide's `runtime_prefixes` has renamed, as far as
    /// its symbols tell. Linking replaces nothing of such a runtime.
    pub fn has_renamed_runtime(&self) -> bool {
        let is_renamed = |name: &str| {
            let prefix = name.strip_suffix("opencl_initialize_kernels");
            prefix.is_some_and(|prefix| prefix != "halide_" && !prefix.starts_with("_R"))
        };
        Elf::parse(&*self.files[0]).is_ok_and(|file| {
            file.symbols().chain(file.dynamic_symbols()).any(|s| s.name().is_ok_and(is_renamed))
        })
    }

    /// Whether it holds Halide's own OpenCL runtime, with no symbols to say under what names.
    pub fn has_unnamed_runtime(&self) -> bool {
        let file = &*self.files[0];
        memmem::find(file, b"OpenCL API not found: ").is_some()
            && Elf::parse(file).is_ok_and(|file| file.symbol_table().is_none())
    }

    /// Looks for one of the library's messages, since strings survive stripping and symbols do not.
    pub fn contains_library(&self) -> bool {
        let message = b" is ignored: use off, error, warn, info, debug or trace";
        self.files.iter().any(|file| memmem::find(file, message).is_some())
    }
}

/// How the file gets loaded, and the libraries that it needs.
fn linkage(file: &Elf) -> object::Result<(Kind, Vec<String>)> {
    let endian = file.endian();
    let sections = file.elf_section_table();
    let mut needed = Vec::new();
    let mut is_executable = file.elf_header().e_type(endian) == elf::ET_EXEC;
    if let Some((entries, names)) = sections.dynamic(endian, file.data())? {
        let names = sections.strings(endian, file.data(), names)?;
        for entry in entries {
            match entry.tag(endian) {
                elf::DT_NEEDED => {
                    needed.push(String::from_utf8_lossy(entry.string(endian, names)?).into());
                }
                elf::DT_FLAGS_1 => is_executable |= entry.val(endian) & elf::DF_1_PIE.0 != 0,
                _ => {}
            }
        }
    }
    let has_interpreter =
        file.elf_program_headers().iter().any(|header| header.p_type(endian) == elf::PT_INTERP);
    let kind = match file.elf_header().e_type(endian) {
        elf::ET_REL => Kind::Object,
        _ if is_executable && !has_interpreter => Kind::Static,
        _ => Kind::Dynamic,
    };
    Ok((kind, needed))
}

/// The name of the pipeline whose source lies at `offset` in the file.
pub fn pipeline_name(path: &Path, offset: u64) -> Option<String> {
    name_at_offset(&map(path).ok()?, offset)
}

fn name_at_offset(bytes: &[u8], offset: u64) -> Option<String> {
    let file = Elf::parse(bytes).ok()?;
    let address = file.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        let within = offset.checked_sub(start).filter(|&within| within < size)?;
        segment.address().checked_add(within)
    })?;
    function_that_loads(&file, address)
}

/// Finds the function that takes the address `target`. Halide never tells the runtime a pipeline's
/// name, but each pipeline begins by passing the address of its source, which on x86-64 is a
/// RIP-relative `lea`.
fn function_that_loads(file: &Elf, target: u64) -> Option<String> {
    const OPENING_BYTES: usize = 4096;
    const LEA: u8 = 0x8d;
    let symbols = file.symbols().chain(file.dynamic_symbols());
    symbols.filter(|symbol| symbol.kind() == object::SymbolKind::Text).find_map(|function| {
        let section = file.section_by_index(function.section_index()?).ok()?;
        let code = section.data_range(function.address(), function.size()).ok()??;
        let mut instructions = code.windows(6).take(OPENING_BYTES).zip(function.address() + 6..);
        let loads_target = instructions.any(|(bytes, next)| {
            let [LEA, _, a, b, c, d] = *bytes else { return false };
            next.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()) == target
        });
        loads_target.then(|| function.name().ok().map(String::from))?
    })
}
