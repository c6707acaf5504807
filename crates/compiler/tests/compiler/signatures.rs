//! What a kernel is found to do with its arguments.

use crate::support::{HALIDES, read};
use halide_ze_compiler::signature::Kind;

pub const BLUR: &str = "__kernel void _blur(
 SPACE const float *restrict _in,
 SPACE float *restrict _out,
 SPACE int *restrict _sum,
 __write_only image2d_t _texture,
 const ushort _gain_bits,
 __local int16* __shared)
{
 int _0 = get_local_id(0);
 float4 _1 = ((SPACE float4 *)_in)[_0];
 ((SPACE float4 *)_out)[_0] = _1;
 ((__local float4 *)__shared)[0] = _1;
 atomic_add(&_sum[0],1);
} // kernel double
";

#[test]
fn a_signature_says_what_the_kernel_does_with_each_argument() {
    let source = read(BLUR);
    let [kernel] = source.signatures() else { panic!("one kernel") };
    let seen = Vec::from_iter(kernel.parameters.iter().map(|p| (p.kind, p.reads, p.writes)));
    let expected = [
        (Kind::Buffer, true, false),
        (Kind::Buffer, false, true),
        (Kind::Buffer, true, true),
        (Kind::Image(2), false, true),
        (Kind::Scalar(Some(2)), true, false),
    ];
    assert_eq!(seen, expected);
    assert_eq!(Vec::from_iter(kernel.parameters[..3].iter().map(|p| p.alignment)), [16, 16, 4]);
    assert_eq!(
        (kernel.name.as_c_str(), kernel.has_local, kernel.uses_double),
        (c"_blur", true, false)
    );
}

/// Whether the kernel reads and writes its one buffer, and the alignment that it assumes.
fn usage(declaration: &str, body: &str) -> (bool, bool, usize) {
    let source = read(&format!("kernel void k({declaration}) {{ {body} }}"));
    let [buffer] = &source.signatures()[0].parameters[..] else { panic!("one parameter") };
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

#[test]
fn a_buffer_named_like_halides_shared_memory_is_a_buffer() {
    let kernel = "#define __local __global
__kernel void k(__local int *restrict __shared, __local int16* __shared) { __shared[0] = 1; }";
    let source = read(&format!("{HALIDES}{kernel}"));
    assert_eq!(source.signatures()[0].memory, [0]);
    assert!(source.kernel(0).is_ok());
}
