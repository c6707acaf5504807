//! What a rehearsal finds in kernels that are laid out as Halide lays them out.

use crate::support::{HALIDES, read};
use halide_ze_compiler::{Hazard, Script, ShortHeap, Source, Verdict};

/// A kernel with a scalar `_n`, a heap `_h_0`, an input and an output.
fn text_of(body: &str) -> String {
    let body =
        body.replace("BYTES", "((__local uchar *)_s_0)").replace("INTS", "((__local int *)_s_0)");
    format!(
        "{HALIDES}__kernel void _k(const int _n, __global int *restrict _h_0, \
         __global const int *restrict _in, __global int *restrict _f, __local int16* _s_0) {{
         int _x = get_local_id(0); int _block = get_group_id(0);\n{body}\n}}"
    )
}

fn kernel(body: &str) -> Source {
    read(&text_of(body))
}

/// Three groups of 16 items, each with 64 bytes of the heap.
fn script(n: i64, shared_bytes: u32) -> Script {
    Script { groups: [3, 1, 1], group: [16, 1, 1], shared_bytes, arguments: vec![n, 192, 999, 192] }
}

fn verdict(body: &str, n: i64, shared_bytes: u32) -> Verdict {
    let source = kernel(body);
    assert!(source.signatures()[0].concerns.needs_rehearsal);
    source.verdict(0, &script(n, shared_bytes))
}

/// The 18 bytes of `a` are followed by those of `b` at `_n`. `uses` stores something of `_2`.
fn overlapping(uses: &str) -> String {
    format!(
        "// produce a
         BYTES[_x] = 1; BYTES[_x + 2] = 1;
         barrier(0);
         // produce b
         // consume a
         uchar _1 = BYTES[_x + 2]; BYTES[_n + _x] = _1;
         barrier(0);
         // consume b
         int _2 = BYTES[_n + _x]; {uses} INTS[10] = 0;"
    )
}

#[test]
fn a_threads_own_stage_ends_at_the_barrier_even_if_its_last_copy_is_never_used() {
    let own_stage = "// produce a\n// produce own\n// consume own\n// produce own\n";
    let text = overlapping("_f[_x] = _2;").replace("// produce a\n", own_stage);
    assert!(matches!(verdict(&text, 16, 44).hazard, Some(Hazard::Proved(_))));
}

#[test]
fn an_overlap_of_high_bytes_does_not_count_where_a_cast_drops_them() {
    let hazard = |narrow: &str| {
        let body = format!(
            "// produce a
             INTS[_x] = 1;
             barrier(0);
             // produce b
             // consume a
             BYTES[_n + _x] = 2;
             barrier(0);
             // consume b
             int _1 = INTS[_x]; {narrow} _2 = ({narrow})(_1); int _3 = (int)(_2); _f[_x] = _3;"
        );
        verdict(&body, 63, 80).hazard
    };
    assert_eq!(hazard("ushort"), None);
    assert!(matches!(hazard("uint"), Some(Hazard::Proved(_))));
}

/// Only one byte of `b` is written, and the others that the load finds are padding.
#[test]
fn a_stage_of_a_few_bytes_is_told_from_the_one_whose_place_it_takes() {
    let hazard = |memory: &str| {
        let body = "// produce a$1
             BYTES[_x] = 1; BYTES[_x + 16] = 1;
             barrier(0);
             // produce c
             // consume a$1
             uchar _1 = BYTES[_x]; int _2 = (int)(_1); INTS[8 + _x] = _2;
             barrier(0);
             // produce b
             // consume c
             if (_x < 1) { BYTES[_x] = 2; }
             barrier(0);
             // consume b
             uchar _3 = BYTES[_x]; int _4 = (int)(_3); if (_x < _n) { _f[_x] = _4; }";
        let source = read(&text_of(body).replace("_s_0", memory));
        source.verdict(0, &script(1, 96)).hazard
    };
    assert_eq!(hazard("_allocgroup__a__1_0_b_2__c_1"), None);
    assert!(matches!(hazard("_allocgroup__b_2__a__1_0__c_1"), Some(Hazard::Proved(_))));
}

#[test]
fn an_overlap_counts_as_far_as_its_values_are_used() {
    let hazard = |uses, n| verdict(&overlapping(uses), n, 44).hazard;
    assert!(matches!(hazard("_f[_x] = _2;", 16), Some(Hazard::Proved(why)) if why.contains("s_0")));
    assert_eq!(hazard("_f[_x] = _2;", 18), None);
    assert_eq!(hazard("_f[_x] = _x < 14 ? _2 : 0;", 16), None);
    assert!(matches!(hazard("_f[_x] = _in[_x] < 3 ? _2 : 0;", 16), Some(Hazard::Possible(_))));
}

