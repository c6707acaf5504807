//! What each kernel of Halide's OpenCL C takes, and what it does with each buffer.
//!
//! Level Zero tells neither. The runtime needs both, to check arguments, to let readers of one
//! buffer run together, and to know which pointers a kernel assumes to be aligned.

use super::vector_access;
use std::ffi::CString;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// With its size, where the type is a built-in one.
    Scalar(Option<usize>),
    Buffer,
    /// With its number of dimensions.
    Image(u8),
    Local,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    pub reads: bool,
    pub writes: bool,
    /// The alignment that the kernel assumes of a buffer, and the one that its elements need.
    pub alignment: usize,
    pub element: usize,
}

#[derive(Debug)]
pub struct Signature {
    pub name: CString,
    /// Without the `__local` one that Halide adds last.
    pub parameters: Vec<Parameter>,
    pub has_local: bool,
    /// The positions of the buffers and images.
    pub memory: Vec<usize>,
    pub uses_double: bool,
    pub uses_half: bool,
}

pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c| !is_word_char(c)).filter(|word| !word.is_empty())
}

/// A built-in type's scalar name, that scalar's size, and the lanes that it occupies in memory.
pub fn builtin_type(word: &str) -> Option<(&str, usize, usize)> {
    let scalar = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let size = match scalar {
        "bool" | "char" | "uchar" => 1,
        "short" | "ushort" | "half" => 2,
        "int" | "uint" | "float" => 4,
        "long" | "ulong" | "double" => 8,
        _ => return None,
    };
    let lanes = match &word[scalar.len()..] {
        "" => 1,
        "2" => 2,
        "3" | "4" => 4,
        "8" => 8,
        "16" => 16,
        _ => return None,
    };
    Some((scalar, size, lanes))
}

fn parameter(text: &str) -> Option<Parameter> {
    let name = words(text).next_back()?;
    let qualified = text.split_once('*').map_or(&text[..text.rfind(name)?], |(before, _)| before);
    let has = |wanted: &str| words(qualified).any(|word| word.trim_start_matches("__") == wanted);
    let builtin = words(qualified).find_map(builtin_type);
    let image = (1..=3).find(|rank| has(&format!("image{rank}d_t")));
    let (kind, writes) = match image {
        Some(rank) => (Kind::Image(rank), has("write_only") || has("read_write")),
        None if has("local") => (Kind::Local, false),
        None if text.contains('*') => (Kind::Buffer, !has("const") && !has("constant")),
        None => (Kind::Scalar(builtin.map(|(_, size, lanes)| size * lanes)), false),
    };
    let element = builtin.map_or(1, |(_, size, lanes)| size * lanes);
    Some(Parameter { name: name.into(), kind, reads: !writes, writes, alignment: element, element })
}

/// `text` runs from just before the kernel's name to the start of the next kernel.
fn kernel(text: &str) -> Option<Signature> {
    let (name, rest) = text.split_once('(')?;
    let (list, body) = rest.split_once(')')?;
    let mut parameters: Vec<_> = list.split(',').filter_map(parameter).collect();
    let has_local = parameters.pop_if(|last| last.kind == Kind::Local).is_some();
    let is_memory = |&at: &usize| matches!(parameters[at].kind, Kind::Buffer | Kind::Image(_));
    let memory: Vec<_> = (0..parameters.len()).filter(is_memory).collect();

    // Halide writes one operation to a line, so a store's target is all that comes before ` = `.
    let stores = |line: &&str| ["vstore", "write_image"].iter().any(|call| line.starts_with(call));
    let loads = body.lines().map(str::trim_start).filter(|line| !stores(line));
    let loads = loads.map(|line| line.split_once(" = ").map_or(line, |(_, value)| value));
    let read: std::collections::HashSet<_> = loads.flat_map(words).collect();
    let accesses = vector_access::find(body);
    for parameter in &mut parameters {
        parameter.reads |= read.contains(parameter.name.as_str());
        let own = accesses.iter().filter(|access| access.name == parameter.name);
        parameter.alignment =
            own.fold(parameter.alignment, |widest, access| widest.max(access.size));
    }

    let code = rest.lines().flat_map(|line| line.split("//").next());
    let types: Vec<_> = code.flat_map(words).filter_map(builtin_type).map(|t| t.0).collect();
    Some(Signature {
        name: CString::new(name.trim()).ok()?,
        parameters,
        has_local,
        memory,
        uses_double: types.contains(&"double"),
        uses_half: types.contains(&"half"),
    })
}

pub fn parse(source: &str) -> Vec<Signature> {
    source.split("kernel void").skip(1).filter_map(kernel).collect()
}
