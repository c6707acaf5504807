// The same reuse gives an `int4` for an `int8` or an `int2`, and a `half` for a `float`.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f,
 __global float *restrict _g)
{
 int4 _1 = 9;
 int8 _2 = ((__global int8 *)_f)[0];
 int8 _3 = max(_2, _1);
 ((__global int8 *)_f)[0] = _3;
 vstore2(_1,0, (__global int*)_f + 3);
 half _4 = float_from_bits(0);
 float _5 = _g[0];
 float _6 = max(_5, _4);
 _g[0] = _6;
}
// ======== after
// repaired: constant reused as another type (3x)
__kernel void _k(
 __global int *restrict m1,
 __global float *restrict m2)
{
 typedef int2 __attribute__((aligned(4))) int2_a4;
 int v3 = 0 * 8;
 int8 v4 = *(__global int8 *)((__global int *)m1 + v3);
 int8 v5 = (int8)(9);
 int8 v6 = max(v4, v5);
 int v7 = 0 * 8;
 *(__global int8 *)((__global int *)m1 + v7) = v6;
 int2 v8 = (int2)(9);
 *(__global int2_a4 *)((__global int *)m1 + 3) = v8;
 float v9 = *((__global float *)m2 + 0);
 float v10 = (float)(half)as_float(0x0u);
 float v11 = max(v9, v10);
 *((__global float *)m2 + 0) = v11;
}