#[test]
fn shared_memory_that_was_rounded_down_is_made_longer() {
    let more = |bytes| verdict(&overlapping("_f[_x] = _2;"), 31, bytes).more_shared_bytes;
    assert_eq!([44, 47].map(more), [8, 0]);
}

#[test]
fn a_private_array_is_shared_only_if_items_pass_values_through_it() {
    let body = "int _g[17]; _g[_x] = _in[_x]; barrier(0); _f[_x] = _g[_x + _n];";
    assert_eq!(verdict(body, 0, 1), Verdict::default());
    let repaired = verdict(body, 1, 1);
    assert_eq!((repaired.shared_arrays.len(), repaired.more_shared_bytes), (1, 128));
    assert_eq!(repaired.hazard, None);
    let gathered = verdict(&body.replace("_x + _n", "_in[_x]"), 0, 1);
    assert_eq!(gathered, repaired);
}

#[test]
fn a_private_array_that_cannot_be_shared_is_a_hazard() {
    let without_barrier = "int _g[17]; _g[_x] = _in[_x]; _f[_x] = _g[_x + 1];";
    let with_atomics =
        "int _g[17]; _g[_x] = 0; barrier(0); atomic_add(&_g[0], 1); barrier(0); _f[_x] = _g[0];";
    for body in [without_barrier, with_atomics] {
        let found = verdict(body, 0, 1);
        assert!(matches!(found.hazard, Some(Hazard::Proved(why)) if why.contains("GPUShared")));
        assert!(found.shared_arrays.is_empty());
    }
}

#[test]
fn a_heap_is_told_from_an_output_by_how_it_is_used() {
    let heap = "int _1 = _block * 16 + _x; _h_0[_1 + _x * _n] = 1; barrier(0); _f[_1] = _h_0[_1];";
    assert_eq!(verdict(heap, 0, 1).short_heap, None);
    assert_eq!(verdict(heap, 2, 1).short_heap, Some(ShortHeap { factor: 6, position: 1 }));
    let update = heap.replace("= 1;", "= _h_0[_1] + 1;");
    let columns = heap.replace("_block * 16", "_block");
    assert_eq!([&update, &columns].map(|body| verdict(body, 2, 1).short_heap), [None, None]);
}

#[test]
fn a_usual_kernel_needs_no_rehearsal() {
    let own_array = "int _g[2]; _g[0] = 1; _g[1] = _x; _f[_x] = _g[_n];";
    let one_type = "INTS[_x] = _in[_x]; barrier(0); _f[_x] = INTS[15 - _x];";
    for body in [own_array, one_type] {
        assert!(!kernel(body).signatures()[0].concerns.needs_rehearsal);
    }
}

#[test]
fn a_rehearsal_ends_however_long_the_kernel_runs() {
    let body =
        "int _g[4]; for (int _i = 0; _i < _n; _i++) { _g[(_i + _x) & 3] = 1; } _f[_x] = _g[0];";
    assert_eq!(verdict(body, i32::MAX.into(), 1), Verdict::default());
    let huge = Script { group: [u32::MAX; 3], groups: [u32::MAX; 3], ..script(1, 1) };
    assert_eq!(kernel(body).verdict(0, &huge), Verdict::default());
    assert_eq!(kernel(body).habits(0, &huge), None);
}

#[test]
fn only_a_double_that_looks_rounded_is_a_concern() {
    let concern = |constant: &str| {
        let source = kernel(&format!("double _1 = _x; _f[_x] = (int)(_1 * {constant});"));
        source.signatures()[0].concerns.rounded_double.map(f32::from_bits)
    };
    let written =
        |number: f32| format!("(double) float_from_bits({} /* {number} */)", number.to_bits());
    for number in [0.1, 1e20, f32::INFINITY] {
        assert_eq!(concern(&written(number)), Some(number));
    }
    for number in [0.0, 0.5, -2.375, 16_777_215.0] {
        assert_eq!(concern(&written(number)), None);
    }
    assert_eq!(concern("inf_f32()"), None);
}

#[test]
fn bfloat16_may_be_moved_but_not_computed_with() {
    let misreads = |value: &str| {
        let parameters =
            "__global const half *restrict _in, __global half *restrict _f, const float _p";
        let text = format!(
            "{HALIDES}__kernel void _k({parameters}) {{ half _1 = _in[0]; _f[0] = {value}; }}"
        );
        [0, 1].map(|at| read(&text).misreads_bfloat16(0, &[at]))
    };
    assert_eq!(misreads("_1"), [false, false]);
    assert_eq!(misreads("_1 + _1"), [true, true]);
    assert_eq!(misreads("(half)(_p)"), [false, true]);
}
