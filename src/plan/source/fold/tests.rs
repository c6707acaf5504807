//! The arithmetic, and what is kept. `tests-c/fitting` runs the rewritten kernels.

use super::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn kernel(body: &str) -> String {
    format!("__kernel void k(__global int *v, const int n, __local int16* shared)\n{{\n{body}\n}}")
}

fn folded(body: &str) -> Result<String, Obstacle> {
    rewrite(&kernel(body), Method::Fold { roles: 2 })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(12), ..Config::default() })]

    #[test]
    fn a_line_covers_the_group_within_the_limit(
        group in [1..200u32, 1..40u32, 1..9u32],
        limit in 64..1025u32,
    ) {
        let items: u32 = group.iter().product();
        let split = Line::new(Remedy::Split, group, limit).unwrap();
        prop_assert!(split.items <= limit);
        // The kernel works out the parts in this way.
        prop_assert_eq!(split.parts, (items - 1) / split.items + 1);

        let fold = Line::new(Remedy::Fold, group, limit).unwrap();
        let Method::Fold { roles } = fold.method else { panic!("not folded") };
        prop_assert!(fold.items <= limit && fold.items * roles >= items);
        // The first role decides every loop and branch, so it must be a real item.
        prop_assert!(fold.items <= items);
        prop_assert!(roles.is_power_of_two() && limit * (roles / 2) < items);
    }
}

#[test]
fn a_group_past_the_limits_has_no_line() {
    assert!(Line::new(Remedy::Fold, [256, 1024, 1], 256).is_some());
    assert_eq!(Line::new(Remedy::Fold, [256, 1025, 1], 256), None);
    assert_eq!(Line::new(Remedy::Split, [1 << 16, 1 << 15, 1], 256), None);
    assert_eq!(Line::new(Remedy::Split, [u32::MAX; 3], 256), None);
}

#[test]
fn only_items_that_share_nothing_are_split() {
    let foreign = |name: &str| Err(Obstacle::ForeignCall(name.into()));
    let cases = [
        ("v[get_group_id(0) * n + get_local_id(0)] = 1;", Ok(Remedy::Split)),
        ("atomic_add(&v[0], 1);", Ok(Remedy::Split)),
        ("if (n) { barrier(0); }", Ok(Remedy::Fold)),
        ("((__local int *)shared)[0] = 1;", Ok(Remedy::Fold)),
        ("v[get_global_id(0)] = 1;", foreign("get_global_id")),
        ("v[get_local_id(n)] = 1;", foreign("get_local_id")),
        ("v[0] = sub_group_reduce_add(n);", foreign("sub_group_reduce_add")),
        ("n++; barrier(0);", Err(Obstacle::Variable("n".into()))),
        ("if (n) { return; }", Err(Obstacle::NotUnderstood)),
    ];
    for (body, expected) in cases {
        assert_eq!(remedies(&kernel(body)), [expected], "{body}");
    }
    let helped = format!("int id() {{ return get_local_id(0); }}\n{}", kernel("v[id()] = 1;"));
    assert_eq!(remedies(&helped), [foreign("get_local_id")]);
}

#[test]
fn only_what_differs_between_items_and_crosses_a_barrier_is_kept() {
    let text = folded(
        "int x = get_local_id(0);
         int base = get_group_id(0) * n;
         int passing = x + 1;
         int loaded = v[0];
         int sum = 0;
         float row[6];
         v[passing] = 0;
         for (int i = 0; i < n; i++) {
           barrier(0);
           sum += i;
         }
         v[base + x] = loaded + sum + row[0];",
    )
    .unwrap();
    let kept = ["x", "base", "passing", "loaded", "sum", "row", "i", "n"]
        .map(|name| text.contains(&format!("halide_ze_kept_{name}[")));
    assert_eq!(kept, [true, false, false, true, true, true, false, false], "{text}");
    assert!(text.contains("float halide_ze_kept_row[2][8] __attribute__((aligned(16)));"));
    assert_eq!(text.matches("halide_ze_kept_sum[halide_ze_role] = sum;").count(), 2);
    assert_eq!(text.matches("halide_ze_kept_x[halide_ze_role] = x;").count(), 1);
}

#[test]
fn what_the_roles_could_not_keep_apart_is_refused() {
    let cases = [
        ("n = get_local_id(0); barrier(0);", "n"),
        ("for (int i = 0; i < n; i++) { barrier(0); i += v[0]; }", "i"),
        ("int end = v[0]; for (int i = 0; i < end; i++) { barrier(0); end--; }", "end"),
        ("__global int *p = v + get_local_id(0); barrier(0); p[0] = 1;", "p"),
        ("__local int tile[4]; barrier(0);", "tile"),
        ("int a = v[0]; { int a = v[1]; barrier(0); }", "a"),
    ];
    for (body, name) in cases {
        assert_eq!(folded(body), Err(Obstacle::Variable(name.into())), "{body}");
    }
    let barrier = Err(Obstacle::ForeignCall("barrier".into()));
    assert_eq!(folded("do { barrier(0); } while (v[0]);"), barrier);
    assert_eq!(folded("if ((barrier(0), n)) { }"), barrier);
}

#[test]
fn the_text_grows_in_step_with_the_stages() {
    let length = |stages: usize| {
        let stage = |at| format!("int a{at} = v[x]; barrier(0); v[x] = a{at};\n");
        let stages: String = (0..stages).map(|at| stage(at + 10_000)).collect();
        folded(&format!("int x = get_local_id(0);\n{stages}")).unwrap().len()
    };
    assert!(length(2000) <= 10 * length(200));
}
