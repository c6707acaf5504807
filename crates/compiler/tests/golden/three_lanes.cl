// `float3` has the size of four floats, so the cast steps too far. Halide means three.
// It has divided the first element's index by three, which is undone.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global float *restrict _f,
 const int _x,
 __local int16* __shared)
{
 bool _0 = _x < 0;
 int _1 = (int)(_0 ? -1 : 0);
 int _2 = _x - _1;
 int _3 = _2 / 3;
 int _4 = _3 + _1;
 float3 _5 = ((__global float3 *)_f)[2];
 ((__local float3 *)__shared)[_4] = _5;
}
// ======== after
// repaired: three-lane access (2x)
__kernel void _k(
 __global float *restrict m1,
 const int v2,
 __local int16 *restrict m3)
{
 bool v4 = v2 < 0;
 int v5 = v4 ? (-1) : 0;
 int v6 = v2 - v5;
 int v7 = 2 * 3;
 float3 v8 = vload3(0, ((__global float *)m1 + v7));
 int v9 = v6 + v5;
 vstore3(v8, 0, ((__local float *)m3 + v9));
}
