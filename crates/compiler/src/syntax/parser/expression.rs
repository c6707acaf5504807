//! Expressions, with C's precedence.

use super::declaration::{spelled_type, type_length};
use super::input::{Input, Parsed, accept, expect, nested, next_text, word};
use crate::syntax::span::Span;
use crate::syntax::token::{Class, Token};
use crate::syntax::tree::{Base, Expr, ExprKind, Type};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{any, take};

/// The deepest expression allowed. Halide gives each operation its own statement, and reaches a
/// depth of about eight.
pub const MAX_EXPRESSION_DEPTH: usize = 32;

/// An expression that is not inside another.
pub fn outermost<'a>(input: &mut Input<'_, 'a>) -> Parsed<Expr<'a>> {
    let blocks_left = std::mem::replace(&mut input.state, MAX_EXPRESSION_DEPTH);
    let parsed = expression(input);
    input.state = blocks_left;
    parsed
}

/// A chain such as `a + b + c` grows deep with no nesting in the parser, so the height is checked.
fn node(span: Span, kind: ExprKind) -> Parsed<Expr> {
    let height = 1 + kind.children().map(|child| child.height).max().unwrap_or(0);
    if height > MAX_EXPRESSION_DEPTH {
        return Err(EmptyError);
    }
    Ok(Expr { span, kind: Box::new(kind), height })
}

fn expression<'a>(input: &mut Input<'_, 'a>) -> Parsed<Expr<'a>> {
    let left = binary(input, 0)?;
    match next_text(input) {
        "?" => {
            expect(input, "?")?;
            let then = nested(input, expression)?;
            expect(input, ":")?;
            let otherwise = nested(input, expression)?;
            let span = left.span.through(otherwise.span);
            node(span, ExprKind::Conditional { condition: left, then, otherwise })
        }
        operator
        @ ("=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=") => {
            expect(input, operator)?;
            let value = nested(input, expression)?;
            node(left.span.through(value.span), ExprKind::Assign { target: left, operator, value })
        }
        _ => Ok(left),
    }
}

/// Zero for what is not a binary operator.
fn precedence(operator: &str) -> u8 {
    match operator {
        "*" | "/" | "%" => 10,
        "+" | "-" => 9,
        "<<" | ">>" => 8,
        "<" | "<=" | ">" | ">=" => 7,
        "==" | "!=" => 6,
        "&" => 5,
        "^" => 4,
        "|" => 3,
        "&&" => 2,
        "||" => 1,
        _ => 0,
    }
}

/// Operands joined by operators whose precedence is above `floor`.
fn binary<'a>(input: &mut Input<'_, 'a>, floor: u8) -> Parsed<Expr<'a>> {
    let mut left = unary(input)?;
    while precedence(next_text(input)) > floor {
        let operator = next_text(input);
        expect(input, operator)?;
        let right = nested(input, |input| binary(input, precedence(operator)))?;
        left = node(left.span.through(right.span), ExprKind::Binary { left, operator, right })?;
    }
    Ok(left)
}

/// The type in the parentheses that start `tokens`, and how many tokens they take.
fn cast<'a>(tokens: &[Token<'a>]) -> Option<(Type<'a>, usize)> {
    let (_, inside) = tokens.split_first().filter(|(open, _)| open.text == "(")?;
    let length = type_length(inside);
    inside.get(length).filter(|close| close.text == ")")?;
    let ty = spelled_type(&inside[..length]).filter(|ty| ty.base != Base::Other)?;
    Some((ty, length + 2))
}

fn unary<'a>(input: &mut Input<'_, 'a>) -> Parsed<Expr<'a>> {
    let first = *input.first().ok_or(EmptyError)?;
    if let Some((ty, length)) = cast(input) {
        take(length).void().parse_next(input)?;
        let operand = nested(input, unary)?;
        return node(first.span.through(operand.span), ExprKind::Cast { ty, operand });
    }
    if matches!(first.text, "-" | "+" | "!" | "~" | "&" | "*" | "++" | "--") {
        expect(input, first.text)?;
        let operand = nested(input, unary)?;
        let span = first.span.through(operand.span);
        return node(span, ExprKind::Unary { operator: first.text, operand });
    }
    postfix(input)
}

fn postfix<'a>(input: &mut Input<'_, 'a>) -> Parsed<Expr<'a>> {
    let mut operand = primary(input)?;
    loop {
        let start = operand.span;
        let (last, kind) = match next_text(input) {
            "[" => {
                expect(input, "[")?;
                let index = nested(input, expression)?;
                (expect(input, "]")?, ExprKind::Index { array: operand, index })
            }
            "." => {
                expect(input, ".")?;
                let member = word(input)?;
                (member.span, ExprKind::Member { object: operand, member: member.text })
            }
            operator @ ("++" | "--") => {
                (expect(input, operator)?, ExprKind::Unary { operator, operand })
            }
            _ => return Ok(operand),
        };
        operand = node(start.through(last), kind)?;
    }
}

/// What follows an opening parenthesis, and the place of the closing one.
fn list<'a>(input: &mut Input<'_, 'a>) -> Parsed<(Vec<Expr<'a>>, Span)> {
    let mut items = Vec::new();
    while next_text(input) != ")" {
        if !items.is_empty() {
            expect(input, ",")?;
        }
        items.push(nested(input, expression)?);
    }
    Ok((items, expect(input, ")")?))
}

fn primary<'a>(input: &mut Input<'_, 'a>) -> Parsed<Expr<'a>> {
    let first: &Token = any.parse_next(input)?;
    match first.class {
        Class::Literal => node(first.span, ExprKind::Literal(first.text)),
        Class::Word if accept(input, "(") => {
            let (arguments, close) = list(input)?;
            node(first.span.through(close), ExprKind::Call { function: first.text, arguments })
        }
        Class::Word => node(first.span, ExprKind::Name(first.text)),
        Class::Punctuation if first.text == "(" => {
            let (items, close) = list(input)?;
            node(first.span.through(close), ExprKind::Group(items))
        }
        _ => Err(EmptyError),
    }
}
