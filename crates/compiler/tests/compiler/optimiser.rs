//! What holds for every optimised form. `coverage.rs` and the tests with `HL_ZE_TUNE=force` check values.

use crate::golden;
use crate::support::{ABLE, HALIDES, read, seeded};
use halide_ze_compiler::ir::verify;
use halide_ze_compiler::{Form, Knowledge, Launch, Mapping, Processor, Source, Tuning, read_back};
use proptest::prelude::*;
use proptest::sample::select;
use std::sync::Arc;

const CPU: Processor = Processor::Cpu { vector_bytes: 32 };
const GPU: Processor = Processor::Gpu { largest_group: 256 };

fn text_of(source: &Source, tuning: Tuning, unaligned: bool) -> String {
    let form = Form { mapping: Mapping::Tuned(Arc::new(tuning)), unaligned, ..Form::default() };
    source.module(&[0], &form, ABLE).unwrap().text
}

/// A kernel that adds up so many neighbours, each clamped to the parameter.
fn stencil(taps: usize) -> Source {
    let tap = |at| {
        format!(
            "int _i{at} = _x + {at}; int _c{at} = min(_i{at}, _last); float _v{at} = _in[_c{at}]; float _s{} = _s{at} + _v{at};",
            at + 1
        )
    };
    read(&format!(
        "{HALIDES}__kernel void _k(__global const float *restrict _in, __global float *restrict _out,
         const int _last, __local int16* __shared) {{
         int _block = get_group_id(0); int _thread = get_local_id(0); int _0 = _block * 16;
         int _x = _0 + _thread; float _s0 = _in[_x]; {} _out[_x] = _s{taps}; }}",
        String::from_iter((0..taps).map(tap))
    ))
}

fn launch(groups: u32, last: i32) -> Launch {
    Launch { groups: [groups, 1, 1], group: [16, 1, 1], local_bytes: 1, ints: vec![last] }
}

#[test]
fn a_form_admits_only_the_launches_that_it_is_right_for() {
    let sample = launch(1000, 15_999);
    let best = |knowledge| stencil(3).tunings(0, &sample, CPU, knowledge).remove(0);
    let (any_size, sized) = (best(Knowledge::Group), best(Knowledge::Sizes));
    let cases = [
        (sample.clone(), true, true),
        (launch(1, 15_999), true, false),
        (launch(1000, -5), true, false),
        (launch(1000, i32::MAX), false, false),
        (launch(1 << 26, 15_999), false, false),
        (Launch { group: [8, 2, 1], ..sample.clone() }, false, false),
    ];
    for (launch, by_any_size, by_sized) in cases {
        assert_eq!(
            (any_size.admits(&launch), sized.admits(&launch)),
            (by_any_size, by_sized),
            "{launch:?}"
        );
    }
}

#[test]
fn the_best_forms_suit_the_processor() {
    let names = |processor| {
        let frame = launch(100_000, 1_599_999);
        let tunings = stencil(3).tunings(0, &frame, processor, Knowledge::Sizes);
        Vec::from_iter(tunings.iter().map(Tuning::to_string))
    };
    let (cpu, gpu) = (names(CPU), names(GPU));
    assert!(
        (1..=4).contains(&cpu.len()) && cpu.iter().all(|name| name.starts_with("lanes")),
        "{cpu:?}"
    );
    assert!((1..=4).contains(&gpu.len()) && gpu[0].starts_with("linear-x"), "{gpu:?}");
}

#[test]
fn a_launch_too_small_to_fill_a_gpu_keeps_its_items() {
    let best = stencil(3).tunings(0, &launch(100, 1599), GPU, Knowledge::Sizes).remove(0);
    assert_eq!(best.to_string(), "linear-sized");
}

#[test]
fn a_group_that_the_gpu_cannot_hold_is_coarsened_until_it_fits() {
    let source = read(&format!(
        "{HALIDES}__kernel void _k(__global int *restrict _out, __local int16* __shared) {{
         int _x = get_local_id(0); int _y = get_local_id(1); int _row = _y * 32; int _at = _row + _x;
         barrier(CLK_LOCAL_MEM_FENCE); _out[_at] = _x; }}"
    ));
    for group in [[32, 32, 1], [1024, 1, 1], [1, 512, 1]] {
        let sample = Launch { groups: [1; 3], group, local_bytes: 1, ints: Vec::new() };
        let tunings = source.tunings(0, &sample, GPU, Knowledge::Group);
        let fits =
            |tuning: &Tuning| tuning.device_grid(&sample).group.iter().product::<u32>() <= 256;
        assert!(!tunings.is_empty() && tunings.iter().all(fits), "{group:?}: {tunings:?}");
    }
}

#[test]
fn types_that_take_turns_in_one_place_may_alias_once_the_barriers_are_gone() {
    let source = read(&format!(
        "{HALIDES}__kernel void _k(__global short *restrict _out, const int _at, __local int16* _s) {{
         int _x = get_local_id(0); float _1 = (float)(_x); ((__local float *)_s)[_at] = _1;
         barrier(CLK_LOCAL_MEM_FENCE); short _2 = ((__local short *)_s)[_at]; _out[_x] = _2; }}"
    ));
    let text =
        text_of(&source, source.tunings(0, &launch(1, 0), CPU, Knowledge::Group).remove(0), false);
    assert!(!text.contains("barrier") && text.matches("may_alias").count() == 2, "{text}");
    assert!(!text.contains("(__local float *)") && !text.contains("(__local short *)"), "{text}");
}

#[test]
fn a_form_that_would_be_too_large_is_not_offered() {
    assert_eq!(stencil(4000).tunings(0, &launch(1000, 15_999), GPU, Knowledge::Group), []);
}

#[test]
fn a_text_that_is_not_halides_has_no_forms() {
    let source = read("kernel void k(global int *v, int last) { v[get_local_id(0)] = last; }");
    assert!(source.kernel(0).is_ok());
    assert_eq!(source.tunings(0, &launch(1000, 1), CPU, Knowledge::Group), []);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_form_of_a_golden_kernel_is_read_back(
        text in select(Vec::from_iter(golden::files().into_iter().map(|file| file.before))),
        groups in [1..40u32, 1..9u32, 1..4u32],
        group in [1..20u32, 1..5u32, 1..3u32],
        int in -3..300,
        processor in select(&[CPU, GPU][..]),
        variety: u64,
        unaligned: bool,
    ) {
        let source = read(&text);
        let ints = source.signatures()[0].parameters.iter().filter(|each| each.is_int).map(|_| int).collect();
        let sample = Launch { groups, group, local_bytes: 1, ints };
        let tuning = source.forced_tuning(0, &sample, processor, variety);
        prop_assert_eq!(tuning.is_some(), source.kernel(0).is_ok());
        if let Some(tuning) = tuning {
            prop_assert!(tuning.admits(&sample));
            let printed = text_of(&source, tuning, unaligned);
            let again = read_back(&printed).map_err(|why| why.to_string());
            prop_assert_eq!(again.and_then(|all| verify(&all[0])), Ok(()), "{}", printed);
        }
    }
}
