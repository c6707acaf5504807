//! The arithmetic of splits and folds, and what a fold keeps. `tests-c/fitting` runs such kernels.

use crate::support::{ABLE, form, read, seeded};
use halide_ze_compiler::GroupRewrite::{self, Fold, Split};
use halide_ze_compiler::ir::{Space, Statement, walk};
use halide_ze_compiler::{LaunchShape, Unsupported, read_back};
use proptest::prelude::*;

fn kernel(body: &str) -> String {
    format!("__kernel void k(__global int *v, const int n, __local int16* shared)\n{{\n{body}\n}}")
}

fn rewrite(body: &str) -> Result<GroupRewrite, Unsupported> {
    read(&kernel(body)).group_rewrite(0)
}

fn folded(body: &str) -> Result<String, Unsupported> {
    Ok(read(&kernel(body)).module(&[0], &form("fold2"), ABLE)?.text)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_line_covers_the_group_within_the_limit(
        group in [1..200u32, 1..40u32, 1..9u32],
        limit in 64..1025u32,
    ) {
        let items: u32 = group.iter().product();
        let split = LaunchShape::new(Split, group, limit).unwrap();
        prop_assert!(split.items <= limit);
        // The kernel works out the parts in this way.
        prop_assert_eq!(split.parts, (items - 1) / split.items + 1);

        let fold = LaunchShape::new(Fold, group, limit).unwrap();
        prop_assert!(fold.items <= limit && fold.items * fold.roles >= items);
        // The first role decides every loop and branch, so it must be a real item.
        prop_assert!(fold.items <= items);
        prop_assert!(fold.roles.is_power_of_two() && limit * (fold.roles / 2) < items);
    }
}

#[test]
fn a_group_past_the_limits_has_no_line() {
    assert!(LaunchShape::new(Fold, [256, 1024, 1], 256).is_some());
    assert_eq!(LaunchShape::new(Fold, [256, 1025, 1], 256), None);
    assert_eq!(LaunchShape::new(Split, [1 << 16, 1 << 15, 1], 256), None);
    assert_eq!(LaunchShape::new(Split, [u32::MAX; 3], 256), None);
}

#[test]
fn only_items_that_share_nothing_are_split() {
    let foreign = |name: &str| Err(Unsupported::ForeignCall(name.into()));
    let cases = [
        ("v[get_group_id(0) * n + get_local_id(0)] = 1;", Ok(Split)),
        ("atomic_add(&v[0], 1);", Ok(Split)),
        ("if (n) { barrier(0); }", Ok(Fold)),
        ("((__local int *)shared)[0] = 1;", Ok(Fold)),
        ("v[get_global_id(0)] = 1;", foreign("get_global_id")),
        ("v[0] = get_local_size(0);", foreign("get_local_size")),
        ("v[get_local_id(n)] = 1;", foreign("get_local_id")),
        ("v[0] = sub_group_reduce_add(n);", foreign("sub_group_reduce_add")),
        ("n++; barrier(0);", Err(Unsupported::Variable("n".into()))),
        ("if (n) { return; }", Err(Unsupported::NotUnderstood)),
    ];
    for (body, expected) in cases {
        assert_eq!(rewrite(body), expected, "{body}");
    }
    let helped = format!("int id() {{ return get_local_id(0); }}\n{}", kernel("v[id()] = 1;"));
    assert_eq!(read(&helped).group_rewrite(0), foreign("id"));
}

/// The length of each private array in the folded kernel, and how many statements store to it.
fn kept(body: &str) -> Vec<(u32, usize)> {
    let kernel = read_back(&folded(body).unwrap()).unwrap().remove(0);
    let mut stores = vec![0; kernel.memories().len()];
    walk(&kernel.body, &mut |statement| {
        if let Statement::Store { place, .. } = statement {
            stores[place.memory.index()] += 1;
        }
    });
    let array = |memory: halide_ze_compiler::ir::MemoryId| match kernel[memory].space {
        Space::Private(length) => Some((length, stores[memory.index()])),
        _ => None,
    };
    kernel.memories().filter_map(array).collect()
}

#[test]
fn only_what_differs_between_items_and_crosses_a_barrier_is_kept() {
    let arrays = kept(
        "int x = get_local_id(0);
         int base = get_group_id(0) * n;
         int passing = v[x];
         int loaded = v[0];
         int sum = 0;
         float row[6];
         row[n] = 1;
         v[passing] = 0;
         for (int i = 0; i < n; i++) {
           barrier(0);
           sum += i;
         }
         v[base + x] = loaded + sum + row[0];",
    );
    // `x` is computed again, and `base`, `i` and `n` are the same for all.
    let (loaded, sum, row) = ((2, 1), (2, 2), (12, 1));
    assert_eq!(arrays, [loaded, sum, row]);
}

#[test]
fn what_the_roles_could_not_keep_apart_is_refused() {
    let cases = [
        ("n = get_local_id(0); barrier(0);", "n"),
        ("for (int i = 0; i < n; i++) { barrier(0); i += v[0]; }", "i"),
        ("int end = v[0]; for (int i = 0; i < end; i++) { barrier(0); end--; }", "end"),
        ("__global int *p = v + get_local_id(0); barrier(0); p[0] = 1;", "p"),
        ("__local int tile[4]; barrier(0);", "tile"),
    ];
    for (body, name) in cases {
        assert_eq!(folded(body), Err(Unsupported::Variable(name.into())), "{body}");
    }
    for body in ["do { barrier(0); } while (v[0]);", "if ((barrier(0), n)) { }"] {
        assert_eq!(folded(body), Err(Unsupported::NotUnderstood), "{body}");
    }
}

#[test]
fn two_variables_of_one_name_are_kept_apart() {
    let body = "int a = v[0]; { int a = v[1]; barrier(0); v[2] = a; } v[3] = a;";
    assert_eq!(kept(body), [(2, 1), (2, 1)]);
}

#[test]
fn the_text_grows_in_step_with_the_stages() {
    let statements = |stages: usize| {
        let stage = |at| format!("int a{at} = v[x]; barrier(0); v[x] = a{at};\n");
        let stages: String = (0..stages).map(stage).collect();
        // The digits in names grow too, so they are not counted.
        let text = folded(&format!("int x = get_local_id(0);\n{stages}")).unwrap();
        text.chars().filter(|c| !c.is_ascii_digit()).count()
    };
    assert!(statements(500) <= 10 * statements(50));
}
