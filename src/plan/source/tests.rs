use super::repair::{Abilities, repair};
use super::signature::{self, Kind};
use super::unaligned::unaligned;
use super::{parser, token};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

const SOURCE: &str = "__kernel void _blur(
 SPACE const float *restrict _in,
 SPACE float *restrict _out,
 SPACE int *restrict _sum,
 __write_only image2d_t _texture,
 const ushort _gain_bits,
 __local int16* __shared)
{
 float4 _1 = ((SPACE float4 *)_in)[_0];
 ((SPACE float4 *)_out)[_0] = _1;
 ((LOCAL float4 *)__shared)[0] = _1;
 atomic_add(&_sum[0],1);
} // kernel double
";

#[test]
fn a_signature_says_what_the_kernel_does_with_each_argument() {
    let kernels = signature::parse(SOURCE);
    let [kernel] = &kernels[..] else { panic!("one kernel") };
    let seen: Vec<_> = kernel.parameters.iter().map(|p| (p.kind, p.reads, p.writes)).collect();
    let expected = [
        (Kind::Buffer, true, false),
        (Kind::Buffer, false, true),
        (Kind::Buffer, true, true),
        (Kind::Image(2), false, true),
        (Kind::Scalar(Some(2)), true, false),
    ];
    assert_eq!(seen, expected);
    assert_eq!(
        kernel.parameters.iter().map(|p| p.alignment).take(3).collect::<Vec<_>>(),
        [16, 16, 4]
    );
    assert_eq!(
        (kernel.name.as_c_str(), kernel.has_local, kernel.uses_double),
        (c"_blur", true, false)
    );
}

#[test]
fn only_accesses_to_arguments_become_unaligned() {
    let text = unaligned(SOURCE);
    assert!(text.contains("float4 _1 = vload4(0, (SPACE float *)_in + (long)(_0) * 4);"));
    assert!(text.contains(" vstore4((float4)(_1), 0, (SPACE float *)_out + (long)(_0) * 4);"));
    assert!(text.contains("((LOCAL float4 *)__shared)[0] = _1;"));
}

#[test]
fn accesses_become_unaligned_in_a_kernel_that_is_not_understood() {
    let source = SOURCE.replace("\n ((SPACE", "\n if ((_0) < 0) return; else ((SPACE");
    assert!(parser::parse(&source).functions[0].body.is_none());
    assert_eq!(unaligned(&source).replace("if ((_0) < 0) return; else ", ""), unaligned(SOURCE));
}

/// Whether the kernel reads and writes its one buffer, and the alignment that it assumes.
fn usage(declaration: &str, body: &str) -> (bool, bool, usize) {
    let kernels = signature::parse(&format!("kernel void k({declaration}) {{ {body} }}"));
    let [buffer] = &kernels[0].parameters[..] else { panic!("one parameter") };
    assert_eq!((buffer.name.as_str(), buffer.kind), ("v", Kind::Buffer));
    (buffer.reads, buffer.writes, buffer.alignment)
}

#[test]
fn a_signature_is_cautious() {
    let (input, output) = ("global const int *v", "global int *const v");
    assert_eq!(usage(input, "int a = v[0];"), (true, false, 4));
    assert_eq!(usage(input, "((global int *)v)[0] = 1;"), (false, true, 4));
    assert_eq!(usage(input, "return *(global int8 *)v;"), (true, true, 32));
    assert_eq!(usage(output, "vstore4(a,0, (global int*)v + 1);"), (false, true, 4));
    assert_eq!(usage(output, "v[0] += 1;"), (true, true, 4));
    assert_eq!(usage(output, "v[v[0]] = 1;"), (true, true, 4));
    assert_eq!(usage(output, "helper(v);"), (true, true, 4));
    assert_eq!(
        usage("global unsigned short v[] __attribute__((aligned(2)))", "v[0] = 1;"),
        (false, true, 2)
    );
}

/// Something for nearly every repair, and for every rule of the grammar.
const FAULTY: &str = "/*OpenCL C host-opencl-strict_float*/
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
inline half nan_f16() { return half_from_bits(32767); }
__kernel void k(G float *restrict _Sat, const uint _u, __local int16* _shared)
{
 float3 _1 = ((G float3 *)_Sat)[_0];
 for (int _i = 0; _i < 0 + 4; _i++)
 {
  int _p[4];
  #define P __private
  float3 _2 = fmod(_1, inf_f32());
  ((G float4 *)_Sat)[_i] = _2;
  atomic_add(&_p[_0],_1.s12);
  if (_u) { uint _3 = _0 / _u; } else { int _4 = halide_popcount(_0); bool _5 = (bool)(_u); }
  int2 _6 = int2_ops::replace(_1, 1, _0);
  char4 _7 = _1 < _2; char4 _8 = _7 + _7; uchar4 _9 = _8; char4 _10 = max(_7, _7);
  union {unsigned long i; double f;} old_val;
  do { old_val.f = ((__local double *)_shared)[_0]; }
  while(atomic_cmpxchg((volatile __local unsigned long*)&_shared[_0], old_val.i, 1) != old_val.i);
 }
}
";

/// Runs everything that reads a text, and checks what must hold for any.
fn exercise(source: &str) -> Result<(), TestCaseError> {
    let module = parser::parse(source);
    prop_assert_eq!(signature::signatures(&module).len(), module.kernels().count());
    for body in module.functions.iter().filter_map(|function| function.body.as_ref()) {
        let mut is_nested = true;
        body.walk_expressions(&mut |expr| {
            let mut at = expr.span.start;
            for child in expr.kind.children() {
                is_nested &= at <= child.span.start && child.span.end <= expr.span.end;
                at = child.span.end;
            }
        });
        prop_assert!(is_nested);
    }
    let repaired = repair(source, Abilities { fp16: false, fp64: true, correct_rounding: false });
    prop_assert_eq!(repaired.repairs.is_empty(), repaired.text == source);
    unaligned(&repaired.text);
    Ok(())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_is_read(text in "[ -~\né]{0,200}") {
        exercise(&format!("/*OpenCL C */kernel void k({text}"))?;
    }

    #[test]
    fn a_damaged_kernel_is_read(changes in prop::collection::vec((any::<Index>(), any::<Index>(), 0..3usize), 0..4)) {
        let mut source = FAULTY.to_owned();
        for (place, replacement, copies) in changes {
            let tokens = token::split(&source);
            let span = place.get(&tokens).span;
            let text = format!("{} ", replacement.get(&tokens).text).repeat(copies);
            source.replace_range(span.start..span.end, &text);
        }
        exercise(&source)?;
    }

    #[test]
    fn comments_and_blanks_change_no_repair(place in any::<Index>(), filler in select(&[" ", "\n\t", "/* } */", "// ;\n"][..])) {
        let at = place.get(&token::split(FAULTY)).span.start;
        let padded = [&FAULTY[..at], filler, &FAULTY[at..]].concat();
        let abilities = Abilities { fp16: false, fp64: true, correct_rounding: true };
        let expected = repair(FAULTY, abilities).repairs;
        prop_assert!(expected.len() > 12);
        prop_assert_eq!(repair(&padded, abilities).repairs, expected);
    }
}
