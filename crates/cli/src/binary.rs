//! What a program's file says about its Halide pipelines and its runtime.

use crate::Report;
use anyhow::{Context, Result, ensure};
use memchr::memmem;
use object::Endianness;
use object::elf::DT_NEEDED;
use object::read::elf::{Dyn, ElfFile64};
use serde_json::json;
use std::collections::BTreeSet;
use std::path::Path;

pub struct Binary {
    bytes: Vec<u8>,
    needed: Vec<String>,
}

fn needed_libraries(bytes: &[u8]) -> object::Result<Vec<String>> {
    let elf = ElfFile64::<Endianness>::parse(bytes)?;
    let (endian, sections) = (elf.endian(), elf.elf_section_table());
    let Some((entries, names)) = sections.dynamic(endian, bytes)? else { return Ok(Vec::new()) };
    let names = sections.strings(endian, bytes, names)?;
    let needed = entries.iter().filter(|entry| entry.tag(endian) == DT_NEEDED);
    needed.map(|entry| Ok(String::from_utf8_lossy(entry.string(endian, names)?).into())).collect()
}

impl Binary {
    pub fn read(path: &Path) -> Result<Binary> {
        let about = || path.display().to_string();
        ensure!(path.metadata().with_context(about)?.is_file(), "{} is not a file", about());
        let bytes = std::fs::read(path).with_context(about)?;
        let needed = needed_libraries(&bytes)
            .with_context(|| format!("{} is not a 64-bit ELF executable or library", about()))?;
        Ok(Binary { bytes, needed })
    }

    /// Each pipeline's OpenCL C, which Halide embeds as a string that starts with a comment.
    pub fn sources(&self) -> BTreeSet<&[u8]> {
        let texts = memmem::find_iter(&self.bytes, "/*OpenCL C ").map(|start| &self.bytes[start..]);
        let texts = texts.filter_map(|rest| Some(&rest[..memchr::memchr(0, rest)?]));
        texts.filter(|text| memmem::find(text, b"__kernel void").is_some()).collect()
    }

    fn needs(&self, library: &str) -> bool {
        self.needed
            .iter()
            .any(|name| name.rsplit('/').next().is_some_and(|name| name.starts_with(library)))
    }

    /// The name of one of the library's settings survives stripping, unlike its symbols.
    fn contains_library(&self) -> bool {
        memmem::find(&self.bytes, b"(HL_ZE_FALLBACK=0 rules out").is_some()
    }
}

pub fn report(path: &Path) -> Result<Report> {
    let binary = Binary::read(path)?;
    let (pipelines, jit) = (binary.sources().len(), binary.needs("libHalide"));
    let (status, advice) = if pipelines == 0 && !jit {
        (
            "no_pipeline",
            "holds no Halide OpenCL pipeline; if it loads one from a library, check that file",
        )
    } else if binary.needs("libhalide_ze.") || binary.contains_library() {
        ("linked", "is linked to halide-ze, and needs no preload")
    } else if pipelines == 0 {
        ("needs_preload", "uses Halide's JIT and needs the preload: start it with `halide-ze run`")
    } else {
        ("needs_preload", "needs the preload: start it with `halide-ze run`")
    };
    Ok(Report {
        text: format!("{} {advice} (embedded pipelines: {pipelines})\n", path.display()),
        json: json!({"binary": path.to_string_lossy(), "status": status, "pipelines": pipelines}),
        success: true,
    })
}
