//! Types, and the parameters that a function declares.

use crate::syntax::token::{Class, Token};
use crate::syntax::tree::{Base, Declaration, Type};
use crate::types::{Numeric, Scalar};

/// How many of the first tokens are words or stars, as those of a type and a declared name are.
pub fn type_length(tokens: &[Token]) -> usize {
    tokens.iter().take_while(|token| token.class == Class::Word || token.text == "*").count()
}

/// The type and the alignment that the printer means by a name such as `float4_a4`.
pub fn underaligned(word: &str) -> Option<(Numeric, usize)> {
    let (name, alignment) = word.split_once("_a")?;
    Some((Numeric::named(name)?, alignment.parse().ok()?))
}

/// The type that these words and stars spell.
pub fn spelled_type<'a>(tokens: &[Token<'a>]) -> Option<Type<'a>> {
    let span = tokens.first()?.span.through(tokens.last()?.span);
    let star = tokens.iter().position(|token| token.text == "*");
    let mut ty = Type {
        span,
        base: Base::Other,
        space: None,
        is_pointer: star.is_some(),
        is_read_only: false,
        is_write_only: false,
        alignment: None,
    };
    let mut unknown = None;
    let mut is_unsigned = false;
    let mut is_writable_image = false;
    // What follows a star qualifies the pointer, not what it points to.
    for token in &tokens[..star.unwrap_or(tokens.len())] {
        match token.text.strip_prefix("__").unwrap_or(token.text) {
            "const" => ty.is_read_only = true,
            "constant" => {
                ty.is_read_only = true;
                ty.space = Some(token.text);
            }
            "global" | "local" | "private" => ty.space = Some(token.text),
            "write_only" => (ty.is_write_only, is_writable_image) = (true, true),
            "read_write" => is_writable_image = true,
            "unsigned" => is_unsigned = true,
            "volatile" | "signed" | "read_only" => {}
            "image1d_t" => ty.base = Base::Image(1),
            "image2d_t" => ty.base = Base::Image(2),
            "image3d_t" => ty.base = Base::Image(3),
            // As in `long int`.
            "int" if ty.base != Base::Other => {}
            _ => match (Numeric::named(token.text), underaligned(token.text)) {
                (Some(numeric), _) => ty.base = Base::Numeric(numeric),
                (_, Some((numeric, alignment))) => {
                    (ty.base, ty.alignment) = (Base::Numeric(numeric), Some(alignment));
                }
                _ => unknown = Some(token.text),
            },
        }
    }
    if is_unsigned {
        let scalar = ty.numeric().map_or(Scalar::UInt, |signed| signed.scalar.unsigned());
        ty.base = Base::Numeric(Numeric { scalar, lanes: 1 });
    }
    match ty.base {
        Base::Numeric(_) => ty.space = ty.space.or(unknown),
        Base::Image(_) => ty.is_read_only = !is_writable_image,
        Base::Other => {}
    }
    Some(ty)
}

/// The type and the name that these words and stars spell.
pub fn named<'a>(tokens: &[Token<'a>]) -> Option<Declaration<'a>> {
    let (name, before) =
        tokens.split_last().filter(|(name, _)| name.class != Class::Punctuation)?;
    Some(declared(spelled_type(before)?, name))
}

pub fn declared<'a>(ty: Type<'a>, name: &Token<'a>) -> Declaration<'a> {
    let span = ty.span.through(name.span);
    Declaration { span, ty, name: name.text, length: None, value: None }
}

/// Reads one parameter however it is written, since a launch needs every one of them.
fn parameter<'a>(tokens: &[Token<'a>]) -> Option<Declaration<'a>> {
    let mut depth = 0;
    let outermost = tokens.iter().filter(|token| {
        depth += isize::from(matches!(token.text, "(" | "["));
        depth -= isize::from(matches!(token.text, ")" | "]"));
        // Halide writes a name such as `3` as it is, and it is a name all the same.
        let is_kept = token.class != Class::Punctuation || token.text == "*";
        depth == 0 && is_kept && token.text != "__attribute__"
    });
    let mut parameter = named(&outermost.copied().collect::<Vec<_>>())?;
    parameter.ty.is_pointer |= tokens.iter().any(|token| token.text == "[");
    Some(parameter)
}

pub fn parameters<'a>(tokens: &[Token<'a>]) -> Vec<Declaration<'a>> {
    let mut depth = 0;
    let each = tokens.split(|token| {
        depth += isize::from(token.text == "(") - isize::from(token.text == ")");
        depth == 0 && token.text == ","
    });
    each.filter_map(parameter).collect()
}
