use super::signature::{self, Kind};
use super::unaligned::unaligned;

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
    let text = unaligned(SOURCE, |name| name != "__shared");
    assert!(text.contains("float4 _1 = vload4(0, (SPACE float *)_in + (long)(_0) * 4);"));
    assert!(text.contains(" vstore4((float4)(_1), 0, (SPACE float *)_out + (long)(_0) * 4);"));
    assert!(text.contains("((LOCAL float4 *)__shared)[0] = _1;"));
}
