//! The statements that Halide writes. It puts braces round every branch and loop, and never jumps.

use super::declaration::{declared, named, type_length, underaligned};
use super::expression::outermost;
use super::input::{Input, Parsed, accept, expect, nested, next_text, word};
use crate::syntax::token::{Class, Token, is_word_char};
use crate::syntax::tree::{
    Base, Block, Declaration, Directive, Expr, Statement, StatementKind, Type,
};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::stream::TokenSlice;
use winnow::token::{any, take, take_till};

/// Clang, which is inside every OpenCL compiler that we use, stops at the same depth.
pub const MAX_BLOCK_DEPTH: usize = 256;

pub fn body<'a>(tokens: &[Token<'a>]) -> Option<Block<'a>> {
    let mut input = Input { input: TokenSlice::new(tokens), state: MAX_BLOCK_DEPTH };
    block(&mut input).ok().filter(|_| input.is_empty())
}

pub fn directive<'a>(token: &Token<'a>) -> Directive<'a> {
    let first_word = |text: &'a str| {
        let text = text.trim_start();
        text.split_at(text.find(|c| !is_word_char(c)).unwrap_or(text.len()))
    };
    let (keyword, rest) = first_word(&token.text[1..]);
    let (name, rest) = first_word(rest);
    Directive { span: token.span, keyword, name, rest: rest.trim() }
}

fn block<'a>(input: &mut Input<'_, 'a>) -> Parsed<Block<'a>> {
    let open = expect(input, "{")?;
    let mut statements = Vec::new();
    nested(input, |input| {
        while next_text(input) != "}" {
            statements.push(statement(input)?);
        }
        Ok(())
    })?;
    Ok(Block { span: open.through(expect(input, "}")?), statements })
}

fn statement<'a>(input: &mut Input<'_, 'a>) -> Parsed<Statement<'a>> {
    let first = input.first().ok_or(EmptyError)?;
    let kind = match first.text {
        "{" => block(input).map(StatementKind::Block),
        "if" => branch(input),
        "for" => counted_loop(input),
        "do" => do_while(input),
        "typedef" => underaligned_type(input),
        "return" | "break" | "continue" | "goto" | "while" | "switch" | "else" => Err(EmptyError),
        _ if first.class == Class::Directive => definition(input),
        _ => simple(input),
    }?;
    Ok(Statement { kind })
}

fn definition<'a>(input: &mut Input<'_, 'a>) -> Parsed<StatementKind<'a>> {
    let is_plain = |directive: &Directive| matches!(directive.keyword, "define" | "undef");
    any.map(directive).verify(is_plain).map(|_| StatementKind::Directive).parse_next(input)
}

/// The one `typedef` that is understood is the printer's, whose name says what it defines.
#[inline(never)]
fn underaligned_type<'a>(input: &mut Input<'_, 'a>) -> Parsed<StatementKind<'a>> {
    let tokens = take_till(1.., |token: &Token| token.text == ";").parse_next(input)?;
    let (ty, bytes) = tokens.last().and_then(|name| underaligned(name.text)).ok_or(EmptyError)?;
    let spelled: String = tokens.iter().map(|token| token.text).collect();
    expect(input, ";")?;
    let may_alias = if ty.is_vector() { "" } else { ",may_alias" };
    let is_printers =
        spelled == format!("typedef{ty}__attribute__((aligned({bytes}){may_alias})){ty}_a{bytes}");
    is_printers.then_some(StatementKind::Directive).ok_or(EmptyError)
}

fn condition<'a>(input: &mut Input<'_, 'a>, keyword: &str) -> Parsed<Expr<'a>> {
    expect(input, keyword)?;
    expect(input, "(")?;
    let condition = outermost(input)?;
    expect(input, ")")?;
    Ok(condition)
}

fn branch<'a>(input: &mut Input<'_, 'a>) -> Parsed<StatementKind<'a>> {
    let condition = condition(input, "if")?;
    let then = block(input)?;
    let otherwise = if accept(input, "else") { Some(block(input)?) } else { None };
    Ok(StatementKind::If { condition, then, otherwise })
}

fn counted_loop<'a>(input: &mut Input<'_, 'a>) -> Parsed<StatementKind<'a>> {
    expect(input, "for")?;
    expect(input, "(")?;
    let counter = declaration(input)?;
    expect(input, ";")?;
    let condition = outermost(input)?;
    expect(input, ";")?;
    let step = outermost(input)?;
    expect(input, ")")?;
    Ok(StatementKind::For { counter, condition, step, body: block(input)? })
}

fn do_while<'a>(input: &mut Input<'_, 'a>) -> Parsed<StatementKind<'a>> {
    expect(input, "do")?;
    let body = block(input)?;
    let condition = condition(input, "while")?;
    expect(input, ";")?;
    Ok(StatementKind::DoWhile { body, condition })
}

/// A declaration or an expression, and its semicolon.
fn simple<'a>(input: &mut Input<'_, 'a>) -> Parsed<StatementKind<'a>> {
    let starts_with_type = next_text(input) != "*" && type_length(input) > 1;
    let kind = if starts_with_type || next_text(input) == "union" {
        StatementKind::Declaration(declaration(input)?)
    } else {
        StatementKind::Expr(outermost(input)?)
    };
    expect(input, ";")?;
    Ok(kind)
}

/// `union {unsigned int i; float f;} name`, in which Halide keeps a float for an atomic exchange.
fn named_union<'a>(input: &mut Input<'_, 'a>) -> Parsed<Declaration<'a>> {
    let start = expect(input, "union")?;
    expect(input, "{")?;
    take_till(0.., |token: &Token| matches!(token.text, "{" | "}")).void().parse_next(input)?;
    let span = start.through(expect(input, "}")?);
    let ty = Type {
        span,
        base: Base::Other,
        space: None,
        is_pointer: false,
        is_read_only: false,
        is_write_only: false,
        alignment: None,
    };
    Ok(declared(ty, word(input)?))
}

fn declaration<'a>(input: &mut Input<'_, 'a>) -> Parsed<Box<Declaration<'a>>> {
    let mut declaration = match next_text(input) {
        "union" => named_union(input)?,
        _ => take(type_length(input)).verify_map(named).parse_next(input)?,
    };
    if accept(input, "[") {
        declaration.length = Some(outermost(input)?);
        declaration.span.end = expect(input, "]")?.end;
    }
    if accept(input, "=") {
        let value = outermost(input)?;
        declaration.span.end = value.span.end;
        declaration.value = Some(value);
    }
    Ok(Box::new(declaration))
}
