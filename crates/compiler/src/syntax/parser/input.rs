//! The stream of tokens that the grammar reads.
//!
//! The grammar chooses each rule by looking ahead, and never tries a second after going down into
//! a first. That keeps it linear.

use crate::syntax::span::Span;
use crate::syntax::token::{Class, Token};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::stream::{Stateful, TokenSlice};
use winnow::token::any;

/// Its state is how many more levels the rule being read may nest.
pub type Input<'t, 'a> = Stateful<TokenSlice<'t, Token<'a>>, usize>;

pub type Parsed<T> = Result<T, EmptyError>;

/// The text of the next token, or nothing at the end.
pub fn next_text<'a>(input: &Input<'_, 'a>) -> &'a str {
    input.first().map_or("", |token| token.text)
}

pub fn expect(input: &mut Input, text: &str) -> Parsed<Span> {
    any.verify(|token: &Token| token.text == text).map(|token: &Token| token.span).parse_next(input)
}

/// Takes the next token if it is `text`.
pub fn accept(input: &mut Input, text: &str) -> bool {
    next_text(input) == text && expect(input, text).is_ok()
}

pub fn word<'t, 'a>(input: &mut Input<'t, 'a>) -> Parsed<&'t Token<'a>> {
    any.verify(|token: &Token| token.class == Class::Word).parse_next(input)
}

/// Reads `rule` one level further down, or fails at the limit.
pub fn nested<'t, 'a, T>(
    input: &mut Input<'t, 'a>,
    rule: impl FnOnce(&mut Input<'t, 'a>) -> Parsed<T>,
) -> Parsed<T> {
    input.state = input.state.checked_sub(1).ok_or(EmptyError)?;
    let parsed = rule(input);
    input.state += 1;
    parsed
}
