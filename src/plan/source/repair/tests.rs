//! Each rule on the text that Halide writes. The differential test checks the values.

use super::RepairKind::{self, *};
use super::{Abilities, Repair, repair};
use crate::plan::source::parser;
use std::borrow::Cow;

const ABLE: Abilities = Abilities { fp16: true, fp64: true, correct_rounding: true };
const HEAD: &str = "/*OpenCL C x86-64-linux-opencl*/
__kernel void k(G float *restrict _f, G long *restrict _l, const uint _u, const short _s,
 const double _d, __local int16* _shared)
{
";

fn module(body: &str) -> String {
    format!("{HEAD}{body}\n}}\n")
}

/// After the statements in `before`, these repairs make `faulty` into `expected`, which still parses.
#[track_caller]
fn check(kinds: &[RepairKind], before: &str, faulty: &str, expected: &str) {
    let source = module(&format!("{before}{faulty}"));
    let repaired = repair(&source, ABLE);
    assert_eq!(repaired.text, module(&format!("{before}{expected}")));
    assert_eq!(repaired.repairs.iter().map(|repair| repair.kind).collect::<Vec<_>>(), kinds);
    assert!(parser::parse(&repaired.text).functions[0].body.is_some());
}

#[test]
fn vectors_are_repaired() {
    check(
        &[ThreeLanes],
        "",
        "float3 _1 = ((G float3 *)_f)[_0]; ((__local float3 *)_shared)[2] = _1;",
        "float3 _1 = vload3(0, (G float *)_f + (long)(_0) * 3); \
         vstore3((float3)(_1), 0, (__local float *)_shared + (long)(2) * 3);",
    );
    check(
        &[HighLanes],
        "int16 _1 = 7;",
        "int4 _2 = (int4)(_1.s9, _1.s10, _1.s15, _1.sB);",
        "int4 _2 = (int4)(_1.s9, _1.sA, _1.sF, _1.sB);",
    );
    check(
        &[VectorHelpers],
        "",
        "int16 _1 = int16_ops::broadcast(0); int16 _2 = int16_ops::replace(_1, 12, _0);",
        "int16 _1 = (int16)(0); int16 _2 = _1; _2.sC = _0;",
    );
}

#[test]
fn arithmetic_is_repaired() {
    check(
        &[FloatRemainder],
        "",
        "float _3 = fmod(_1, _2);",
        "float _3 = fmod(_1, _2); _3 += _3 * sign((float)(_2)) < (float)(0) ? (float)(_2) : (float)(0);",
    );
    check(
        &[DivisionByZero],
        "",
        "uint _1 = _0 / _u; uint _2 = _0 % _u;",
        "uint _1 = _0 / max((uint)(_u), (uint)(1)) * min((uint)(_u), (uint)(1)); \
         uint _2 = _0 % max((uint)(_u), (uint)(1));",
    );
    check(
        &[BitCounts],
        "",
        "short _1 = halide_popcount(_s); short _2 = halide_count_leading_zeros(_s);",
        "short _1 = popcount((ushort)(_s)); short _2 = clz((ushort)(_s));",
    );
    check(&[Rounding], "", "float _1 = round_f32(_0);", "float _1 = rint(_0);");
    check(
        &[ConstantTypes],
        "",
        "double _1 = min(_d, inf_f32()); uint _2 = abs_diff(_0, -2147483648);",
        "double _1 = min(_d, (double)inf_f32()); uint _2 = abs_diff(_0, (int)-2147483648);",
    );
}

#[test]
fn conditions_are_repaired() {
    let masks = "char4 _1 = _a < _b; short4 _2 = convert_short4(_1); short4 _3 = _2 + _2;";
    check(&[ConditionArithmetic], masks, "uchar4 _4 = _3;", "uchar4 _4 = convert_uchar4(-_3);");
    check(&[ConditionOrder], masks, "char4 _4 = max(_1, _1);", "char4 _4 = min(_1, _1);");
    check(
        &[OneBit],
        "",
        "bool _1 = (bool)(_s); bool _2 = ~_1;",
        "bool _1 = (_s) & 1; bool _2 = !_1;",
    );
}

#[test]
fn reused_constants_are_repaired() {
    check(&[MissingLanes], "int _1 = 0;", "_l[0] = _1.s2;", "_l[0] = _1;");
    check(
        &[HighLanes, MissingLanes],
        "int16 _0 = 1; int4 _1 = 0;",
        "_l[_0.sC] = _1.s12;",
        "_l[_0.sC] = _1.s0;",
    );
    check(
        &[ReusedConstants],
        "int4 _1 = 9;",
        "int8 _2 = max(_0, _1); vstore2(_1,0, (G int*)_f + 3);",
        "int8 _2 = max(_0, (int8)((int)_1.s0)); vstore2((int2)((int)_1.s0),0, (G int*)_f + 3);",
    );
    check(
        &[ReusedConstants],
        "half _1 = float_from_bits(0); float _2 = _f[0];",
        "float _3 = max(_2, _1);",
        "float _3 = max(_2, (float)((float)_1));",
    );
}

fn exchange(read: &str, function: &str, pointer: &str, element: &str) -> String {
    format!(
        "do {{ old_val = {read}; new_val = _1; }} \
         while({function}((volatile {pointer}*)&{element}, old_val, new_val) != old_val);"
    )
}

#[test]
fn atomics_are_repaired() {
    check(
        &[WideAtomics],
        "",
        &exchange("_l[_0]", "atomic_cmpxchg", "G long", "_l[_0]"),
        &exchange("_l[_0]", "atom_cmpxchg", "G long", "_l[_0]"),
    );
    let shared = "((__local ulong *)_shared)[_0]";
    check(
        &[WideAtomics, SharedAtomics],
        "",
        &exchange(shared, "atomic_cmpxchg", "__local unsigned long", "_shared[_0]"),
        &exchange(shared, "atom_cmpxchg", "__local unsigned long", shared),
    );
    check(&[PrivateAtomics], "int _p[4];", "atomic_add(&_p[_0],_1);", "_p[_0] += _1;");
    check(
        &[PrivateAtomics],
        "long _p[4];",
        &exchange("_p[_0]", "atomic_cmpxchg", "P long", "_p[_0]"),
        "do { old_val = _p[_0]; new_val = _1; } while(0); _p[_0] = new_val;",
    );
}

#[test]
fn a_reserved_name_is_changed_in_other_repairs_too() {
    check(
        &[ThreeLanes, ReservedNames],
        "",
        "int _Sat[3]; int3 _1 = ((P int3 *)_Sat)[0];",
        "int _Sat_reserved[3]; int3 _1 = vload3(0, (P int *)_Sat_reserved + (long)(0) * 3);",
    );
}

#[test]
fn what_was_right_is_not_touched() {
    let source = module(&format!(
        "float4 _1 = ((G float4 *)_f)[_0]; float3 _2 = vload3(0, (G float*)_f + 1); float _3 = _1.s3;
         uint _4 = (uint)(3ul); uint4 _5 = _4; uint4 _6 = _v / _5; uint _7 = max(_u, _4);
         uint _8 = _u % _7; int _9 = _0 / _s; float _10 = _3 / _3; float _11 = min(_3, inf_f32());
         uchar _12 = _0; bool _13 = (bool)(_12); int _14 = 0; int4 _15 = max(_14, _w);
         int4 _16 = _1 < _1; int4 _17 = select(_15, _15, _16); int4 _18 = max(_17, _17);
         int _19 = _0 ^ -2147483648; ulong2 _20 = as_ulong2(_18); atom_add(&_l[_0],_1); {}",
        exchange("_f[_0]", "atomic_cmpxchg", "G unsigned int", "_f[_0]")
    ));
    assert!(parser::parse(&source).functions[0].body.is_some());
    let repaired = repair(&source, Abilities { fp16: false, fp64: false, ..ABLE });
    assert!(matches!(repaired.text, Cow::Borrowed(_)));
    assert_eq!((repaired.options, repaired.repairs), (Vec::new(), Vec::new()));
}

#[test]
fn text_that_is_not_halides_or_not_understood_is_not_touched() {
    let faulty = "float _3 = fmod(_1, _2);";
    for source in [module(faulty).replace("/*OpenCL C", "/*"), module(&format!("{faulty} return;"))]
    {
        assert!(matches!(repair(&source, ABLE).text, Cow::Borrowed(_)));
    }
}

#[test]
fn helpers_go_only_where_the_device_lacks_their_type() {
    let half = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\ninline half nan_f16() { return 0; }";
    let double = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n\
                  inline bool is_nan_f64(double x) {return isnan(x); }";
    let with = |half: &str, double: &str| format!("/*OpenCL C host*/\n{half}\n{double}\n");
    let source = with(half, double);
    assert_eq!(repair(&source, ABLE).text, source);
    assert_eq!(repair(&source, Abilities { fp16: false, ..ABLE }).text, with("\n", double));
    let repaired = repair(&source, Abilities { fp64: false, ..ABLE });
    assert_eq!(repaired.text, with(half, "\n"));
    assert_eq!(repaired.repairs, [Repair { kind: UnusableHelpers, kernel: None, count: 1 }]);
}

#[test]
fn strict_float_asks_for_correct_rounding_where_it_matters() {
    let options = |body: &str, abilities| {
        repair(&module(body).replace("opencl*/", "opencl-strict_float*/"), abilities).options
    };
    let correct = ["-cl-fp32-correctly-rounded-divide-sqrt"];
    assert_eq!(options("float4 _1 = _a / _b;", ABLE), correct);
    assert_eq!(options("float _1 = sqrt_f32(_a);", ABLE), correct);
    assert!(options("float _1 = _a * _b; double _2 = _d / _d;", ABLE).is_empty());
    assert!(
        options("float _1 = sqrt(_a);", Abilities { correct_rounding: false, ..ABLE }).is_empty()
    );
}

#[test]
fn an_updated_texture_gets_a_fence_and_a_later_language() {
    let with = |access: &str| {
        let kernel = module("write_imagei(_t, _0, (int4)(_1, 0, 0, 0));");
        kernel.replace("const double _d", &format!("{access} image1d_t _t"))
    };
    let source = with("__read_write");
    let repaired = repair(&source, ABLE);
    assert!(repaired.text.contains("0)); atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, "));
    assert_eq!(repaired.options, ["-cl-std=CL3.0"]);
    assert!(repair(&with("__write_only"), ABLE).repairs.is_empty());
}
