use super::expression::MAX_EXPRESSION_DEPTH;
use super::parse;
use super::statement::MAX_BLOCK_DEPTH;
use crate::syntax::tree::{Expr, ExprKind};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

fn kernel(body: &str) -> String {
    format!("__kernel void k(__global int *v) {{ {body} }}\n__kernel void next(int n) {{ }}")
}

/// Whatever becomes of the first kernel, the next is found and understood.
fn is_understood(source: &str) -> bool {
    let module = parse(source);
    let [first, next] = &module.functions[..] else { panic!("two kernels") };
    assert_eq!((first.name, first.parameters.len(), next.name), ("k", 1, "next"));
    assert!(next.body.is_some());
    first.body.is_some()
}

/// With brackets round each operation.
fn bracketed(source: &str, expr: &Expr) -> String {
    let mut text = String::new();
    let mut copied = expr.span.start;
    for child in expr.kind.children() {
        text += &source[copied..child.span.start];
        text += &bracketed(source, child);
        copied = child.span.end;
    }
    text += &source[copied..expr.span.end];
    match *expr.kind {
        ExprKind::Name(_) | ExprKind::Literal(_) | ExprKind::Group(_) => text,
        _ => format!("{{{text}}}"),
    }
}

#[test]
fn operators_bind_as_in_c() {
    for expected in [
        "{a = {{b - c} - {d * e}}}",
        "{a = {{b < c} ? {-d} : {e ? f : g}}}",
        "{a |= {{{b << 1} & {c == 2}} || {!d}}}",
        "{{({(S float4 *)a})[{i.s0}]} = {b + {1.5e-3f * {(int2)(0, 1)}}}}",
        "{a = {{int4_ops::replace(b, 1, {&{c[0]}})}.sA}}",
        "{a = {(b) - {c++}}}",
    ] {
        let source = kernel(&format!("{};", expected.replace(['{', '}'], "")));
        let module = parse(&source);
        let statement = &module.functions[0].body.as_ref().unwrap().statements[0];
        assert_eq!(bracketed(&source, statement.expressions().next().unwrap()), expected);
    }
}

#[test]
fn unknown_text_costs_only_its_own_kernel() {
    for body in
        ["return;", "if (v) v[0] = 1;", "int a, b;", "BODY", "{", "v[0] = é;", "\n#if A\n#endif\n"]
    {
        assert!(!is_understood(&kernel(body)), "{body}");
    }
    assert!(!is_understood(&format!("#define GET(i) \\\n v[i] }}\n{}", kernel("int a = GET(0);"))));
    assert!(is_understood(&kernel("/* } */ v[0] = '}'; // kernel void other() {\n")));
}

#[test]
fn depth_past_the_limits_passes_through() {
    let blocks = |depth: usize| kernel(&("if (v) {".repeat(depth - 1) + &"}".repeat(depth - 1)));
    assert!(is_understood(&blocks(MAX_BLOCK_DEPTH)));
    assert!(!is_understood(&blocks(MAX_BLOCK_DEPTH + 1)));
    assert!(!is_understood(&blocks(20_000)));
    for (before, after) in [
        ("(", ")"),
        ("- ", ""),
        ("(int)", ""),
        ("f(", ")"),
        ("", "+1"),
        ("", "[0]"),
        ("a=", ""),
        ("a?b:", ""),
    ] {
        let nested = |depth: usize| {
            kernel(&format!("int x = {}a{};", before.repeat(depth - 1), after.repeat(depth - 1)))
        };
        assert!(is_understood(&nested(MAX_EXPRESSION_DEPTH)), "{before}a{after}");
        assert!(!is_understood(&nested(MAX_EXPRESSION_DEPTH + 1)), "{before}a{after}");
        assert!(!is_understood(&nested(20_000)));
    }
}

/// Any expression of the grammar, though with no parentheses to keep its parts together.
fn expression() -> impl Strategy<Value = String> {
    let shapes =
        ["A + B", "A = B", "A ? B : A", "-A", "A++", "(int)A", "f(A, B)", "A[B]", "A.x", "(A, B)"];
    select(&["a", "1"][..]).prop_map(String::from).prop_recursive(4, 16, 2, move |part| {
        (select(shapes.to_vec()), part.clone(), part)
            .prop_map(|(shape, a, b)| shape.replace('A', &a).replace('B', &b))
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_node_holds_its_operands_in_order(text in expression()) {
        let source = kernel(&format!("x = {text};"));
        let mut is_nested = true;
        for body in parse(&source).functions.iter().filter_map(|function| function.body.as_ref()) {
            body.walk_expressions(&mut |expr| {
                let mut at = expr.span.start;
                for child in expr.kind.children() {
                    is_nested &= at <= child.span.start && child.span.end <= expr.span.end;
                    at = child.span.end;
                }
            });
        }
        prop_assert!(is_nested);
    }
}
