//! Halide keeps a name from being a keyword by putting `_` before it, which makes one of `Complex`.

use crate::plan::source::edit::Edits;
use crate::plan::source::token;

/// Clang's keywords of that form.
const RESERVED: [&str; 20] = [
    "_Accum",
    "_Alignas",
    "_Alignof",
    "_Atomic",
    "_BitInt",
    "_Bool",
    "_Complex",
    "_Decimal32",
    "_Decimal64",
    "_Decimal128",
    "_ExtInt",
    "_Float16",
    "_Fract",
    "_Generic",
    "_Imaginary",
    "_Nonnull",
    "_Noreturn",
    "_Nullable",
    "_Pragma",
    "_Sat",
];

/// Gives how many it renamed.
pub fn rename_reserved(source: &str, edits: &mut Edits) -> usize {
    if !RESERVED.iter().any(|word| source.contains(word)) {
        return 0;
    }
    let mut words = token::split(source);
    words.retain(|word| RESERVED.contains(&word.text));
    for word in &words {
        edits.insert(word.span.end, "_reserved");
    }
    words.len()
}
