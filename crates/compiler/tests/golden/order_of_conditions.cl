// As masks, true is less than false, so `max` gives the other one.
/*OpenCL C x86-64-linux-opencl*/
__kernel void _k(
 __global int *restrict _f)
{
 int4 _0 = ((__global int4 *)_f)[0];
 int4 _1 = ((__global int4 *)_f)[1];
 int4 _2 = _0 < _1;
 int4 _3 = _0 == _1;
 int4 _4 = max(_2, _3);
 int4 _5 = select(_0, _1, _4);
 ((__global int4 *)_f)[0] = _5;
}
// ======== after
// repaired: order of conditions (1x)
__kernel void _k(
 __global int *restrict m1)
{
 int v2 = 0 * 4;
 int4 v3 = *(__global int4 *)((__global int *)m1 + v2);
 int v4 = 1 * 4;
 int4 v5 = *(__global int4 *)((__global int *)m1 + v4);
 int4 v6 = v3 < v5;
 int4 v7 = v3 == v5;
 int4 v8 = v6 | v7;
 int4 v9 = v8 ? v5 : v3;
 int v10 = 0 * 4;
 *(__global int4 *)((__global int *)m1 + v10) = v9;
}
