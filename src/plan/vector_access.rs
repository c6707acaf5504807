//! Finds the vector accesses that assume an aligned buffer, and rewrites them so that they do not.
//!
//! A vectorised Halide kernel reads `((__global float4 *)f)[i]`, which is undefined when `f` is a
//! crop that starts 4 bytes into its allocation. `vload4` and `vstore4` need only a float's alignment.

use super::signature::{builtin_type, is_word_char};
use std::ops::Range;

/// One `((space vector *)name)[index]`.
pub struct Access<'a> {
    pub name: &'a str,
    /// The bytes in one vector.
    pub size: usize,
    range: Range<usize>,
    space: &'a str,
    vector: &'a str,
    index: &'a str,
}

/// The access whose cast ends with the `*)` at `star`.
fn access_at(source: &str, star: usize) -> Option<Access<'_>> {
    let start =
        source[..star].rfind('(')?.checked_sub(1).filter(|&at| source.as_bytes()[at] == b'(')?;
    let (space, vector) = source[start + 2..star].trim_end().rsplit_once(' ')?;
    let (_, size, lanes) = builtin_type(vector).filter(|&(_, _, lanes)| lanes > 1)?;
    let after = source[star + 2..].trim_start();
    let name = &after[..after.find(|c| !is_word_char(c))?];
    let inside = after[name.len()..].strip_prefix(")[")?;
    let mut depth = 1;
    let close = inside.find(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0
    })?;
    let range = start..source.len() - inside.len() + close + 1;
    Some(Access { name, size: size * lanes, range, space, vector, index: &inside[..close] })
}

pub fn find(source: &str) -> Vec<Access<'_>> {
    source.match_indices("*)").filter_map(|(star, _)| access_at(source, star)).collect()
}

/// The source with every such access to a buffer that `is_argument` names made unaligned.
pub fn unaligned(source: &str, is_argument: impl Fn(&str) -> bool) -> String {
    let mut text = source.to_owned();
    // From the end, so that what is rewritten never moves what is still to be.
    for (star, _) in source.rmatch_indices("*)") {
        let Some(access) = access_at(&text, star).filter(|access| is_argument(access.name)) else {
            continue;
        };
        let Access { name, space, vector, index, mut range, .. } = access;
        let Some((scalar, _, slots)) = builtin_type(vector) else { continue };
        let lanes = &vector[scalar.len()..];
        let pointer = format!("({space} {scalar} *){name} + (long)({index}) * {slots}");
        let stored = text[range.end..].strip_prefix(" = ").and_then(|rest| rest.split_once(';'));
        let replacement = match stored {
            Some((value, _)) => {
                range.end += " = ".len() + value.len();
                format!("vstore{lanes}(({vector})({value}), 0, {pointer})")
            }
            None => format!("vload{lanes}(0, {pointer})"),
        };
        text.replace_range(range, &replacement);
    }
    text
}
