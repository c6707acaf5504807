//! From text to a syntax tree, in time linear in the text. Any text gives a tree: a function whose
//! body is not understood has none, and whatever is not a function is left out.

mod declaration;
mod expression;
mod input;
mod statement;

#[cfg(test)]
mod tests;

use super::span::Span;
use super::token::{self, Class, Token};
use super::tree::{Directive, Function, Module};
use crate::types::{Numeric, Scalar};
use std::collections::HashSet;

pub fn parse(source: &str) -> Module<'_> {
    let tokens = token::split(source);
    let lines = tokens.iter().filter(|token| token.class == Class::Directive);
    let macros = lines.map(statement::directive).filter(may_hide_code);
    let macros: HashSet<&str> = macros.map(|directive| directive.name).collect();

    let mut module = Module { source, directives: Vec::new(), functions: Vec::new() };
    let mut rest = &tokens[..];
    while let Some(first) = rest.first() {
        let (item, after) = rest.split_at(item_length(rest));
        match first.class {
            Class::Directive => module.directives.push(statement::directive(first)),
            _ => module.functions.extend(function(item, &macros)),
        }
        rest = after;
    }
    module
}

/// Whether this defines a macro other than Halide's, which name an address space or a function of
/// the maths library, or discard a value.
fn may_hide_code(directive: &Directive) -> bool {
    let name = directive.name;
    let is_halides = name.starts_with("__address_space_")
        || ["_f16", "_f32", "_f64"].iter().any(|suffix| name.ends_with(suffix))
        || matches!(name, "halide_unused" | "halide_maybe_unused")
        // If a buffer has the name of the previous kernel's shared memory, Halide mistakes it for
        // that memory.
        || (name, directive.rest) == ("__local", "__global");
    directive.keyword == "define" && !is_halides
}

fn is_kernel_keyword(token: &Token) -> bool {
    matches!(token.text, "__kernel" | "kernel")
}

/// How many tokens make the first directive, declaration or function.
fn item_length(tokens: &[Token]) -> usize {
    if tokens[0].class == Class::Directive {
        return 1;
    }
    let mut depth = 0usize;
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            "{" => depth += 1,
            "}" if depth > 1 => depth -= 1,
            "}" => return at + 1,
            ";" if depth == 0 => return at + 1,
            // Braces need not match across the branches of an `#if`; the next kernel still counts.
            _ if depth > 0 && is_kernel_keyword(token) => return at,
            _ => {}
        }
    }
    tokens.len()
}

/// The position of the parenthesis that the last of `tokens` closes.
fn opening_parenthesis(tokens: &[Token]) -> Option<usize> {
    tokens.last().filter(|last| last.text == ")")?;
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        depth += isize::from(token.text == ")") - isize::from(token.text == "(");
        depth == 0
    })
}

/// The name and the parenthesised list that end `head`, before any attributes.
fn name_and_list<'t, 'a>(mut head: &'t [Token<'a>]) -> Option<(&'a str, &'t [Token<'a>])> {
    loop {
        let (before, list) = head.split_at(opening_parenthesis(head)?);
        let (name, before) = before.split_last()?;
        if name.text != "__attribute__" {
            return (name.class == Class::Word).then_some((name.text, list));
        }
        head = before;
    }
}

fn function<'a>(tokens: &[Token<'a>], macros: &HashSet<&str>) -> Option<Function<'a>> {
    let (head, body) = tokens.split_at(tokens.iter().position(|token| token.text == "{")?);
    let (name, list) = name_and_list(head)?;
    let words = || tokens.iter().filter(|token| token.class == Class::Word).map(|token| token.text);
    let names = |scalar: Scalar| {
        let candidates = words().filter(|word| word.starts_with(scalar.name()));
        candidates.filter_map(Numeric::named).next().is_some()
    };
    let pointees = body.windows(2).filter(|pair| pair[1].text == "*");
    let vectors =
        pointees.filter_map(|pair| Numeric::named(pair[0].text)).filter(|ty| ty.is_vector());
    let hides_code = words().any(|word| macros.contains(word));
    let block = if hides_code { None } else { statement::body(body) };
    Some(Function {
        span: span_of(tokens)?,
        is_kernel: head.iter().any(is_kernel_keyword),
        name,
        parameters: declaration::parameters(&list[1..list.len() - 1]),
        body: block,
        uses_double: names(Scalar::Double),
        uses_half: names(Scalar::Half),
        widest_pointee: vectors.map(Numeric::size).max().unwrap_or(0),
    })
}

fn span_of(tokens: &[Token]) -> Option<Span> {
    Some(tokens.first()?.span.through(tokens.last()?.span))
}
