//! Splits any text into tokens, dropping comments.

use super::span::Span;
use winnow::combinator::{alt, dispatch, opt, peek, repeat};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{any, none_of, one_of, rest, take_till, take_until, take_while};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// A name or keyword. `int4_ops::replace`, which Halide takes from C++, is one word.
    Word,
    Literal,
    Punctuation,
    /// A whole line for the preprocessor.
    Directive,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub span: Span,
}

type Lexed<T> = Result<T, EmptyError>;

const LONG_OPERATORS: [&str; 21] = [
    "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=",
    "/=", "%=", "&=", "|=", "^=", "->",
];

pub fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn word(input: &mut &str) -> Lexed<()> {
    let part = || take_while(1.., is_word_char);
    (part(), opt(("::", part()))).void().parse_next(input)
}

fn number(input: &mut &str) -> Lexed<()> {
    let exponent = (one_of(['e', 'E', 'p', 'P']), one_of(['+', '-'])).void();
    repeat(1.., alt((exponent, one_of((is_word_char, '.')).void()))).parse_next(input)
}

/// Halide writes a name that starts with a digit, such as `3x1_box`, as it is.
fn class_after_digit(text: &str) -> Option<Class> {
    let is_of_a_number = |c: char| c.is_ascii_digit() || ".+-eEfFhHlLuU".contains(c);
    let is_number = text.starts_with("0x") || text.chars().all(is_of_a_number);
    Some(if is_number { Class::Literal } else { Class::Word })
}

/// Up to `end` or the end of the line, unless a backslash comes before them.
fn escaped_until(input: &mut &str, end: char) -> Lexed<()> {
    let escape = ('\\', opt('\r'), any).void();
    repeat(0.., alt((escape, none_of([end, '\n']).void()))).parse_next(input)
}

fn quoted(input: &mut &str) -> Lexed<()> {
    let quote = any.parse_next(input)?;
    escaped_until(input, quote)?;
    opt(quote).void().parse_next(input)
}

fn comment(input: &mut &str) -> Lexed<()> {
    let line = ("//", take_till(0.., '\n')).void();
    let block = ("/*", alt(((take_until(0.., "*/"), "*/").void(), rest.void()))).void();
    alt((line, block)).parse_next(input)
}

fn operator(input: &mut &str) -> Lexed<()> {
    match LONG_OPERATORS.into_iter().find(|long| input.starts_with(long)) {
        Some(mut long) => long.parse_next(input).map(drop),
        None => any.void().parse_next(input),
    }
}

/// Takes one token, or gives no class for a blank or a comment.
fn class(input: &mut &str) -> Lexed<Option<Class>> {
    dispatch! { peek(any);
        ' ' | '\t'..='\r' => take_while(1.., (' ', '\t'..='\r')).value(None),
        'a'..='z' | 'A'..='Z' | '_' => word.value(Some(Class::Word)),
        '0'..='9' => number.take().map(class_after_digit),
        '"' | '\'' => quoted.value(Some(Class::Literal)),
        '#' => (|input: &mut &str| escaped_until(input, '\n')).value(Some(Class::Directive)),
        '/' => alt((comment.value(None), operator.value(Some(Class::Punctuation)))),
        _ => operator.value(Some(Class::Punctuation)),
    }
    .parse_next(input)
}

pub fn split(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut input = source;
    while let Ok((class, text)) = class.with_taken().parse_next(&mut input) {
        let end = source.len() - input.len();
        let span = Span { start: end - text.len(), end };
        tokens.extend(class.map(|class| Token { class, text, span }));
    }
    tokens
}
