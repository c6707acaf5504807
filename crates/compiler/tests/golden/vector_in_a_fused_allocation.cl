// The stage starts 66 floats into the allocation, so the shift drops a remainder.
// The second access is aligned, and stays as it is.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global float *restrict _f,
 __local int16* __shared)
{
 int _x = get_local_id(0);
 int _1 = _x * 4;
 int _2 = _1 + 66;
 int _3 = _2 >> 2;
 int _4 = _1 >> 2;
 float4 _5 = ((__local float4 *)__shared)[_3];
 ((__local float4 *)__shared)[_4] = _5;
}
// ======== after
// repaired: vector in a fused allocation (1x)
__kernel void _k(
 __global float *restrict m1,
 __local int16 *restrict m2)
{
 typedef float4 __attribute__((aligned(8))) float4_a8;
 int v3 = get_local_id(0);
 int v4 = v3 * 4;
 int v5 = v4 + 66;
 float4 v6 = *(__local float4_a8 *)((__local float *)m2 + v5);
 *(__local float4 *)((__local float *)m2 + v4) = v6;
}
